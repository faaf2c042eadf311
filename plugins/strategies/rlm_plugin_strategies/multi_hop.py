"""Reading passages, and following a fact that leads to another.

The second link of a chain need share no word with the question. No ranking finds it, and a model
that reads it alone has no reason to keep it, so it is looked up by the name that the first gives.
"""

from collections.abc import Iterator, Sequence

from rlm_core import BudgetError, ModelError, Question, Span, StoppedError, pack

from .citations import distinct
from .combining import reduce
from .notes import Note, answering, offering_leads, take_notes
from .passages import best_passages, mentions, with_margin

_REPLY_TOKENS = 512
_MOST_HOPS, _MOST_LEADS, _PASSAGES_FOR_A_LEAD = 4, 3, 4
_NEAR_BYTES = 3000


async def look(question: Question, spans: Sequence[Span]) -> Note | None:
    """What some passages say, and those that they lead to."""
    notes = await follow(question, await _read(question, spans))
    return await reduce(question, notes) if notes else None


async def follow(question: Question, notes: Sequence[Note]) -> list[Note]:
    """The notes, with those that have a lead replaced by where it ends.

    A lead that ends nowhere stays on its note, which is dropped if another note answers.
    """
    steps, tried = [note for note in notes if note.lead], set[str]()
    answers, shown = [note for note in notes if not note.lead], list[Span]()
    can_search = question.run.runtime.registry.has("strategies", "search")
    for _ in range(_MOST_HOPS if can_search else 0):
        leads = [*dict.fromkeys(n.lead for n in steps if n.lead not in tried)][:_MOST_LEADS]
        if not leads:
            break
        tried.update(leads)
        shown += [span for note in steps if note.lead in leads for span in note.citations]
        try:
            found = [span for lead in leads for span in await _passages(question, lead)]
            further = await _read(question, [*_joined(shown), *found])
        except (BudgetError, ModelError, StoppedError) as error:
            question.run.mark_partial(error)
            break
        answers += [note for note in further if not note.lead]
        steps = [note for note in further if note.lead] or steps
        if any(not note.lead for note in further):
            break
    return answers or steps


async def _read(question: Question, spans: Sequence[Span]) -> list[Note]:
    prompt = offering_leads(answering(question, _REPLY_TOKENS))
    ordered = distinct(sorted(map(with_margin, spans), key=lambda span: span.start))
    notes = await take_notes(question, prompt, list(pack(ordered, question.run.room(prompt))))
    return [note for note in notes if note.citations] or notes


async def _passages(question: Question, lead: str) -> list[Span]:
    return await mentions(question, lead) or [
        span for _, span in await best_passages(question, lead, _PASSAGES_FOR_A_LEAD)
    ]


def _joined(spans: Sequence[Span]) -> Iterator[Span]:
    """The spans, with what lies between those that are close in one document: it may connect them."""
    ordered = sorted(spans, key=lambda span: span.start)
    for span, following in zip(ordered, [*ordered[1:], *ordered[-1:]], strict=True):
        near = following.start < min(span.end + _NEAR_BYTES, span.document.entry.end)
        yield Span(span.corpus, span.start, max(span.end, following.end)) if near else span
