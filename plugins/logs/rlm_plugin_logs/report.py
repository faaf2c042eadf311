"""The digest as a reply, as text for a person, and as lines for a model."""

import json
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from rlm_core import Call, Corpus, Lines, Name, operation

from .digest_cache import digest_of
from .digest_types import (
    ERROR,
    MOST_RISEN,
    RARE,
    WARNING,
    Change,
    Constants,
    Digest,
    Incident,
    Template,
)

Row = dict[str, Any]

_TEMPLATE, _EXAMPLE, _LINE = 240, 320, 500
# Characters of the first page; the rest of it is for templates.
_FOR_RISES, _FOR_CHANGES, _FOR_RARE = 7000, 7000, 4000
_RISEN, _ROUTINE_EXAMPLE = 140, 140
_LEVELS = {WARNING: "warning", ERROR: "error"}


def _where(row: Row) -> str:
    return f"{row['source']}:{row['line']}" if "source" in row else f"line {row['line']}"


def _count_line(row: Row) -> str:
    text = f"{row['count']:>9,}  {row['template']}"
    if "same_in_sample" in row:
        return f"{text}  [in all {row['sampled']} sampled: {', '.join(row['same_in_sample'])}]"
    return f"{text}  [in all: {', '.join(row['same_in_all'])}]" if "same_in_all" in row else text


def _show(reply: Row) -> str:
    def rise(row: Row) -> str:
        when = f"{row['start']} to {row['end']}, " if "start" in row else ""
        head = f"{when}from {_where(row)}, {row['count']:,} where {row['expected']:,} were usual:"
        rest = row.get(f"other_{row['level']}s")
        more = [f"{rest:>9,}  other {row['level']}s"] if rest else []
        return "\n  ".join([head, *map(_count_line, row["templates"]), *more])

    def template(row: Row) -> str:
        when = f", {row['first']} to {row['last']}" if "first" in row and row["count"] > 1 else ""
        return f"{_count_line(row)}  ({_where(row)}{when})"

    def examples(key: str, having: str = "line") -> list[str]:
        return [f"{_where(row)}: {row['example']}" for row in reply[key] if having in row]

    sections = {
        "Errors rose": list(map(rise, reply["rises"])),
        "Just before": examples("changes", "before_rise_at_line"),
        "Just before a rise ended": examples("changes", "before_end_at_line"),
        f"Rare lines ({len(reply['rare']):,} of {reply.get('rare_total', 0):,})": examples("rare"),
        "Templates": list(map(template, reply["templates"])),
    }
    totals = "{lines:,} lines, {total:,} templates, {errors:,} errors, {warnings:,} warnings"
    parts = ["\n  ".join([title, *rows]) for title, rows in sections.items() if rows]
    return "\n\n".join(filter(None, [totals.format(**reply), reply.get("note"), *parts]))


@operation(effect="read", paged=True, show=_show)
def digest(call: Call, /, name: Name) -> Row:
    """Summarise a log without a model. It groups all lines into templates, and shows when errors
    rose (`rises`), the lines that came just before (`changes`) and other rare lines.
    """
    with call.open(name) as context:
        corpus, page = context.corpus, call.page(context.hash, "digest")
        found = digest_of(corpus)
        reply = _totals(found.templates) | call.runtime.staleness(context)
        empty: Row = {"rises": [], "changes": [], "rare": []}
        lists = empty if page.start else _highlights(corpus, found)
        rest = found.templates[page.start :]
        rows = (_template_row(corpus, template, brief=bool(call.limit)) for template in rest)
        return page.rows(reply | lists, "templates", rows, len(found.templates))


def digest_lines(corpus: Corpus, /) -> Iterator[Lines]:
    """Keep one example of each kind of log line, with its count. Likely causes come first."""
    found = digest_of(corpus)
    entries = []
    for change in found.changes:
        when = f"just before errors {'fell' if change.at_end else 'rose'}"
        again = f"seen again {when}; {_frequency(found.templates[change.template])}"
        entries.append((f"first seen {when}" if change.first else again, change.offset))
    named = {change.template for change in found.changes}
    rest = [template for number, template in enumerate(found.templates) if number not in named]
    errors = [template for template in rest if template.severity == ERROR]
    rest = [template for template in rest if template.severity != ERROR]
    ordered = [*errors, *_rare(rest), *(template for template in rest if template.lines > RARE)]
    entries += [(_frequency(template), template.offset) for template in ordered]
    for _, run in groupby(entries, lambda entry: corpus.document_at(entry[1]).entry.start):
        lines = [(label, corpus.line_at(offset)) for label, offset in run]
        texts = [f"[{label}] {_clip(line.head(_LINE * 5).text, _LINE)}" for label, line in lines]
        yield Lines(lines[0][1].document, texts, [line.line for _, line in lines], "text")


