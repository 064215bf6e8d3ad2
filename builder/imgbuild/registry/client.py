"""A registry's own API, for what the engine cannot do: read or tag an image without its layers, and store documents."""

import re
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urljoin, urlsplit

import requests
from pydantic import ValidationError

from imgbuild.engine.connection import stored_login
from imgbuild.engine.transfers import RegistryError
from imgbuild.network.retry import TRANSIENT_STATUSES, retried
from imgbuild.network.session import Session, basic_login, is_loopback
from imgbuild.network.site import Site
from imgbuild.references import full_reference, split_tag
from imgbuild.registry.certificates import DockerCertificates
from imgbuild.registry.content import NO_CONFIG, OCI_CONFIG, OCI_INDEX, OCI_MANIFEST, Content, oci_manifest
from imgbuild.registry.documents import Descriptor, Document, Grant, ImageConfig, OciManifest, TagList

D = TypeVar("D", bound=Document)

_TYPE_ANNOTATION = "imgbuild.document-type"
_MANIFEST_TYPES = (
    OCI_MANIFEST,
    OCI_INDEX,
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
)
_LOOK_UP_SECONDS = 10
_MOST_PAGES = 500
_API_HOSTS = {"docker.io": "registry-1.docker.io"}


class Repository:
    """Uses the logins of `docker login`. Like Docker, it speaks plain HTTP only on loopback."""

    def __init__(self, reference: str, site: Site) -> None:
        self.name = split_tag(reference)[0]
        self._host, _, path = full_reference(self.name).partition("/")
        self._url = f"https://{_API_HOSTS.get(self._host, self._host)}/v2/{path}/"
        self._site = site
        self._authorization: dict[str, str] = {}
        self._session = Session(site)
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, DockerCertificates())

    def manifest(self, version: str) -> Content | None:
        """By tag or digest. None if there is none."""
        answer = self._request("GET", f"manifests/{version}", headers={"Accept": ", ".join(_MANIFEST_TYPES)})
        if answer.status_code == 404:
            return None
        found = Content(answer.headers.get("Content-Type", OCI_MANIFEST).partition(";")[0], answer.content)
        self.parsed(found)
        return self._verified(found, version) if ":" in version else found

    def digest_of(self, version: str) -> str | None:
        """One HEAD request, which Docker Hub does not count as a pull. None if there is no such image."""
        answer = self._request_once(
            "HEAD", f"manifests/{version}", headers={"Accept": ", ".join(_MANIFEST_TYPES)}, timeout=_LOOK_UP_SECONDS
        )
        if answer.status_code == 404:
            return None
        if not re.fullmatch(r"sha256:[0-9a-f]{64}", found := answer.headers.get("Docker-Content-Digest", "")):
            raise self._not_a_registry()
        return found

    def tags(self) -> list[str]:
        tags, page = [], "tags/list"
        for _ in range(_MOST_PAGES):
            if (answer := self._request("GET", page)).status_code == 404:
                raise RegistryError("list the tags of", self.name, "the repository was not found", 404)
            tags += self._read(TagList, answer.content).tags or []
            if not (page := answer.links.get("next", {}).get("url", "")):
                return tags
        raise RegistryError("list the tags of", self.name, f"they fill more than {_MOST_PAGES} pages")

    def parsed(self, manifest: Content) -> OciManifest:
        return self._read(OciManifest, manifest.data)

    def blob(self, descriptor: Descriptor) -> Content:
        answer = self._request("GET", f"blobs/{descriptor.digest}")
        return self._verified(Content(descriptor.media_type, answer.content), descriptor.digest)

    def image_config(self, image: Content) -> ImageConfig:
        """The configuration of the image, or of an index's amd64 image. Empty if there is none."""
        manifest = self.parsed(image)
        for entry in manifest.manifests or ():
            if entry.platform and entry.platform.architecture == "amd64" and (found := self.manifest(entry.digest)):
                return self.image_config(found)
        return self._read(ImageConfig, self.blob(manifest.config).data) if manifest.config else ImageConfig()

    def is_new(self) -> bool:
        """Some registries answer 401, not 404, for a repository that nothing has been pushed to.

        To tell that from a lack of rights, this starts an upload, for which most of them also make the repository.
        """
        try:
            self._request("HEAD", "manifests/latest")
        except RegistryError as error:
            if not error.refused:
                raise
            self._request("POST", "blobs/uploads/")
            return True
        return False

    def put_manifest(self, tag: str, manifest: Content) -> None:
        """It is read back, because a gateway in front of a registry may answer for a write that never arrived."""

        def read_back() -> None:
            if (found := self.manifest(tag)) is None or found.digest != manifest.digest:
                raise RegistryError("write to", self.name, f"it took the tag {tag}, but does not serve what was sent")

        self._request("PUT", f"manifests/{tag}", headers={"Content-Type": manifest.media_type}, data=manifest.data)
        retried(read_back)

    def put_document(self, tag: str, document: Content, subject: Content | None = None) -> None:
        """As an OCI artefact. GitLab refuses a type that it does not know, and then an annotation carries the type."""
        try:
            self._put_artefact(tag, NO_CONFIG, document, subject, artifactType=document.media_type)
        except RegistryError as error:
            if error.status not in (400, 415):
                raise
            plain, note = Content("application/json", document.data), {_TYPE_ANNOTATION: document.media_type}
            self._put_artefact(tag, Content(OCI_CONFIG, NO_CONFIG.data), plain, subject, annotations=note)

    def document(self, manifest: OciManifest) -> Content | None:
        found = self.blob(manifest.layers[0]) if manifest.layers else None
        return found and Content((manifest.annotations or {}).get(_TYPE_ANNOTATION, found.media_type), found.data)

    def _put_artefact(self, tag: str, config: Content, layer: Content, subject: Content | None, **more: Any) -> None:
        for blob in (config, layer):
            self.put_blob(blob)
        self.put_manifest(
            tag, oci_manifest(config.descriptor, [layer.descriptor], subject=subject and subject.descriptor, **more)
        )

    def put_blob(self, blob: Content) -> None:
        if self._request("HEAD", f"blobs/{blob.digest}").status_code == 404:
            if not (upload := self._request("POST", "blobs/uploads/").headers.get("Location")):
                raise self._not_a_registry()
            headers = {"Content-Type": "application/octet-stream"}
            self._request("PUT", upload, headers=headers, params={"digest": blob.digest}, data=blob.data)
        retried(partial(self.blob, Descriptor.model_validate(blob.descriptor)))

    def _read(self, model: type[D], data: bytes) -> D:
        try:
            return model.model_validate_json(data)
        except ValidationError as error:
            raise self._not_a_registry() from error

    def _not_a_registry(self) -> RegistryError:
        failure = RegistryError(
            "use", self.name, "its answer is not a registry's. A sign-in page or a proxy may be in the way"
        )
        failure.transient = False
        return failure

    def _verified(self, content: Content, digest: str) -> Content:
        if content.digest != digest:
            raise RegistryError("read", self.name, f"its answer for {digest} is missing or damaged")
        return content

    def _request(self, method: str, path: str, **options: Any) -> requests.Response:
        """Raises an error for any refusal, except for a 404 to a read."""
        return retried(partial(self._request_once, method, path, **options))

    def _request_once(self, method: str, path: str, **options: Any) -> requests.Response:
        reading, status = method in ("GET", "HEAD"), None
        try:
            answer = self._call_api(method, path, **options)
            if answer.status_code == 401:
                self._log_in(answer.headers.get("WWW-Authenticate", ""))
                answer = self._call_api(method, path, **options)
        except (requests.RequestException, ValueError) as error:  # it may have named an address that is none
            problem = self._site.redacted(str(error))
            transient = not isinstance(
                error, ValueError | requests.exceptions.SSLError | requests.exceptions.ProxyError
            )
        else:
            if answer.request.method != method:  # a redirect has turned the write into a read
                raise self._not_a_registry()
            if answer.ok or (reading and answer.status_code == 404):
                return answer
            problem = f"{answer.status_code} {answer.reason} {answer.text[:200].strip()}"
            transient = (status := answer.status_code) in TRANSIENT_STATUSES
        failure = RegistryError("read" if reading else "write to", self.name, problem, status)
        failure.transient &= transient
        raise failure

    def _call_api(
        self, method: str, path: str, *, headers: dict[str, str] | None = None, **options: Any
    ) -> requests.Response:
        url = urljoin(self._url, path)
        # An upload may be sent on to a storage host, which must not see the login.
        login = self._authorization if urlsplit(url).hostname == urlsplit(self._url).hostname else {}
        try:
            return self._send(method, url, headers=login | (headers or {}), **options)
        except requests.exceptions.SSLError as error:
            if not (url.startswith("https:") and is_loopback(url)) or "CERTIFICATE" in str(error):
                raise
        self._url = self._url.replace("https:", "http:", 1)
        return self._send(method, urljoin(self._url, path), headers=login | (headers or {}), **options)

    def _send(self, method: str, url: str, **options: Any) -> requests.Response:
        return self._session.ask(method, url, direct=is_loopback(url), **options)

    def _log_in(self, challenge: str) -> None:
        login = stored_login(self._host)
        user = basic_login(login["username"], login["password"]) if login.get("password") else None
        fields = dict(re.findall(r'(\w+)="([^"]*)"', challenge))
        if not challenge.lower().startswith("bearer") or "realm" not in fields:
            self._authorization = dict(requests.Request("GET", self._url, auth=user).prepare().headers)
            return
        wanted = {name: fields[name] for name in ("service", "scope") if name in fields}
        if token := login.get("identitytoken"):
            grant = {"grant_type": "refresh_token", "refresh_token": token, "client_id": "imgbuild"}
            answer = self._send("POST", fields["realm"], data=wanted | grant)
        else:
            answer = self._send("GET", fields["realm"], params=wanted, auth=user)
        if answer.ok:
            granted = self._read(Grant, answer.content)
            self._authorization = {"Authorization": f"Bearer {granted.token or granted.access_token}"}
