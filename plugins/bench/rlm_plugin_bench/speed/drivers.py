"""A driver for each program that is timed. Each is an async context manager that gives a `Perform`."""

import asyncio
import json
import os
import re
import socket
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from mcp import Client, MCPError, StdioServerParameters, stdio_client

from rlm_core import RLMError, Workspace

from .inputs import files_of
from .peers import PEERS, ToolCall
from .steps import Step

# Makes one call of a step, and gives the number of matching lines if it tells that.
Perform = Callable[[Step, dict[str, Any]], Awaitable[int | None]]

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
async def over_mcp(tools: dict[str, str], home: Path, source: Path) -> AsyncIterator[Perform]:
    """rlm's server. `tools` names each operation's tool."""

    async def perform(step: Step, given: dict[str, Any]) -> int | None:
        waiting = {"wait": 3600} if given.get("dry_run") else {}
        text = await call((tools[step.operation], given | waiting))
        return _total(step, json.loads(text)) if text.startswith("{") else None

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
async def by_command(
    required: dict[str, list[str]], home: Path, source: Path
) -> AsyncIterator[Perform]:
    """rlm's command. `required` names each operation's positional parameters."""

    async def perform(step: Step, given: dict[str, Any]) -> int | None:
        flags = [
            f"--{key.replace('_', '-')}" + ("" if value is True else f"={value}")
            for key, value in given.items()
            if key not in required[step.operation]
        ]
        values = [str(given[key]) for key in required[step.operation]]
        positional = ["--", *values] if values else []
        command = [*_RLM, step.operation, "--json", *flags, *positional]
        out = await _run(command, _environment(home, source))
        return _total(step, json.loads(out)) if step.patterns or step.operation == "exec" else None

    yield perform


@asynccontextmanager
async def in_python(home: Path, _source: Path) -> AsyncIterator[Perform]:
    """rlm's library, in this process."""

    async def perform(step: Step, given: dict[str, Any]) -> int | None:
        return _total(step, workspace.call(step.operation, given))

    with Workspace(home / "store") as workspace:
        yield perform


@asynccontextmanager
async def ripgrep(home: Path, source: Path) -> AsyncIterator[Perform]:
    """Counting lines, with PCRE2 where its own engine cannot."""

    async def perform(step: Step, given: dict[str, Any]) -> int:
        if not step.patterns:
            raise UnsupportedError
        command = ["rg", "--count", "--no-filename", "--engine=auto", given["query"], str(source)]
        return sum(map(int, (await _run(command, _environment(home, source), (0, 1))).split()))

    yield perform


@asynccontextmanager
async def line_by_line(_home: Path, source: Path) -> AsyncIterator[Perform]:
    """`re.search` on each line, which defines the right result."""

    async def perform(step: Step, given: dict[str, Any]) -> int:
        if not step.patterns or step.first:
            raise UnsupportedError
        search, total = re.compile(given["query"]).search, 0
        for path in files:
            with path.open(encoding="utf-8", newline="\n") as lines:
                total += sum(1 for line in lines if search(line))
        return total

    files = files_of(source)
    yield perform


async def _run(
    command: list[str], variables: dict[str, str], fine: tuple[int, ...] = (0,)
) -> bytes:
    pipe, nothing = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
    process = await asyncio.create_subprocess_exec(
        *command, stdin=nothing, stdout=pipe, stderr=pipe, env=variables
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


def _total(step: Step, reply: dict[str, Any]) -> int | None:
    if reply.get("return_code"):
        raise RLMError(reply["stderr"])
    return int(reply["total"]) if step.patterns else None
