"""One URL and its credentials. Nothing outside this module handles a secret."""

from __future__ import annotations

import base64
import os
import re
import ssl
import time
from collections.abc import Generator
from pathlib import Path
from typing import NamedTuple

import httpx

from evenhand.config.http import HttpSpec
from evenhand.config.secrets import lacks_values, may_hold_secrets
from evenhand.errors import ConfigError, ModelError
from evenhand.version import __version__

_MAX_REDIRECTS = 3
_MAX_REPLY_BYTES = 256 << 20
_CREDENTIAL_HEADER = re.compile(r"authorization|cookie|api-?key|token|secret", re.IGNORECASE)
_HEADER_NAME = re.compile(r"[A-Za-z0-9_.-]+")
_HEADER_VALUE = re.compile(r"[!-~]([ -~]*[!-~])?")  # printable ASCII, with no space at either end
_VARIABLE_NAME = re.compile(r"[A-Z]+[0-9]?(_[A-Z0-9]+)*")
# In http://me:12#34@host, a "#" or "?" in the password ends the address early, and "me" is taken for the host.
_CUT_PASSWORD = re.compile(r"[^/]*//[^/?#]*(#|\?[^=]*@)")
_HIGHEST_PORT = 65535
_QUOTED_BYTES = 2000  # of a reply, before its white space is collapsed
_QUOTED_CHARACTERS = 240
_SHORTEST_SECRET = 4  # a shorter value would match ordinary words
_SECRET_PREFIX = 8  # characters by which a secret is recognised where a message has cut it short


class ModelReply(NamedTuple):
    """What the sender needs of a response."""

    status: int
    content: bytes
    retry_after: str | None


def parse_url(text: str, what: str = "The model's URL") -> httpx.URL:
    """The error names the URL only as `what`, since it may hold a password."""
    try:
        url = httpx.URL(text)
        is_cut = not url.userinfo and url.port is not None and _CUT_PASSWORD.match(text)
        if url.scheme in ("http", "https") and url.host and (url.port or 0) <= _HIGHEST_PORT and not is_cut:
            return url
    except (httpx.InvalidURL, ValueError):
        pass
    raise ConfigError(f"{what} is not valid. Write it as http://host:port/path, with special characters escaped.")


def public(url: httpx.URL) -> str:
    """Without the user, the password and the query, any of which may be a credential."""
    return str(url.copy_with(userinfo=b"", query=None, fragment=None))


