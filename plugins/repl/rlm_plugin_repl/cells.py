"""Running one cell, and serving the calls that it makes to the host."""

import asyncio
import inspect
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeVar

from pydantic_core import to_jsonable_python

from rlm_core import (
    Arguments,
    BudgetError,
    Corpus,
    Execution,
    HostCall,
    InputError,
    Interpreter,
    ModelError,
    RLMError,
    Run,
    Runtime,
    Setup,
    Step,
)

from .model_functions import Subcalls
from .text_functions import Helpers

Functions = Mapping[str, Callable[..., Any]]

_T = TypeVar("_T")

SUBMIT = "submit"
_MOST_OUTPUT = 1_000_000
# Waiting for a model is free, but a loop of cached calls must still run out of time.
_SECONDS_PER_SUBCALL = 0.005
_SECONDS_AFTER_A_STOP = 2


def functions_of(owner: object) -> dict[str, Callable[..., Any]]:
    """An object's public methods, which check their arguments."""
    kind: type = type(owner)
    return {name: _checking(method, owner) for name, method in _methods(kind).items()}


def model_functions(subcalls: Subcalls) -> dict[str, Callable[..., Any]]:
    """The functions that need a run: the sub-calls, and other plugins' helpers."""
    run, added = subcalls.run, {}
    for name, component in run.runtime.registry.all("helpers").items():
        added[name] = partial(_helper, component, run, subcalls.corpus)
    return added | functions_of(subcalls)


async def _helper(
    component: Any, run: Run, corpus: Corpus, /, *values: Any, **keywords: Any
) -> Any:
    given = dict(zip(component.options.parameters, values, strict=False)) | keywords
    try:
        return await component.call(run, corpus, options=given)
    except (BudgetError, ModelError) as error:  # The code may catch it, but its result is partial.
        run.mark_partial(error)
        raise


def setup_for(runtime: Runtime, corpus: Corpus) -> Setup:
    """The sandbox's view: every function's name, whichever of them a cell may use."""
    names = dict.fromkeys(
        [
            *_methods(Helpers),
            *_methods(Subcalls),
            *runtime.registry.all("helpers"),
            SUBMIT,
            *runtime.functions,
        ]
    )
    return Setup(corpus, list(names), runtime.settings.sandbox_memory * 10**6, _MOST_OUTPUT)


@dataclass
class Cell:
    """One piece of code on its way. `seconds` is the time that it has left."""

    interpreter: Interpreter
    functions: Functions
    seconds: float

    def start(self, code: str) -> Step:
        """Run until the cell ends, or calls something that needs a model."""
        return self._serve(self._timed(self.interpreter.run, code, self.seconds))

    async def finish(self, step: Step | str, run: Run) -> Execution:
        """Run some code, or carry on from `start`, to the end."""
        if isinstance(step, str):
            step = await self._in_thread(run, partial(self.start, step))
        while isinstance(step, HostCall):
            self.seconds -= _SECONDS_PER_SUBCALL
            try:
                resume = partial(self._answer, await self._call(step))
            except Exception as error:
                resume = partial(self._refuse, error)
            step = await self._in_thread(run, lambda then=resume: self._serve(then()))  # type: ignore[misc]
        return step

    async def _in_thread(self, run: Run, work: Callable[[], Step]) -> Step:
        """A stop ends the code. One that has come already lets it use the replies that it has."""
        try:
            if run.cancellation.reason:
                self.seconds = min(self.seconds, _SECONDS_AFTER_A_STOP)
                return await asyncio.to_thread(work)
            async with run.cancellation.watching():
                return await asyncio.to_thread(work)
        except BaseException:
            self.interpreter.close()
            raise

    def _serve(self, step: Step) -> Step:
        while isinstance(step, HostCall) and not self._waits(step.name):
            try:
                value = self._timed(self._call, step)
            except Exception as error:
                step = self._refuse(error)
            else:
                step = self._answer(value)
        return step

    def _waits(self, name: str) -> bool:
        if name not in self.functions:  # Not yet, if the cell has not become a job.
            return name != SUBMIT
        return name in _methods(Subcalls) or inspect.iscoroutinefunction(self.functions[name])

    def _call(self, call: HostCall) -> Any:
        if call.name not in self.functions:
            raise InputError(f"{call.name} is only for the loop. Assign to `result` instead.")
        return self.functions[call.name](*call.args, **call.kwargs)

    def _answer(self, value: Any) -> Step:
        plain = to_jsonable_python(value, serialize_unknown=True, inf_nan_mode="null")
        return self._timed(self.interpreter.answer, plain, self.seconds)

    def _refuse(self, error: Exception) -> Step:
        reason = str(error) if isinstance(error, RLMError) else f"{type(error).__name__}: {error}"
        return self._timed(self.interpreter.refuse, reason[:2000], self.seconds)

    def _timed(self, work: Callable[..., _T], *arguments: Any) -> _T:
        started = time.monotonic()
        try:
            return work(*arguments)
        finally:
            self.seconds -= time.monotonic() - started


@cache
def _methods(kind: type) -> dict[str, Callable[..., Any]]:
    public = ((name, value) for name, value in vars(kind).items() if not name.startswith("_"))
    return {name: value for name, value in public if inspect.isfunction(value)}


@cache
def _parameters(method: Callable[..., Any]) -> tuple[inspect.Signature, Arguments]:
    parameters = list(inspect.signature(method).parameters.values())[1:]
    return inspect.Signature(parameters), Arguments(method.__name__, parameters)


def _checking(method: Callable[..., Any], owner: object) -> Callable[..., Any]:
    def checked(*values: Any, **keywords: Any) -> Any:
        signature, arguments = _parameters(method)
        return method(
            owner, **arguments.validate(signature.bind_partial(*values).arguments | keywords)
        )

    return checked
