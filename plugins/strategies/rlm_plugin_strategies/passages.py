"""Finding the few passages that are worth a model's reading."""

import asyncio
from collections.abc import Sequence

from rlm_core import Match, Question, Span, page_of, run_filter

from .question_keywords import content_words

_MARGIN_BYTES = 160
# What a name introduces, such as a function's body, comes after it.
_BYTES_AFTER_A_NAME = 700
_RARE = 8


async def find(
    question: Question, filter: str, query: str, limit: int, **options: str
) -> tuple[int, list[Match]]:
    """The number of a filter's matches, and the first. A thread does it: it may build an index."""

    def search() -> tuple[int, list[Match]]:
        with run_filter(question.run.runtime, question.corpus, filter, query, options) as found:
            return page_of(question.corpus, found, 0, limit)

    return await asyncio.to_thread(search)


async def best_passages(question: Question, text: str, count: int) -> Sequence[tuple[float, Span]]:
    """Those that match the words of a text best, with their scores."""
    if not (words := " ".join(content_words(text))):
        return []
    _, matches = await find(question, "bm25", words, count, unit="passages")
    return [(match.score or 0, match.span) for match in matches]


async def mentions(question: Question, name: str) -> list[Span]:
    """Every passage that has a name exactly, if they are few. Ranking sees only its parts."""
    total, matches = await find(question, "substring", name, _RARE)
    passages = []
    for line in [match.span for match in matches] if total <= _RARE else ():
        at = max(line.start, line.corpus.data.find(name.encode(), line.start, line.end))
        start = max(line.start, at - _MARGIN_BYTES)
        passages.append(line.document.whole.cut(start, at + _BYTES_AFTER_A_NAME))
    return passages


def with_margin(span: Span) -> Span:
    """With the lines around it, since a fact may run over a passage's edge."""
    wide, data = (
        span.document.whole.cut(span.start - _MARGIN_BYTES, span.end + _MARGIN_BYTES),
        span.corpus.data,
    )
    start = data.find(b"\n", wide.start, span.start) + 1 or wide.start
    end = data.rfind(b"\n", span.end, wide.end)
    return wide.cut(start, wide.end if end < 0 else end)
