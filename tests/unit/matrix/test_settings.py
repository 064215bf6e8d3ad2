"""Site settings, and credentials wherever a user may type them."""

from pathlib import Path

import pytest

from imgbuild.credentials import holds_credentials, without_credentials
from imgbuild.network.site import Site, load_site
from support.matrices import in_process, refusal, write

WITH_PASSWORD = "https://me:hunter2@example.invalid/a"


@pytest.fixture
def config(monkeypatch):
    monkeypatch.setenv("IMGBUILD_CONFIG", "site/config.yaml")
    return lambda text: write(text, "site/config.yaml")


def test_a_flag_wins_over_a_variable_and_that_over_the_file(config, monkeypatch):
    config("max_jobs: 1\nnetwork: none\nstore_read_only: true")
    monkeypatch.setenv("IMGBUILD_MAX_JOBS", "2")
    monkeypatch.setenv("IMGBUILD_NETWORK", "host")
    site = load_site({"max_jobs": 3})
    assert (site.max_jobs, site.network, site.store_read_only) == (3, "host", True)


def test_a_path_starts_at_the_config_file(config):
    config("ca_bundle: our ca.pem")
    write("", "site/our ca.pem")
    assert load_site({}).ca_bundle == Path("site/our ca.pem").resolve()


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("netwrok: host", "Did you mean 'network'?"),
        ("network: bridge", "expected 'default', 'host' or 'none'"),
        ("ca_bundle: ~no-such-user/ca.pem", "there is no file"),
        ("netrc: .", "is not a file"),
        ("max_jobs: many", "expected a whole number"),
        ("mirrors: [a]", "expected FROM=TO"),
        ("builders: [--help]", "does not start with a dash"),
        ("store: nowhere", "expected REGISTRY/REPOSITORY"),
        ("remote_ccache: https://example.invalid", "redis:// or http://"),
    ],
)
def test_a_bad_setting_is_named_with_its_line(config, line, says):
    config(f"# ours\n{line}")
    error = refusal("plan")
    assert error["place"] == "site/config.yaml:2"
    assert says in error["message"]


def test_a_bad_variable_is_named(monkeypatch):
    monkeypatch.setenv("IMGBUILD_NETWORK", "bridge")
    assert refusal("plan")["place"] == "IMGBUILD_NETWORK"


@pytest.mark.parametrize(
    "text",
    [
        WITH_PASSWORD,
        "https://hunter2@example.invalid/a",
        "https://me:a/hunter2@example.invalid/a",
        "https://me:a'hunter2@example.invalid/a",
        "https://me@work:hunter2@example.invalid/a",
        "redis://:hunter2@example.invalid",
        "pkg @ git+https://me:hunter2@example.invalid/a",
        "https://example.invalid/a.whl?x=1&private_token=hunter2",
        "me:hunter2@example.invalid/image:1",
    ],
)
def test_credentials_are_found(text):
    assert holds_credentials(text)
    assert "hunter2" not in without_credentials(text)
    assert "example.invalid" in without_credentials(text)


@pytest.mark.parametrize(
    "text",
    [
        "https://example.invalid:8443/a@1.0",
        "http://[::1]:80/a@1.0",
        "git+https://example.invalid/a.git@main",
        "ssh://git@example.invalid/a.git",
        "example.invalid:5000/image:1@sha256:00",
        "https://example.invalid/lookup?op=get&search=0xF2",
        "mail me@example.invalid: see https://example.invalid",
    ],
)
def test_what_is_no_credential(text):
    assert not holds_credentials(text)


def never_repeated(*args, expect=2):
    run = in_process(*args, "--json", expect=expect)
    assert "hunter2" not in run.stdout + run.stderr


@pytest.mark.parametrize(
    "flag", ["", "--set=vllm=", "--set=", "--tag=", "--arch=", "--toolchain=", "--max-jobs=", "--file=", "--store="]
)
def test_a_password_on_the_command_line(flag):
    never_repeated("build", flag + WITH_PASSWORD)


@pytest.mark.parametrize("name", Site.model_fields)
def test_a_password_in_a_setting_that_is_refused(config, name):
    config(f"{name}: {{'{WITH_PASSWORD}': ['{WITH_PASSWORD}']}}")
    never_repeated("plan", "--debug")


@pytest.mark.parametrize("line", ["{}: x", "stacks: ['{}", "stacks: {{a: {{extends: '{}'}}}}"])
def test_a_password_in_a_broken_matrix(line):
    write("schema: 1\n" + line.format(WITH_PASSWORD))
    never_repeated("plan", "--debug")


def test_the_passwords_of_settings_are_hidden_in_logs():
    site = Site(proxy="http://me:hunter%402@example.invalid")
    assert site.redacted("via http://me:hunter%402@example.invalid, hunter@2") == "via http://***@example.invalid, ***"
