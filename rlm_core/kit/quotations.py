"""Finding a model's quotation in the source."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice

from ..text.corpus import Corpus, Span
from .case_folding import fold
from .formats.json_text import unescaped

_STRETCH = 1 << 14
_MOST_PLACES = 2000
# Models straighten typographic marks when they copy.
_MARKS = ("'‘’", '"“”„', "-–—")  # noqa: RUF001
_ALIKE = {mark: f"[{marks}]" for marks in _MARKS for mark in marks}


def find_quote(quote: str, spans: Iterable[Span], near: str = "") -> Span | None:
    """Where the words of `quote` stand, whatever the line breaks and the style of quotation marks.

    Of several places, the one with the most words of `near` on its line, or just before it.
    """
    if not (quote := quote.strip()):
        return None
    words = ["".join(_ALIKE.get(c) or re.escape(c) for c in word) for word in quote.split()]
    body = r"\s+".join(words)
    body = f"(?i:{body[0]}){body[1:]}" if body[0].isalpha() else body
    # It may not start or end inside a word or a number: "port 80" is not in "port 8080" or "port 80.5".
    start = r"(?<![A-Za-z0-9])(?!(?<=\d[.,])\d)" * (quote[0].isascii() and quote[0].isalnum())
    end = r"(?![A-Za-z0-9]|(?<=\d)[.,]\d)" * (quote[-1].isascii() and quote[-1].isalnum())
    pattern, wanted = re.compile(start + body + end), _words(near)

    def places() -> Iterator[tuple[int, Callable[[], Span]]]:
        for view, source in _views(spans):
            text = view.text
            for found in pattern.finditer(text):
                before = text[max(0, found.start() - 300) : found.start()].split("\n")[-4:]
                before[-1] += " " + text[found.end() : found.end() + 200].partition("\n")[0]
                lines = enumerate(before, 4 - len(before))
                score = sum(len(wanted & _words(line)) << n for n, line in lines)
                yield score, partial(_place, view, source, found)

    best = max(
        islice(places(), _MOST_PLACES if wanted else 1), key=lambda place: place[0], default=None
    )
    return best[1]() if best else None


def locate_quote(quote: str, corpus: Corpus, near: str = "") -> Span | None:
    """As `find_quote`, anywhere in a corpus. Only the neighbourhoods of likely places are decoded."""
    reach, data = 4 * len(quote) + 400, corpus.data
    words = re.findall(rf"[^\s{re.escape(''.join(_MARKS))}]+", quote.strip()[1:])
    word = max(words, key=len, default="")

    def neighbourhoods(text: str) -> Iterator[Span]:
        needle = text.encode(errors="replace")
        at = data.find(needle) if needle else -1
        while at >= 0:
            yield from corpus.whole.cut(at - reach, at + _STRETCH + reach).parts()
            at = data.find(needle, at + _STRETCH)

    exact, loose = neighbourhoods(quote.strip()), neighbourhoods(word)
    escaped = neighbourhoods(json.dumps(word)[1:-1] * (not word.isascii()))
    return next(filter(None, (find_quote(quote, s, near) for s in (exact, loose, escaped))), None)


def _views(spans: Iterable[Span]) -> Iterator[tuple[Span, Callable[[Span], Span]]]:
    """JSON may have been read with its escapes or without them."""
    for span in spans:
        yield (view := unescaped(span))
        if view[0] is not span:
            yield span, lambda part: part


def _place(view: Span, source: Callable[[Span], Span], found: re.Match[str]) -> Span:
    return source(view.within(*found.span(), found.string))


def _words(text: str) -> set[str]:
    return {word for word in re.findall(r"\w+", fold(text)) if len(word) > 2 or not word.isalpha()}


def unfence(text: str) -> tuple[str, str] | None:
    """What `fence` was given and what follows it, if the text starts with a fence."""
    found = re.match(r"(?s)<(text-\w+)>\n(.*)\n</\1>", text)
    return (found[2], text[found.end() :]) if found else None
