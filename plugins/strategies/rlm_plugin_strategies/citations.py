"""Finding the places that support an answer: the model's own quotations, or else the likeliest lines."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from rlm_core import Span, find_quote, fold, plain_text, unescaped

_QUOTED = re.compile(r'"([^"]*)"|“([^“”]*)”|^> (.*)$', re.MULTILINE)
_SENTENCE = re.compile(r"\S.{0,500}?(?:[.!?][\"”’']?(?= )|。|$)|\S.{0,300}", re.MULTILINE)  # noqa: RUF001
_SHORTEST_QUOTE, _LONGEST_QUOTE, _MOST_CLAIMS = 12, 600, 20
_MOST_OF_A_CLAIM = 0.6


def stems(text: str) -> set[str]:
    """A text's words, shortened so that inflections agree. Numbers and codes stay whole."""
    words = re.findall(r"\d+(?:[.,]\d+)+|[^\W_]+", fold(text))
    return {word.removesuffix("s")[:6] or word if word.isalpha() else word for word in words}


def sentences(span: Span) -> Iterator[Span]:
    """A span's lines, and the sentences of long ones."""
    for part in span.parts():
        view, source = unescaped(part)
        text, position, offset = view.text, 0, view.start
        for found in _SENTENCE.finditer(text):
            offset += len(text[position : found.start()].encode())
            position = found.start()
            yield source(Span(view.corpus, offset, offset + len(found[0].encode())))


def _closest(spans: Sequence[Span], words: set[str], needed: Sequence[set[str]]) -> Span | None:
    """The sentence with the greatest weight of some words. It has most of each set that is `needed`."""
    units = [(unit, stems(plain_text(unit))) for span in spans for unit in sentences(span)]
    counts = Counter(word for _, own in units for word in own)
    weights = {
        unit: sum(math.log(2 + len(units) / counts[word]) for word in own & words)
        for unit, own in units
        if all(len(own & some) >= _MOST_OF_A_CLAIM * len(some) for some in needed)
    }
    return max(filter(weights.get, weights), key=weights.__getitem__, default=None)


def quotations_in(reply: str) -> list[str]:
    """What a reply in prose puts in quotation marks, unless that is only a word or two."""
    quoted = (found[found.lastindex or 0] for found in _QUOTED.finditer(reply))
    return [text for text in quoted if _SHORTEST_QUOTE <= len(text) <= _LONGEST_QUOTE]


def verify(
    quotes: Iterable[str], spans: Sequence[Span], question: str
) -> tuple[list[Span], list[str]]:
    """The places of the quotations that are in some spans, and the quotations that are not."""
    cited, invented = [], []
    for quote in quotes:
        for piece in filter(stems, (each.strip(" .,;:") for each in re.split(r"\.\.\.|…", quote))):
            if found := find_quote(piece, spans, near=question):
                cited.append(found)
            elif piece.lower() not in question.lower():
                invented.append(piece)
    return distinct(cited), invented


def infer(answer: str, question: str, spans: Sequence[Span]) -> list[Span]:
    """For each of an answer's claims, a sentence that has its numbers and most of its new words."""
    asked, found = stems(question), []
    for claim in re.split(r"(?<=[.!?])\s+|\n+", answer)[:_MOST_CLAIMS]:
        telling = {word for word in stems(claim) if len(word) > 3 or not word.isalpha()}
        # A choice between things that the question names has no new word, so short ones count too.
        words = {word for word in stems(claim) if len(word) > 2}
        choice = words if telling and len(words) > 1 else set()
        new = set() if claim.endswith("?") else telling - asked or choice
        numbers = [{word} for word in new if not word.isalpha()]
        sentence = _closest(spans, new | asked, [new, *numbers]) if new else None
        # Some line has any one word, so it must also have a long one of the question's.
        if sentence and (
            len(new) > 1 or any(len(word) > 3 for word in stems(plain_text(sentence)) & asked)
        ):
            found.append(sentence)
    return distinct(found)


def distinct(spans: Iterable[Span]) -> list[Span]:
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
