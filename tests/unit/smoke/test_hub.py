"""The model of --model is fetched with the site's settings. The hub is a server on loopback that has no model."""

import pytest

from imgbuild.errors import HostError, UsageError
from imgbuild.network.site import Site
from imgbuild.smoke.hub import model_folder


@pytest.fixture(autouse=True)
def _own_cache_and_proxies(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    for name in ("no_proxy", "NO_PROXY", "HF_HUB_OFFLINE"):
        monkeypatch.delenv(name, raising=False)


def test_the_mirror_and_the_certificates_are_used(web, tmp_path):
    web.use_tls(tmp_path / "ca.pem")
    web.login = ("nobody", "has it")  # the hub answers 401 for a model that is not there
    site = Site(mirrors={"https://huggingface.co/": f"{web.url}/"}, ca_bundle=tmp_path / "ca.pem")
    with pytest.raises(UsageError, match="neither a folder nor a model"):
        model_folder("team/model", site)
    assert any(path.startswith("/api/models/team/model") for path in web.requests)


def test_the_proxy_is_used_and_its_password_is_not_repeated(web):
    web.proxy_login = ("builder", "s3cret")
    site = Site(
        mirrors={"https://huggingface.co/": "http://hub.invalid/"}, proxy=web.url.replace("//", "//builder:s3cret@")
    )
    with pytest.raises(HostError, match="cannot download team/model") as failure:
        model_folder("team/model", site)
    assert any(path.startswith("http://hub.invalid/api/models/team/model") for path in web.requests)
    assert "s3cret" not in str(failure.value)
