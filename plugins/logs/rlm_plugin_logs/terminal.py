"""The digest's reply as text for a person."""

from collections.abc import Iterator
from typing import Any

Row = dict[str, Any]


def show(reply: Row) -> str:
    """The totals, then a section for each list."""
    if "differences" in reply:
        totals = "{lines:,} lines against {baseline_lines:,} in the baseline, {total:,} differences"
        sections = {"Differences": list(map(_difference, reply["differences"]))}
    else:
        totals = "{lines:,} lines, {total:,} templates, {errors:,} errors, {warnings:,} warnings"
        rare = list(map(_line, reply.get("rare", ())))
        sections = {
            _heading(number, incident): list(_incident(incident))
            for number, incident in enumerate(reply.get("incidents", ()), 1)
        } | {
            "Fell silent": list(map(_suspect, reply.get("silent", ()))),
            f"Rare lines ({len(rare):,} of {reply.get('rare_total', 0):,})": rare,
            "Templates": list(map(_template, reply["templates"])),
        }
    head = totals.format(**reply) + (f" in {reply['folder']}" if "folder" in reply else "")
    parts = ["\n  ".join([title, *rows]) for title, rows in sections.items() if rows]
    if more := reply.get("more_incidents"):
        parts.append(f"--limit 10 shows the other incidents ({more}).")
    return "\n\n".join(filter(None, [head, reply.get("note"), *parts]))


def _heading(number: int, incident: Row) -> str:
    when = f", {incident['start']} to {incident['end']}" if "start" in incident else ""
    counts = " and ".join(f"{incident[k]:,} {k}" for k in ("errors", "warnings") if k in incident)
    counts += f" in {incident['logs']:,} logs" if "logs" in incident else ""
    return f"Incident {number}{when}: {counts}, where {incident['expected']:,} would be usual"


def _incident(incident: Row) -> Iterator[str]:
    for row in incident["symptoms"]:
        yield f"{row['count']:>9,}  {_line(row)}{_constants(row)}"
        if "detail" in row:
            yield f"{'':11}{row['detail']}"
    if more := incident.get("more_symptoms"):
        yield f"{'':11}and other kinds ({more:,})"
    for title, key in (("Suspects", "suspects"), ("Just before it ended", "before_end")):
        if rows := incident.get(key):
            yield from (title, *(f"  {_suspect(row)}" for row in rows))


def _where(row: Row) -> str:
    return f"{row['source']}:{row['line']}" if "source" in row else f"line {row['line']}"


def _line(row: Row) -> str:
    return f"{_where(row)}: {row['example']}"


def _suspect(row: Row) -> str:
    return f"{_line(row)}  ({row['why']})"


def _template(row: Row) -> str:
    when = f", {row['first']} to {row['last']}" if "first" in row and row["count"] > 1 else ""
    return f"{row['count']:>9,}  {row['template']}{_constants(row)}  ({_where(row)}{when})"


def _difference(row: Row) -> str:
    counts = f"{row.get('baseline', 0):>7,} -> {row.get('count', 0):<7,}"
    detail = f"  ({row['detail']})" if "detail" in row else ""
    more = f"  (and {row['more_kinds']:,} more kinds just after)" if "more_kinds" in row else ""
    return f"{row['change']:7}{counts} {_line(row)}{detail}{more}"


def _constants(row: Row) -> str:
    if "same_in_sample" in row:
        return f"  [in all {row['sampled']} sampled: {', '.join(row['same_in_sample'])}]"
    return f"  [in all: {', '.join(row['same_in_all'])}]" if "same_in_all" in row else ""
