"""The operation that counts, sums, merges, exports or synthesises the rows of a table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import Field

from rlm_core import Call, Coverage, InputError, Name, NotFoundError, Run, Runtime, about, operation

from .export import write
from .group_by import counted, listed, matching, nested
from .loaded_tables import loaded
from .merge_findings import merged
from .sql import select
from .synthesis import synthesise
from .table import Chosen, Row, Table, as_text, stored

_ROWS, _RECORDS, _PLACES, _WIDEST = 200, 20, 20, 120
_Where = Annotated[dict[str, Any] | None, about('Column: a value, a list of them, or ">5"')]
_Text = Annotated[str, Field(min_length=1)] | None


@dataclass(frozen=True)
class _Request:
    """The arguments of one call."""

    name: str
    where: Row | None = None
    group_by: str | list[str] | None = None
    sum: str | None = None
    limit: int | None = None
    sql: str | None = None
    merge: bool = False
    instruction: str | None = None
    export: str | None = None
    source: str | None = None

    def __post_init__(self) -> None:
        if self.sql and (self.where or self.by or self.sum or self.merge):
            raise InputError("Give either `sql`, or `where`, `group_by`, `sum` and `merge`.")
        if self.instruction and self.export:
            raise InputError("Give either `instruction` or `export`, each in a call of its own.")

    @property
    def by(self) -> list[str]:
        return [self.group_by] if isinstance(self.group_by, str) else self.group_by or []

    def choose(self, runtime: Runtime) -> tuple[Row, Chosen]:
        """What the reply says of the table, and the chosen rows up to the limit."""
        table, head = self._open(runtime)
        by = table.columns_in(self.by)
        if self.merge and (self.sum or by[1:]):
            raise InputError("`merge` takes no `sum`, and at most one column in `group_by`.")
        if self.sql:
            chosen = select(table, self.sql)
        else:
            kept, note = matching(table, self.where or {})
            chosen = self._without_sql(table, kept, by, has_values="sources" not in head)
            head |= {"matched": len(kept)} | note
        rows, total = chosen.rows[: self._most(_ROWS)], len(chosen.rows) + chosen.unlisted
        head |= chosen.facts | {"total": total, "total_of": chosen.unit}
        head |= {"omitted": total - len(rows)} if total > len(rows) else {}
        head |= {"renamed": table.renamed} if table.renamed else {}
        return head, replace(chosen, rows=nested(rows, by) if by[1:] else rows)

    def _open(self, runtime: Runtime) -> tuple[Table, Row]:
        """The results of that name; or else, and always with a `source`, the context."""
        store, head = runtime.store, {"name": self.name}
        facts = store.results.about(self.name)
        if self.source is None and (facts is not None or store.results.count(self.name)):
            table = stored(store.results.read(self.name), (facts or {}).get("labels") or ())
            return table, head | _reliability(facts or {}, len(table), "results")
        if self.source is None and not store.contexts.exists(self.name):
            _require_no_map(runtime, self.name)
            raise NotFoundError(
                f"No results or context are stored as '{self.name}'. Give the `output_name` of "
                "rlm_map, a name used with rlm_store_result, or that of a loaded table."
            )
        with store.contexts.open(self.name) as context:
            table, facts = loaded(context.corpus, self.name, self.source)
            reliability = _reliability(facts, len(table), "records") | runtime.staleness(context)
            return table, head | reliability | {"sources": facts["sources"]}

    def _most(self, default: int) -> int | None:
        return self.limit or (None if self.export or self.instruction else default)

    def _without_sql(
        self, table: Table, kept: Sequence[int], by: list[str], *, has_values: bool
    ) -> Chosen:
        if self.merge:
            column = table.column((by or ["value"])[0])
            return merged(table, kept, column, None if self.export else _PLACES)
        if by or self.sum:
            return counted(table, kept, by, self.sum)
        if self.export or self.instruction or (self.where and self.limit) or not has_values:
            return listed(table, kept, self._most(_RECORDS))
        hint = {"next": "Add `limit` to list these records."} if self.where and kept else {}
        return replace(counted(table, kept, ["value"], None), facts=hint)

    def reply(self, runtime: Runtime) -> Row:
        """The whole reply of a call that needs no model."""
        head, chosen = self.choose(runtime)
        if not self.export:
            return head | {"rows": chosen.rows}
        write(runtime, self.export, chosen)
        return head | {"exported": len(chosen.rows), "path": self.export}


def _require_no_map(runtime: Runtime, name: str) -> None:
    """Name the job that has yet to write a table, if there is one."""
    jobs = runtime.store.jobs
    for row in jobs.list():
        if row["operation"] != "map" or (job := jobs.get(row["job_id"])).has_result:
            continue
        if job.arguments.get("output_name") == name:
            how = {
                "waiting": "its batches wait for rlm_map_claim and rlm_map_complete",
                "running": "rlm_job with `wait` waits for it",
            }.get(job.status, f"its status is {job.status}, and rlm_job can resume it")
            raise NotFoundError(f"Job {job.id}, which writes '{name}', is not finished: {how}.")


def _reliability(facts: Row, rows: int, unit: str) -> Row:
    """How far a table's rows can be taken for the whole truth."""
    coverage = facts.get("coverage") or Coverage(rows, rows, 0, unit).reply()
    total: Any = coverage.get("total", rows)
    partial = facts.get("status", "completed") != "completed"
    caveats = []
    if facts.get("estimated"):
        caveats.append(
            f"These rows are a random sample, {rows:,} of {total:,} records: counts and sums are "
            "those of the sample, not totals."
            if rows < total
            else "Some values are a classifier's guesses, so counts and sums are estimates."
        )
    if partial:
        caveats.append(
            "The map was partial: records that failed or were not read have no value, so counts "
            "and sums leave them out."
        )
    return (
        {"status": "partial" if partial else "completed", "coverage": coverage}
        | {key: facts[key] for key in ("estimated", "table_notes") if facts.get(key)}
        | ({"caveat": " ".join(caveats)} if caveats else {})
    )


