"""What `map` reads: a context or stored results, or those of their rows that meet a condition."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter

from rlm_core import TYPED, Corpus, InputError, Result, Run, SummaryRows, TableReading

from .parameters import Where
from .record_reader import Record, Unit, record_of, records_of, records_of_results

_PLACE = itemgetter("source", "line")
_WHERE_ALONE = (
    "This is only for the model's functions in `where`. The map of the rows that they choose comes "
    "on top: at most what a dry run without those functions gives."
)


@dataclass(frozen=True)
class MapInput:
    """`facts` name the text that the records came from. `doubts` say if an earlier step was not exact."""

    records: Iterable[Record]
    reading: TableReading
    facts: Result
    doubts: Result
    staleness: Callable[[], Result] = field(default=dict)


async def read_input(  # noqa: PLR0913
    run: Run,
    name: str,
    unit: Unit,
    columns: Sequence[str],
    where: Where,
    summary_rows: SummaryRows,
) -> MapInput:
    """The records under a name. NAME/results means the results where a context has the same name."""
    store, reading = run.store, TableReading(summary_rows)
    own = name.removesuffix("/results")
    if not store.contexts.exists(name) and store.results.count(own):
        return await _results(run, own, columns, where)
    if where and unit not in ("records", "lines"):
        raise InputError(f"`where` chooses among records or lines, not {unit}.")
    context = run.input.open(name)
    records: Iterable[Record]
    if unit == "chunks":
        chunking = store.chunks.require(context)
        run.input.bind(context, chunking.hash)
        chunks = store.chunks.get(context, chunking, range(chunking.count))
        records = (record_of(chunk.spans) for chunk in chunks)
    else:
        run.input.bind(context)
        records = records_of(context.corpus, unit, columns, reading)
    if where:
        source = "lines" if unit == "lines" else None
        how = {"where": where, "name": name, "source": source, "summary_rows": summary_rows}
        records = await meeting(run, context.corpus, records, how)
    made = json.loads(context.recipe) if context.recipe.startswith("{") else {}
    facts = {"context": name, "hash": context.hash}
    return MapInput(
        records, reading, facts, _doubts(name, made), lambda: run.runtime.staleness(context)
    )


async def meeting(
    run: Run, corpus: Corpus | None, records: Iterable[Record], how: Result
) -> Iterator[Record]:
    """The records that meet a condition; `how` is for the helper `rows_where`."""
    by_line = bool(corpus and [entry.kind for entry in corpus.entries[:2]] != [TYPED])
    helper = run.runtime.registry.get("helpers", "rows_where")
    note, run.estimate_note = run.estimate_note, _WHERE_ALONE  # A dry run may end in the helper.
    rows = await helper.call(run, corpus, options=how | {"by_line": by_line})
    run.estimate_note = note
    if not (corpus and by_line):
        numbers = {row["number"] for row in rows}
        return (record for number, record in enumerate(records, 1) if number in numbers)
    return _at({(row["source"], row["line"], row["nth"]) for row in rows}, records, corpus)


def _at(
    wanted: set[tuple[str, int, int]], records: Iterable[Record], corpus: Corpus
) -> Iterator[Record]:
    """Each record is known by its line, and its place among those that start there."""
    for (source, line), own in groupby(records, lambda record: _PLACE(record.where())):
        for nth, record in enumerate(own, 1):
            if (source, line, nth) in wanted:
                wanted.remove((source, line, nth))
                yield record
    for document in corpus.documents() if wanted else ():  # A blank line is a row, but no record.
        wanted -= {(*_PLACE(span.where()), 1) for span in document.whole.lines() if span.blank}
    if wanted:
        source, line, _ = min(wanted)
        raise InputError(
            f"`where` chose {source}:{line}, where none of the map's records starts. Select the rows "
            "with rlm_sql and an `output_name`, and map that."
        )


async def _results(run: Run, name: str, columns: Sequence[str], where: Where) -> MapInput:
    store = run.store
    made = store.results.about(name) or {}
    if "context" in made and store.contexts.exists(made["context"]):
        run.input.bind(run.input.open(made["context"]))  # The values are kept as long as it is.
    run.input.bind_others(results=[name])
    rows, labelled = store.results.read(name), bool(made.get("labels"))
    records: Iterable[Record] = records_of_results(name, rows, columns, labelled=labelled)
    if where:
        records = await meeting(run, None, records, {"name": name, "where": where})
    facts: Result = {key: made[key] for key in ("context", "hash") if key in made}
    return MapInput(records, TableReading(), facts, _doubts(name, made))


def _doubts(name: str, made: Result) -> Result:
    """What was partial or estimated stays so."""
    doubts: Result = {"estimated": True} if made.get("estimated") else {}
    doubts |= {"status": "partial"} if made.get("status", "completed") != "completed" else {}
    caveat = f"'{name}' is itself partial or an estimate, so counts made from it are too."
    return doubts | {"caveat": caveat} if doubts else {}
