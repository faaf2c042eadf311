"""Streamable HTTP: always with a bearer token, and with checks of the host and the origin."""

import logging
import os
import secrets
import socket
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import uvicorn
from mcp.server import Server
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.transport_security import TransportSecuritySettings

from ..errors import InputError, StoreError
from ..network import is_loopback
from ..project import user_folder
from ..settings import Settings

_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
_LOCAL_ORIGINS = list(map("".join, product(["http://", "https://"], _LOOPBACK, ["", ":*"])))
_MOST_BODY = 64 << 20
_SECONDS_TO_STOP = 2

_log = logging.getLogger("rlm")


@dataclass(frozen=True)
class Address:
    """Where to listen, and which other names and web origins clients may come by."""

    host: str
    port: int
    hosts: Sequence[str]
    origins: Sequence[str]


@dataclass(frozen=True)
class _Verifier:
    token: str

    async def verify_token(self, token: str) -> AccessToken | None:
        right = secrets.compare_digest(token.encode(), self.token.encode())
        return AccessToken(token=token, client_id="rlm", scopes=[]) if right else None


def serve_http(server: Server[Any], settings: Settings, address: Address) -> None:
    """Serve at /mcp until the process is told to end."""
    token, source = _token(settings)
    host = f"[{address.host}]" if ":" in address.host else address.host
    with _listen(address) as listener:
        url = f"http://{host}:{listener.getsockname()[1]}/mcp"
        names = [*_LOOPBACK, *address.hosts] + [host] * (address.host not in ("0.0.0.0", "::"))
        app = server.streamable_http_app(
            max_request_body_size=_MOST_BODY,
            transport_security=TransportSecuritySettings(
                allowed_hosts=[form for name in names for form in (name, f"{name}:*")],
                allowed_origins=[*_LOCAL_ORIGINS, *(url.rstrip("/") for url in address.origins)],
            ),
            token_verifier=_Verifier(token),
            auth=AuthSettings.model_validate({"issuer_url": url, "resource_server_url": None}),
        )
        _log.warning(
            "Serving %(url)s; the bearer token is in %(token)s", {"url": url, "token": source}
        )
        if not is_loopback(url):
            _log.warning("This is plain HTTP. Put a proxy with TLS before it to cross a network.")
        config = uvicorn.Config(
            app, log_config=None, access_log=False, timeout_graceful_shutdown=_SECONDS_TO_STOP
        )
        uvicorn.Server(config).run([listener])


def _listen(address: Address) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        if not address.host.strip():  # The socket would take it for every interface.
            raise OSError("the host is empty")
        listener = socket.create_server((address.host, address.port), family=family)
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on {address.host} port {address.port}: {error}. "
            "Choose another --host or --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _token(settings: Settings) -> tuple[str, str]:
    """The user's token, or one that is made once and kept; and where it is."""
    if settings.token:
        return settings.token.get_secret_value(), "RLM_TOKEN"
    path = user_folder(settings) / "token"
    try:
        if not path.exists():
            _make_token(path)
        token = path.read_text("utf-8", "replace").strip()
    except OSError as error:
        raise StoreError(f"Cannot keep a token in {path}: {error}. Set RLM_TOKEN.") from None
    if len(token) < 16:
        raise StoreError(f"The token in {path} is too short. Delete it to have a new one made.")
    return token, str(path)


def _make_token(path: Path) -> None:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
        draft.write(secrets.token_urlsafe(32))
        draft.flush()
        os.link(draft.name, path)  # Of two servers that start at once, the first wins.
