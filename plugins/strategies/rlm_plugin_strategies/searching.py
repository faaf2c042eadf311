"""Strategies that read only the passages that match the question best."""

from dataclasses import replace

from rlm_core import Answer, Count, Question, Span, requires

from .citations import Sentences, distinct
from .log_digest import findings, suits_digest
from .multi_hop import look
from .notes import Note
from .passages import best_passages, mentions, with_margin
from .question_keywords import identifiers, is_lookup, stems

_FIRST_LOOK, _NEAR_THE_BEST = 8, 0.6
_AS_GOOD = 0.85
_MOST_NAMES = 3


@requires(filters=["bm25", "substring"])
async def search(question: Question, /, *, passages: Count = 24) -> Answer:
    """Read the passages that match best: those with a rare identifier, the leaders, then the rest."""
    ranked = await best_passages(question, question.text, passages + 1)
    leaders = sum(score >= ranked[0][0] * _NEAR_THE_BEST for score, _ in ranked[:_FIRST_LOOK])
    tied = sum(score >= ranked[0][0] * _AS_GOOD for score, _ in ranked)
    first = min(max(leaders, tied), passages)
    found: Note | None = None
    read = 0
    spans = [span for _, span in ranked]
    names = identifiers(question.text)[:_MOST_NAMES]
    named = [span for name in names for span in await mentions(question, name)][:passages]
    for group in filter(None, (named, spans[:first], spans[first:passages])):
        note = await look(question, group)
        found = note if note and (note.citations or not found) else found
        read += len(group)
        if found and _is_borne_out(found, question):
            break
    account = f"Read only the best-matching passages ({read}); the rest of the text was not read."
    if found is None:
        return Answer(
            None, note=f"{account} They do not answer it; scan reads everything.", settled=False
        )
    narrow = is_lookup(question.text) and (tied <= passages or read == len(named))
    if not narrow:
        account += " Other passages may bear on it as much; scan reads everything."
    return replace(found.answer(account), settled=narrow and _is_borne_out(found, question))


@requires(filters=["bm25"])
async def evidence(question: Question, /, *, passages: Count = 5) -> Answer:
    """Show the passages that match best, without a model. In a log, its digest's findings lead."""
    words = stems(question.text)
    spans = [
        with_margin(span) for _, span in await best_passages(question, question.text, passages)
    ]
    quotes = [_to_sentence_end(Sentences([span]).best(words) or span, span) for span in spans]
    what = "These passages match the question best:" if quotes else "No passage has its words."
    if suits_digest(question):
        quotes = [*await findings(question, passages), *quotes]
        what = "These lines stand out in the log's digest, or match the question:"
    return Answer(
        None, distinct(quotes), f"This is not an answer: no model has read the text. {what}"
    )


def _is_borne_out(note: Note, question: Question) -> bool:
    """A small model may copy some passage instead of answering, and that always has a source."""
    if note.lead:
        return False
    said = stems(" ".join([note.text, *(span.text for span in note.citations)]))
    return bool(note.citations and said & stems(question.text)) and not note.text.startswith(
        "<text-"
    )


def _to_sentence_end(quote: Span, passage: Span) -> Span:
    """Prose that is wrapped goes on in lower case on the next line."""
    data, end = quote.corpus.data, quote.end
    for _ in range(3):
        if (
            data[end - 1 : end] in b".!?"
            or data[end : end + 1] != b"\n"
            or not data[end + 1 : end + 2].islower()
        ):
            break
        end = data.find(b"\n", end + 1)
    return passage.cut(quote.start, end)
