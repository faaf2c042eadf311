"""A driver for each of rlm's interfaces, and for the peers.

Each is an async context manager that gives a `Perform`.
"""

import asyncio
import json
import os
import re
import socket
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Any

from mcp import Client, MCPError, StdioServerParameters, stdio_client

from rlm_core import RLMError, Workspace

from .peers import PEERS, ToolCall
from .steps import Step

# Makes one call of a step, and gives the number of matching lines or of rows if it tells that.
Perform = Callable[[Step, dict[str, Any]], Awaitable[int | None]]
# Takes a new home folder, and the input.
Driver = Callable[[Path, Path], AbstractAsyncContextManager[Perform]]

INTERFACES = ("MCP", "command", "Python")
_RLM = [sys.executable, "-P", "-m", "rlm_core"]


class UnsupportedError(Exception):
    """The program has no such operation."""


def _environment(home: Path, source: Path) -> dict[str, str]:
    kept = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
    own = dict.fromkeys(["HOME", "USERPROFILE"], str(home)) | {"RLM_DATA_DIR": str(home / "store")}
    return kept | own | {"RLM_ALLOWED_DIRS": str(source), "FASTMCP_CHECK_FOR_UPDATES": "off"}


@asynccontextmanager
async def _server(
    command: list[str], home: Path, source: Path
) -> AsyncIterator[Callable[[ToolCall], Awaitable[str]]]:
    """A server that has listed its tools, with no ambient variables and no model to reach."""

    async def call(tool_call: ToolCall) -> str:
        try:
            result = await client.call_tool(*tool_call)
        except MCPError as error:
            raise RLMError(str(error)) from None
        text = "".join(getattr(block, "text", "") for block in result.content)
        if result.is_error or re.match(r"(?i)\W*error\b", text):
            raise RLMError(text)
        return text

    with socket.socket() as nowhere, (home / "stderr").open("w") as errors:
        nowhere.bind(("127.0.0.1", 0))
        closed = f"http://127.0.0.1:{nowhere.getsockname()[1]}"
        models = dict.fromkeys(["OLLAMA_URL", "ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"], closed)
        server = StdioServerParameters(
            command=command[0], args=command[1:], env=_environment(home, source) | models, cwd=home
        )
        async with Client(stdio_client(server, errors), mode="legacy") as client:
            await client.list_tools()
            yield call


@asynccontextmanager
async def over_mcp(declared: dict[str, Any], home: Path, source: Path) -> AsyncIterator[Perform]:
    """rlm's server. `declared` has each operation."""

    async def perform(step: Step, given: dict[str, Any]) -> int | None:
        own = declared[step.operation]
        waiting = {"wait": 3600} if "wait" in own.arguments.parameters else {}
        return _total(step, await call((own.tool, given | waiting)))

    async with _server([*_RLM, "serve"], home, source) as call:
        yield perform


@asynccontextmanager
async def peer(name: str, folder: Path, home: Path, source: Path) -> AsyncIterator[Perform]:
    """A peer's server, from its virtual environment in `folder`."""
    (program, *arguments), translate = PEERS[name]
    loaded = ""

    async def perform(step: Step, given: dict[str, Any]) -> None:
        nonlocal loaded
        if (tool_call := translate(step, given, loaded)) is None:
            raise UnsupportedError
        text = await call(tool_call)
        loaded = loaded or text

    async with _server([str(folder / name / "bin" / program), *arguments], home, source) as call:
        yield perform


@asynccontextmanager
async def by_command(declared: dict[str, Any], home: Path, source: Path) -> AsyncIterator[Perform]:
    """rlm's command. `declared` has each operation."""

    async def perform(step: Step, given: dict[str, Any]) -> int | None:
        parameters = declared[step.operation].arguments.parameters
        required = [key for key, each in parameters.items() if each.default is each.empty]
        flags = [_flag(key, value) for key, value in given.items() if key not in required]
        values = [str(given[key]) for key in required]
        positional = ["--", *values] if values else []
        command = [*_RLM, step.operation, "--json", *flags, *positional]
        return _total(step, await run_command(command, home, source))

    yield perform


@asynccontextmanager
async def in_python(home: Path, _source: Path) -> AsyncIterator[Perform]:
    """rlm's library, in this process."""

    async def perform(step: Step, given: dict[str, Any]) -> int | None:
        return _total(step, workspace.call(step.operation, given))

    with Workspace(home / "store") as workspace:
        yield perform


async def run_command(
    command: list[str], home: Path, source: Path, fine: tuple[int, ...] = (0,)
) -> bytes:
    """A program's output. It gets no ambient variables, and must end with a `fine` status."""
    pipe, nothing = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
    process = await asyncio.create_subprocess_exec(
        *command, stdin=nothing, stdout=pipe, stderr=pipe, env=_environment(home, source)
    )
    try:
        out, errors = await process.communicate()
    except asyncio.CancelledError:
        process.kill()
        await process.communicate()
        raise
    if process.returncode not in fine:
        raise RLMError(errors.decode(errors="replace") or out.decode(errors="replace"))
    return out


def _flag(key: str, value: object) -> str:
    flag = f"--{key.replace('_', '-')}"
    if value is True:
        return flag
    return f"{flag}={json.dumps(value) if isinstance(value, dict) else value}"


def _total(step: Step, reply: dict[str, Any] | str | bytes) -> int | None:
    """Other steps' replies are not looked into, and need not be JSON."""
    if not step.counted and step.operation != "exec":
        return None
    fields = reply if isinstance(reply, dict) else json.loads(reply)
    if fields.get("return_code"):
        raise RLMError(fields["stderr"])
    return int(fields["total"]) if step.counted else None
