"""The short form of the `symbol` filter's matches: line numbers by file and definition."""

from collections.abc import Iterator

from rlm_core import Match, Result

_TOP_LEVEL = "(top)"


def symbol_row(match: Match) -> Result:
    """What is shown of one match, before the rows of a page are grouped."""
    span, role = match.span, "defines" if match.kind == "definition" else "uses"
    return {"in": [span.document.source, role, match.section or _TOP_LEVEL], "line": span.line}


def grouped_by_file(reply: Result) -> Result:
    """A page whose `files` are rows, with those nested by file, role and section."""
    files: Result = {}
    for row in reply["files"]:
        source, role, section = row["in"]
        files.setdefault(source, {}).setdefault(role, {}).setdefault(section, []).append(
            row["line"]
        )
    return reply | {"files": files}


def show_symbols(files: Result) -> Iterator[str]:
    """The lines for a terminal."""
    for source, roles in files.items():
        yield source
        for role, sections in roles.items():
            verb = "defines" if role == "defines" else "used in"
            yield from (
                f"  {verb} {name}: {', '.join(map(str, at))}" for name, at in sections.items()
            )
