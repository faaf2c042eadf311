"""JSON over HTTP for providers, with failures sorted into the error tree."""

import ipaddress
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from ..errors import (
    BadReplyError,
    InputError,
    ModelError,
    ProviderError,
    RateLimitError,
    TooLongError,
    UnavailableError,
)

if TYPE_CHECKING:
    import ssl

    import httpx

# httpcore's pool costs time quadratic in its size, so many small clients stand in for a large one.
_CALLS_PER_CLIENT = 4
_CONNECT_SECONDS = 10


def is_loopback(url: str) -> bool:
    """Whether an address is on this machine. No name is looked up."""
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class Response:
    """A server's answer. `body` is its JSON, or None; `text` has the secrets taken out."""

    status: int
    headers: Mapping[str, str]
    body: Any
    text: str

    def error(self, server: str, too_long: Iterable[str] = ()) -> ModelError:
        """What the status means, given the phrases with which this server reports an overflow."""
        message = f"{server} answered {self.status}: {self.text[:400].strip() or 'no details'}"
        if self.status == 413 or any(phrase in self.text for phrase in too_long):
            return TooLongError(message)
        if self.status == 429:
            return RateLimitError(message, self.retry_after)
        if self.status in (408, 409) or self.status >= 500:
            return UnavailableError(message, self.retry_after)
        return BadReplyError(message) if self.status == 200 else ProviderError(message)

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
        self._base, self._query = parts._replace(query="").geturl().rstrip("/"), parts.query
        self._headers = dict(headers or {})
        if not all(value.isascii() and value.isprintable() for value in self._headers.values()):
            raise InputError(f"The key for {self.url} holds a line break or a non-ASCII character.")
        self._secrets = [secret for secret in (*secrets, parts.password) if secret]
        self._calls: dict[httpx.AsyncClient, int] = {}
        self._tls: ssl.SSLContext | None = None

    async def send(self, path: str, body: Any = None, seconds: float | None = None) -> Response:
        """POST `body`, or GET without one. Raises `UnavailableError` if no answer comes."""
        import httpx  # noqa: PLC0415

        client = self._client()
        self._calls[client] += 1
        try:
            answer = await client.request(
                "GET" if body is None else "POST",
                f"{self._base}{path}{'?' if self._query else ''}{self._query}",
                json=body,
                timeout=httpx.Timeout(seconds, connect=seconds or _CONNECT_SECONDS),
            )
        except httpx.HTTPError as error:
            cause = self._redact(f"{type(error).__name__}: {error}".removesuffix(": "))
            raise UnavailableError(f"No answer from {self.url} ({cause}).") from None
        finally:
            self._calls[client] -= 1
        try:
            parsed = answer.json()
        except ValueError:
            parsed = None
        return Response(answer.status_code, answer.headers, parsed, self._redact(answer.text))

    async def aclose(self) -> None:
        """Close every connection."""
        while self._calls:
            await self._calls.popitem()[0].aclose()

    def _client(self) -> "httpx.AsyncClient":
        import ssl  # noqa: PLC0415

        import httpx  # noqa: PLC0415

        for client, calls in self._calls.items():
            if calls < _CALLS_PER_CLIENT:
                return client
        if self._tls is None:  # Reading the certificates is slow, and plain HTTP needs none.
            secure = self._base.startswith("https")
            self._tls = (
                httpx.create_ssl_context() if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            )
        # A proxy from the environment would carry loopback traffic off the machine.
        client = httpx.AsyncClient(headers=self._headers, verify=self._tls, trust_env=self.remote)
        self._calls[client] = 0
        return client

    def _redact(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[key]")
        return text
