"""A strategy that counts by labelling every record, for models that cannot write the code for it."""

import json
import re

from rlm_core import Answer, BadReplyError, InputError, Prompt, Question, SummaryRows, TableReading

from .label_task import Task
from .mapping import map_records
from .record_reader import records_of
from .sampling import sample

_OTHER = "other"
_CATEGORIES = {
    "type": "array",
    "items": {"type": "string", "maxLength": 40},
    "minItems": 2,
    "maxItems": 20,
}
_COUNTS = re.compile(r"\b(?:how many|number of|count)\b", re.IGNORECASE)
_EXTREME = re.compile(
    r"\b(?:(most|more)|least|less) (?:common|frequent)|\b(?:fewest|rarest)\b", re.IGNORECASE
)
_COMPARES = re.compile(r"\b(?:more|less) (?:common|frequent)", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[.?!])\s+(?=[A-Z])|\n")
_LISTS_KINDS = re.compile(r"\b(?:kind|label|categor|class|type|topic)[^:]*:", re.IGNORECASE)
_RANKED = re.compile(
    r"\b(?:second|third|fourth|\d+(?:st|nd|rd|th)?|two|three|next)\W+(?:most|least)\b",
    re.IGNORECASE,
)
_SHARES = re.compile(
    r"\b(?:distribut|break\w* ?down|share|percent|proportion|fraction|frequen|often|common|popular"
    r"|tally|split|most|least|top\b|per\b|(?:what|which) (?:kind|type|sort|topic|categor))",
    re.IGNORECASE,
)
_CITED = 5


async def tally(
    question: Question, /, *, labels: list[str] | None = None, summary_rows: SummaryRows = None
) -> Answer:
    """Label every record and count in code: for "how many" and "which is more common"."""
    extreme = _EXTREME.search(question.text)
    counting = labels is None and not extreme and bool(_COUNTS.search(question.text))
    if not (labels or extreme or counting or _SHARES.search(question.text)):
        raise InputError(
            "The question asks for no count of records, so a tally would not answer it. Use the "
            "strategy auto, or give the option `labels`."
        )
    reading = TableReading(summary_rows)
    try:
        if counting:
            task = Task(
                f"{question.posed}\nIs the record one of those that this question counts?",
                ["yes", "no"],
            )
        else:
            chosen = labels or await _categories(question)
            if len(rivals := _rivals(question.text, chosen, bool(labels))) < 2 and _COMPARES.search(
                question.text
            ):
                return Answer(None, note="It does not compare two kinds of record.", settled=False)
            task = Task(
                f"{question.posed}\nTo answer this by counting, say which kind the record is.",
                chosen,
            )
        task.check()
        records = records_of(question.corpus, "records", (), reading)
        mapped = await map_records(question.run, task, records, None, None, 0)
    except BadReplyError as error:
        return Answer(None, note=f"The model could not label the records. {error}", settled=False)
    summary = mapped.summary()
    counts, total = summary["counts"], summary["coverage"]["total"]
    if counting:
        leader, text = "yes", f"{counts['yes']:,} of {total:,} records."
    else:
        ranked = [label for label in counts if label in rivals]
        leader = ranked[-1 if extreme and not extreme[1] else 0]
        text = f"All counts: {', '.join(f'{label} {count:,}' for label, count in counts.items())}."
        if not counts[ranked[0]]:
            return Answer(None, note=f"No record was of any of the kinds. {text}", settled=False)
        if extreme and not _RANKED.search(question.text):
            tied = " and ".join(label for label in ranked if counts[label] == counts[leader])
            text = f"{tied} ({counts[leader]:,} of {total:,} records). {text}"
    cited = [r.span for r in mapped.records if mapped.labeller.values.get(r.text) == leader][
        :_CITED
    ]
    note = "The model labelled the records, and the counting was done in code. The citations are examples."
    return Answer(text, cited, " ".join([note, *reading.notes]), coverage=summary["coverage"])


def _listed(question: str) -> list[str]:
    """The kinds after a colon, in the sentence that asks or in one that introduces them."""
    for sentence in reversed(_SENTENCE_END.split(re.sub(r":\s+", ": ", question.strip()))):
        if ":" in sentence and (
            _LISTS_KINDS.search(sentence) or _EXTREME.search(sentence) or "?" in sentence
        ):
            items = re.split(r",|\bor\b", sentence.rpartition(":")[2].rstrip("?. "))
            names = dict.fromkeys(filter(None, (item.strip(" '\"`") for item in items)))
            if len(names) > 1:
                return list(names)
    return []


def _rivals(question: str, kinds: list[str], given: bool) -> list[str]:
    """The kinds that may be the answer: in a comparison, only those that it names."""
    asking = next(filter(_COMPARES.search, _SENTENCE_END.split(question)), None)
    if asking is None:
        asked_for = given or re.search(rf"\b{_OTHER}\b", question.rpartition(":")[2])
        return [kind for kind in kinds if kind != _OTHER or asked_for]
    named = []
    for kind in sorted(kinds, key=len, reverse=True):  # "billing error" does not name "billing".
        asking, times = re.subn(rf"(?i)(?<!\w){re.escape(kind)}s?(?!\w)", " ", asking, count=1)
        named += [kind] * times
    return named


async def _categories(question: Question) -> list[str]:
    """The kinds that the question lists after a colon; else those that the model sees in a sample."""
    if named := _listed(question.text):
        return [*named, *([] if _OTHER in named else [_OTHER])]
    run = question.run
    instruction = (
        f"Above is a sample of the records.\n{question.posed}\nName the kinds that each record should be "
        f"sorted into, to answer this by counting. Reply with JSON that satisfies: {json.dumps(_CATEGORIES)}"
    )
    prompt = Prompt(instruction, run.reply_tokens(400), schema=_CATEGORIES)
    texts = (
        record.text[:300]
        for record in records_of(question.corpus, "records", (), TableReading("keep"))
    )
    shown = list(dict.fromkeys(sample(texts, 0.1, 0, str)[0]))
    while len(shown) > 1 and not run.fits(prompt.about("\n".join(shown))):
        shown = shown[::2]
    proposed = (await run.complete(prompt.about("\n".join(shown)), "categories")).value
    names = (" ".join(name.lower().split()) for name in [*proposed, _OTHER])
    if len(kinds := list(dict.fromkeys(name for name in names if name and name.isprintable()))) < 2:
        raise BadReplyError("It named no kinds.")
    return kinds
