"""The digest as a reply, as text for a person, and as lines for a model."""

import json
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from rlm_core import Call, Corpus, Lines, Name, operation

from .findings import ERROR, RARE, WARNING, Digest, Template, digest_of

Row = dict[str, Any]

_TEMPLATE, _EXAMPLE, _LINE = 240, 320, 500
# Characters of the first page; the rest of it is for templates.
_FOR_RISES, _FOR_CHANGES, _FOR_RARE = 2500, 8000, 5000
_LEVELS = {WARNING: "warning", ERROR: "error"}


def _show(reply: Row) -> str:
    def place(row: Row) -> str:
        return f"{row['source']}:{row['line']}" if "source" in row else f"line {row['line']}"

    sections = {
        "Errors rose": [
            f"{place(r)}, {r['count']:,} where {r['expected']:,} were usual: {r['example']}"
            for r in reply["rises"]
        ],
        "Just before": [f"{place(row)}: {row['example']}" for row in reply["changes"]],
        f"Rare lines ({len(reply['rare']):,} of {reply['rare_total']:,})": [
            f"{place(row)}: {row['example']}" for row in reply["rare"]
        ],
        "Templates": [
            f"{r['count']:>9,}  {r['template']}  ({place(r)})" for r in reply["templates"]
        ],
    }
    totals = "{lines:,} lines, {total:,} templates, {errors:,} errors, {warnings:,} warnings"
    parts = ["\n  ".join([title, *rows]) for title, rows in sections.items() if rows]
    return "\n\n".join(filter(None, [totals.format(**reply), reply.get("note"), *parts]))


@operation(effect="read", paged=True, show=_show, suits=["log"])
def digest(call: Call, /, name: Name) -> Row:
    """Summarise a log, free: every line counted under a template, the rare lines, and what
    appeared just before errors rose (`changes`).
    """
    with call.runtime.store.contexts.open(name) as context:
        corpus, page = context.corpus, call.page(context.hash, "digest")
        found = digest_of(corpus)
        reply = _totals(found.templates) | call.runtime.staleness(context)
        reply |= _highlights(corpus, Digest([], [], []) if page.start else found)
        rows = (
            {"template": _short(template.text, _TEMPLATE), "count": template.lines}
            | ({"level": _LEVELS[template.severity]} if template.severity else {})
            | _example(corpus, template.offset)
            for template in found.templates[page.start :]
        )
        return page.rows(reply, "templates", rows, len(found.templates))


def digest_lines(corpus: Corpus, /) -> Iterator[Lines]:
    """One real line for each kind of line in a log, with its count, the most telling first."""
    found = digest_of(corpus)
    entries = []
    for change in found.changes:
        again = f"seen again just before errors rose; {_tally(found.templates[change.template])}"
        entries.append(
            ("first seen just before errors rose" if change.first else again, change.offset)
        )
    named = {change.template for change in found.changes}
    rest = [template for number, template in enumerate(found.templates) if number not in named]
    errors = [template for template in rest if template.severity == ERROR]
    rest = [template for template in rest if template.severity != ERROR]
    ordered = [*errors, *_rare(rest), *(template for template in rest if template.lines > RARE)]
    entries += [(_tally(template), template.offset) for template in ordered]
    for _, run in groupby(entries, lambda entry: corpus.document_at(entry[1]).entry.start):
        lines = [(label, corpus.line_at(offset)) for label, offset in run]
        texts = [f"[{label}] {_short(line.head(_LINE * 5).text, _LINE)}" for label, line in lines]
        yield Lines(lines[0][1].document, texts, [line.line for _, line in lines], "text")


def _tally(template: Template) -> str:
    if template.loose:
        return f"{template.lines:,} assorted lines, such as this"
    return "once" if template.lines == 1 else f"{template.lines:,} lines like this"


def _totals(templates: list[Template]) -> Row:
    totals: Row = {
        "lines": sum(template.lines for template in templates),
        "total": len(templates),
        "errors": sum(template.lines for template in templates if template.severity == ERROR),
        "warnings": sum(template.lines for template in templates if template.severity == WARNING),
        "rare_total": sum(template.lines <= RARE for template in templates),
    }
    if loose := sum(template.lines for template in templates if template.loose):
        totals["note"] = (
            f"{loose:,} lines were too varied for templates of their own. They are counted under "
            "templates that end in <...>, and rare lines among them are not listed."
        )
    return totals


def _highlights(corpus: Corpus, found: Digest) -> Row:
    rises = (
        {"count": incident.errors, "expected": incident.expected}
        | _example(corpus, incident.offset)
        for incident in found.incidents
    )
    changes = (
        {
            "rise": change.incident,
            "new": change.first,
            "count": found.templates[change.template].lines,
        }
        | _example(corpus, change.offset)
        for change in found.changes
    )
    rare = ({"count": t.lines} | _example(corpus, t.offset) for t in _rare(found.templates))
    return {
        "rises": _within(_FOR_RISES, rises),
        "changes": _within(_FOR_CHANGES, changes),
        "rare": _within(_FOR_RARE, rare),
    }


def _rare(templates: list[Template]) -> list[Template]:
    """The rare templates: the most severe first, then those that tell of a change."""
    rare = (template for template in templates if template.lines <= RARE)
    return sorted(rare, key=lambda t: (-t.severity, not t.change, t.lines, t.offset))


def _example(corpus: Corpus, offset: int) -> Row:
    line = corpus.line_at(offset)
    where = line.where()
    row = {"example": _short(line.head(_EXAMPLE * 5).text, _EXAMPLE), "line": where["line"]}
    return row | ({"source": where["source"]} if len(corpus.entries) > 1 else {})


def _short(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def _within(room: int, rows: Iterable[Row]) -> list[Row]:
    kept = []
    for row in rows:
        if (room := room - len(json.dumps(row, ensure_ascii=False))) < 0:
            break
        kept.append(row)
    return kept
