"""Finding the table that a name means, and saying how far its rows can be trusted."""

import json
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from rlm_core import (
    Corpus,
    Coverage,
    InputError,
    NotFoundError,
    Result,
    Runtime,
    StoredContext,
    SummaryRows,
    TableReading,
    TableSource,
    choices,
    choose_logs,
    choose_table,
    content_type,
    listed,
    scratch_folder,
    tables_in,
)

from .query_tree import Query
from .row_sources import stage_documents, stage_results
from .table_builder import Stage, build
from .table_cache import CachedTable, ResultTables, kept_table

RESULTS = "results"
_MOST_SOURCES = 10


@dataclass
class OpenTable:
    """A table during one call. `make` gives it under a reading, with columns for some rare keys.

    `facts` are those of the map or the query that made it, and `head` is for the reply. The query must
    not see the `hidden` ones of the columns that we add.
    """

    make: Callable[[TableReading, Sequence[str]], CachedTable]
    reading: TableReading
    wanted: Collection[str]
    facts: Result = field(default_factory=dict)
    head: Result = field(default_factory=dict)
    watched: dict[str, str] = field(default_factory=dict)
    hidden: Collection[str] = ()

    @cached_property
    def cached(self) -> CachedTable:
        """Its rows. Doubtful ones are among them, unless the reading drops those."""
        reading = replace(self.reading, summary_rows=self.reading.summary_rows or "keep")
        table = self.make(reading, ())
        rare = sorted(set(table.rare).intersection(self.wanted))
        return self.make(reading, rare) if rare else table

    @property
    def doubt(self) -> str:
        """The message on rows that may be no records, unless the caller has settled that."""
        return "" if self.reading.summary_rows else self.cached.doubt

    @property
    def is_results(self) -> bool:
        """Whether it holds stored results, and no context's records."""
        return "sources" not in self.head

    def shown(self) -> list[str]:
        """Its columns. A result's `text` is left out where it repeats the fields, unless it is wanted."""
        columns = self.cached.columns
        repeats = self.is_results and any(column.part == "field" for column in columns.values())
        idle = {*self.hidden, *({"text", "meta_text"}.difference(self.wanted) if repeats else ())}
        return [
            name for name, column in columns.items() if column.part != "meta" or name not in idle
        ]

    @property
    def renamed(self) -> Result:
        """For a reply: each column that could not keep its name, with that name."""
        renamed = {new: old for new, old in self.cached.renamed.items() if new in self.shown()}
        return {"renamed": renamed} if renamed else {}

    def settled(self, how: SummaryRows) -> "OpenTable":
        """It with its doubtful rows kept or dropped, for a query whose result the caller never gets."""
        reading = replace(self.reading, summary_rows=how)
        return replace(self, reading=reading) if self.doubt else self

    def reliability(self) -> Result:
        """For a reply: how far its rows can be taken for the whole truth."""
        facts, rows = self.facts, self.cached.rows
        coverage = (
            facts.get("coverage")
            or Coverage(rows, rows, 0, RESULTS if self.is_results else "records").reply()
        )
        total: Any = coverage.get("total", rows)
        partial, caveats = facts.get("status", "completed") != "completed", []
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
        notes = [*facts.get("table_notes", ()), *self.cached.notes]
        optional = {
            "estimated": facts.get("estimated"),
            "table_notes": notes,
            "caveat": facts.get("caveat") or " ".join(caveats),
        }
        head = {"status": "partial" if partial else "completed", "coverage": coverage} | self.head
        return head | {key: value for key, value in optional.items() if value}