def _show(reply: Row) -> str:
    if "answer" in reply:
        coverage = reply["coverage"]
        lines = [reply["answer"], f"\nRead {coverage['read']:,} of {coverage['total']:,} rows."]
        lines += ["A reply was cut by the model's output limit."] * ("cut" in reply)
    elif "exported" in reply:
        lines = [f"Wrote {reply['exported']:,} rows to {reply['path']}."]
    else:
        lines = _aligned(reply["rows"]) if reply["rows"] else ["No rows."]
    if "omitted" in reply:
        lines.append(
            f"{reply['omitted']:,} of {reply['total']:,} {reply['total_of']} are left out: raise --limit."
        )
    if reply.get("grand_total") is not None and reply["total"] > 1:
        lines.append(f"Sum over all groups: {as_text(reply['grand_total'])}")
    if "not_summed" in reply:
        lines.append(f"Rows with nothing to sum: {reply['not_summed']:,}.")
    lines += reply.get("table_notes", [])
    lines += [f"A second '{old}' is called {new}." for new, old in reply.get("renamed", {}).items()]
    return "\n".join(lines + [reply[key] for key in ("note", "caveat", "next") if key in reply])


def _aligned(rows: list[Row]) -> list[str]:
    """Only the last column can run on without moving others, so a cell before it may be cut."""
    columns, names = [], list(dict.fromkeys(name for row in rows for name in row))
    if "page" in names and names[1:] and all(row.get("page") is None for row in rows):
        names.remove("page")
    for name in names:
        cells = [" ".join(as_text(row.get(name, "")).split()) for row in rows]
        width = max(len(name), min(max(map(len, cells)), _WIDEST))
        if name != names[-1]:
            cells = [cell if len(cell) <= width else f"{cell[: width - 1]}…" for cell in cells]
        numeric = all(isinstance(row.get(name), int | float | None) for row in rows)
        columns.append([c.rjust(width) if numeric else c.ljust(width) for c in [name, *cells]])
    return ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]


@operation(effect="add", uses_model=True, show=_show)
def reduce(  # noqa: PLR0913
    call: Call,
    /,
    name: Annotated[Name, about("A map's output, stored findings, or a loaded table")],
    *,
    where: _Where = None,
    group_by: Annotated[str | list[str] | None, about("One or more columns: a,b")] = None,
    sum: Annotated[str | None, about("A column to add up")] = None,
    limit: Annotated[int | None, Field(ge=1, description="The most rows")] = None,
    sql: Annotated[_Text, about("One SELECT from the table `results`")] = None,
    merge: Annotated[bool, about("De-duplicate findings")] = False,
    instruction: Annotated[_Text, about("Have a model write one answer from the rows")] = None,
    export: Annotated[_Text, about("A new .csv or .jsonl file for the rows")] = None,
    source: Annotated[_Text, about("Which table of a context; a glob takes several")] = None,
) -> Row:
    """Count, filter, group and sum stored results, or a loaded table (`source` picks one).

    `where` with `limit` lists records. `sql` is a SELECT from `results`. `merge` de-duplicates
    findings. `export` writes a new .csv or .jsonl file. Only `instruction` uses a model, to
    synthesise the rows.
    """
    request = _Request(name, where, group_by, sum, limit, sql, merge, instruction, export, source)
    if not instruction:
        return (replace(request, export=None) if call.dry_run else request).reply(call.runtime)
    head, chosen = request.choose(call.runtime)
    if "caveat" in head:
        head["table_coverage"] = head["coverage"]

    async def with_answer(run: Run) -> Row:
        return head | await synthesise(run, chosen.rows, instruction, head.get("caveat", ""))

    return call.with_model(with_answer)
