"""A value for every record, and their counts."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from rlm_core import (
    Completion,
    Coverage,
    Guesses,
    InputError,
    Labelling,
    ModelError,
    Reading,
    RLMError,
    Run,
    column_names,
    result_record,
)

from .agent_batches import AGENT, AgentLabeller
from .batch_labeller import BatchLabeller
from .label_task import Task
from .record_reader import Record
from .sampling import interval, sample
from .themes import AUTO, OTHER, find_themes, with_examples

_MOST_COLUMNS, _VECTORS_AT_ONCE = 60, 10_000


@dataclass
class Mapped:
    """What came of a map. `records` are all of the `total`, or a sample of them.

    `themes` says what each label means, if the model proposed them.
    """

    records: Sequence[Record]
    total: int
    labeller: BatchLabeller
    guesses: dict[str, str] = field(default_factory=dict)
    audit: Guesses | None = None
    themes: dict[str, str] = field(default_factory=dict)

    def columns(self) -> dict[str, Any]:
        """For a reply: what `reduce` calls the columns of `rows`. One row of each shape tells."""
        shapes = {}
        for record in self.records:
            value = self.labeller.values.get(record.text)
            keys = tuple(value) if isinstance(value, dict) else ()
            shapes[keys, record.ragged, *(record.fields or ())] = record
        rows = replace(self, records=list(shapes.values())).rows()
        labelled = bool(self.labeller.task.labels)
        names, renamed = column_names(
            key for row in rows for key in result_record(*row, labelled=labelled)
        )
        more = len(names) - _MOST_COLUMNS
        shown = list(names.values())[:_MOST_COLUMNS] + [f"and {more:,} more"] * (more > 0)
        return {"columns": shown} | ({"renamed": renamed} if renamed else {})

    def as_table(self) -> tuple[Callable[[], Iterator[tuple[Any, dict[str, Any]]]], dict[str, Any]]:
        """What `LAST_MAP` gives."""
        if len(self.records) < self.total:
            raise InputError(
                "The last map read only a sample. Use its `counts`, or map without `margin`."
            )
        return self.rows, {"labels": self.labeller.task.labels}

    def rows(self) -> Iterator[tuple[Any, dict[str, Any]]]:
        """The table of results: each record's value, and where it is."""
        values, asked = self.labeller.values, self.labeller.by
        for record in self.records:
            text, guess = record.text, self.guesses.get(record.text)
            by = asked if text in values else "classifier" if text in self.guesses else None
            yield values.get(text, guess), record.metadata() | {"by": by}

    def readings(self) -> list[Reading]:
        """The records that the model read, for the coverage of a run that the map is part of."""
        values, errors = self.labeller.values, self.labeller.errors
        spans = [r.span for r in self.records if r.span and r.text in values]
        lost = [r.span for r in self.records if r.span and r.text in errors]
        return [Reading(spans, Completion("")), Reading(lost, error=ModelError("No valid value."))]

    def summary(self) -> dict[str, Any]:
        """`counts` and `coverage`, and whatever makes them less than exact."""
        labeller, texts = self.labeller, [record.text for record in self.records]
        read = sum(text in labeller.values for text in texts)
        failed = sum(text in labeller.errors for text in texts)
        known = self.guesses | labeller.values
        values = [known[text] for text in texts if text in known]
        reply: dict[str, Any] = {
            "counts": _counts(values, labeller.task.labels),
            "coverage": Coverage(self.total, read, failed, "records").reply(),
        }
        if len(texts) < self.total and values:
            reply |= self._estimates(reply["counts"], len(values))
        if self.themes:
            reply["themes"] = with_examples(self.themes, reply["counts"], self.records, known)
        if self.guesses and self.audit:
            note = (
                f"Estimates: a classifier labelled {len(values) - read:,} records. At 95% confidence, at "
                f"least {self.audit.agreement:.1%} of all have the label that the model would give."
            )
            reply |= {"estimated": True, "agreement": round(self.audit.agreement, 4), "note": note}
        return reply

    def _estimates(self, found: dict[str, Any], sampled: int) -> dict[str, Any]:
        return {
            "counts": {
                label: round(count * self.total / sampled) for label, count in found.items()
            },
            "estimated": True,
            "intervals": {
                label: interval(count, sampled, self.total) for label, count in found.items()
            },
            "note": f"Estimates from a random sample of {sampled:,} records, with a 95% interval for each.",
        }