class Endpoint:
    """Posts to the URL. It uses httpx's transport without its client, which logs each URL with its query."""

    def __init__(self, url: httpx.URL, spec: HttpSpec) -> None:
        self._url = url
        self._spec = spec
        self.name = public(url)
        self._signatures: list[str] = []  # the values of the headers that `auth` set last
        self._headers()  # fail before the first query
        if lacks_values(spec.extra):
            raise ConfigError(
                "A value under http.extra was not recorded in the result, since it may be a secret. Give it again in "
                "a config of your own, with --config."
            )
        proxy = None
        if spec.proxy_env is not None:
            proxy = httpx.Proxy(parse_url(_variable(spec.proxy_env, "proxy_env"), "The URL that http.proxy_env names"))
        sent = (url.userinfo, url.query, self._credentials(), spec.auth, spec.headers, spec.proxy_env)
        self._confidential = any(sent) or may_hold_secrets(spec.extra)
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=spec.concurrency, keepalive_expiry=1)
        self._transport = httpx.HTTPTransport(verify=self._trusted_certificates(), proxy=proxy, limits=limits)

    def _trusted_certificates(self) -> ssl.SSLContext | bool:
        try:
            return True if self._spec.ca_file is None else ssl.create_default_context(cafile=self._spec.ca_file)
        except OSError:
            raise ConfigError(f"http.ca_file: {self._spec.ca_file} is not a readable file of certificates.") from None

    def _credentials(self) -> list[tuple[str, str]]:
        """Read for each request, so that a token may be renewed during a run."""
        spec = self._spec
        found = [(name, _variable(variable, f"header_env.{name}")) for name, variable in spec.header_env.items()]
        if spec.token_env is not None:
            found.append(("Authorization", f"Bearer {_variable(spec.token_env, 'token_env')}"))
        if spec.token_file is not None:
            found.append(("Authorization", f"Bearer {_token_in(spec.token_file)}"))
        if self._url.userinfo:
            pair = f"{self._url.username}:{self._url.password}".encode()
            found.append(("Authorization", f"Basic {base64.b64encode(pair).decode()}"))
        return found

    def _headers(self) -> dict[str, str]:
        if any(map(_CREDENTIAL_HEADER.search, self._spec.headers)):
            raise ConfigError("http.headers holds a credential. Name its environment variable under http.header_env.")
        given: dict[str, str] = {}
        for name, value in [*self._spec.headers.items(), *self._credentials()]:
            if not _HEADER_NAME.fullmatch(name):
                raise ConfigError("A header's name under [http] is not valid. Use letters, digits and hyphens.")
            if not _HEADER_VALUE.fullmatch(value):
                raise ConfigError(f"The value for the header {name} must be one line of ASCII text.")
            if name.lower() in given:
                raise ConfigError(f"The header {name} is given twice, by [http] or the URL. Keep one.")
            given[name.lower()] = value
        usual = {"content-type": "application/json", "accept": "application/json"}
        return usual | {"user-agent": f"evenhand/{__version__}"} | given

    def post(self, body: bytes) -> ModelReply:
        """Raises httpx.RequestError when no whole reply arrives in time."""
        return self._request("POST", self._url, body)

    def metadata(self) -> bytes:
        """What an Open Inference server says of the model. Empty if it says nothing, as one behind a gateway may."""
        path = self._url.raw_path.partition(b"?")[0].rstrip(b"/")
        if not path.endswith(b"/infer"):
            return b""
        try:
            reply = self._request("GET", self._url.copy_with(path=path.removesuffix(b"/infer").decode()), None)
        except (httpx.RequestError, ModelError):  # a real fault shows in the request for answers, which follows
            return b""
        return reply.content if reply.status == 200 else b""

    def _request(self, method: str, url: httpx.URL, body: bytes | None) -> ModelReply:
        url = url.copy_with(userinfo=b"")
        for _ in range(_MAX_REDIRECTS + 1):
            response = self._authenticated(httpx.Request(method, url, headers=self._headers(), content=body))
            if not 300 <= response.status_code < 400:
                return ModelReply(response.status_code, response.content, response.headers.get("retry-after"))
            url = self._redirected(url, response)
        raise ModelError(f"{self.name} keeps redirecting. Give the model's final URL.")

    def _authenticated(self, request: httpx.Request) -> httpx.Response:
        """The user's `auth` signs the request, and may answer a response with more, as when it renews a token."""
        if self._spec.auth is None:
            return self._exchange(request)
        unsigned = set(request.headers.values())
        flow = self._spec.auth.sync_auth_flow(request)
        response = None
        while (signed := _next_request(flow, response)) is not None:
            self._signatures = [value for value in signed.headers.values() if value.strip() and value not in unsigned]
            response = self._exchange(signed)
        if response is None:
            raise ConfigError("http.auth gave no request to send. Its auth_flow must yield one.")
        return response

    def _exchange(self, request: httpx.Request) -> httpx.Response:
        """The response, read whole."""
        spec = self._spec
        request.extensions["timeout"] = httpx.Timeout(spec.timeout, connect=spec.connect_timeout).as_dict()
        deadline = time.monotonic() + spec.timeout
        response = self._transport.handle_request(request)
        try:
            content = self._read(response, deadline)
        finally:
            response.close()
        response.headers.pop("content-encoding", None)  # it is unpacked already
        return httpx.Response(response.status_code, headers=response.headers, content=content, request=request)

    def _read(self, response: httpx.Response, deadline: float) -> bytes:
        content = bytearray()
        for chunk in response.iter_bytes():
            content += chunk
            if time.monotonic() > deadline:  # httpx times each read, so a trickle would never end
                raise httpx.ReadTimeout("")
            if len(content) > _MAX_REPLY_BYTES:
                raise ModelError(f"{self.name} sent more than {_MAX_REPLY_BYTES >> 20} MiB. Is it a model's URL?")
        return bytes(content)

    def _redirected(self, url: httpx.URL, response: httpx.Response) -> httpx.URL:
        try:
            target = url.join(response.headers.get("location", ""))
        except (httpx.InvalidURL, ValueError):
            raise ModelError(f"{self.name} redirects to an address that is not valid.") from None
        if (target.scheme, target.host, target.port) != (url.scheme, url.host, url.port):
            raise ModelError(
                f"{self.name} redirects to another server{self.quote(public(target).encode())}, and was not followed: "
                "neither the rows nor the credentials were meant for it. If you trust it, give its URL as the model."
            )
        if response.status_code not in (307, 308):
            raise ModelError(
                f"{self.name} redirects with status {response.status_code}, which would drop the rows. Check the URL "
                "and the credentials."
            )
        return target.copy_with(userinfo=b"")

    def quote(self, content: bytes) -> str:
        """The server's words, for a message. Empty if a credential was sent, as it may come back in any encoding."""
        text = " ".join(content[:_QUOTED_BYTES].decode(errors="replace").split())[:_QUOTED_CHARACTERS]
        return "" if self._confidential or not text else f" ({text!r})"

    def scrubbed(self, message: str) -> str:
        """Hides the credentials in a message that names a reply's fields."""
        headers = [*(value for _, value in self._credentials()), *self._signatures]
        secrets = [value.split()[-1] for value in headers]
        for secret in (*secrets, self._url.password, *self._url.params.values()):
            if len(secret) >= _SHORTEST_SECRET:
                message = re.sub(f"{re.escape(secret)}|{re.escape(secret[:_SECRET_PREFIX])}[^']*", "***", message)
        return message

    def close(self) -> None:
        self._transport.close()


def _next_request(
    flow: Generator[httpx.Request, httpx.Response | None, None], response: httpx.Response | None
) -> httpx.Request | None:
    try:
        return flow.send(response)
    except StopIteration:
        return None
    except Exception as error:
        kind = type(error).__name__
    # Raised out here and without the error's words, which may hold a secret.
    raise ConfigError(f"http.auth raised {kind}. Try it on a request of your own with httpx, to see why.")


def _token_in(file: Path) -> str:
    # The file is not named, since the user may have pasted the token itself in its place.
    try:
        token = file.read_text(encoding="utf-8-sig").strip()
    except (OSError, ValueError):
        token = ""
    if not token:
        raise ConfigError("http.token_file must name a text file that can be read, and that holds the token.")
    return token


def _variable(name: str, key: str) -> str:
    if value := os.environ.get(name, "").strip():
        return value
    # The user may have pasted the secret itself in place of a name.
    shown = f" {name}" if _VARIABLE_NAME.fullmatch(name) else ""
    raise ConfigError(f"http.{key} must name an environment variable that is set, and the variable{shown} is not.")
