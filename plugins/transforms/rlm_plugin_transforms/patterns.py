"""Users' regular expressions, run line by line under a time limit."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from rlm_core import InputError, LimitError, Lines, TimeLimitError

_GROUP = 32
_MOST_ATOMS = 200_000
# Nothing in such a pattern can match a line feed or tell one from the text's edge, so it matches
# a run of lines only if it matches one of them.
_WITHIN_A_LINE = re.compile(
    r"(?:\(\?i\))?(?>\\[dwSb]|\\[ -/:-@\[-`{-~]|\(\?:|\(\?P<|\[(?![\^:])|\((?![?*])"
    r"|[^\\\[(\x00-\x1f])*+"
)
_PIECE = re.compile(r"\\.|\[\^?.(?>\\.|[^\]\\])*+\]|\{(\d{1,20})(?:,\d*)?\}|.", re.DOTALL)


class Pattern:
    """A compiled pattern, and the time left for all of its uses."""

    def __init__(self, pattern: str, *, ignore_case: bool = False, timeout: float) -> None:
        import regex  # noqa: PLC0415

        _check_size(pattern)
        self._compile = partial(regex.compile, flags=regex.IGNORECASE if ignore_case else 0)
        self._errors = (regex.error, ValueError, LookupError, OverflowError, RecursionError)
        self._timeout = self._left = timeout
        try:
            self.compiled: Any = self._compile(pattern)
        except self._errors as error:
            raise InputError(
                f"The pattern is not a valid regular expression: {error}. Put a backslash before "
                "each mark that stands for itself."
            ) from None
        self._screen = (
            self._compile(f"(?m){pattern}") if _WITHIN_A_LINE.fullmatch(pattern) else None
        )

    def check_template(self, template: str) -> None:
        """Refuse a template that is not valid, whether or not anything will match."""
        try:
            self._compile(f"|{self.compiled.pattern}").sub(template, "")
        except (*self._errors, TypeError) as error:
            raise InputError(
                rf"The template is not valid: {error}. Write a group as \1 or \g<name>, and a "
                rf"backslash as \\. {self.list_groups()}"
            ) from None
        for number in re.findall(r"\$\{?(\d+)", template):
            if 0 < float(number) <= self.compiled.groups:
                raise InputError(
                    rf"Write a group as \{number}, not ${number}. For a dollar sign there, write \x24."
                )

    def list_groups(self) -> str:
        """A sentence that lists the groups."""
        names = [*map(str, range(self.compiled.groups + 1)), *self.compiled.groupindex]
        return f"The pattern's groups are: {', '.join(names)}."

    def each(self, method: Callable[..., Any], texts: Sequence[str]) -> Iterator[tuple[int, Any]]:
        """The index of each text that may match, and what a method of `compiled` gives for it."""
        screen = self._screen
        for first in range(0, len(texts), _GROUP):
            group = texts[first : first + _GROUP]
            with self._timed() as end:
                if screen and not screen.search("\n".join(group), **self._limits(end)):
                    continue
                results = [method(text, **self._limits(end)) for text in group]
            yield from enumerate(results, first)

    def replaced(self, lines: Lines, template: str) -> Lines:
        """The lines, with every match replaced."""
        texts = list(lines.texts)
        for index, text in self.each(partial(self.compiled.sub, template), lines.texts):
            texts[index] = text
        return Lines(lines.document, texts, lines.numbers, lines.kind)

    def matches(self, text: str, **limits: Any) -> list[Any]:
        """Every match in a text; a method for `each`."""
        return list(self.compiled.finditer(text, **limits))

    @staticmethod
    def _limits(end: float) -> dict[str, Any]:
        if (left := end - time.monotonic()) <= 0:
            raise TimeoutError
        return {"timeout": left, "concurrent": True}

    @contextmanager
    def _timed(self) -> Iterator[float]:
        end = time.monotonic() + self._left
        try:
            yield end
        except (TimeoutError, MemoryError):
            raise TimeLimitError(
                f"The pattern did not finish within {self._timeout:g} seconds. Avoid nested repeats "
                "such as (a+)+, filter the context first, or raise the option `timeout`."
            ) from None
        self._left = end - time.monotonic()


def _check_size(pattern: str) -> None:
    """Compiling unrolls counted repeats, and no time limit covers it."""
    sizes, last = [0], 0
    for piece in _PIECE.finditer(pattern[: _MOST_ATOMS + 1]):
        if piece[0] == "(":
            sizes.append(0)
            continue
        if piece[1]:
            last *= max(int(piece[1]) - 1, 0)
        else:
            last = sizes.pop() if piece[0] == ")" and sizes[1:] else 1
        sizes[-1] += last
    if max(sum(sizes), len(pattern)) > _MOST_ATOMS:
        raise LimitError(
            f"With its repeats written out, the pattern passes {_MOST_ATOMS:,} characters. Use + or "
            "* in place of large counts."
        )