def check(run: Run, task: Task, margin: float | None, accuracy: float | None) -> None:
    """Refuse what cannot be done, before anything is read."""
    if task.labels == AUTO and accuracy:
        raise InputError(
            "`accuracy` needs labels. Find them with labels=auto and a `margin`, and then give them."
        )
    replace(task, labels=[*AUTO, OTHER] if task.labels == AUTO else task.labels).check()
    if (margin or accuracy) and not task.labels:
        raise InputError("`margin` and `accuracy` go with `labels`, not with a `schema`.")
    if margin and accuracy:
        raise InputError(
            "Give `margin` for estimated counts, or `accuracy` for a label on every record."
        )
    if accuracy and not run.runtime.registry.all("labellers"):
        raise InputError(
            "`accuracy` needs the cascade plugin: `pip install ./plugins/cascade` in the clone."
        )


async def labeller_for(run: Run, task: Task) -> BatchLabeller:
    """What gets a task's values from the run's model for bulk work, or from its agents."""
    sub = await run.sub()
    return (AgentLabeller if sub.model.name == AGENT else BatchLabeller)(sub, task)


async def map_records(  # noqa: PLR0913
    run: Run,
    task: Task,
    given: Iterable[Record],
    margin: float | None,
    accuracy: float | None,
    seed: int,
) -> Mapped:
    """Value every record, or as few as `margin` or `accuracy` allows."""
    if margin:
        records, total = sample(given, margin, seed, lambda record: (record.header, record.text))
    else:
        total = len(records := list(given))
    if not records:
        raise InputError("The context has no records to map.")
    if len(headers := {record.header for record in records}) > 1:
        records = [r._replace(text=f"({r.header}) {r.text}") if r.header else r for r in records]
    else:
        task = replace(task, header=headers.pop())
    weights = Counter(record.text for record in records)
    labeller = await labeller_for(run, task)
    mapped = Mapped(records, total, labeller)
    if task.labels == AUTO:
        mapped.themes = await find_themes(labeller, weights, seed)
    elif accuracy and not run.options.dry_run:
        await _cascade(mapped, weights, accuracy, seed)
    else:
        if accuracy:
            await _estimate_embeddings(run, list(weights))
            run.estimate_note = "This is the most that it can take."
        await labeller.get(list(weights))
    if error := next(iter(labeller.errors.values()), None):
        run.mark_partial(error)
    if run.failure and not labeller.values:
        raise run.failure
    return mapped


async def _estimate_embeddings(run: Run, texts: list[str]) -> None:
    """Add to a dry run what a provider would charge for the cascade's vectors."""
    helper = run.runtime.registry.all("helpers").get("embed")
    if helper and run.runtime.settings.embedding_provider:
        for start in range(0, len(texts), _VECTORS_AT_ONCE):
            block = texts[start : start + _VECTORS_AT_ONCE]
            await run.rehearse(lambda dry: helper.function(dry, None, block))  # noqa: B023


async def _cascade(mapped: Mapped, weights: Counter[str], accuracy: float, seed: int) -> None:
    labeller, texts = mapped.labeller, list(weights)
    run = labeller.run

    async def ask(indices: Sequence[int]) -> list[str | None]:
        await labeller.get([texts[index] for index in indices])
        if run.cancellation.reason:
            raise run.cancellation.reason
        return [labeller.values.get(texts[index]) for index in indices]

    helper = run.runtime.registry.all("helpers").get("embed")
    embed = partial(helper.function, run, None) if helper else None
    labelling = Labelling(
        texts, list(weights.values()), labeller.task.labels or (), accuracy, seed, ask, embed
    )
    component = next(iter(run.runtime.registry.all("labellers").values()))
    try:
        mapped.audit = await component.call(labelling)
    except RLMError as error:  # Guesses that no audit has passed are not used.
        run.mark_partial(error)
        return
    mapped.guesses = {texts[index]: label for index, label in mapped.audit.labels.items()}


def _counts(values: list[Any], labels: Sequence[str] | None) -> dict[str, Any]:
    if labels is None:
        return {"extracted": len(values)}
    counts = Counter(dict.fromkeys(labels, 0))
    counts.update(values)
    return dict(counts.most_common())