def _frequency(template: Template) -> str:
    if template.loose:
        return f"{template.lines:,} assorted lines, such as this"
    return "once" if template.lines == 1 else f"{template.lines:,} lines like this"


def _totals(templates: list[Template]) -> Row:
    totals: Row = {
        "lines": sum(template.lines for template in templates),
        "total": len(templates),
        "total_of": "templates",
        "errors": sum(t.lines - t.repeats for t in templates if t.severity == ERROR),
        "warnings": sum(t.lines - t.repeats for t in templates if t.severity == WARNING),
    }
    if loose := sum(template.lines for template in templates if template.loose):
        totals["note"] = (
            f"{loose:,} lines were too varied for templates of their own. They are counted under "
            "templates that end in <...>, and rare lines among them are not listed."
        )
    return totals


def _template_row(corpus: Corpus, template: Template, *, brief: bool) -> Row:
    """If `brief`, a routine example is cut sooner."""
    row: Row = {"template": _clip(template.text, _TEMPLATE), "count": template.lines}
    if template.severity and template.repeats < template.lines:
        row["level"] = _LEVELS[template.severity]
    if template.repeats:
        row["continuations"] = template.repeats
    row |= zip(("first", "last"), template.period, strict=False)
    row |= _constants(template.same, template.lines) | _example(corpus, template.offset)
    if brief and not template.severity and template.lines > RARE:
        row["example"] = _clip(row["example"], _ROUTINE_EXAMPLE)
    return row


def _constants(same: Constants | None, lines: int) -> Row:
    if same is None:
        return {}
    values, read = same
    return {"same_in_all": values} if read == lines else {"same_in_sample": values, "sampled": read}


def _change_row(corpus: Corpus, found: Digest, change: Change) -> Row:
    incident = found.incidents[change.incident]
    key, offset = ("end", incident.last) if change.at_end else ("rise", incident.offset)
    row: Row = {f"before_{key}_at_line": corpus.line_at(offset).line, "new": change.first}
    return row | {"count": found.templates[change.template].lines} | _example(corpus, change.offset)


def _highlights(corpus: Corpus, found: Digest) -> Row:
    """A rare line that is among the changes is neither listed nor counted again."""
    rises = _fitting(
        _FOR_RISES, (_rise_row(corpus, found, incident) for incident in found.incidents)
    )
    ordered = sorted(found.changes, key=lambda change: change.incident)
    rows = (_change_row(corpus, found, change) for change in ordered)
    changes = _fitting(_FOR_CHANGES, rows)
    named = {found.templates[change.template].offset for change in ordered[: len(changes)]}
    others = [template for template in _rare(found.templates) if template.offset not in named]
    rare = _fitting(_FOR_RARE, ({"count": t.lines} | _example(corpus, t.offset) for t in others))
    return {"rises": rises, "changes": changes, "rare_total": len(others), "rare": rare}


def _rise_row(corpus: Corpus, found: Digest, incident: Incident) -> Row:
    risen = [(found.templates[number], count) for number, count in incident.risen]
    row: Row = dict(zip(("start", "end"), incident.period, strict=False))
    row |= {"level": _LEVELS[risen[0][0].severity], "count": incident.errors}
    row["expected"] = incident.expected
    row["templates"] = [
        {"template": _clip(template.text, _RISEN), "count": count} | _constants(same, count)
        for (template, count), same in zip(risen[:MOST_RISEN], incident.same, strict=True)
    ]
    if rest := incident.errors - sum(count for _, count in risen[:MOST_RISEN]):
        row[f"other_{row['level']}s"] = rest
    if len(risen) > MOST_RISEN:
        row["more_templates"] = len(risen) - MOST_RISEN
    last = corpus.line_at(incident.last).where()
    row |= _example(corpus, incident.offset) | {"end_line": last["line"]}
    if "source" in row and row["source"] != last["source"]:
        row["end_source"] = last["source"]
    return row


def _rare(templates: list[Template]) -> list[Template]:
    """The rare templates: the most severe first, then those that tell of a change."""
    rare = (template for template in templates if template.lines <= RARE)
    return sorted(rare, key=lambda t: (-t.severity, not t.change, t.lines, t.offset))


def _example(corpus: Corpus, offset: int) -> Row:
    line = corpus.line_at(offset)
    where = line.where()
    row = {"example": _clip(line.head(_EXAMPLE * 5).text, _EXAMPLE), "line": where["line"]}
    return row | ({"source": where["source"]} if len(corpus.entries) > 1 else {})


def _clip(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def _fitting(room: int, rows: Iterable[Row]) -> list[Row]:
    kept = []
    for row in rows:
        if (room := room - len(json.dumps(row, ensure_ascii=False))) < 0:
            break
        kept.append(row)
    return kept
