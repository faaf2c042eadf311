"""The reply of `bench questions`, and the table that shows it."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean, median

from ..report import aligned, group_by, show_usage, total_usage
from ..trial_runner import FAILED, OVER_BUDGET, Row
from .asking import EVIDENCE, USUAL_RANKING, WAITING
from .grading import ANSWERED

_COLUMNS = {
    "set": ("set", ""),
    "questions": ("questions", ","),
    "right": ("right", ".0%"),
    "evidence_shown": ("evidence shown", ".0%"),
    "median_input_tokens": ("median tokens in", ",.0f"),
    "median_seconds": ("median seconds", ",.1f"),
    "completed": ("completed", ".0%"),
    "completed_but_wrong": ("completed but wrong", ".1%"),
}


def reply(rows: Sequence[Row], who: Row, *, dry_run: bool) -> Row:
    """It is partial if running it again could give more."""
    statuses = Counter(row["status"] for row in rows)
    common = who | {"usage": total_usage(rows), "statuses": dict(statuses), "rows": list(rows)}
    if dry_run:
        return {"status": "dry_run", "within_budget": OVER_BUDGET not in statuses} | common
    graders = Counter(_grader(r) for r in rows if r["status"] in ANSWERED or r["right"] is not None)
    unfinished = statuses.keys() & {FAILED, OVER_BUDGET, WAITING} or "nobody" in graders
    groups = [*group_by(rows, "set").items(), ("all", list(rows))]
    return {
        "status": "partial" if unfinished else "completed",
        "summary": [{"set": name} | _summarize(group, who) for name, group in groups],
        "graded_by": dict(graders),
        "waiting": [row["job_id"] for row in rows if row["status"] == WAITING],
    } | common


def _grader(row: Row) -> str:
    if row["right"] is None:
        return "nobody"
    return str(row["graded_by"]) if row["right"] == row.get("graded") else "correction"


def _summarize(rows: Sequence[Row], who: Row) -> Row:
    shown = [row["evidence_shown"] for row in rows if row["evidence_shown"] is not None]
    ran = [row for row in rows if row["seconds"] is not None and row["status"] != OVER_BUDGET]
    completed = [row for row in rows if row["status"] == "completed"]
    of_a_model = {
        "right": sum(row["right"] is True for row in rows) / len(rows),
        "median_input_tokens": median(row["input_tokens"] for row in ran) if ran else None,
        "completed": len(completed) / len(rows),
        "completed_but_wrong": sum(row["right"] is False for row in completed) / len(rows),
    }
    return {
        "questions": len(rows),
        "evidence_shown": fmean(shown) if shown else None,
        "median_seconds": median(row["seconds"] for row in ran) if ran else None,
    } | (dict.fromkeys(of_a_model) if who["strategy"] == EVIDENCE else of_a_model)


def show(reply: Row) -> str:
    """Who answered, the table, what is unfinished, and the totals."""
    lines = [" ".join(filter(None, [reply["provider"], reply["model"]])) + f", {reply['strategy']}"]
    if reply["strategy"] == EVIDENCE:
        name, top = reply["ranking"].split() if "ranking" in reply else USUAL_RANKING
        lines = [f"No model: evidence is measured on the top {top} of ranked search with {name}."]
    if reply["status"] == "dry_run":
        lines.append("The estimate covers only a strategy's first step, and no judge.")
    else:
        table = [[title for title, _ in _COLUMNS.values()], *map(_cells, reply["summary"])]
        lines += ["", *aligned(table), ""]
    notes = {row["status"]: row.get("note") for row in reply["rows"]}
    lines += [
        f"{status.replace('_', ' ')} ({count}): {notes[status]}"
        for status, count in reply["statuses"].items()
        if status not in (*ANSWERED, EVIDENCE, WAITING, "estimated")
    ]
    lines += [f"Graded by {name}: {count}" for name, count in reply.get("graded_by", {}).items()]
    lines += [f"The judge failed: {e}" for r in reply["rows"] if (e := r.get("judge_error"))][-1:]
    if reply.get("waiting"):
        lines.append(f"Waiting for agents: {' '.join(reply['waiting'])}")
        lines.append("To collect these jobs, run this again with the same `--out`.")
    return "\n".join([*lines, show_usage(reply)])


def _cells(entry: Row) -> list[str]:
    return ["-" if entry[k] is None else format(entry[k], f) for k, (_, f) in _COLUMNS.items()]
