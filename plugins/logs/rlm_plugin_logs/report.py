"""The digest as a reply: a short first page that leads with the incidents, then every template."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from os.path import commonprefix
from typing import Annotated, Any

from pydantic import Field

from rlm_core import (
    Call,
    Corpus,
    NameOrPath,
    PathOrName,
    StoredContext,
    about,
    clip,
    operation,
    to_json,
)

from .digest_cache import comparison_of, digest_of
from .digest_types import (
    ERROR,
    NORMAL,
    RARE,
    WARNING,
    Constants,
    Difference,
    Digest,
    Incident,
    Suspect,
    Template,
)
from .terminal import show

Row = dict[str, Any]

# Characters of a first page, and of those the most for incidents, and for them and rare lines.
_FIRST_PAGE, _FOR_INCIDENTS, _FOR_HIGHLIGHTS = 5900, 4300, 4700
_TEMPLATE, _EXAMPLE, _SHORT, _ROUTINE, _BRIEF = 200, 320, 180, 140, 110
_FEW = 20
# In plain text, a line's example stands for its template.
_REPEATED = {
    "templates": {"template": ..., "same_in_all": ..., "same_in_sample": ..., "sampled": ...}
}
_LEVELS = {WARNING: "warning", ERROR: "error"}


@operation(effect="read", paged=True, show=show, omit=_REPEATED)
def digest(
    call: Call,
    /,
    name: NameOrPath = None,
    baseline: Annotated[
        str | None, about("A context to compare with; beside `path`, it may be a path")
    ] = None,
    limit: Annotated[int | None, Field(ge=1, description="Rows per list")] = None,
    path: PathOrName = None,
) -> Row:
    """Sum up logs with no model: incidents, suspects and kinds of line; or what differs from
    `baseline`.
    """
    room = _FIRST_PAGE if baseline is None else _FIRST_PAGE // 2
    if not limit and not call.cursor:
        call = replace(call, limit=min(call.limit or room, room))
    with call.open_either(name, path) as context:
        if baseline is None:
            return _summary(call, context, limit)
        is_path = path and not call.store.contexts.exists(baseline)
        with call.open_either(*((None, baseline) if is_path else (baseline, None))) as other:
            return _comparison(call, context, other, limit)


def _summary(call: Call, context: StoredContext, limit: int | None) -> Row:
    page, lines = call.page(context.hash, "digest"), _Lines(context.corpus)
    found = digest_of(context.corpus)
    reply = _totals(found) | lines.folder | call.caveats(context)
    if not call.cursor:
        room = call.limit and call.limit - _size(reply)
        reply |= _highlights(lines, found, limit, room)
        # The rare templates would only repeat `rare`.
        limit = limit or max(sum(template.lines > RARE for template in found.templates), _FEW)
    rest = _in_order(found.templates)[page.start :][:limit]
    rows = (_template_row(lines, template) for template in rest)
    return page.rows(reply, "templates", rows, len(found.templates))


def _comparison(call: Call, new: StoredContext, old: StoredContext, limit: int | None) -> Row:
    """Without a `limit`, bursts are folded."""
    page = call.page(new.hash, old.hash, not limit)
    differences, *periods = comparison_of(new.corpus, old.corpus, old.hash)
    reply: Row = {"total": len(differences), "total_of": "differences"}
    reply |= Counter(difference.change for difference in differences)
    sides = _Lines(new.corpus), _Lines(old.corpus)
    for prefix, context, lines, period in zip(
        ("", "baseline_"), (new, old), sides, periods, strict=True
    ):
        facts: Row = {"lines": context.corpus.whole.line_count}
        facts |= zip(("start", "end"), period, strict=False)
        facts |= lines.folder | call.caveats(context)
        reply |= {prefix + key: value for key, value in facts.items()}
    listed = [d._replace(followers=0) if limit else d for d in differences if limit or not d.folded]
    rows = (_difference_row(sides[d.change == "gone"], d) for d in listed[page.start :][:limit])
    return page.rows(reply, "differences", rows, len(listed))


class _Lines:
    """Shows lines. The folder that all sources share is named once, and not in each row."""

    def __init__(self, corpus: Corpus) -> None:
        sources = [name for entry in corpus.entries for name in entry.sources or [entry.source]]
        self.corpus, self.several, shared = corpus, len(sources) > 1, commonprefix(sources)  # noqa: RUF071
        self.prefix = shared[: shared.rfind("/") + 1] if self.several else ""
        self.folder = {"folder": self.prefix} if self.prefix else {}

    def row(self, offset: int, most: int) -> Row:
        line = self.corpus.line_at(offset)
        source = {"source": line.document.source.removeprefix(self.prefix)} if self.several else {}
        return {"example": clip(line.head(most * 5).text, most)} | source | {"line": line.line}


def _totals(found: Digest) -> Row:
    totals: Row = {
        "lines": sum(template.lines for template in found.templates),
        "total": len(found.templates),
        "total_of": "templates",
        "errors": found.errors,
        "warnings": found.warnings,
    }
    return totals | ({"note": found.note} if found.note else {})


def _highlights(lines: _Lines, found: Digest, limit: int | None, room: int | None) -> Row:
    """As much of the incidents as fits, the first at most length; then silences and rare lines."""
    scale = room / _FIRST_PAGE if room else 1e6
    for most in range(min(limit or 6, 10), 0, -1):
        sizes = [most, *(most if limit else max(most - n, min(most, 2)) for n in range(2, 12))]
        pairs = zip(found.incidents[:limit], sizes, strict=False)
        rows = [_incident_row(lines, incident, size) for incident, size in pairs]
        incidents = _fitting(_FOR_INCIDENTS * scale, rows)
        if len(incidents) >= min(len(rows), 3):
            break
    reply: Row = {"incidents": incidents}
    if more := len(found.incidents) - len(incidents):
        reply["more_incidents"] = more
    silent = _suspect_rows(lines, found.silences[: limit or 3])
    if silent := _fitting(_FOR_HIGHLIGHTS * scale - _size(reply), silent):
        reply["silent"] = silent
    shown = list(zip(found.incidents, sizes[: len(incidents)], strict=False))
    named = {s.template for incident, most in shown for s in incident.suspects[:most]}
    named |= {s.template for incident, most in shown for s in incident.symptoms[: _kinds(most)]}
    rare = rare_first(t for n, t in enumerate(found.templates) if n not in named)
    examples = ({"count": t.lines} | lines.row(t.offset, _SHORT) for t in rare[:limit])
    left = min(_FOR_HIGHLIGHTS * scale - _size(reply), _FIRST_PAGE * scale / 4)
    return reply | {"rare_total": len(rare), "rare": _fitting(left, examples)}


def _kinds(suspects: int) -> int:
    """How many kinds of error an incident shows beside so many suspects."""
    return suspects if suspects > 6 else (suspects + 1) // 2


def _incident_row(lines: _Lines, incident: Incident, most: int) -> Row:
    row: Row = dict(zip(("start", "end"), incident.period, strict=False))
    counts = {"errors": incident.errors, "warnings": incident.warnings}
    row |= {key: count for key, count in counts.items() if count} | {"expected": incident.expected}
    row |= {"logs": incident.logs} if incident.logs > 1 else {}
    row["symptoms"] = [
        {"count": symptom.events}
        | lines.row(symptom.offset, _SHORT)
        | ({"detail": clip(symptom.detail, _ROUTINE)} if symptom.detail else {})
        | _constants(symptom.same, symptom.events)
        for symptom in incident.symptoms[: _kinds(most)]
    ]
    if more := incident.kinds - len(row["symptoms"]):
        row["more_symptoms"] = more
    row["suspects"] = _suspect_rows(lines, incident.suspects[:most])
    if incident.remedies and most > 2:
        row["before_end"] = _suspect_rows(lines, incident.remedies)
    return row


def _suspect_rows(lines: _Lines, suspects: Sequence[Suspect]) -> list[Row]:
    return [{"why": clip(s.why, _SHORT)} | lines.row(s.offset, _SHORT) for s in suspects]


def _in_order(templates: Sequence[Template]) -> list[Template]:
    """Errors, warnings, other events, and lines that only continue an event. The rare come last."""
    return sorted(templates, key=lambda t: (t.lines <= RARE, -t.level, t.continuations == t.lines))


def rare_first(templates: Iterable[Template]) -> list[Template]:
    """The rare templates of events, the most severe first."""
    rare = (t for t in templates if t.continuations < t.lines <= RARE)
    return sorted(rare, key=lambda t: (-t.level, t.lines, t.offset))


def _template_row(lines: _Lines, template: Template) -> Row:
    row: Row = {"template": clip(template.text, _TEMPLATE), "count": template.lines}
    row |= {"level": _LEVELS[template.level]} if template.level else {}
    row |= {"continuations": template.continuations} if template.continuations else {}
    row |= zip(("first", "last"), template.period, strict=False)
    routine = template.level == NORMAL and template.lines > RARE
    example = lines.row(template.offset, _ROUTINE if routine else _EXAMPLE)
    return row | _constants(template.same, template.lines) | example


def _difference_row(lines: _Lines, difference: Difference) -> Row:
    row: Row = {"change": difference.change}
    counts = {"count": difference.events, "baseline": difference.baseline}
    row |= {key: count for key, count in counts.items() if count}
    row |= {"level": _LEVELS[difference.level]} if difference.level else {}
    row |= {"detail": clip(difference.detail, _ROUTINE)} if difference.detail else {}
    row |= lines.row(difference.offset, _ROUTINE if difference.level else _BRIEF)
    return row | ({"more_kinds": difference.followers} if difference.followers else {})


def _constants(same: Constants | None, lines: int) -> Row:
    if same is None:
        return {}
    values, read = same
    return {"same_in_all": values} if read == lines else {"same_in_sample": values, "sampled": read}


def _size(value: object) -> int:
    return len(to_json(value))


def _fitting(room: float, rows: Iterable[Row]) -> list[Row]:
    kept = []
    for row in rows:
        if (room := room - _size(row) - 1) < 0:
            break
        kept.append(row)
    return kept
