"""The one short call in which the model says what a question needs, and what to search for."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from rlm_core import BadReplyError, Corpus, Prompt, Question, RefusalError, TooLongError, outline

FACT, CHAIN, EVERY = "one_fact", "chain_of_facts", "list_all_matches"
COMPUTATION, WHOLE = "count_many_records", "summarize_whole_text"
KINDS = FACT, CHAIN, EVERY, COMPUTATION, WHOLE

_INSTRUCTION = """That describes a long text. Plan how to answer the question from it, in JSON.
kind: one_fact if a few passages hold the answer, as for most questions; chain_of_facts if one fact \
leads to the next; list_all_matches if matches lie all over the text; count_many_records to count, \
add up or rank its records; summarize_whole_text for an overview.
subject: the person or thing that the question starts from, in one to three words.
queries: one to three keyword searches, in the text's own language and terms.
{posed}"""
_SCHEMA = {
    "type": "object",
    "properties": {
        "kind": {"type": "string", "enum": list(KINDS)},
        "subject": {"type": "string"},
        "queries": {"type": "array", "items": {"type": "string"}, "maxItems": 4},
    },
    "required": ["kind", "subject", "queries"],
}
_REPLY_TOKENS, _SAMPLE_BYTES, _LONGEST_NAME, _MOST_NAMES = 200, 80, 50, 2


@dataclass(frozen=True)
class Plan:
    """`kind` is one of `KINDS`, or empty if the model made no plan."""

    kind: str = ""
    subject: str = ""
    queries: Sequence[str] = ()

    @property
    def is_narrow(self) -> bool:
        """Whether a few passages can settle the question."""
        return self.kind in (FACT, CHAIN)


async def plan_for(question: Question) -> Plan:
    """The model's plan. It is asked once in a run, and later runs find its reply in the cache."""
    run = question.run
    if (key := _key(question)) not in run.scratch:
        prompt = Prompt(_INSTRUCTION.format(posed=question.posed), _REPLY_TOKENS, schema=_SCHEMA)
        briefing = await asyncio.to_thread(_briefing, question.corpus)
        try:
            given = (await run.complete(prompt.about(briefing), "plan")).value
            run.scratch[key] = Plan(given["kind"], given["subject"], given["queries"])
        except (BadReplyError, RefusalError, TooLongError):
            run.scratch[key] = Plan()
    return known_plan(question)


def known_plan(question: Question) -> Plan:
    """The plan if one has been made, and else an empty one."""
    plan: Plan = question.run.scratch.get(_key(question), Plan())
    return plan


def _key(question: Question) -> str:
    return f"{__name__} {id(question.corpus)} {question.text}"


def _briefing(corpus: Corpus) -> str:
    """Its type, a few names and a sample. It has no sizes, so that an edit seldom changes it."""
    found, whole = outline(corpus), corpus.whole
    parts = found["outline"].get("files", {}).get("largest", [found["outline"]])[0]
    headings = parts.get("headings") or parts.get("definitions") or {"first": []}
    names = {
        "Files": [entry.source.rpartition("/")[2] for entry in corpus.entries[:_MOST_NAMES]],
        "Columns": (parts.get("columns") or parts.get("keys") or {"first": []})["first"][:12],
        "Headings": [name for _, name in headings["first"][:_MOST_NAMES]],
    }
    names["Files"] += [f"{len(corpus.entries):,} in all"] * bool(corpus.entries[_MOST_NAMES:])
    listed = (
        f"{title}: {'; '.join(name[-_LONGEST_NAME:] for name in own)}"
        for title, own in names.items()
        if own
    )
    sample = f"A sample of its language: {whole.head(_SAMPLE_BYTES).text.strip()}"
    return "\n".join([f"Type: {found['type']}", *listed, sample])
