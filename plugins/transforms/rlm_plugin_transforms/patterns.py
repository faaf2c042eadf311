"""The `extract` and `replace` transforms, and the pattern class that other transforms share."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace as with_fields
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from rlm_core import Corpus, InputError, Lines, Seconds, UserPattern, grouped, numbered

from . import pattern_tasks
from .options import TIMEOUT

_BATCH_CHARACTERS = 1 << 20


def extract(  # noqa: PLR0913
    corpus: Corpus,
    /,
    *,
    pattern: str,
    group: int | str | None = None,
    template: str | None = None,
    ignore_case: bool = False,
    timeout: Seconds = TIMEOUT,
) -> Iterator[Lines]:
    """Write one line for each match of a pattern: the match, one of its groups, or a template.

    If all groups are named and neither is given, each line is a JSON object: a table's row.
    """
    regex = Pattern(pattern, ignore_case=ignore_case, timeout=timeout)
    if group is not None and template is not None:
        raise InputError("Give either `group` or `template`, not both.")
    chosen = int(group) if isinstance(group, str) and group.isdecimal() else group or 0
    if template is not None:
        regex.check_template(template)
    elif chosen not in regex.groups:
        raise InputError(f"There is no group '{group}'. {regex.list_groups()}")
    all_named = len(regex.compiled.groupindex) == regex.compiled.groups > 0
    kind = "jsonl" if all_named and group is None and template is None else "text"
    arguments = None if kind == "jsonl" else chosen, template
    for lines, found in regex.on_lines(pattern_tasks.extract, numbered(corpus), *arguments):
        numbers = [lines.numbers[index] for index, _ in found]
        yield Lines(lines.document, [text for _, text in found], numbers, kind)


def replace(
    corpus: Corpus,
    /,
    *,
    pattern: str,
    replacement: str,
    ignore_case: bool = False,
    timeout: Seconds = TIMEOUT,
) -> Iterator[Lines]:
    """Replace each match of a pattern, line by line."""
    regex = Pattern(pattern, ignore_case=ignore_case, timeout=timeout)
    regex.check_template(replacement)
    return regex.replaced(numbered(corpus), replacement)


class Pattern(UserPattern):
    """A user's pattern, applied to one line or record at a time."""

    def __init__(self, pattern: str, *, ignore_case: bool = False, timeout: float) -> None:
        super().__init__(pattern, re.IGNORECASE if ignore_case else 0, timeout=timeout)
        self.groups = [*range(self.compiled.groups + 1), *self.compiled.groupindex]

    def check_template(self, template: str) -> None:
        """Refuse a template that is not valid, whether or not anything will match."""
        try:
            _parser.parse_template(template, self.compiled)
        except (re.error, IndexError) as error:
            raise InputError(
                rf"The template is not valid: {error}. Write a group as \1 or \g<name>, and a "
                rf"backslash as \\. {self.list_groups()}"
            ) from None
        for number in re.findall(r"\$\{?(\d+)", template):
            if 0 < float(number) <= self.compiled.groups:
                raise InputError(
                    rf"Write a group as \{number}, not ${number}. For a dollar sign there, write \044."
                )

    def list_groups(self) -> str:
        """A sentence that lists the groups."""
        return f"The pattern's groups are: {', '.join(map(str, self.groups))}."

    def replaced(self, blocks: Iterable[Lines], template: str) -> Iterator[Lines]:
        """The blocks, with every match replaced."""
        for lines, changed in self.on_lines(pattern_tasks.replace, blocks, template):
            texts = list(lines.texts)
            for index, text in changed:
                texts[index] = text
            yield with_fields(lines, texts=texts)

    def on_lines(
        self, task: Callable[..., Any], blocks: Iterable[Lines], *arguments: object
    ) -> Iterator[tuple[Lines, pattern_tasks.Found]]:
        """Each block with a task's result for it. Small blocks go to the worker together."""
        for batch in grouped(blocks, _BATCH_CHARACTERS, _characters, mark=lambda _: ""):
            results = self.run(task, [lines.texts for lines in batch], *arguments)
            yield from zip(batch, results, strict=True)


def _characters(lines: Lines) -> int:
    return sum(map(len, lines.texts)) + len(lines.texts)
