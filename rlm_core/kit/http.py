"""JSON over HTTP for providers, with failures sorted into the error tree."""

import hashlib
import json
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, unquote, urlsplit

from ..errors import (
    BadReplyError,
    InputError,
    LostError,
    ModelError,
    NoModelError,
    ProviderError,
    RateLimitError,
    TooLongError,
    UnavailableError,
)
from ..network import is_loopback
from .api_keys import redact

if TYPE_CHECKING:
    import httpx2

_IDLE_CONNECTIONS = 64
_CONNECT_SECONDS = 10
_LOOKUP_SECONDS = 30


@dataclass(frozen=True)
class Response:
    """A server's answer, with the secrets taken out. `body` is its JSON, or None.

    `content` is the answer as it came, secrets included.
    """

    status: int
    headers: Mapping[str, str]
    body: Any
    text: str
    content: bytes = field(default=b"", repr=False)

    def json_lines(self) -> list[Any]:
        """The values of an answer in JSON Lines. `Endpoint.nested` takes the secrets out of one."""
        try:
            return [json.loads(line) for line in self.content.splitlines() if line.strip()]
        except ValueError:
            raise UnavailableError("A file of results came damaged.") from None

    def error(
        self,
        server: str,
        too_long: Iterable[str] = (),
        spent: Iterable[str] = (),
        fixes: Mapping[int, str] | None = None,
    ) -> ModelError:
        """What the status means.

        `too_long` and `spent` are the phrases with which this server reports an overflow, and that
        the account may spend no more. `fixes` says, by status, what the user can do.
        """
        message = f"{server} answered {self.status}: {self.text[:400].strip() or 'no details'}"
        if self.status == 402 or any(phrase in self.text for phrase in spent):
            return ProviderError(f"{message} Add credit or raise the account's limit, then resume.")
        if self.status == 413 or any(phrase in self.text for phrase in too_long):
            return TooLongError(message)
        passing = self.status in (408, 409, 429) or self.status >= 500
        told = self.headers.get("x-should-retry")
        if told == "true" or (passing and told != "false"):
            kind = RateLimitError if self.status in (429, 529) else UnavailableError
            return kind(message, self.retry_after)
        if self.status == 200:
            return BadReplyError(message)
        kind_of_failure = ModelError if self.status >= 500 else ProviderError
        return kind_of_failure(f"{message} {(fixes or {}).get(self.status, '')}".strip())

    @property
    def retry_after(self) -> float | None:
        """The seconds that the server asks to be left alone."""
        from email.utils import parsedate_to_datetime  # noqa: PLC0415

        for header, scale in (("retry-after-ms", 1000), ("retry-after", 1)):
            with suppress(KeyError, ValueError):
                return max(0.0, float(self.headers[header]) / scale)
        with suppress(KeyError, ValueError):
            date = parsedate_to_datetime(self.headers["retry-after"])
            return max(0.0, date.timestamp() - time.time())
        return None


class Endpoint:
    """One server. It connects on first use, follows no redirect, and never shows its `secrets`."""

    def __init__(
        self, url: str, headers: Mapping[str, str] | None = None, secrets: Iterable[str] = ()
    ) -> None:
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise InputError(
                "A provider's address must look like http://HOST:PORT or https://HOST."
            )
        self.remote = not is_loopback(url)
        self.url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
        self._query = parts.query
        # Kept out of the address of a request, which httpx2 logs.
        login = unquote(parts.username or ""), unquote(parts.password or "")
        self._login = login if any(login) else None
        self._headers = dict(headers or {})
        if not all(value.isascii() and value.isprintable() for value in self._headers.values()):
            raise InputError(f"The key for {self.url} holds a line break or a non-ASCII character.")
        in_query = (v for k, v in parse_qsl(parts.query) if re.search("(?i)key|token|code|sig", k))
        self._secrets = [secret for secret in (*secrets, login[1], *in_query) if secret]
        who = json.dumps([url, self._headers]).encode()
        self.account = hashlib.sha256(who).hexdigest()[:12]  # It may be stored.
        self._opened: httpx2.AsyncClient | None = None

    async def send(
        self,
        path: str,
        body: Any = None,
        seconds: float | None = None,
        *,
        method: str | None = None,
        content_type: str = "application/json",
    ) -> Response:
        """POST `body`, as JSON unless it is bytes, or GET without one.

        Raises `UnavailableError` if no answer comes.
        """
        import httpx2  # noqa: PLC0415

        encoded = {"content": body, "headers": {"content-type": content_type}}
        try:
            answer = await self._client().request(
                method or ("GET" if body is None else "POST"),
                f"{self.url}{path}{('&' if '?' in path else '?') * bool(self._query)}{self._query}",
                **(encoded if isinstance(body, bytes) else {"json": body}),
                timeout=httpx2.Timeout(seconds, connect=seconds or _CONNECT_SECONDS),
            )
        except httpx2.HTTPError as error:
            cause = redact(f"{type(error).__name__}: {error}".removesuffix(": "), self._secrets)
            unsent = (
                httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError | httpx2.WriteError
            )
            kind = UnavailableError if isinstance(error, unsent) else LostError
            raise kind(f"No answer from {self.url} ({cause}).") from None
        return replace(self._response(answer), content=answer.content)

    def nested(self, status: int, body: Any, sent: bytes = b"") -> Response:
        """A response whose JSON came inside another, as those of a batch do."""
        # Written anew, since the server's own escapes could hide a key from the search for it.
        text = redact(json.dumps(body, ensure_ascii=False), self._secrets)
        if "[key]" in text:
            body = redact(body, self._secrets, sent.decode())
        return Response(status, {}, body, text)

    async def look_up(self, path: str, fix: str, body: Any = None) -> Response:
        """Ask a server about itself or its models. It may lack the route: then the body is empty.

        Raises if it is down, saying `fix`, or busy: a guess would pass for what it had told.
        """
        try:
            response = await self.send(path, body, _LOOKUP_SECONDS)
        except UnavailableError as error:
            raise NoModelError(f"{error} {fix}") from None
        if response.status != 501 and isinstance(
            busy := response.error(self.url), UnavailableError
        ):
            raise busy
        found = response.status == 200 and isinstance(response.body, dict)
        return response if found else replace(response, body={})

    def without_secrets(self, reply: str, sent: Any) -> str:
        """A reply that was joined from parts, or decoded, which may have brought a key together."""
        if not any(secret in reply for secret in self._secrets):
            return reply
        return str(redact(reply, self._secrets, json.dumps(sent)))

    async def aclose(self) -> None:
        """Close every connection."""
        client, self._opened = self._opened, None
        if client:
            await client.aclose()

    def _client(self) -> "httpx2.AsyncClient":
        import ssl  # noqa: PLC0415

        import httpx2  # noqa: PLC0415

        if self._opened is None:
            # Reading the system's certificates is slow, and plain HTTP needs none.
            secure = self.url.startswith("https")
            tls = httpx2.create_ssl_context() if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            self._opened = httpx2.AsyncClient(
                auth=self._login,
                headers=self._headers,
                verify=tls,
                # A proxy from the environment would carry loopback traffic off the machine.
                trust_env=self.remote,
                limits=httpx2.Limits(
                    max_connections=None, max_keepalive_connections=_IDLE_CONNECTIONS
                ),
            )
        return self._opened

    def _response(self, answer: "httpx2.Response") -> Response:
        try:
            body = answer.json()
        except ValueError:
            return Response(
                answer.status_code, answer.headers, None, redact(answer.text, self._secrets)
            )
        response = self.nested(answer.status_code, body, answer.request.content)
        return replace(response, headers=answer.headers)
