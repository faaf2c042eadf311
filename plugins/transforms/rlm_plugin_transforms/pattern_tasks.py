"""What transforms run in a pattern's worker process. It imports nothing from rlm."""

from collections.abc import Iterator
from itertools import compress
from json import JSONEncoder
from re import Match, Pattern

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
    encode = JSONEncoder(ensure_ascii=False).encode

    def text_of(match: Match[str]) -> str:
        if group is None:
            return match[0] and encode(match.groupdict())
        return match[group] if template is None else match.expand(template)

    return [
        [
            (index, text)
            for index, line in _matching(pattern, block)
            for text in filter(None, map(text_of, pattern.finditer(line)))
        ]
        for block in blocks
    ]


def keys(pattern: Pattern[str], texts: list[str]) -> list[str | None]:
    """The first match in each text or, if the pattern has groups, the first of those."""
    return [match and match[min(pattern.groups, 1)] for match in map(pattern.search, texts)]


def _matching(pattern: Pattern[str], lines: list[str]) -> Iterator[tuple[int, str]]:
    return compress(enumerate(lines), map(pattern.search, lines))
