"""Operations as MCP tools."""

import asyncio
import logging
import re
import time
from collections.abc import Callable, Sequence
from typing import Any, Literal

from mcp import types
from mcp.server.context import ServerRequestContext

from ..errors import InputError, RLMError, choices
from ..jobs.engine import ProgressCallback
from ..operations.declaration import Operation, TextReply
from ..operations.paging import to_json
from ..operations.plain_text import as_plain_text
from ..validation import Result
from ..workspace import Workspace

PAGE_CHARACTERS = 24_000
# Some clients give up on a call after 60 s.
WAIT_SECONDS = 45
# Annotations hold for a whole tool, and following a job must need no approval. So this action of
# `job` is not served, and the tool that deletes takes a job's id instead.
_DELETE = "delete"

Replies = Literal["json", "text"]

_log = logging.getLogger("rlm")


class Tools:
    """The tools that one server offers. `names` gives each one's operation."""

    def __init__(self, workspace: Workspace, only: Sequence[str], replies: Replies) -> None:
        self._workspace, self._replies = workspace, replies
        served = [declared for declared in workspace.operations.values() if not declared.local]
        served.sort(key=lambda declared: declared.name == "job")
        self.names = {op.tool: op for op in (_chosen(served, only) if only else served)}

    async def list(self, *_: object) -> types.ListToolsResult:
        """Answer tools/list."""
        describe = self._workspace.runtime.registry.describe
        return types.ListToolsResult(
            tools=[t for op in self.names.values() if (t := _tool(op, describe))]
        )

    async def call(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        """Answer tools/call."""
        updates: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
        reporter = asyncio.create_task(_report(updates, context))
        try:
            reply = await self.perform(params.name, params.arguments or {}, updates.put_nowait)
        except RLMError as error:
            failure = error.reply()
            said = to_json(failure) if self._replies == "json" else as_plain_text(failure, {})
            return _result(said, is_error=True)
        finally:
            reporter.cancel()
        return _result(self.text(params.name, reply, self._replies))

    async def perform(
        self, tool: str, arguments: dict[str, Any], watch: ProgressCallback | None = None
    ) -> Result:
        """One page of a tool's reply. The log gets its outcome, but none of the user's text."""
        if tool not in self.names:
            raise InputError(f"No tool is called {tool}: {choices(tool, self.names, 60)}.")
        if self.names[tool].name == "job" and arguments.get("action") == _DELETE:
            raise InputError(self._how_to_delete_a_job())
        started, outcome = time.perf_counter(), "cancelled"
        try:
            reply = await self._workspace.acall(
                self.names[tool].name,
                arguments,
                limit=PAGE_CHARACTERS,
                wait=WAIT_SECONDS,
                on_progress=watch,
            )
            outcome = reply.get("status", "ok")
            return reply
        except RLMError as error:
            outcome = error.code
            raise
        finally:
            milliseconds = round((time.perf_counter() - started) * 1000, 1)
            facts = {"tool": tool, "outcome": outcome, "ms": milliseconds}
            _log.info("%(tool)s %(outcome)s in %(ms)g ms", facts)

    def _how_to_delete_a_job(self) -> str:
        for tool, declared in self.names.items():
            if declared.effect == "replace" and "job_id" in declared.arguments.parameters:
                return f"To delete a job, give its `job_id` to {tool}."
        return "This server deletes no job. Run `rlm job JOB_ID --action delete`."

    def serves(self, advice: str) -> bool:
        """Whether every tool that some advice names is served."""
        return all(tool in self.names for tool in re.findall(r"\brlm_\w+", advice))

    def text(self, tool: str, reply: Result, form: Replies = "json") -> str:
        """A reply as a model reads it."""
        bare = isinstance(reply, TextReply)
        if not self.serves(str(reply.get("next", ""))):
            reply = {key: value for key, value in reply.items() if key != "next"}
        if not bare and form == "text":
            return as_plain_text(reply, self.names[tool].omit) or "(no output)"
        if not bare:
            return to_json(reply)
        more = f'\n[There is more: call {tool} again with cursor="{reply.get("cursor")}"]'
        stale = "\n[A source file has changed since this was loaded.]" if "stale" in reply else ""
        return f"{reply['text']}{stale}{more if 'cursor' in reply else ''}"


def _chosen(served: Sequence[Operation], only: Sequence[str]) -> list[Operation]:
    """Those named as a tool or as a command. Whoever can start a job can also follow it."""
    spellings = {
        word: op.name
        for op in served
        for word in (op.tool, op.tool.removeprefix("rlm_"), op.name, op.command)
    }
    if unknown := next((word for word in only if word not in spellings), None):
        valid = choices(unknown, (op.command for op in served), 60)
        raise InputError(f"There is no tool '{unknown}' to serve. Tools: {valid}.")
    wanted = {spellings[word] for word in only}
    if any(op.kind != "immediate" for op in served if op.name in wanted):
        wanted.add("job")
    # A tool whose name extends that of a job is one of its steps.
    steps = tuple(f"{op.tool}_" for op in served if op.name in wanted and op.kind == "model")
    return [
        op
        for op in served
        if op.name in wanted or (op.tool.startswith(steps) and op.kind != "model")
    ]


async def _report(
    updates: asyncio.Queue[dict[str, Any]], context: ServerRequestContext[Any]
) -> None:
    # The protocol wants each figure above the last, so a new step counts on from the one before.
    sent, base, doing = -1, 0, None
    while True:
        progress = await updates.get()
        if progress.get("doing") != doing:
            base, doing = sent + 1, progress.get("doing")
        if "plan" not in progress and (done := base + progress.get("done", 0)) > sent:
            sent, total = done, progress.get("total") and base + progress["total"]
            await context.session.report_progress(done, total or None, doing)


def _result(text: str, *, is_error: bool = False) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=is_error)


