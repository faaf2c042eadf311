"""What the command line prints."""

import os
import re
import sys
from collections.abc import Callable, Mapping
from typing import Any

from ..operations.declaration import Operation, TextReply
from ..operations.plain_text import as_plain_text
from ..validation import Result

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_ADVICE = ("next", "note")
_KEYS_FOR_STDERR = (
    "cursor",
    "stale",
    "previous_version",
    "pages_start_at",
    "failure",
    "simulated",
    "skipped",
    "skipped_total",
    "encodings",
    "undecodable",
)


class Output:
    """The only way to standard output. Whatever else is printed goes to standard error."""

    def __init__(self) -> None:
        self.stream = os.fdopen(
            os.dup(1), "w", encoding="utf-8", errors="replace", newline="\n", closefd=False
        )
        self.operations: Callable[[], Mapping[str, Operation]] = dict
        self.describe: Callable[[str], str] = str
        os.dup2(2, 1)
        sys.stdout = sys.stderr

    def write(self, text: str, *, exact: bool = False) -> None:
        """Print a result. On a terminal, escape codes in the user's text are shown, not obeyed."""
        terminal = self.stream.isatty()
        end = "" if text.endswith("\n") or (exact and not terminal) else "\n"
        self.stream.write((_escape_controls(text) if terminal else text) + end)
        self.stream.flush()

    def advice(self, text: str) -> str:
        """Some words of rlm's own, with commands in place of the tools that they name."""

        def command(tool: re.Match[str]) -> str:
            commands = {op.tool: f"`rlm {op.command}`" for op in self.operations().values()}
            return commands.get(tool[0], tool[0])

        return re.sub(r"\brlm_\w+", command, text)

    def note(self, text: str) -> None:
        """Say something beside the result."""
        sys.stderr.write(_escape_controls(text) + "\n")


def show_reply(declared: Operation, reply: Result, output: Output) -> None:
    """Print a reply for a person."""
    bare = isinstance(reply, TextReply)
    reply = reply | {k: output.advice(reply[k]) for k in _ADVICE if isinstance(reply.get(k), str)}
    shown = (
        declared.show(reply) if declared.show and not _is_about_a_job(declared, reply) else reply
    )
    if bare:
        output.write(reply["text"], exact=True)
    elif isinstance(shown, str):
        output.write(shown)
    else:
        output.write(as_plain_text(shown, declared.omit, roomy=True))
        return
    for key in _KEYS_FOR_STDERR:
        if reply.get(key):
            output.note(_stderr_note(key, reply[key]))


def _is_about_a_job(declared: Operation, reply: Result) -> bool:
    """Whether it is a cost estimate or a job's state, which the operation's `show` does not know."""
    is_job = "status" in reply and ("job_id" in reply or reply["status"] == "dry_run")
    return declared.kind == "model" and is_job and "coverage" not in reply


def _stderr_note(key: str, value: Any) -> str:
    if key == "cursor":
        return f"There is more: raise --limit, or add --cursor {value}"
    if key == "stale":
        return "A source file has changed since it was loaded."
    return (
        f"Partial: {value['message']}"
        if key == "failure"
        else as_plain_text({key: value}, {}, roomy=True)
    )


def _escape_controls(text: str) -> str:
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text)
