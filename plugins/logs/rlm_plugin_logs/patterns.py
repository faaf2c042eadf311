"""Finding templates. A pattern is a masked line cut into tokens, some of which may be wildcards."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from .masking import LONGEST, MASK

# Between tokens; any one token; any tokens up to the line's end.
CUT, ANY, REST = b"\x02", b"\x03", b"\x04"

Tokens = tuple[bytes, ...]
T = TypeVar("T")

CALENDAR = b"Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec Mon Tue Wed Thu Fri Sat Sun".split()
_DATE = rb"(?:%s)\b,?[ /](?:[A-Z][a-z][a-z] )?\x01" % b"|".join(CALENDAR)
_MASKS = rb"\x01(?:[ :,/+]*\x01| (?:[kKMGT]i?B|B|[mun]s|sec)\b)+"
# What follows one of these names the event, so a few different values are a few kinds of event.
_NAMING = rb'(?i)\W*(?:msg|message|event|action|type|op|operation|error|reason|kind)"?[=:] ?'
_NAME = rb"\x01|\w[./@]\w|^/"

_INTRODUCING = rb'(?:[a-zA-Z\x80-\xff] |=|": ?)$'
_HOST_AND_PORT = rb"(?<![\w.-])[\w-]+(?:\.[\w-]+)+:\x01"
_VALUE = rb"(?<!\S)[^\w\s\x80-\xff]*[\x01\x03][^\w\s\x80-\xff]*(?!\S)"

_NAMES, _WORDS, _FIRST_WORDS, _OUTLINED, _MANY, _DEEPEST = 3, 7, 16, 10, 64, 24


def pattern_of(masked: bytes) -> bytes:
    """A masked line's tokens, joined by `CUT`. A date, a quantity or a list of numbers becomes one mask."""
    text = b" ".join(masked[:LONGEST].split())
    for value in (_DATE, _HOST_AND_PORT, _MASKS):
        text = re.sub(value, MASK, text)
    for mark in (b" ", b"=", b",", b'":'):
        text = text.replace(mark, mark + CUT)
    return text.replace(CUT + b" ", b" ")


def display_text(pattern: bytes, example: bytes) -> str:
    """A pattern for people. Punctuation around a wildcard is taken from the pattern of an example."""
    tokens = pattern.split(CUT)
    for place, (token, real) in enumerate(zip(tokens, example.split(CUT), strict=False)):
        if token == ANY:
            tokens[place] = re.sub(rb'(?s)^(["\[(]*).*?(["\]),:;=} ]*)$', b"\\1\x01\\2", real)
    text = b"".join(tokens).replace(ANY, b"<*> ").replace(MASK, b"<*>").replace(REST, b"<...>")
    return text.decode(errors="ignore")


def names_under(pattern: bytes, wider: bytes) -> Iterator[bytes]:
    """The names, such as those of hosts or files, for which a wider pattern has wildcards."""
    for token, general in zip(pattern.split(CUT), wider.split(CUT), strict=False):
        if general == ANY and re.search(_NAME, token):
            yield token


def wording_of(pattern: bytes) -> bytes:
    """A pattern without its values. Patterns that have optional values, or lists of them, share it."""
    return b" ".join(re.sub(_VALUE, b" ", pattern.replace(CUT, b" ")).split())


def with_wildcards(sets: Mapping[T, Sequence[Tokens]]) -> Iterator[tuple[T, Tokens]]:
    """Wildcard patterns, each standing for several patterns of one set. A set's are of one length."""
    choices = []
    for name, rows in sets.items():
        if len(rows) >= _NAMES:
            columns = [Counter(column) for column in zip(*rows, strict=True)]
            yield from ((name, outline) for outline in _with_several_wildcards(rows, columns))
            choices += [(name, *choice) for choice in _choices(rows, columns)]
    # A word that takes turns with others in unlike messages is a field of theirs, such as a host.
    lengths = defaultdict(set)
    for _, row, place, tokens in choices:
        for token in tokens:
            lengths[place, token].add(len(row))
    for name, row, place, tokens in choices:
        fields = sum(len(lengths[place, token]) > 1 for token in tokens)
        if _is_variable(row, place, tokens, fields):
            yield name, (*row[:place], ANY, *row[place + 1 :])


def _choices(
    rows: Sequence[Tokens], columns: Sequence[Counter[bytes]]
) -> Iterator[tuple[Tokens, int, list[bytes]]]:
    """Where several patterns differ in one token: one of them, the place, and the tokens there."""
    sums = [sum(map(hash, enumerate(row))) for row in rows]
    for place in (n for n, column in enumerate(columns) if len(column) >= _NAMES):
        alike = defaultdict(list)
        for row, total in zip(rows, sums, strict=True):
            alike[total - hash((place, row[place]))].append(row)
        for same in alike.values():
            if len(same) >= _NAMES:
                yield same[0], place, [row[place] for row in same]


def _is_variable(row: Tokens, place: int, tokens: Sequence[bytes], fields: int) -> bool:
    """Whether the tokens that take turns in one place are values rather than the message."""
    constants, before = _constants(row[:place] + row[place + 1 :]), row[place - 1] if place else b""
    if constants <= row.count(ANY):
        return False
    if constants < 3 or re.fullmatch(_NAMING, before):
        return len(tokens) >= _MANY
    if fields >= _NAMES or sum(bool(re.search(_NAME, token)) for token in tokens) >= _NAMES - 1:
        return True
    # A value is introduced, as in "user bob". A word after a number or a colon begins the message.
    return len(tokens) >= (_WORDS if re.search(_INTRODUCING, before) else _FIRST_WORDS)


def _with_several_wildcards(
    rows: Sequence[Tokens], columns: Sequence[Counter[bytes]]
) -> Iterator[Tokens]:
    """Forms with several values each, which show as rare tokens between common ones."""
    outlines: Counter[Tokens] = Counter()
    for row in rows:
        counts = [column[token] for column, token in zip(columns, row, strict=True)]
        common = min(sorted(counts)[len(counts) // 2] / 4, max(2, len(rows) / _MANY))
        outlines[tuple(t if n > common else ANY for t, n in zip(row, counts, strict=True))] += 1
    for outline, count in outlines.items():
        # Neighbouring rare tokens are more likely a message of their own than values.
        run = ANY * (3 if count >= _MANY else 2)
        several = outline.count(ANY) > 1 and run not in b"".join(outline)
        if several and count >= _OUTLINED and _constants(outline) > outline.count(ANY):
            yield outline


def _constants(row: Tokens) -> int:
    return sum(token.lower() != token.upper() or not token.isascii() for token in row)


def common_prefixes(rows: Iterable[Tokens], at_least: int) -> Iterator[Tokens]:
    """The longest prefixes that `at_least` of these patterns share, each pattern counted once."""
    left = [row[:_DEEPEST] for row in rows]
    for depth in range(_DEEPEST, -1, -1):
        counts = Counter(row[:depth] for row in left if len(row) > depth)
        starts = {start for start, count in counts.items() if count >= at_least}
        yield from sorted(starts)
        left = [row for row in left if row[:depth] not in starts]
