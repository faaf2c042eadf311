"""The recursive loop: the model writes a cell, sees its output, and goes on until it submits."""

import ast
import asyncio
import re
import time
import warnings
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import islice
from typing import Annotated

from pydantic import Field

from rlm_core import (
    Answer,
    BadReplyError,
    BudgetError,
    Count,
    Interpreter,
    Message,
    ModelError,
    Question,
    RefusalError,
    Request,
    Sandboxes,
    StoppedError,
    TooLongError,
    fence,
)

from . import prompt
from .cells import SUBMIT, Cell, functions_of, model_functions, setup_for
from .model_functions import Subcalls
from .submit import Submission
from .text_functions import Helpers

_OPENING = re.compile(r"(?im)^[ \t]*+(`{3,}+) ?(?:python3?|py|repl)[ \t\r]*+\n")
_CLOSING = re.compile(r"(?m)^[ \t]*+`{3,}+[ \t\r]*+$")
_MOST_FENCES = 20
# Every turn pays for the whole history, so even a vast window is not filled.
_MOST_HISTORY = 48_000
_GLIMPSES = {"search", "get_lines", "documents", "chunk", "get_chunk", "llm_query"}
_UNGROUNDED = "Compute this from the text first: the briefing is only a part of it."


async def repl(
    question: Question,
    /,
    *,
    turns: Count = 15,
    patience: Count = 4,
    timeout: Annotated[float, Field(gt=0)] = 60,  # noqa: ASYNC109
    grounded: bool = False,
) -> Answer:
    """The model writes code that searches the text and calls other models, then submits an answer.

    When `turns` run out, the result is partial. It gives up after `patience` turns in a row without
    working code. `timeout` is for each cell, and `grounded` refuses an answer until code has used
    the text. The code has the functions of `exec`, and `submit(answer, quotes)`.
    """
    run = question.run
    await run.connect()
    sandboxes, setup = run.runtime.service(Sandboxes), setup_for(run.runtime, question.corpus)
    with ExitStack() as stack:
        if run.runtime.conversation and not run.depth and question.corpus.path:
            key = run.runtime.conversation, question.corpus.path.parent.name
            name, interpreter, _ = stack.enter_context(sandboxes.kept(key, setup))
        else:
            name, interpreter = sandboxes.start(setup)
            stack.enter_context(closing(interpreter))
        dialect = getattr(run.runtime.registry.get("sandboxes", name).function, "dialect", "")
        loop = _Loop(question, interpreter, dialect, timeout)
        loop.submission.blocked = _UNGROUNDED if grounded else None
        try:
            return await loop.answer(turns, patience)
        except (BadReplyError, RefusalError) as error:
            return loop.best_so_far(str(error))
        except (BudgetError, ModelError, StoppedError) as error:
            if len(loop.history) <= 1:
                raise
            run.mark_partial(error)
            return loop.best_so_far("The loop was stopped.")
        finally:
            run.trace_label = {
                key: value for key, value in run.trace_label.items() if key != "turn"
            }


