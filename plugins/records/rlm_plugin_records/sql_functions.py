"""A model's judgement as functions in SQL. They ask as a map does, and share its cache."""

import json
from collections.abc import Callable, Sequence
from typing import Annotated, Any

from pydantic import Field

from rlm_core import InputError, RLMError, Run, StoppedError

from .label_task import Task
from .mapping import labeller_for
from .parameters import Instruction, Labels
from .record_reader import one_line

_LONGEST_SCALE_OF_LABELS = 10
_Bound = Annotated[float, Field(ge=-1e9, le=1e9)]


async def ai_if(run: Run, texts: Sequence[str], /, question: Instruction) -> list[bool | RLMError]:
    """Whether the model's answer to a question about the text is yes."""
    return await _values(run, texts, Task(question, ["yes", "no"]), "yes".__eq__)


async def ai_label(
    run: Run, texts: Sequence[str], /, instruction: Instruction, labels: Labels
) -> list[str | RLMError]:
    """The one of `labels` that the model gives the text."""
    return await _values(run, texts, Task(instruction, labels), str)


async def ai_score(
    run: Run, texts: Sequence[str], /, instruction: Instruction, low: _Bound, high: _Bound
) -> list[float | RLMError]:
    """The model's score for the text, from `low` to `high`."""
    if low >= high:
        raise InputError(f"ai_score needs `low` below `high`, but has {low:g} and {high:g}.")
    asked = f"{instruction}\nGive a score from {low:g} to {high:g}."
    if low.is_integer() and high.is_integer() and 1 < high - low <= _LONGEST_SCALE_OF_LABELS:
        task = Task(asked, [str(score) for score in range(int(low), int(high) + 1)])
    else:
        task = Task(asked, schema={"type": "number", "minimum": low, "maximum": high})
    return await _values(run, texts, task, float)


async def ai_extract(
    run: Run, texts: Sequence[str], /, instruction: Instruction
) -> list[str | RLMError | None]:
    """What the model takes from the text, or NULL if the text does not have it."""
    asked = f"{instruction}\nGive text in double quotes, or null if the record does not say."
    task = Task(asked, schema={"type": ["string", "number", "null"]})
    return await _values(
        run, texts, task, lambda got: json.dumps(got) if isinstance(got, int | float) else got
    )


async def _values(
    run: Run, texts: Sequence[str], task: Task, convert: Callable[[Any], Any]
) -> list[Any]:
    task.check()
    labeller, shown = await labeller_for(run, task), [one_line(text) for text in texts]
    await labeller.get(list(dict.fromkeys(filter(None, shown))))
    values, errors = labeller.values, {"": None, **labeller.errors}  # A blank text has no value.
    unasked = run.failure or StoppedError("The run stopped before it came to a text.")
    return [convert(values[t]) if t in values else errors.get(t, unasked) for t in shown]
