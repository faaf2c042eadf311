"""A strategy that counts by labelling every record, for models that cannot write the code for it."""

import json
import re

from rlm_core import Answer, BadReplyError, Prompt, Question

from .mapping import map_records
from .sampling import sample
from .source import records_of
from .task import Task

_OTHER = "other"
_CATEGORIES = {
    "type": "array",
    "items": {"type": "string", "maxLength": 40},
    "minItems": 2,
    "maxItems": 20,
}
_COUNTS = re.compile(r"\b(?:how many|number of|count)\b", re.IGNORECASE)
_EXTREME = re.compile(
    r"\b(?:(most)|least) (?:common|frequent)|\b(?:fewest|rarest)\b", re.IGNORECASE
)
_RANKED = re.compile(
    r"\b(?:second|third|fourth|\d+(?:st|nd|rd|th)?|two|three|next)\W+(?:most|least)\b",
    re.IGNORECASE,
)
_CITED = 5


async def tally(question: Question, /, *, labels: list[str] | None = None) -> Answer:
    """Label every record and count in code: for "how many" and "which is most common"."""
    extreme = _EXTREME.search(question.text)
    counting = labels is None and not extreme and bool(_COUNTS.search(question.text))
    try:
        if counting:
            task = Task(
                f"{question.posed}\nIs the record one of those that this question counts?",
                ["yes", "no"],
            )
        else:
            chosen = labels or await _categories(question)
            task = Task(
                f"{question.posed}\nTo answer this by counting, say which kind the record is.",
                chosen,
            )
        task.check()
        mapped = await map_records(
            question.run, task, records_of(question.corpus, "records", ()), None, None, 0
        )
    except BadReplyError as error:
        return Answer(None, note=f"The model could not label the records. {error}", settled=False)
    summary = mapped.summary()
    counts, total = summary["counts"], summary["coverage"]["total"]
    if counting:
        leader, text = "yes", f"{counts['yes']:,} of {total:,} records."
    else:
        asked_for = labels or re.search(rf"\b{_OTHER}\b", question.text.rpartition(":")[2])
        ranked = [label for label in counts if label != _OTHER or asked_for]
        leader = ranked[-1 if extreme and not extreme[1] else 0]
        text = f"All counts: {', '.join(f'{label} {count:,}' for label, count in counts.items())}."
        if not counts[ranked[0]]:
            return Answer(None, note=f"No record was of any of the kinds. {text}", settled=False)
        if extreme and not _RANKED.search(question.text):
            tied = " and ".join(label for label in ranked if counts[label] == counts[leader])
            text = f"{tied} ({counts[leader]:,} of {total:,} records). {text}"
    cited = [r.span for r in mapped.records if mapped.valuer.values.get(r.text) == leader][:_CITED]
    note = "The model labelled the records, and the counting was done in code. The citations are examples."
    return Answer(text, cited, note, coverage=summary["coverage"])


async def _categories(question: Question) -> list[str]:
    """The kinds that the question lists after a colon; else those that the model sees in a sample."""
    listed = (
        re.split(r",|\bor\b", question.text.rpartition(":")[2].rstrip("?. "))
        if ":" in question.text
        else []
    )
    if len(named := list(dict.fromkeys(filter(None, map(str.strip, listed))))) > 1:
        return [*named, *([] if _OTHER in named else [_OTHER])]
    run = question.run
    instruction = (
        f"Above is a sample of the records.\n{question.posed}\nName the kinds that each record should be "
        f"sorted into, to answer this by counting. Reply with JSON that satisfies: {json.dumps(_CATEGORIES)}"
    )
    prompt = Prompt(instruction, run.reply_tokens(400), schema=_CATEGORIES)
    picked, _ = sample(records_of(question.corpus, "records", ()), 0.1, 0)
    shown = [record.text[:300] for record in picked]
    while len(shown) > 1 and not run.gateway.fits(prompt.about("\n".join(shown))):
        shown = shown[::2]
    proposed = (await run.complete(prompt.about("\n".join(shown)), "categories")).value
    names = (" ".join(name.lower().split()) for name in [*proposed, _OTHER])
    if len(kinds := list(dict.fromkeys(name for name in names if name and name.isprintable()))) < 2:
        raise BadReplyError("It named no kinds.")
    return kinds
