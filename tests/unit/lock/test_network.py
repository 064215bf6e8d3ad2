"""Bad connections and private hosts. Each case runs for `lock` and for the build's own fetch step."""

import hashlib
import importlib
import os
import shutil
import sys
import urllib.request
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from imgbuild.errors import HostError, ImgbuildError
from imgbuild.files import DOCKERFILES
from imgbuild.network.site import Site
from imgbuild.sources.file import FileSource
from imgbuild.sources.git import GitSource
from imgbuild.sources.index import IndexSource
from imgbuild.sources.secrets import step_environment
from support.packages import wheel
from support.repositories import write_files
from support.sources import access
from support.web import CUT, DROP

FILE = "thing-1.0-py3-none-any.whl"
CONTENT = wheel(FILE)
SHA256 = hashlib.sha256(CONTENT).hexdigest()
LOGIN = ("builder", "s3cret")


@pytest.fixture
def fetch_step(monkeypatch, tmp_path):
    """Runs steps/fetch.py in this process, without its pauses."""
    monkeypatch.syspath_prepend(DOCKERFILES / "steps")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    module = importlib.import_module("fetch")
    monkeypatch.setattr(module, "time", SimpleNamespace(sleep=lambda _: None))

    def run(site, *args):
        # In a build, git finds the netrc file in the home folder.
        variables = {**step_environment(site), "HOME": str(tmp_path), "GIT_TERMINAL_PROMPT": "0"}
        urllib.request.install_opener(None)  # it remembers the proxies
        with patch.dict(os.environ, variables), patch("sys.argv", ["fetch.py", *args, "--to", "fetched"]):
            module.main()

    yield run
    urllib.request.install_opener(None)


@pytest.fixture(params=["lock git", "lock file", "build git", "build file"])
def get(request, web, fetch_step, tmp_path):
    """Gets a source from the server, and checks that it is the right one."""
    stage, kind = request.param.split()
    commit = request.getfixturevalue("repository").commit({FILE: CONTENT}) if kind == "git" else None
    write_files(web.root, {f"team/{FILE}": CONTENT})

    def run(host=None, **settings):
        site, url = Site(**settings), f"{host or web.url}/team/{'thing.git' if commit else FILE}"
        if stage == "build":
            fetch_step(site, *(("git", url, commit) if commit else ("url", url, f"--sha256={SHA256}")))
            assert (tmp_path / "fetched" / FILE).read_bytes() == CONTENT
        elif commit:
            assert GitSource(repository=url, pin="main").resolve(access(site), place="").commit == commit
        else:
            assert FileSource(url=url).resolve(access(site), place="").sha256 == SHA256

    return run


def refused():
    return pytest.raises((ImgbuildError, SystemExit))


@pytest.fixture
def netrc(tmp_path):
    (path := tmp_path / ".netrc").write_text("machine 127.0.0.1 login {} password {}\n".format(*LOGIN))
    return path


@pytest.mark.parametrize("faults", [[DROP, CUT], [429, 503]], ids=["connection", "busy"])
def test_passing_trouble_is_retried(get, web, faults):
    web.faults["thing"] = due = list(faults)
    get()
    assert not due


def test_lasting_trouble_ends_after_a_few_tries(get, web):
    web.faults["thing"] = [503] * 99
    with refused():
        get()
    assert len(web.requests) == 4


def test_a_login_comes_from_netrc(get, web, netrc):
    web.login = LOGIN
    get(netrc=netrc)


def test_a_password_is_sent_as_utf_8(get, web, netrc):
    web.login = ("builder", "s3cr€t")
    netrc.write_text("machine 127.0.0.1 login builder password s3cr€t\n", encoding="utf-8")
    get(netrc=netrc)


@pytest.mark.parametrize("content", ["machine a".encode("utf-16"), b"# caf\xe9\nmachine a"])
def test_a_netrc_that_cannot_be_read_is_named_if_it_was_given_and_else_passed_over(web, tmp_path, monkeypatch, content):
    write_files(web.root, {FILE: CONTENT})
    (path := tmp_path / "logins").write_bytes(content)
    monkeypatch.setenv("NETRC", str(path))
    source = FileSource(url=f"{web.url}/{FILE}")
    assert source.resolve(access(Site()), place="").sha256 == SHA256
    with pytest.raises(ImgbuildError, match="logins: is not UTF-8 text"):
        source.resolve(access(Site(netrc=path)), place="")


def test_a_redirect_to_no_address_is_the_hosts_fault(web):
    web.redirects[f"/{FILE}"] = "http://[nowhere/a"
    with pytest.raises(HostError, match="is not a URL"):
        FileSource(url=f"{web.url}/{FILE}").resolve(access(Site()), place="")


@pytest.mark.parametrize("get", ["lock git", "lock file"], indirect=True)
def test_a_refused_login_is_not_retried_or_repeated(get, web, netrc):
    web.login = ("builder", "another")
    with pytest.raises(HostError, match="--netrc") as failure:
        get(netrc=netrc)
    assert len(web.requests) == 1
    assert LOGIN[1] not in str(failure.value)


def test_a_mirror_may_carry_the_login(get, web):
    web.login = LOGIN
    get("https://origin.invalid", mirrors={"https://origin.invalid": web.url.replace("//", "//builder:s3cret@")})


def test_a_proxy_with_a_login(get, web):
    web.proxy_login = LOGIN
    get("http://origin.invalid", proxy=web.url.replace("//", "//builder:s3cret@"))


def test_a_certificate_is_trusted_only_through_the_ca_bundle(get, web, tmp_path):
    web.use_tls(bundle := tmp_path / "ca.pem")
    with refused():
        get()
    assert not web.requests
    shutil.rmtree(tmp_path / "fetched", ignore_errors=True)
    get(ca_bundle=bundle)


def test_the_index_takes_the_ca_bundle_the_login_and_a_mirror(web, index, netrc, fetch_step, tmp_path):
    index.add_file("thing", FILE, CONTENT)
    web.use_tls(bundle := tmp_path / "ca.pem")
    web.login = LOGIN
    # This mirror would also match its own address.
    site = Site(ca_bundle=bundle, netrc=netrc, index_url="https://simple", mirrors={"https://": f"{web.url}/"})
    assert IndexSource(package="thing", specifier="", python="3.12").resolve(access(site), place="").sha256 == SHA256
    fetch_step(site, "index", "thing", f"--filename={FILE}", f"--sha256={SHA256}")
    assert (tmp_path / "fetched" / FILE).read_bytes() == CONTENT


def test_an_index_may_carry_its_login(web, index, fetch_step):
    index.add_file("thing", FILE, CONTENT)
    web.login = LOGIN
    site = Site(index_url=index.url.replace("//", "//builder:s3cret@"))
    assert IndexSource(package="thing", specifier="", python="3.12").resolve(access(site), place="").sha256 == SHA256
    fetch_step(site, "index", "thing", f"--filename={FILE}", f"--sha256={SHA256}")


def test_a_build_refuses_a_file_that_differs_from_the_lock(web, fetch_step, tmp_path):
    write_files(web.root, {FILE: "changed"})
    with pytest.raises(SystemExit, match=f"checksum mismatch for {FILE}: the lock has sha256 {SHA256}"):
        fetch_step(Site(), "url", f"{web.url}/{FILE}", f"--sha256={SHA256}")
    assert not list((tmp_path / "fetched").iterdir())
