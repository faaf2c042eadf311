"""Logs as a table, of which only the columns that a query uses are made."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter, ValidationError

from rlm_core import (
    LEVELS,
    Document,
    InputError,
    Runtime,
    TableReading,
    TimeOptions,
    choices,
    level_of,
    run_transform,
)

from .log_parts import PartedTable
from .query_tree import Query, nodes
from .table_builder import Stage
from .table_cache import CachedTable

if TYPE_CHECKING:
    from .log_staging import LogRows


TEMPLATES = "templates"

_COLUMNS = ("source", "line", "time", "level", "template", "text")
_EQUALITIES = ("COMPARE_EQUAL", "COMPARE_NOTEQUAL", "COMPARE_IN", "COMPARE_NOT_IN")


def time_options(given: dict[str, Any] | None, date_order: str | None) -> TimeOptions:
    """The options of a query, checked."""
    options: dict[str, Any] = {"date_order": date_order} | (given or {})
    if unknown := min(options.keys() - vars(TimeOptions()).keys(), default=None):
        raise InputError(
            f"There is no option '{unknown}'. Options: {choices(unknown, vars(TimeOptions()))}."
        )
    try:
        return (
            TypeAdapter(TimeOptions).validate_python(options) if given else TimeOptions(**options)
        )
    except ValidationError as error:
        found = error.errors()[0]
        raise InputError(f"The option {found['loc'][0]}: {found['msg']}.") from None


@dataclass
class LogTable:
    """`keep` gives the table that a stage makes, and keeps it under a key. Without a `query`, all
    columns are made. `note` says how the times were read, once the table is made.
    """

    runtime: Runtime
    documents: Sequence[Document]
    options: TimeOptions
    query: Query | None
    wanted: Collection[str]
    keep: Callable[[object, TableReading, Stage], CachedTable]
    note: str = ""

    @cached_property
    def _rows(self) -> "LogRows":
        """It loads numpy, so it is asked for only once a part proves not to be kept."""
        from .log_staging import LogRows  # noqa: PLC0415

        return LogRows(self.documents, self.options)

    def make(self, reading: TableReading, rare: Sequence[str]) -> CachedTable:
        """The table, with columns for some `rare` keys."""
        used = self.query.used_columns if self.query else None
        corpus, registry = self.documents[0].corpus.complete(), self.runtime.registry
        formats = [each.function for each in registry.all("log_formats").values()]

        def part(name: object, stage: Stage) -> CachedTable:
            return self.keep((name, formats), reading, stage)

        basics = part(self.options, lambda builder: self._rows.basics(builder))  # noqa: PLW0108
        table = self._with_time(PartedTable.of(basics))
        if (used is None or "template" in used) and registry.has("transforms", TEMPLATES):
            lines = run_transform(self.runtime, corpus, TEMPLATES, {})
            maker = registry.versions([registry.get("transforms", TEMPLATES)])
            table = table.beside(part(maker, lambda builder: self._rows.templates(lines, builder)))
        if used is None or "text" in used:
            table = table.beside(part("text", lambda builder: self._rows.text(builder)))  # noqa: PLW0108
        if (names := used and used - {*_COLUMNS, "rowid"}) or used is None:
            fields = None
            if names:
                fields = part(sorted(names), lambda builder: self._rows.some_fields(names, builder))
            if not fields or not self._are_enough(fields, names or ()):
                fields = part(("fields", rare), lambda builder: self._rows.fields(rare, builder))
            if any(column.part for column in fields.columns.values()):
                table = table.beside(fields, _COLUMNS)
        if self.query and len(self.query.tables) == 1:
            _check_levels(self.query)
        return table

    def _are_enough(self, fields: CachedTable, names: Collection[str]) -> bool:
        """Otherwise the query has a renamed column, or its error must list all that there are."""
        made = {name.casefold() for name, column in fields.columns.items() if column.part}
        found = nodes(self.query.tree) if self.query else ()
        paths = [set(map(str.casefold, node.get("column_names", ()))) for node in found]
        inner = {name for path in paths if path & made for name in path}
        alone = {name for path in paths if not path & made for name in path} & {*names}
        return not alone and inner.issuperset(names)

    def _with_time(self, table: CachedTable) -> CachedTable:
        """A time in doubt stops a query that names it, and is left out of any other."""
        judged, is_named = table.columns["time"].type, "time" in self.wanted
        if judged.problem and is_named:
            raise InputError(judged.problem)
        has_date = self.query and re.search(r"'(?!190[345])\d{4}-\d", self.query.text)
        if judged.unit and is_named and has_date:
            raise InputError(
                f"The times in {judged.unit} have no year, so they cannot be compared with a date. Set "
                "the option year to the one in which they begin."
            )
        notes = table.notes + ["Where the lines show no year, 1904 stands in."] * bool(judged.unit)
        if is_named or not self.query or self.query.used_columns is None:
            self.note = (
                f"`time` is left out. {judged.problem}" if judged.problem else " ".join(notes)
            )
        columns = {
            name: own for name, own in table.columns.items() if name != "time" or not judged.problem
        }
        return replace(table, columns=columns, notes=[])


def _check_levels(query: Query) -> None:
    """A level in the log's own spelling would match nothing, and that would look like an answer."""
    for node in nodes(query.tree) if "level" in query.columns else ():
        sides = node.get("children") or [node.get("left"), node.get("right")]
        is_equality = node.get("type") in _EQUALITIES
        if is_equality and sides[0].get("column_names", [""])[-1].lower() == "level":
            given = [str(side["literal"].get("text")) for side in sides[1:] if "literal" in side]
            if wrong := next((text for text in given if level_of(text, {}) not in given), None):
                raise InputError(
                    f"A log's level is one of {', '.join(filter(None, LEVELS))}, or NULL. Write "
                    f"'{level_of(wrong, {})}' for '{wrong}'."
                )
