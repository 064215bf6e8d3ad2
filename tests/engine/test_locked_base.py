"""Locking a base image, on a real registry."""

import uuid

from support.services import docker


def push_new_image(reference):
    """Returns its digest."""
    dockerfile = f"FROM scratch\nCOPY <<EOF /mark\n{uuid.uuid4()}\nEOF\n"
    docker("buildx", "build", "--provenance=false", "--tag", reference, "-", stdin=dockerfile)
    digest = docker("push", reference).split("digest: ")[1].split()[0]
    docker("rmi", reference)
    return digest


def test_the_base_stays_at_its_digest_until_it_is_updated(project, registry):
    project.toolchain["pins"] = project.toolchain["pins"] | {"base": "vendor/base:1"}

    def locked_digest(*flags):
        run = project("lock", f"--mirror=docker.io/={registry}/", *flags)
        return run.json["stacks"]["mine/small"]["base"]["digest"]

    first = push_new_image(f"{registry}/vendor/base:1")
    assert locked_digest() == first
    second = push_new_image(f"{registry}/vendor/base:1")
    assert locked_digest() == first
    assert locked_digest("--update", "base") == second

    project("render", "-o", "out")
    assert f'ARG BASE="vendor/base:1@{second}"' in (project.folder / "out/Dockerfile").read_text()
    assert registry not in (project.folder / "imgbuild.lock").read_text()


def test_a_dry_run_names_the_newest_tag_of_a_base(project, registry):
    for tag in ("v1.9", "v1.10", "nightly"):
        push_new_image(f"{registry}/vendor/released:{tag}")
    project.toolchain["pins"] = project.toolchain["pins"] | {"base": "vendor/released:v1.9"}
    [cell] = project("lock", "--dry-run", f"--mirror=docker.io/={registry}/").json["cells"]
    assert cell["releases"][0]["newest"] == "vendor/released:v1.10"
