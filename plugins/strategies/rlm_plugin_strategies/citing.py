"""Finding the lines of the source that bear out an answer.

Small models answer well in prose but quote badly, so the model's quotations are only one source:
the other is the line that has the answer's own words.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from rlm_core import Span, find_quote

from .wording import stems

_QUOTED = re.compile(r'"([^"]{12,600})"|“([^“”]{12,600})”|^> (.{12,600})$', re.MULTILINE)
_UNIT = re.compile(r"\S.{0,500}?(?:[.!?][\"”’']?(?= )|。|$)|\S.{0,300}", re.MULTILINE)  # noqa: RUF001
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
_MOST_UNITS = 3
_SHARE_OF_NEW_WORDS = 0.6


class Sentences:
    """Some text as lines and sentences, for finding the few that hold given words."""

    def __init__(self, spans: Sequence[Span]) -> None:
        self._units = [unit for span in spans for part in span.parts() for unit in _units(part)]
        self._words = [stems(unit.text) for unit in self._units]
        self._counts = Counter(word for words in self._words for word in words)

    def best(self, words: set[str], required: set[str] | None = None) -> Span | None:
        """The shortest run with the greatest weight of `words`, and most of the `required`."""
        found, most = None, 0.0
        needed = _SHARE_OF_NEW_WORDS * len(required or ())
        for first, (start, own) in enumerate(zip(self._units, self._words, strict=True)):
            if not own & words:
                continue
            held, end = set[str](), start.start
            for extra, unit in enumerate(self._units[first : first + _MOST_UNITS]):
                if not self._adjoins(end, unit):
                    break
                held, end = held | (self._words[first + extra] & words), unit.end
                weight = sum(map(self._weight, held)) * 0.88**extra
                if weight > most and len(held & (required or set())) >= needed:
                    found, most = Span(start.corpus, start.start, end), weight
        return found

    def _weight(self, word: str) -> float:
        return math.log(2 + len(self._units) / self._counts[word])

    @staticmethod
    def _adjoins(end: int, unit: Span) -> bool:
        return 0 <= unit.start - end < 80 and unit.document.entry.start <= end


def cite(answer: str, question: str, spans: Sequence[Span]) -> tuple[list[Span], list[str]]:
    """The places in `spans` that support an answer, and its quotations that are not there."""
    asked, sentences = stems(question), Sentences(spans)
    cited, invented = [], []
    for claim in _SENTENCE_END.split(_QUOTED.sub(" ", answer))[:20]:
        words = stems(claim)
        if (new := words - asked) and (found := sentences.best(words | asked, new)):
            cited.append(found)
    for quoted in _QUOTED.finditer(answer):
        pieces = (
            piece.strip(" .,;:") for piece in re.split(r"\.\.\.|…", quoted[quoted.lastindex or 0])
        )
        for piece in filter(stems, pieces):
            if found := find_quote(piece, spans):
                cited.append(found)
            elif piece.lower() not in question.lower():
                invented.append(piece)
    return distinct(cited), invented


def distinct(spans: Sequence[Span]) -> list[Span]:
    """The spans in their order, with those that overlap merged into the earlier."""
    kept: list[Span] = []
    for span in spans:
        for number, other in enumerate(kept):
            if span.start < other.end and other.start < span.end:
                kept[number] = Span(
                    span.corpus, min(span.start, other.start), max(span.end, other.end)
                )
                break
        else:
            kept.append(span)
    return kept


def _units(span: Span) -> Iterator[Span]:
    text, position, offset = span.text, 0, span.start
    for found in _UNIT.finditer(text):
        offset += len(text[position : found.start()].encode())
        position = found.start()
        yield Span(span.corpus, offset, offset + len(found[0].encode()))
