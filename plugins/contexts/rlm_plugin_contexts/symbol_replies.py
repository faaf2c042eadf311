"""The short form of the `symbol` filter's matches: line numbers by file and definition."""

import re
from collections.abc import Iterator

from rlm_core import Match, Result

SYMBOLS = "matched_by_name"
_TOP_LEVEL = "(top)"


def symbol_row(match: Match) -> Result:
    """What is shown of one match, before the rows of a page are grouped."""
    line, place = match.span, match.section
    if match.kind == "definition" and match.focus:  # The query has its name already.
        owner, _, last = place.rpartition(".")
        rest = line.cut(match.focus(line), line.end).head(1000).text
        owner = owner if re.match(rf"{re.escape(last)}(?!\w)", rest) else place
        place = f"def in {owner}" if owner else "def"
    return {"at": [line.document.source, place or _TOP_LEVEL, line.line]}


def grouped_by_file(reply: Result) -> Result:
    """A page of those rows, nested by file and place."""
    files: Result = {}
    for source, place, line in (row["at"] for row in reply[SYMBOLS]):
        files.setdefault(source, {}).setdefault(place, []).append(line)
    return reply | {SYMBOLS: files}


def show_symbols(reply: Result) -> Iterator[str]:
    """The lines for a terminal."""
    for source, places in reply.get(SYMBOLS, {}).items():
        yield source
        yield from (f"  {place}: {', '.join(map(str, lines))}" for place, lines in places.items())
