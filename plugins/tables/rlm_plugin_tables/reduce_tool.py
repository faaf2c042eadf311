"""The operation that counts, sums, merges, exports or synthesises the rows of one table."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from rlm_core import (
    Call,
    DateOrder,
    DecimalMark,
    InputError,
    Name,
    Result,
    Run,
    SummaryRows,
    TableReading,
    about,
    as_text,
    operation,
    table_notes,
)

from .duckdb_tasks import identifier
from .engine import ROW_ID, Selection, run_query, with_doubt
from .export import check_export, export_rows
from .merge_findings import merged
from .open_tables import RESULTS, OpenTable, Tables
from .query_tree import parse_query
from .short_form import ShortForm
from .sql_tool import ROWS_IN_A_REPLY, Export, Limit
from .synthesis import synthesise
from .terminal import show_rows

_RECORDS, _PLACES = 20, 20
_Where = Annotated[dict[str, Any] | None, about('Column: a value, a list of them, or ">5"')]
_Text = Annotated[str, Field(min_length=1)] | None


class _Chosen(NamedTuple):
    """The first of `total` rows. `unit` says what a row is, and `facts` are for the reply."""

    columns: list[str]
    rows: Iterable[Result]
    total: int
    unit: str
    facts: Result

    @classmethod
    def of(cls, found: Selection, unit: str, facts: Result) -> "_Chosen":
        return cls(found.columns, found.rows(), found.total, unit, facts)


@dataclass(frozen=True)
class _Request:
    """The arguments that choose the rows. A `whole` result goes to a file or a model, not into the reply."""

    where: Result
    by: list[str]
    sum: str | None
    limit: int | None
    sql: str | None
    merge: bool
    whole: bool

    def wanted(self) -> set[str]:
        if self.sql:
            return parse_query(self.sql).columns
        names = [*self.where, *self.by, *",".join(self.by).split(","), self.sum or "", ROW_ID]
        return {name.strip().casefold() for name in names}

    def most(self, default: int) -> int | None:
        return self.limit or (None if self.whole else default)

    def choose(self, opener: Tables, table: OpenTable) -> _Chosen:
        if self.sql:
            query = parse_query(self.sql)
            tables = {
                name: table if name.lower() == RESULTS else opener.named(name)
                for name in query.tables
            }
            found = run_query(opener, query, tables, self.most(ROWS_IN_A_REPLY))
            return _Chosen.of(found, "rows", {"note": found.note} if found.note else {})
        form = ShortForm(opener, table)
        by, facts = form.columns(self.by), form.filter(self.where)
        if self.merge:
            return self._merged(form, by, facts)
        if not (by or self.sum) and (
            self.whole or (self.where and self.limit) or not table.is_results
        ):
            found = form.select(
                ", ".join(map(identifier, table.shown())), limit=self.most(_RECORDS)
            )
            return _Chosen.of(found, "records", facts | {"matched": found.total})
        found, figures = form.grouped(
            by if by or self.sum else ["value"], self.sum, self.most(ROWS_IN_A_REPLY)
        )
        facts |= figures or {"matched": form.count()}
        if self.where and facts["matched"] and not (by or self.sum):
            facts["next"] = "Add `limit` to list these records."
        chosen = _Chosen.of(found, "groups", facts)
        return chosen._replace(rows=_nested(list(chosen.rows), by)) if by[1:] else chosen

    def _merged(self, form: ShortForm, by: list[str], facts: Result) -> _Chosen:
        if self.sum or by[1:]:
            raise InputError("`merge` takes no `sum`, and at most one column in `group_by`.")
        cached, name = form.table.cached, form.column((by or ["value"])[0])
        meta = {
            cached.renamed.get(key, key): key
            for key, column in cached.columns.items()
            if column.part == "meta"
        }
        if {"by", "source"} <= meta.keys():  # A map wrote them.
            meta = {key: meta[key] for key in ("source", "line", "page") if key in meta}
        place = "".join(f", {identifier(column)} AS c{n}" for n, column in enumerate(meta.values()))
        found = form.select(f"{identifier(name)} AS finding, {ROW_ID} AS number{place}")
        findings = (
            (
                row["finding"],
                {key: row[f"c{n}"] for n, key in enumerate(meta) if row[f"c{n}"] is not None}
                or {"row": row["number"]},
            )
            for row in found.rows()
        )
        rows = merged(findings, None if self.whole else _PLACES)
        return _Chosen(
            ["value", "count", "places"],
            rows[: self.most(ROWS_IN_A_REPLY)],
            len(rows),
            "findings",
            facts | {"matched": found.total},
        )


def _nested(rows: list[Result], by: list[str]) -> list[Result]:
    """Groups that share their first columns, brought together where the first of them stands."""
    firsts: dict[tuple[str, ...], int] = {}

    def places(row: Result) -> list[int]:
        key = tuple(as_text(row[name]) for name in by)
        return [firsts.setdefault(key[:depth], len(firsts)) for depth in range(1, len(by))]

    return sorted(rows, key=places)


@operation(effect="add", uses_model=True, show=show_rows)
def reduce(  # noqa: PLR0913
    call: Call,
    /,
    name: Annotated[Name, about("A map's output, stored findings, or a loaded table")],
    *,
    where: _Where = None,
    group_by: Annotated[str | list[str] | None, about("One or more columns: a,b")] = None,
    sum: Annotated[str | None, about("A column to add up")] = None,
    limit: Limit = None,
    sql: Annotated[_Text, about("One SELECT from the table `results`")] = None,
    merge: Annotated[bool, about("De-duplicate findings")] = False,
    instruction: Annotated[_Text, about("Have a model write one answer from the rows")] = None,
    export: Export = None,
    source: Annotated[_Text, about("Which table of a context; a glob takes several")] = None,
    summary_rows: SummaryRows = None,
    date_order: DateOrder = None,
    decimal_mark: DecimalMark = None,
) -> Result:
    """Count, filter, group and sum one table or stored results: the short form of rlm_sql.

    `where` with `limit` lists records. `merge` de-duplicates findings. Only `instruction` uses a
    model, to synthesise the rows.
    """
    by = [group_by] if isinstance(group_by, str) else group_by or []
    if sql and (where or by or sum or merge):
        raise InputError("Give either `sql`, or `where`, `group_by`, `sum` and `merge`.")
    if instruction and export:
        raise InputError("Give either `instruction` or `export`, each in a call of its own.")
    check_export(export := None if call.dry_run else export)
    request = _Request(where or {}, by, sum, limit, sql, merge, bool(export or instruction))
    with ExitStack() as stack:
        reading = TableReading(summary_rows, date_order, decimal_mark)
        opener = Tables(call.runtime, stack, reading, request.wanted())
        table = opener.open(name, source)
        head = {"name": name} | table.reliability() | table.renamed
        try:
            chosen = request.choose(opener, table)
        except InputError as error:
            raise with_doubt(error, {name: table}) from None
        most = request.most(_RECORDS if chosen.unit == "records" else ROWS_IN_A_REPLY)
        count = min(chosen.total, most or chosen.total)
        head |= table_notes(head.get("table_notes", ())) | chosen.facts
        head |= {"total": chosen.total, "total_of": chosen.unit}
        head |= {"omitted": chosen.total - count} if chosen.total > count else {}
        if export:
            export_rows(call.runtime, export, chosen.columns, chosen.rows)
            return head | {"exported": count, "path": export}
        rows = list(chosen.rows)
    if not instruction:
        return head | {"rows": rows}
    if "caveat" in head:
        head["table_coverage"] = head["coverage"]

    async def with_answer(run: Run) -> Result:
        return head | await synthesise(run, rows, instruction, head.get("caveat", ""))

    return call.with_model(with_answer)
