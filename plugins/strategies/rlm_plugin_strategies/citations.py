"""Finding the lines of the source that bear out an answer.

Small models answer well in prose but quote badly, so the model's quotations are only one source:
the other is the line that has the answer's own words.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from rlm_core import Span, content_type, find_quote

from .question_keywords import stems

_QUOTED = re.compile(r'"([^"]*)"|“([^“”]*)”|^> (.*)$', re.MULTILINE)
_UNIT = re.compile(r"\S.{0,500}?(?:[.!?][\"”’']?(?= )|。|$)|\S.{0,300}", re.MULTILINE)  # noqa: RUF001
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
_SHORTEST_QUOTE, _LONGEST_QUOTE = 12, 600
_MOST_UNITS = 3
_MOST = 0.6
# In these, each line stands alone: a name on one row says nothing of a value on the next.
_BY_LINE = ("table", "jsonl", "log")


class Sentences:
    """Some text as lines and sentences, for finding the few that hold given words."""

    def __init__(self, spans: Sequence[Span]) -> None:
        self._units: list[Span] = []
        self._joins: list[bool] = []  # Whether each unit may continue the one before.
        for part in (part for span in spans for part in span.parts()):
            wrapped, data = content_type(part.document) not in _BY_LINE, part.corpus.data
            for number, unit in enumerate(_units(part)):
                gap = data[self._units[-1].end : unit.start] if number else None
                self._joins.append(
                    gap is not None and len(gap) < 80 and (wrapped or b"\n" not in gap)
                )
                self._units.append(unit)
        self._words = [stems(unit.text) for unit in self._units]
        self._counts = Counter(word for words in self._words for word in words)

    def best(self, words: set[str], enough: Callable[[set[str]], bool] = bool) -> Span | None:
        """The shortest run with the greatest weight of `words`, among those that hold `enough`."""
        found, most = None, 0.0
        for first, (start, own) in enumerate(zip(self._units, self._words, strict=True)):
            held = set[str]()
            for last in (
                range(first, min(first + _MOST_UNITS, len(self._units))) if own & words else ()
            ):
                if last > first and not self._joins[last]:
                    break
                held |= self._words[last] & words
                weight = sum(map(self._weight, held)) * 0.88 ** (last - first)
                if weight > most and enough(held):
                    found, most = Span(start.corpus, start.start, self._units[last].end), weight
        return found

    def _weight(self, word: str) -> float:
        return math.log(2 + len(self._units) / self._counts[word])


def cite(answer: str, question: str, spans: Sequence[Span]) -> tuple[list[Span], list[str]]:
    """The places in `spans` that support an answer, and its quotations that are not there."""
    asked, sentences = stems(question), Sentences(spans)
    claims = _QUOTED.sub(lambda found: " " if _quotation(found) else found[0], answer)
    claims = re.sub(r"(?i)^\W*yes\b", "", claims)
    supports = (
        sentences.best(stems(claim) | asked, _bearing_out(claim, asked))
        for claim in _SENTENCE_END.split(claims)[:20]
        if stems(claim) and not claim.endswith("?")
    )
    cited, invented = [span for span in supports if span], []
    for quoted in filter(None, map(_quotation, _QUOTED.finditer(answer))):
        for piece in filter(
            stems, (piece.strip(" .,;:") for piece in re.split(r"\.\.\.|…", quoted))
        ):
            if found := find_quote(piece, spans, near=f"{question} {claims}"):
                cited.append(found)
            elif piece.lower() not in question.lower():
                invented.append(piece)
    return distinct(cited), invented


def _quotation(found: re.Match[str]) -> str | None:
    text = found[found.lastindex or 0]
    return text if _SHORTEST_QUOTE <= len(text) <= _LONGEST_QUOTE else None


def _bearing_out(claim: str, asked: set[str]) -> Callable[[set[str]], bool]:
    """The test of whether a passage with some words supports a claim."""
    words = stems(claim)
    new = words - asked
    if not new:  # As in a choice between two things that the question names.
        return lambda held: words <= held and len(words) > 1
    if len(words) == 1:  # Some line has any one word. It must have one of the question's too.
        return lambda held: words < held
    numbers = {word for word in new if not word.isalpha()}
    # One ordinary word, such as "two", is everywhere: it counts only beside the rest of the claim.
    names = stems(" ".join(re.findall(r"(?<=\s)[A-Z]\w+|\w{6,}", claim)))
    needed = words if len(new) == 1 and not numbers and not new & names else new
    return lambda held: (
        numbers <= held and all(len(held & s) >= _MOST * len(s) for s in (new, needed))
    )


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
