"""Filtering, grouping and summing one table without writing SQL."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any

from rlm_core import (
    ColumnSample,
    ColumnType,
    InputError,
    Result,
    as_text,
    choices,
    column_types,
    unused_name,
)

from .conditions import COMPARISON, compared_with, equal_to
from .duckdb_tasks import identifier, literal
from .engine import ROW_ID, Selection, implied_columns, select
from .open_tables import RESULTS, OpenTable, Tables
from .table_cache import Column
from .text_order import explain

_MOST_SPELLINGS = 200_000


@dataclass
class ShortForm:
    """Writes and runs the queries of one call. `condition` is what `filter` has been given."""

    opener: Tables
    table: OpenTable
    condition: str = "true"

    def select(self, items: str, rest: str = "", limit: int | None = None) -> Selection:
        """Some items for the rows that meet the condition."""
        return self._run(f"SELECT {items} FROM {RESULTS} WHERE {self.condition} {rest}", limit)

    def column(self, given: str) -> str:
        """The column that a caller means, in any letter case."""
        if name := self._find(given):
            return name
        raise InputError(
            f"There is no column '{given}'. Columns: {choices(given, self.table.shown(), 60)}."
        )

    def columns(self, given: Iterable[str]) -> list[str]:
        """The columns that a caller lists. `a,b` is two, unless a column is called so."""
        parts = ([text] if self._find(text) else text.split(",") for text in given)
        return list(dict.fromkeys(map(self.column, chain.from_iterable(parts))))

    def filter(self, where: Result) -> Result:
        """Set the condition. Gives a note on any value that no row has."""
        groups = []
        for given, wanted in where.items():
            values = wanted if isinstance(wanted, list) else [wanted]
            groups.append([(self.column(given), value) for value in values])
        tests = [[self._test(*pair) for pair in group] for group in groups]
        notes = []
        if every := list(chain.from_iterable(tests)):
            any_row = ", ".join(f"bool_or({test})" for test in every)
            found = self._value(f"[{any_row}]", doubting=False)
            pairs = zip(chain.from_iterable(groups), found, strict=True)
            unmet = [pair for pair, met in pairs if not met]
            for name, value in unmet[:5]:
                rows = self._run(
                    f"SELECT {identifier(name)} AS v FROM {RESULTS} GROUP BY 1 "
                    "ORDER BY count(*) DESC, 1 LIMIT 500",
                    doubting=False,
                ).rows()
                held = choices(as_text(value), (as_text(row["v"])[:40] for row in rows), 10)
                notes.append(f"No row has {name} {as_text(value)[:80]}; there are: {held}.")
        self.condition = (
            " AND ".join(f"({' OR '.join(group) or 'false'})" for group in tests) or "true"
        )
        return {"note": " ".join(notes)} if notes else {}

    def count(self) -> int:
        """How many rows meet the condition."""
        return int(self._value("count(*)"))

    def grouped(
        self, by: list[str], summed: str | None, limit: int | None
    ) -> tuple[Selection, Result]:
        """A row for each group, the largest sum or else count first, and facts for the reply."""
        taken, keys, facts = set(map(str.casefold, by)), list(map(identifier, by)), {}
        figures = {unused_name("count", taken): "count(*)"}
        if summed:
            term = self._term(self.column(summed))
            figures[unused_name("sum", taken)] = f"sum({term})"
            whole = self._value(
                f"{{'grand_total': sum({term}), 'not_summed': count(*) - count({term}), 'matched': count(*)}}"
            )
            wanted = {"grand_total": by, "not_summed": whole["not_summed"], "matched": True}
            facts = {key: value for key, value in whole.items() if wanted[key]}
        items = ", ".join(
            [*keys, *(f"{value} AS {identifier(name)}" for name, value in figures.items())]
        )
        first = f", min({ROW_ID})" if ROW_ID in implied_columns(self.table) else ""
        rest = f"GROUP BY {', '.join(keys)} ORDER BY {len(keys) + len(figures)} DESC NULLS LAST"
        return self.select(items, rest + first if by else "", limit), facts

    def _run(self, query: str, limit: int | None = None, *, doubting: bool = True) -> Selection:
        table = self.table if doubting else self.table.settled("keep")
        return select(self.opener, query, {RESULTS: table}, limit)

    def _value(self, item: str, *, doubting: bool = True) -> Any:
        query = f"SELECT {item} AS v FROM {RESULTS} WHERE {self.condition}"
        return next(self._run(query, doubting=doubting).rows())["v"]

    def _find(self, given: str) -> str | None:
        names = (*self.table.cached.columns, *implied_columns(self.table))
        return next((name for name in names if name.casefold() == given.strip().casefold()), None)

    def _described(self, name: str) -> Column:
        columns = self.table.cached.columns
        if name in columns or name == "label":
            return columns.get(name) or columns["value"]
        return Column("integer", ColumnType("integer", empty=name != ROW_ID))

    def _test(self, name: str, wanted: Any) -> str:
        column, order = self._described(name), self.opener.reading.date_order
        is_label = as_text(wanted) in (self.table.facts.get("labels") or ())
        if is_label and column.part == "" and column.kind == "text":
            return f"{identifier(name)} = {literal(as_text(wanted))}"
        equal = equal_to(name, column, wanted, order)
        if not (comparison := COMPARISON.fullmatch(as_text(wanted))):
            return equal
        if column.type.kind == "text" and self._value(f"bool_or({equal})", doubting=False):
            return equal  # It is a value, such as "<18".
        return compared_with(name, column, comparison[1], comparison[2].strip(), order)

    def _term(self, name: str) -> str:
        """SQL for a column's numbers. The rows that are kept may be of one kind, such as one currency."""
        column, cell, sample = self._described(name), identifier(name), ColumnSample()
        if column.type.numeric or column.kind == "boolean":
            return cell
        found = self._run(
            f"SELECT DISTINCT {cell}::TEXT AS v FROM {RESULTS} WHERE {self.condition} AND {cell} IS NOT NULL",
            _MOST_SPELLINGS,
            doubting=False,
        )
        texts = [row["v"] for row in found.rows()]
        sample.add(text.lstrip("0") or "0" if text.isdecimal() else text for text in texts)
        with self.opener.reading.active():
            (judged,) = column_types([sample])
        if not texts or (judged.numeric and found.total == len(texts)):
            return f"number({cell}, {literal(judged.notation)})"
        if judged.problem or column.type.problem:
            raise InputError(explain(name, judged if judged.problem else column.type))
        raise InputError(
            f"The column '{name}' holds words or dates, such as {texts[0][:40]!r}, so it cannot be summed."
        )
