"""What transforms run in a pattern's worker process. It imports nothing from rlm."""

from collections.abc import Iterator
from itertools import compress
from re import Pattern

Found = list[tuple[int, str]]


def replace(pattern: Pattern[str], blocks: list[list[str]], template: str) -> list[Found]:
    """For each block, the index and the new text of each line that matches."""
    return [[(n, pattern.sub(template, t)) for n, t in _matching(pattern, b)] for b in blocks]


def extract(
    pattern: Pattern[str], blocks: list[list[str]], group: int | str | None, template: str | None
) -> list[Found]:
    """For each block, each match's line index and its group or template, unless that is empty.

    With no group, the named groups come as a JSON object.
    """
    if group is None:
        from json import JSONEncoder  # noqa: PLC0415

        encode = JSONEncoder(ensure_ascii=False).encode
        return [
            [
                (n, encode(m.groupdict()))
                for n, line in _matching(pattern, block)
                for m in pattern.finditer(line)
                if m[0]
            ]
            for block in blocks
        ]
    return [
        [
            (index, text)
            for index, line in _matching(pattern, block)
            for match in pattern.finditer(line)
            if (text := match[group] if template is None else match.expand(template))
        ]
        for block in blocks
    ]


def groups(pattern: Pattern[str], method: str, texts: list[str]) -> list[tuple[str, ...] | None]:
    """For each text, all groups of the match that a method such as `search` finds."""
    return [match and (match[0], *match.groups()) for match in map(getattr(pattern, method), texts)]


def _matching(pattern: Pattern[str], lines: list[str]) -> Iterator[tuple[int, str]]:
    return compress(enumerate(lines), map(pattern.search, lines))