class _Loop:
    def __init__(
        self, question: Question, interpreter: Interpreter, dialect: str, seconds: float
    ) -> None:
        self.question, self.run = question, question.run
        self.interpreter, self.seconds = interpreter, seconds
        self.window = min(self.run.window, _MOST_HISTORY)
        self.dialect, self.opening = dialect, ""
        self.system = prompt.system(self.run.runtime)
        self.history: list[Message] = []
        self.submission = Submission(question)
        self.functions = {
            **functions_of(Helpers(self.run.runtime, question.corpus)),
            **model_functions(Subcalls(self.run, question.corpus, repl)),
            **self.run.runtime.functions,
            **functions_of(self.submission),
        }
        self.turn = self.turns = 0
        self.worked: set[str] = set()
        self.found, self.computed = "", False

    async def answer(self, turns: int, patience: int) -> Answer:
        self.turns, misses, tokens = turns, 0, min(self.window // 6, 2000)
        # The briefing may have to build an index first.
        self.opening = await asyncio.to_thread(prompt.opening, self.question, self.dialect, tokens)
        self.history.append(Message("user", self.opening))
        for self.turn in range(1, turns + 1):
            self.run.trace_label = self.run.trace_label | {"turn": self.turn}
            worked = len(self.worked)
            feedback = await self._take_turn()
            if answer := self.submission.answer:
                forced = self.turn == turns > 1
                note = "It had to answer on its last turn." if forced else ""
                return self._judged(replace(answer, partial=forced), note)
            misses = 0 if len(self.worked) > worked else misses + 1
            if misses >= patience * (2 if self.worked else 1):
                return self.best_so_far("The model could not write working code.")
            left = ", ".join(filter(None, [f"{turns - self.turn} turns", self.run.budget_left()]))
            last = f"\n{prompt.LAST_TURN}" * (self.turn == turns - 1)
            aside = f"\n[Left: {left}.]"
            self.history.append(Message("user", feedback + last + aside, len(aside)))
        return self.best_so_far("The turns ran out before an answer was submitted.")

    def best_so_far(self, why: str) -> Answer:
        """What the code last found. The model's prose is never taken for an answer."""
        if answer := self.submission.answer:
            return self._judged(answer)
        if not self.found:
            return Answer(None, note=why, settled=False)
        note = f"{why} This is the last output of its code, not a submitted answer."
        return Answer(prompt.clipped(self.found, 500), note=note, settled=False)

    def _judged(self, answer: Answer, note: str = "") -> Answer:
        """Words with no quotation settle nothing if the code has only looked here and there."""
        is_final = self.question.corpus.path and not self.run.depth
        glimpsed = bool(
            is_final and isinstance(answer.value, str) and not (answer.citations or self.computed)
        )
        note += " Its code did not go through all of the text." * glimpsed
        return replace(
            answer, note=f"{self._account()} {note.strip()}".strip(), settled=not glimpsed
        )

    async def _take_turn(self) -> str:
        reply = await self._reply()
        # Whatever follows the first block was written without seeing its output.
        block = first_block(reply)
        said = reply[: block[1]] if block else prompt.clipped(reply, 150)
        self.history.append(Message("assistant", said))
        if block is None:
            return prompt.NO_CODE
        code, started = block[0], time.monotonic()
        if used := _names_in(code) & ({"context", *self.functions} - {SUBMIT}):
            self.submission.blocked = None
        ended = await Cell(self.interpreter, self.functions, self.seconds).finish(code, self.run)
        feedback = prompt.report(ended, min(self.window // 8, 2000))
        self.run.note(
            "code", time.monotonic() - started, code=code, output=feedback, failed=ended.failed
        )
        self.found = ended.stdout.strip() or (
            self.found if ended.result is None else str(ended.result)
        )
        if not (ended.failed or ended.timed_out):
            self.worked.add(code)
            self.computed |= bool(used - _GLIMPSES)
        return feedback

    async def _reply(self) -> str:
        request = self._request()
        if request.input_tokens + request.max_tokens > self.window * 0.85:
            request = await self._compacted()
        try:
            return (await self.run.complete(request, "turn")).text
        except TooLongError:  # The provider counts more tokens than we do.
            self.window = self.window * 3 // 4
            return (await self.run.complete(await self._compacted(), "turn")).text

    def _request(self) -> Request:
        tokens = min(self.window // 6, 2048)
        return Request(tuple(self.history), self.system, tokens, continued=self.turn < self.turns)

    async def _compacted(self) -> Request:
        """Replace all but the latest exchange with the model's notes. Variables are untouched."""
        first, *middle = self.history[:-2] or self.history
        if middle:
            earlier = [
                first.content.removeprefix(self.opening),
                *(message.substance for message in middle),
            ]
            ask = f"{fence(chr(10).join(earlier))}\n\n{self.question.posed}\n{prompt.COMPACT}"
            request = Request((Message("user", ask),), max_tokens=min(self.window // 10, 1500))
            notes = (await self.run.complete(request, "compact")).text
            self.history[:-2] = [
                Message("user", f"{self.opening}\n\nYour notes on earlier turns:\n{notes}")
            ]
        return self._request()

    def _account(self) -> str:
        turns = f"{self.turn} turn{'s' * (self.turn > 1)}"
        account = f"The model worked in code for {turns}. Coverage counts only what sub-calls read."
        cited = self.submission.answer and self.submission.answer.citations
        return account if cited else f"{account} It quoted no supporting line."


def first_block(reply: str) -> tuple[str, int] | None:
    """The code in a reply's first Python block, and the place where that block ends."""
    if not (opening := _OPENING.search(reply)):
        return None
    fences = (found for found in _CLOSING.finditer(reply, opening.end()) if opening[1] in found[0])
    blocks = [
        (_unindented(reply[opening.end() : fence.start()]), fence.end())
        for fence in islice(fences, _MOST_FENCES)
    ]
    # A fence inside a string is text, so the block runs on if only that makes it Python.
    return next((block for block in blocks if _parsed(block[0])), blocks[0]) if blocks else None


def _unindented(code: str) -> str:
    """Unlike `textwrap.dedent`, this leaves the blank lines of a string as they are."""
    first = re.search(r"(?m)^([ \t]*+)[^\s#]", code)
    return re.sub(f"(?m)^{first[1]}", "", code) if first and first[1] else code


def _parsed(code: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _names_in(code: str) -> set[str]:
    nodes = list(ast.walk(tree)) if (tree := _parsed(code)) else []
    idle = {node.value for node in nodes if isinstance(node, ast.Expr)}
    used = (node for node in nodes if isinstance(node, ast.Name) and node not in idle)
    return {node.id for node in used if isinstance(node.ctx, ast.Load)}