@dataclass
class Tables:
    """Opens tables until `stack` closes. `wanted` has the columns that are asked for, in lower case.

    Logs are read with the `options` of `time_options`, and as far as the `query` needs.
    `contexts` and `results` have what it opened.
    """

    runtime: Runtime
    stack: ExitStack
    reading: TableReading
    wanted: Collection[str]
    query: Query | None = None
    options: dict[str, Any] | None = None
    contexts: list[StoredContext] = field(default_factory=list)
    results: list[str] = field(default_factory=list)

    @property
    def memory(self) -> int:
        """The bytes that DuckDB's process may take."""
        return self.runtime.settings.sandbox_memory * 10**6

    @property
    def _hidden(self) -> Collection[str]:
        return self.query.hidden if self.query else ()

    def scratch(self) -> Path:
        """A new private folder."""
        return self.stack.enter_context(scratch_folder(self.runtime.store))

    def named(self, given: str, files: StoredContext | None = None) -> OpenTable:
        """The table that SQL calls NAME or NAME/SOURCE, or that has this source among some `files`."""
        if files:
            is_folder = any(f"/{given}/" in f"/{entry.source}" for entry in files.corpus.entries)
            source = None if given == "context" else f"{given}/**" if is_folder else given
            try:
                table = self.of_corpus(files.corpus, "path", source)
            except NotFoundError as error:
                try:
                    return self.named(given)
                except NotFoundError:
                    raise error from None
            self.contexts.append(files)
            table.watched = files.watched
            return table
        store = self.runtime.store
        ends = [len(given), *(at for at in reversed(range(len(given))) if given[at] == "/")]
        for name in (own for end in ends for own in (given[:end], given[:end].lower())):
            if store.contexts.exists(name) or self._has_results(name):
                return self.open(name, given[len(name) + 1 :] or None)
        raise self._missing(given)

    def open(self, name: str, source: str | None) -> OpenTable:
        """The results or the context of that name. A `source` picks among the context's tables."""
        store, has_results = self.runtime.store, self._has_results(name)
        facts = store.results.about(name)
        if not store.contexts.exists(name):
            if has_results and source in (None, RESULTS):
                return self._stored(name, facts or {})
            raise self._missing(name)
        self.contexts.append(context := self.stack.enter_context(self.runtime.open(name)))
        if has_results and source is None and facts is None and tables_in(context.corpus):
            raise InputError(
                f"'{name}' names both a loaded table and results that were stored one by one. Give "
                f"the source `{RESULTS}`, or the table's own: {tables_in(context.corpus)[0][0].source}."
            )
        if has_results and source in (None, RESULTS):
            return self._stored(name, facts or {})
        table = self.of_corpus(context.corpus, name, source)
        table.facts = json.loads(context.recipe) if context.recipe.startswith("{") else {}
        table.head |= self.runtime.staleness(context)
        table.watched = context.watched
        return table

    def of_corpus(
        self, corpus: Corpus, name: str, source: str | None, *, every_list: bool = False
    ) -> OpenTable:
        """A table of a text. It is kept beside the text, if that is stored."""
        from .log_tables import LogTable, time_options  # noqa: PLC0415

        options = time_options(self.options, self.reading.date_order)
        logs, others = choose_logs(corpus, source)
        # The short form takes JSON's records as they are written.
        if not self.query and all(content_type(each) == "jsonl" for each in logs):
            logs = []
        chosen = (
            TableSource(logs)
            if logs
            else choose_table(corpus, name, source, None if every_list else self.wanted)
        )

        def keep(variant: object, reading: TableReading, stage: Stage) -> CachedTable:
            fill = partial(build, stage=stage, reading=reading, memory=self.memory)
            if not corpus.path:
                return self._unkept(fill)
            # A log's templates depend on the other documents too.
            text = corpus.path.parent.name if logs else None
            return kept_table(
                corpus, chosen.documents, (chosen.member, reading, variant), text, fill
            )

        def make(reading: TableReading, rare: Sequence[str]) -> CachedTable:
            return keep(rare, reading, partial(stage_documents, chosen, rare))

        sources = chosen.sources
        more = [f"and {len(sources) - _MOST_SOURCES:,} more"] if sources[_MOST_SOURCES:] else []
        table = OpenTable(
            make,
            self.reading,
            self.wanted,
            head={"sources": sources[:_MOST_SOURCES] + more},
            hidden=self._hidden,
        )
        if logs:
            log = LogTable(self.runtime, logs, options, self.query, self.wanted, keep)
            table.make = log.make
            table.head |= {"times": log.note} if table.cached and log.note else {}
            if others:
                apart = listed(dict.fromkeys(each.source for each in others), 5)
                table.cached.notes.append(f"These tables are not among the logs' rows: {apart}.")
        return table

    def of_results(
        self,
        rows: Callable[[], Iterable[tuple[Any, Result]]],
        facts: Result,
        name: str | None = None,
    ) -> OpenTable:
        """A table of results. It is kept for later calls if they are stored under a `name`."""

        def make(reading: TableReading, rare: Sequence[str]) -> CachedTable:
            stage = partial(stage_results, rows, facts.get("labels") or (), rare)
            fill = partial(build, stage=stage, reading=reading, memory=self.memory)
            if not name:
                return self._unkept(fill)
            kept = self.runtime.service(ResultTables)
            return CachedTable.read(kept.folder(name, repr((reading, rare)), fill))

        return OpenTable(make, self.reading, self.wanted, facts, hidden=self._hidden)

    def _unkept(self, fill: Callable[[Path], None]) -> CachedTable:
        fill(folder := self.scratch())
        return CachedTable.read(folder)

    def _has_results(self, name: str) -> bool:
        results = self.runtime.store.results
        return bool(results.version(name)) or results.about(name) is not None

    def _stored(self, name: str, facts: Result) -> OpenTable:
        results, contexts = self.runtime.store.results, self.runtime.store.contexts
        self.results.append(name)
        table = self.of_results(
            lambda: ((row["result"], row["metadata"] or {}) for row in results.read(name)),
            facts,
            name,
        )
        if "context" in facts and contexts.exists(facts["context"]):
            context: StoredContext = self.stack.enter_context(contexts.open(facts["context"]))
            self.contexts.append(context)
            table.head = (
                {"stale": True}
                if context.hash != facts["hash"]
                else self.runtime.staleness(context)
            )
        return table

    def _missing(self, name: str) -> NotFoundError:
        """It names the job that has yet to write the table, if there is one."""
        store = self.runtime.store
        for row in store.jobs.list():
            if row["operation"] != "map" or (job := store.jobs.get(row["job_id"])).has_result:
                continue
            if job.arguments.get("output_name") == name:
                how = {
                    "waiting": "its batches wait for rlm_map_claim and rlm_map_complete",
                    "running": "rlm_job with `wait` waits for it",
                }.get(
                    "running" if job.is_batch and job.status == "waiting" else job.status,
                    f"its status is {job.status}, and rlm_job can resume it",
                )
                return NotFoundError(
                    f"Job {job.id}, which writes '{name}', is not finished: {how}."
                )
        loaded = choices(name, (row["name"] for row in store.contexts.list()))
        return NotFoundError(
            f"No results or context are stored as '{name}'. Give the `output_name` of rlm_map, a name "
            f"used with rlm_store_result, or that of a loaded context: {loaded}."
        )
