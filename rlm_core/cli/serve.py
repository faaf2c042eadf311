"""`rlm serve`: its arguments and its log."""

import argparse
import json
import logging
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from pydantic import BaseModel

from ..errors import InputError
from ..workspace import Workspace
from .arguments import Parser
from .output import Output
from .startup import gc_paused

SUMMARY = "Run the MCP server, on standard input and output or over HTTP."
_HOST, _PORT = "127.0.0.1", 8765


def serve(workspace: Workspace, words: list[str], output: Output) -> None:
    """Serve until the client leaves, or the process is told to end."""
    flags = _parser(output).parse_args(words)
    if not flags.http and (
        (flags.host, flags.port) != (_HOST, _PORT) or flags.allow_host or flags.allow_origin
    ):
        raise InputError("--host, --port, --allow-host and --allow-origin go with --http.")
    only = [word for given in flags.tools for word in given.replace(",", " ").split()]
    if flags.tools and not only:
        raise InputError("--tools needs at least one name.")
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if flags.log_format == "json" else _Plain())
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("rlm").setLevel(flags.log_level.upper())

    with gc_paused():
        with _validators_deferred():
            from ..server import make_server, serve_stdio  # noqa: PLC0415

        server = make_server(workspace, only, flags.replies)
    if flags.http:
        from ..server.http import Address, serve_http  # noqa: PLC0415

        address = Address(flags.host, flags.port, flags.allow_host, flags.allow_origin)
        with suppress(KeyboardInterrupt):  # It is how a server is ended.
            serve_http(server, workspace.runtime.settings, address)
    else:
        for number in (signal.SIGINT, signal.SIGTERM):  # Or a thread would go on waiting for input.
            signal.signal(number, signal.SIG_DFL)
        serve_stdio(server, output.stream)


@contextmanager
def _validators_deferred() -> Iterator[None]:
    """Have the models defined in the block built at first use. A session uses few of the SDK's."""
    BaseModel.model_config["defer_build"] = True
    try:
        yield
    finally:
        del BaseModel.model_config["defer_build"]


def _parser(output: Output) -> argparse.ArgumentParser:
    parser = Parser("serve", SUMMARY, output)
    add = parser.add_argument
    add("--http", action="store_true", help="Streamable HTTP at /mcp, with a bearer token")
    add("--host", default=_HOST, help="The address to listen on (default: %(default)s)")
    add("--port", type=int, default=_PORT, help="0 takes a free one (default: %(default)s)")
    for flag, value, text in (
        ("--allow-host", "NAME", "Another name by which clients reach it"),
        ("--allow-origin", "URL", "A web origin that may call it"),
        ("--tools", "A,B", "Serve only these tools"),
    ):
        add(flag, action="append", default=[], metavar=value, help=text)
    add(
        "--replies",
        choices=["json", "text"],
        default="json",
        help="json suits a program; text is shorter, for a model (default: %(default)s)",
    )
    add("--log-format", choices=["plain", "json"], default="plain", help="Logs go to stderr")
    add(
        "--log-level",
        choices=["debug", "info", "warning", "error"],
        default="info",
        help="info logs each call",
    )
    return parser


class _Plain(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        """One object on one line. The facts of a message are keys of their own."""
        row = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            row["exception"] = self.formatException(record.exc_info)
        facts = record.args if isinstance(record.args, dict) else {}
        return json.dumps(row | {k: v for k, v in facts.items() if k not in row}, default=str)
