"""Finding the labels for a map: the model proposes themes from a sample, and splits what they miss."""

import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from rlm_core import BadReplyError, ModelError, Prompt, Request, Run, clip, count_tokens

from .batch_labeller import BatchLabeller
from .label_task import Task
from .record_reader import Record

AUTO, OTHER = ["auto"], "other"

_MOST_FIRST, _MOST_LATER, _MOST_SPLITS = 15, 8, 2
# "other" is split if it has this share of the records, and this many different ones.
_LARGE_SHARE, _LARGE_NUMBER = 0.05, 5
_MOST_SHOWN, _MOST_TOKENS, _LONGEST_SHOWN = 300, 12_000, 600
_EXAMPLES, _LONGEST_EXAMPLE, _LONGEST_NAME, _LONGEST_MEANING = 2, 140, 60, 200
_PROPOSE = """Each line above is one record. They were sampled from {total:,} in all.{header}
The question about them is: {question}
Propose at most {most} themes that answer it. Together they should cover nearly all of these records, and \
each record should belong to just one. Give each a name of a few words, and one short sentence that says \
what belongs in it, both in the question's language. Propose no catch-all.{known}
Reply in JSON: {{"themes": [{{"name": "...", "meaning": "..."}}]}}"""
_TEXT = {"type": "string"}
_THEME = {
    "type": "object",
    "properties": {"name": _TEXT, "meaning": _TEXT},
    "required": ["name", "meaning"],
}
_SCHEMA = {
    "type": "object",
    "properties": {"themes": {"type": "array", "items": _THEME}},
    "required": ["themes"],
}
_STAND_INS = {f"The theme number {n}": "What belongs in it. " * 4 for n in range(_MOST_FIRST)}


async def find_themes(labeller: BatchLabeller, weights: Counter[str], seed: int) -> dict[str, str]:
    """Give the labeller a theme for each text. Returns each theme's meaning, by its name."""
    run, task, texts = labeller.run, labeller.task, list(weights)
    themes: dict[str, str] = {}
    await _plan(labeller, texts, seed)
    for _ in range(1 + _MOST_SPLITS):
        try:
            new = await _propose(task, texts, themes, seed, run)
        except ModelError as error:
            if not themes:
                raise
            run.mark_partial(error)
            break
        if not new:
            break
        themes |= new
        own = await _label(labeller, texts, themes, run)
        labeller.values |= own.values
        labeller.errors |= own.errors
        for text in own.errors:
            labeller.values.pop(text, None)
        texts = [text for text in texts if own.values.get(text) == OTHER]
        share = sum(weights[text] for text in texts) / weights.total()
        if run.failure or len(texts) < _LARGE_NUMBER or share < _LARGE_SHARE:
            break
    if not themes:
        raise BadReplyError("The model proposed no themes. Give `labels`, or try another model.")
    used = set(labeller.values.values())
    themes = {name: meaning for name, meaning in themes.items() if name in used}
    labeller.task = replace(task, labels=[*themes, OTHER])
    return themes | {OTHER: "No theme fits."}


def with_examples(
    themes: Mapping[str, str],
    counts: Mapping[str, int],
    records: Sequence[Record],
    values: Mapping[str, Any],
) -> list[dict[str, Any]]:
    """For a reply: each theme with its count and some of its records, the largest first."""
    members = defaultdict[str, dict[str, Record]](dict)
    for record in records:
        if record.text in values:
            members[values[record.text]].setdefault(record.text, record)

    def cited(record: Record) -> dict[str, Any]:
        text = clip(record.text, _LONGEST_EXAMPLE)
        return {key: at for key, at in record.where().items() if at is not None} | {"text": text}

    def theme(name: str, count: int) -> dict[str, Any]:
        examples = [cited(members[name][t]) for t in _spread(list(members[name]), _EXAMPLES, 0.5)]
        return {"label": name, "meaning": themes[name], "count": count, "examples": examples}

    return [theme(name, count) for name, count in counts.items() if count]


async def _plan(labeller: BatchLabeller, texts: list[str], seed: int) -> None:
    """Count the labelling in the estimate, although its labels are not known yet."""
    run = labeller.run
    _, first = await run.rehearse(partial(_propose, labeller.task, texts, {}, seed))
    if first:
        _, rest = await run.rehearse(partial(_label, labeller, texts, _STAND_INS))
        run.estimate_note = "Records that no theme fits may be asked about twice more."
        run.plan([*first, *rest])


async def _propose(
    task: Task, texts: list[str], known: Mapping[str, str], seed: int, run: Run
) -> dict[str, str]:
    most = _MOST_LATER if known else _MOST_FIRST
    instruction = _PROPOSE.format(
        total=len(texts),
        header=f" Their columns are: {task.header}." if task.header else "",
        question=task.instruction,
        most=most,
        known=f" These records fit none of these themes: {'; '.join(known)}." if known else "",
    )
    prompt = Prompt(instruction, run.reply_tokens(1200), schema=_SCHEMA)
    reply = await run.complete(_about_a_sample(prompt, texts, seed, run), "themes")
    new, taken = dict[str, str](), {OTHER, "", *map(str.casefold, known)}
    for theme in reply.value["themes"]:
        name = _tidy(theme["name"], _LONGEST_NAME)
        if name.casefold() not in taken and len(new) < most:
            taken.add(name.casefold())
            new[name] = _tidy(theme["meaning"], _LONGEST_MEANING)
    return new


def _about_a_sample(prompt: Prompt, texts: list[str], seed: int, run: Run) -> Request:
    """As many texts as fit, from all over the input. Only the start of a long one is shown here."""
    room, offset = min(run.room(prompt), _MOST_TOKENS), random.Random(seed).random()
    count = min(len(texts), _MOST_SHOWN)
    while True:
        shown = "\n".join(text[:_LONGEST_SHOWN] for text in _spread(texts, count, offset))
        # An agent's prompt is limited in characters, at about four for each token of its window.
        if count == 1 or max(count_tokens(shown), len(shown) // 4) <= room:
            return prompt.about(shown)
        count = count * 4 // 5


async def _label(
    like: BatchLabeller, texts: list[str], themes: Mapping[str, str], run: Run
) -> BatchLabeller:
    listed = "".join(f"\n- {name}: {meaning}" for name, meaning in themes.items())
    instruction = (
        f"{like.task.instruction}\nGive the theme that fits best, or {OTHER} if none does.{listed}"
    )
    labeller = type(like)(run, replace(like.task, instruction=instruction, labels=[*themes, OTHER]))
    await labeller.get(texts)
    return labeller


def _spread(texts: Sequence[str], count: int, offset: float) -> list[str]:
    """So many texts at even steps, starting that share of a step in."""
    count = min(count, len(texts))
    return [texts[int((n + offset) * len(texts) / count)] for n in range(count)]


def _tidy(text: str, most: int) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())[:most].strip()
