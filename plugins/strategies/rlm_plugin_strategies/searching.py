"""Strategies that read only the passages that match the question best."""

from collections.abc import Sequence
from dataclasses import replace

from rlm_core import Answer, Count, Question, Ranking, Span, pack

from .citing import Sentences, distinct
from .notes import Note, answering, take_notes
from .reducing import reduce
from .wording import content_words, is_lookup, stems

_MARGIN_BYTES = 160
_FIRST_LOOK, _NEAR_THE_BEST = 8, 0.6
_AS_GOOD = 0.85
_REPLY_TOKENS = 512


async def search(question: Question, /, *, passages: Count = 24) -> Answer:
    """Read the passages that match best: the clear leaders first, then the rest if need be."""
    ranked = _best_passages(question, passages + 1)
    leaders = sum(score >= ranked[0][0] * _NEAR_THE_BEST for score, _ in ranked[:_FIRST_LOOK])
    tied = sum(score >= ranked[0][0] * _AS_GOOD for score, _ in ranked)
    first = min(max(leaders, tied), passages)
    found: Note | None = None
    read = 0
    for group in filter(None, (ranked[:first], ranked[first:passages])):
        note = await _look(question, [span for _, span in group])
        found = note if note and (note.citations or not found) else found
        read += len(group)
        if found and _is_borne_out(found, question):
            break
    account = f"Read only the best-matching passages ({read}); the rest of the text was not read."
    if found is None:
        return Answer(
            None, note=f"{account} They do not answer it; scan reads everything.", settled=False
        )
    narrow = is_lookup(question.text) and tied <= passages
    if not narrow:
        account += " Other passages may bear on it as much; scan reads everything."
    return replace(found.answer(account), settled=narrow and _is_borne_out(found, question))


async def evidence(question: Question, /, *, passages: Count = 5) -> Answer:
    """No model: show the passages that match best."""
    words = stems(question.text)
    spans = [_with_margin(span) for _, span in _best_passages(question, passages)]
    quotes = [_to_sentence_end(Sentences([span]).best(words) or span, span) for span in spans]
    what = "These passages match the question best:" if quotes else "No passage has its words."
    return Answer(
        None, distinct(quotes), f"This is not an answer: no model has read the text. {what}"
    )


async def _look(question: Question, spans: Sequence[Span]) -> Note | None:
    prompt = answering(question, _REPLY_TOKENS)
    ordered = distinct(sorted(map(_with_margin, spans), key=lambda span: span.start))
    notes = await take_notes(question, prompt, list(pack(ordered, question.run.room(prompt))))
    notes = [note for note in notes if note.citations] or notes
    return await reduce(question, notes) if notes else None


def _is_borne_out(note: Note, question: Question) -> bool:
    """A small model may copy some passage instead of answering, and that always has a source."""
    said = stems(" ".join([note.text, *(span.text for span in note.citations)]))
    return bool(note.citations and said & stems(question.text)) and not note.text.startswith(
        "<text-"
    )


def _best_passages(question: Question, count: int) -> Sequence[tuple[float, Span]]:
    if not (words := " ".join(content_words(question.text))):
        return []
    with question.run.runtime.match(question.corpus, "bm25", words, {"unit": "passages"}) as found:
        if not isinstance(found, Ranking):
            raise TypeError("it gave no Ranking")
        return found.best(min(count, found.total))


def _with_margin(span: Span) -> Span:
    """With the lines around it, since a fact may run over a passage's edge."""
    wide, data = (
        span.document.whole.cut(span.start - _MARGIN_BYTES, span.end + _MARGIN_BYTES),
        span.corpus.data,
    )
    start = data.find(b"\n", wide.start, span.start) + 1 or wide.start
    end = data.rfind(b"\n", span.end, wide.end)
    return wide.cut(start, wide.end if end < 0 else end)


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
