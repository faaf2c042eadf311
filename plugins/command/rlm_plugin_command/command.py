"""A program of the user's choice as the model."""

import asyncio
import hashlib
import os
import re
import shlex
import shutil
from itertools import pairwise
from pathlib import Path
from typing import Annotated

from pydantic import Field

from rlm_core import (
    Count,
    InputError,
    Model,
    ModelError,
    ModelTimeoutError,
    NoModelError,
    ProviderError,
    RateLimitError,
    Reply,
    Request,
    TooLongError,
    UnavailableError,
    redact,
    secrets_in,
    system_with_schema,
)

from .process import ProgramResult, run_program

_SETTING = "RLM_COMMAND_RUN, or `run` under [providers.command]"
_TRY_AGAIN = 75  # EX_TEMPFAIL
_TOO_LONG = re.compile(r"(?i)(?:prompt|input) is too long|(?:exceed|maximum).{0,30}context")
_RATE_LIMITED = re.compile(r"(?i)rate.?limit|too many requests|overloaded")


class Command:
    """Runs a program from your settings, which reads the prompt on standard input and prints the reply.

    `run` is the program and its arguments. It runs once for each call, without a shell, in an empty
    folder, and counts as remote unless `local` is set. Exit status 75, a signal or a message about
    a rate limit has it tried again. The prompt holds the analysed text, so do not use a program
    that can act on what it reads.
    """

    automatic = False

    def __init__(
        self,
        *,
        run: list[str] | str = "",
        local: bool = False,
        window: Annotated[int, Field(ge=256)] = Model.window,
        timeout: Annotated[float, Field(gt=0)] = 300,
        max_output: Count = 1_000_000,
    ) -> None:
        self.remote = not local
        self._run, self._window = run, window
        self._timeout, self._max_output = timeout, max_output
        self._words: list[str] = []
        self._secrets: list[str] = []

    async def model(self, name: str | None) -> Model:
        """The program. A call cannot choose a model, since nothing of a call may reach its arguments."""
        self._words = _parse_command(self._run)
        self._secrets = _secrets(self._words)
        own = Path(self._words[0]).stem
        if name not in (None, own):
            raise InputError(
                f"The provider `command` takes no model. Leave it out, and choose one in {_SETTING}."
            )
        return Model(
            own, self._window, self.remote, 4 if self.remote else 1, revision=_revision(self._words)
        )

    async def complete(self, model: Model, request: Request) -> Reply:
        """Run the program once."""
        prompt = _prompt(request)
        try:
            async with asyncio.timeout(self._timeout):
                result = await run_program(self._words, prompt.encode(), self._max_output)
        except TimeoutError:
            raise ModelTimeoutError(
                f"{model.name} did not finish within {self._timeout:g} s. If it is only slow, raise "
                "RLM_COMMAND_TIMEOUT."
            ) from None
        except OSError as error:
            raise ProviderError(
                f"Cannot start {self._words[0]}: {error.strerror}. Check {_SETTING}."
            ) from None
        if result.output_exceeded:
            raise ModelError(
                f"{model.name} printed more than {self._max_output:,} bytes and was stopped. If that "
                "much is expected, raise RLM_COMMAND_MAX_OUTPUT."
            )
        if result.status:
            raise self._failure(model.name, result)
        return Reply(redact(_decode(result.output), self._secrets, prompt))

    async def aclose(self) -> None:
        """Nothing stays open between calls."""

    def _failure(self, name: str, result: ProgramResult) -> ModelError:
        details = redact(_decode(result.errors or result.output), self._secrets).strip()[-400:]
        message = f"{name} ended with status {result.status}: {details or 'no details'}"
        if _TOO_LONG.search(details):
            return TooLongError(message)
        if _RATE_LIMITED.search(details):
            return RateLimitError(message)
        if result.status == _TRY_AGAIN or result.status < 0:
            return UnavailableError(message)
        return ProviderError(f"{message}\nCheck {_SETTING}.")


def _parse_command(run: list[str] | str) -> list[str]:
    """The program's full path, and its arguments."""
    if isinstance(run, str) and os.name == "nt":  # There a backslash escapes nothing.
        run = run.replace("\\", "\\\\")
    try:
        words = shlex.split(run) if isinstance(run, str) else run
    except ValueError as error:
        raise InputError(f"{error} in {_SETTING}.") from None
    if not words:
        raise NoModelError(f"The provider `command` has no program. Set {_SETTING}.")
    found = shutil.which(os.path.expanduser(words[0]))  # noqa: PTH111
    # A relative path would run whatever the project under analysis has put there.
    if not found or not Path(found).is_absolute():
        raise NoModelError(
            f"{words[0]} is not a program on PATH. Give its absolute path in {_SETTING}."
        )
    return [found, *words[1:]]


def _secrets(words: list[str]) -> list[str]:
    """The values of the variables and flags whose names say that they are secret."""
    flags = [(flag, value) for flag, value in pairwise(words) if re.fullmatch(r"-[\w-]+", flag)]
    joined = [word.partition("=")[::2] for word in words]
    return secrets_in([*os.environ.items(), *flags, *joined])


def _revision(words: list[str]) -> str:
    """Changes with the arguments, and when the program or a file that they name is edited."""
    files = [word for word in words if os.path.isabs(word) and os.path.isfile(word)]  # noqa: PTH113, PTH117
    edits = [Path(file).stat().st_mtime_ns for file in files]
    return hashlib.sha256(repr((words, edits)).encode()).hexdigest()


def _prompt(request: Request) -> str:
    several = len(request.messages) > 1
    turns = [f"[{m.role}]\n{m.content}" if several else m.content for m in request.messages]
    return "\n\n".join(filter(None, [system_with_schema(request), *turns])) + "\n"


def _decode(printed: bytes) -> str:
    return printed.decode("utf-8-sig", "replace").replace("\r\n", "\n")