def _tool(declared: Operation, describe: Callable[[str], str]) -> types.Tool | None:
    try:
        schema = _minimal_schema(declared.arguments.schema())
    except Exception:  # A plugin's annotation may be anything.
        _log.exception("%s is left out: its parameters have no JSON Schema", declared.tool)
        return None
    for name, parameter in declared.arguments.parameters.items():
        listed, how = schema["properties"][name], declared.arguments.in_tool_list(name)
        if _is_worth_stating(parameter.default, listed):
            listed["default"] = parameter.default
        if not how.choices:
            listed.pop("enum", None)
        if not (how.shown or f"`{name}`" in declared.description):
            del schema["properties"][name]
    if declared.name == "job":
        schema["properties"]["action"]["enum"].remove(_DELETE)
    return types.Tool(
        name=declared.tool,
        description=describe(declared.description),
        input_schema=schema,
        annotations=_annotations(declared),
    )


def _annotations(declared: Operation) -> types.ToolAnnotations:
    """The protocol takes a tool to write and to reach the open world unless it says otherwise."""
    reads = declared.effect == "read"
    is_closed = declared.kind == "immediate" and declared.name != "job"  # A resume calls a model.
    return types.ToolAnnotations(
        read_only_hint=reads or None,
        destructive_hint=None if reads else declared.effect == "replace",
        open_world_hint=False if is_closed else None,
    )


def _is_worth_stating(default: Any, listed: dict[str, Any]) -> bool:
    """A switch that is on, or a choice that is neither automatic nor the first of those listed."""
    return default is True or (
        isinstance(default, str) and default not in ("", "auto", *listed.get("enum", ())[:1])
    )


def _minimal_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """A schema with only names, types and choices. Every agent pays for it on every turn.

    It keeps to `anyOf` and single types, which every vendor's dialect has.
    """
    lean: dict[str, Any] = {
        key: schema[key] for key in ("type", "enum", "required", "$ref") if key in schema
    }
    if "items" in schema:
        lean["items"] = _minimal_schema(schema["items"])
    for key in ("properties", "$defs"):
        if key in schema:
            lean[key] = {name: _minimal_schema(part) for name, part in schema[key].items()}
    if lean.get("type") == "object" and "properties" not in lean:
        lean["additionalProperties"] = True  # Some clients would offer it as one with no keys.
    kinds = [
        _minimal_schema(part) for part in schema.get("anyOf", ()) if part.get("type") != "null"
    ]
    return lean | (kinds[0] if len(kinds) == 1 else {"anyOf": kinds} if kinds else {})
