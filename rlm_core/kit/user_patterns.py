"""Running a regular expression that a user or a model wrote."""

import re
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from re import _parser  # type: ignore[attr-defined]
from typing import Annotated, Any

from pydantic import Field

from ..errors import InputError, LimitError
from .worker_pool import most_workers, run_in_workers
from .worker_process import compile_pattern

Seconds = Annotated[float, Field(gt=0, le=86_400)]
"""The type of an option that is a time limit: more than zero, and at most a day."""

_TOO_SLOW = (
    "The pattern ran out of time. Repeats inside repeats, as in (a+)+, are the usual cause: "
    "simplify the pattern, narrow the context, or raise the option `timeout`."
)
_LONGEST = 200_000
_CALLS_PER_WORKER, _CALLS_PER_ROUND = 2, 24


class UserPattern:
    """An untrusted pattern in the syntax of `re`, with `timeout` seconds for all of its uses.

    `re` cannot be interrupted and holds the GIL, so match only through `run` and `map`, which use
    other processes, raise TimeLimitError, and stop when the call is cancelled. `compiled` is for
    reading the groups. A bad pattern raises InputError, whose message ends with `advice`.
    """

    def __init__(self, text: str, flags: int = 0, *, timeout: float, advice: str = "") -> None:
        if len(text) > _LONGEST:
            raise LimitError(f"A pattern may have at most {_LONGEST:,} characters. Split it.")
        if posix := re.search(r"\[\^?\[:[a-z]{4,6}:\]", text):
            raise InputError(
                rf"Python has no POSIX classes such as {posix[0]}]. Use \d, \s, \w or [A-Za-z]."
            )
        self._pattern, self._seconds_left = (text, int(flags)), timeout
        try:
            with warnings.catch_warnings(action="ignore"):
                self.compiled: re.Pattern[str] = compile_pattern(*self._pattern)
        except (re.error, ValueError, OverflowError, RecursionError) as error:
            advice = advice or "Put a backslash before each symbol that should match itself."
            raise InputError(
                f"The pattern is not a valid regular expression in Python: {error}. {advice}"
            ) from None

    @property
    def parsed(self) -> Any:
        """The tree that `re` makes of it."""
        with warnings.catch_warnings(action="ignore"):
            return _parser.parse(*self._pattern)

    def run(self, function: Callable[..., Any], *arguments: object) -> Any:
        """The result of `function(compiled, *arguments)`, called in another process.

        The rules of `run_in_process` hold for the function, its arguments and its result.
        """
        return next(self.map(function, [(self._seconds_left, arguments)]))

    def map(
        self, function: Callable[..., Any], calls: Iterable[tuple[float, tuple[Any, ...]]]
    ) -> Iterator[Any]:
        """As `run`, for many calls in order, on all cores. Each is a time limit and its arguments."""
        calls, target = iter(calls), (function.__globals__["__file__"], function.__name__)
        # In rounds, so that the results of a pattern that matches most lines never pile up.
        while batch := list(islice(calls, most_workers() * _CALLS_PER_ROUND)):
            count = min(most_workers(), -(-len(batch) // _CALLS_PER_WORKER))
            task, started = (*target, self._pattern, self._seconds_left), time.monotonic()
            shares = run_in_workers([(*task, batch[n::count]) for n in range(count)], _TOO_SLOW)
            self._seconds_left -= time.monotonic() - started
            yield from (shares[n % count][n // count] for n in range(len(batch)))
