"""The subcommands: one for each operation, plus `serve`."""

import gc
import os
import re
import signal
import sys
from collections.abc import Collection, Sequence
from typing import Any, NoReturn, cast

from ..components import Component
from ..errors import InputError, NotFoundError, RLMError, choices
from ..operations.declaration import Operation
from ..operations.paging import to_json
from ..store.jobs import WAITING
from ..version import __version__
from ..workspace import Workspace
from .arguments import parse_arguments, positional_names
from .output import Output, show_reply
from .progress import progress_bar
from .serve import SUMMARY, serve
from .startup import gc_paused

_SENTENCE_END = r"\.(?: |$)"
_UNFINISHED = ("partial", "failed", "died", "cancelled", "interrupted")
_EXIT_ERROR, _EXIT_USAGE, _EXIT_UNFINISHED, _EXIT_INTERRUPTED = 1, 2, 3, 130


def run(argv: Sequence[str] | None) -> int:
    """Run one command, and give its exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    command, *rest = words or ["--help"]
    if command == "--json" and rest:
        command, *rest = rest[0], "--json", *rest[1:]
    if command == "help" and rest:
        command, *rest = *rest, "--help"
    output = Output()
    signal.signal(signal.SIGTERM, _terminate)
    try:
        stdin = sys.stdin.buffer if sys.stdin else None
        with gc_paused():
            workspace = Workspace(confined=command == "serve", stdin=stdin)
        with workspace:
            return _dispatch(workspace, command, rest, output)
    except RLMError as error:
        if "--json" in words:
            output.write(to_json(error.reply()))
        output.note(f"rlm: {output.advice(error.reply()['message'])}")
        return _EXIT_USAGE if isinstance(error, InputError) else _EXIT_ERROR
    except KeyboardInterrupt as interruption:
        output.note(" ".join(["rlm: interrupted.", *getattr(interruption, "__notes__", ())]))
        return _EXIT_INTERRUPTED
    except BrokenPipeError:  # As in `rlm slice ... | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), output.stream.fileno())
        return 0
    finally:
        gc.freeze()  # Saves a last collection on the way out.


def _dispatch(workspace: Workspace, command: str, rest: list[str], output: Output) -> int:
    output.operations = lambda: workspace.operations
    output.describe = workspace.runtime.registry.describe
    if command in ("--help", "-h", "help"):
        with gc_paused():
            output.write(output.describe(_overview(workspace.operations.values())))
    elif command == "--version":
        output.write(f"rlm {__version__}")
    elif command == "serve":
        serve(workspace, rest, output)
    else:
        with gc_paused():
            component, rest = _find_command(workspace, command, rest)
        return _perform(workspace, component, rest, output)
    return 0


def _find_command(
    workspace: Workspace, command: str, rest: list[str]
) -> tuple[Component, list[str]]:
    """The operation that the first word or two name, and the words that are left for it."""
    registry, one_word = workspace.runtime.registry, command.replace("_", "-")
    left = {" ".join([command, *rest[:1]]): rest[1:], one_word: rest}
    found = registry.find("operations", lambda c: _declared(c).command in left)
    if any(
        _declared(c).local for c in found
    ):  # A later plugin may add a word, as in `plugins new`.
        found = [c for c in registry.all("operations").values() if _declared(c).command in left]
    if not found:
        commands = [*(op.command for op in workspace.operations.values()), "serve"]
        valid = choices(command, commands, 60)
        raise InputError(
            f"There is no command '{command}'. Commands: {valid}.{registry.not_loaded()}"
        )
    longest = max(found, key=lambda c: len(_declared(c).command))
    return longest, left[_declared(longest).command]


def _declared(component: Component) -> Operation:
    return cast("Operation", component.function)


def _perform(workspace: Workspace, component: Component, words: list[str], output: Output) -> int:
    name, declared = component.name, _declared(component)
    arguments = parse_arguments(declared, words, output)
    as_json = arguments.pop("json", False)
    if "wait" in arguments and _needs_this_process(workspace, declared, arguments):
        del arguments["wait"]
    try:
        with progress_bar(output) as on_progress:
            reply = workspace.call(name, arguments, on_progress=on_progress)
    except NotFoundError as error:
        raise _with_argument_order(error, declared, arguments, workspace) from None

    def show(reply: dict[str, Any]) -> None:
        if as_json:
            output.write(to_json(reply))
        else:
            show_reply(declared, reply, output)

    show(reply)
    job_id = declared.kind == "model" and reply.get("status") == "running" and reply["job_id"]
    if job_id and workspace.store.jobs.get(job_id).status != WAITING:  # It needs this process.
        show(reply := workspace.call("job", {"job_id": job_id, "wait": sys.maxsize}))
    if reply.get("return_code") or reply.get("success") is False:
        return _EXIT_ERROR
    return _EXIT_UNFINISHED if reply.get("status") in _UNFINISHED else 0


def _needs_this_process(
    workspace: Workspace, declared: Operation, arguments: dict[str, Any]
) -> bool:
    """Whether the call runs a job that would end with this process, and so is always waited for."""
    if arguments.get("action") == "resume" and arguments.get("job_id"):
        return not workspace.store.jobs.get(arguments["job_id"]).is_batch
    return declared.kind != "immediate" and arguments.get("tier") != "batch"


def _with_argument_order(
    error: NotFoundError, declared: Operation, arguments: dict[str, Any], workspace: Workspace
) -> RLMError:
    """The error, with the order of the arguments if a context's name stands in the wrong place."""
    order = positional_names(declared)
    others = (arguments.get(key) for key in order if not key.endswith("name"))
    if any(isinstance(v, str) and workspace.runtime.store.contexts.exists(v) for v in others):
        return NotFoundError(
            f"{error} The order is: rlm {declared.command} {' '.join(order).upper()}"
        )
    return error


def _overview(operations: Collection[Operation]) -> str:
    tools = [declared for declared in operations if not declared.local]
    groups = {
        "Without a model": {op.command: op.description for op in tools if op.kind != "model"},
        "With a model, or code": {op.command: op.description for op in tools if op.kind == "model"},
        "Not served as tools": {op.command: op.description for op in operations if op.local}
        | {"serve": SUMMARY},
    }
    width = max(len(command) for group in groups.values() for command in group) + 2
    lines = ["usage: rlm COMMAND [ARGUMENTS] [--json]", "", "Put a question to text of any size."]
    for title, group in groups.items():
        lines += ["", f"{title}:"]
        lines += [f"  {c:{width}}{re.split(_SENTENCE_END, text)[0]}" for c, text in group.items()]
    return "\n".join([*lines, "", "`rlm COMMAND --help` lists a command's arguments."])


def _terminate(*_: object) -> NoReturn:
    raise KeyboardInterrupt
