"""Finding templates. A pattern is a masked line cut into tokens, some of which may be wildcards."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from .masking import LONGEST, MASK

# Between tokens; any one token; any tokens up to the line's end.
CUT, ANY, REST = b"\x02", b"\x03", b"\x04"

Tokens = tuple[bytes, ...]

CALENDAR = b"Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec Mon Tue Wed Thu Fri Sat Sun".split()
_DATE = rb"(?:%s)\b,?[ /](?:[A-Z][a-z][a-z] )?\x01" % b"|".join(CALENDAR)
_MASKS = rb"\x01(?:[ :,/+]*\x01| (?:[kKMGT]i?B|B|[mun]s)\b)+"
# What follows one of these names the event, so a few different values are a few kinds of event.
_NAMING = rb'(?i)\W*(?:msg|message|event|action|type|op|operation|error|reason|kind)"?[=:] ?'
_NAME = rb"\x01|\w[./@]\w|^/"

_NAMES, _WORDS, _MANY, _DEEPEST = 3, 5, 64, 24


def pattern_of(masked: bytes) -> bytes:
    """A masked line's tokens, joined by `CUT`. A date, a quantity or a list of numbers becomes one mask."""
    text = b" ".join(masked[:LONGEST].split())
    text = re.sub(_MASKS, MASK, re.sub(_DATE, MASK, text))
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


def with_wildcards(rows: Sequence[Tokens]) -> Iterator[Tokens]:
    """Wildcard patterns, each standing for several of these patterns of one length and traits."""
    if len(rows) < _NAMES:
        return
    columns = [Counter(column) for column in zip(*rows, strict=True)]
    yield from _with_several_wildcards(rows, columns)
    sums = [sum(map(hash, enumerate(row))) for row in rows]
    for place in (n for n, column in enumerate(columns) if len(column) >= _NAMES):
        alike = defaultdict(list)
        for row, total in zip(rows, sums, strict=True):
            alike[total - hash((place, row[place]))].append(row)
        for same in alike.values():
            if len(same) >= _NAMES and _is_variable(same, place):
                yield (*same[0][:place], ANY, *same[0][place + 1 :])


def _is_variable(rows: Sequence[Tokens], place: int) -> bool:
    """Whether the one token in which these patterns differ is a value rather than the message."""
    row = rows[0]
    constants = _constants(row[:place] + row[place + 1 :])
    if constants <= row.count(ANY):
        return False
    if constants < 3 or re.fullmatch(_NAMING, row[place - 1]):
        return len(rows) >= _MANY
    names = sum(bool(re.search(_NAME, own[place])) for own in rows)
    return len(rows) >= _WORDS or names >= _NAMES - 1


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
        if several and count >= 2 * _WORDS and _constants(outline) > outline.count(ANY):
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
