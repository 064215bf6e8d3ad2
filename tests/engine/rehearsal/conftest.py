import pytest

from imgbuild.matrix.definitions import Definitions
from imgbuild.matrix.selection import Choice, select
from support.rehearsal import verl
from support.rehearsal.upstream import Upstream
from support.services import docker
from support.web import serving


@pytest.fixture(scope="session")
def verl_upstream(tmp_path_factory):
    """It answers only through a proxy, and only to a login."""
    folder = tmp_path_factory.mktemp("verl")
    with serving(folder / "www") as web:
        upstream = Upstream(web, folder)
        verl.serve_all(upstream, select(Definitions(), Choice("verl")))
        web.login, web.proxy_login = ("builder", "secret-of-the-site"), ("gate", "secret-of-the-proxy")
        (folder / "netrc").write_text("machine 127.0.0.1 login builder password secret-of-the-site\n")
        upstream.env["IMGBUILD_NETRC"] = str(folder / "netrc")
        upstream.env["http_proxy"] = web.url.replace("//", "//gate:secret-of-the-proxy@")
        # These take the login from their own URL.
        with_login = web.url.replace("//", "//builder:secret-of-the-site@")
        for prefix in ("repo.radeon.com/", "github.com/ROCm/"):
            upstream.mirrors[f"https://{prefix}"] = f"{with_login}/{prefix}"
        yield upstream


@pytest.fixture(scope="session")
def verl_rehearsal(verl_upstream):
    """The default build."""
    yield verl_upstream("build", "verl", "-t", tag := "imgbuild-test/verl-rehearsal")
    docker("rmi", tag)
