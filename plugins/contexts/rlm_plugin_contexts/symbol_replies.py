"""The short form of the `symbol` filter's reply: definitions, then line numbers by file and definition."""

from collections.abc import Iterator

from rlm_core import Match, Result

USES = "uses_by_name"
_TOP_LEVEL = "(top)"


def symbol_row(match: Match) -> Result:
    """What is shown of one match, before the uses on a page are grouped."""
    source, line, section = match.span.document.source, match.span.line, match.section
    if match.kind == "definition":
        return {"source": source, "line": line} | ({"section": section} if "." in section else {})
    return {"use": [source, section or _TOP_LEVEL, line]}


def with_uses_grouped(reply: Result) -> Result:
    """A page of those rows, in which only the definitions stay `matches`."""
    uses: Result = {}
    for source, section, line in (row["use"] for row in reply["matches"] if "use" in row):
        uses.setdefault(source, {}).setdefault(section, []).append(line)
    return reply | {"matches": [row for row in reply["matches"] if "use" not in row], USES: uses}


def show_symbols(reply: Result) -> Iterator[str]:
    """The lines for a terminal."""
    for row in reply["matches"]:
        yield f"{row['source']}:{row['line']}: defined" + f" ({row.get('section')})" * (
            "section" in row
        )
    for source, places in reply[USES].items():
        yield f"Used in {source}"
        yield from (f"  {place}: {', '.join(map(str, lines))}" for place, lines in places.items())
