"""Finding a model's quotation in the source."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from .corpus import Corpus, Span

_STRETCH = 1 << 14
# Models straighten typographic marks when they copy.
_ALIKE = {mark: f"[{marks}]" for marks in ("'‘’", '"“”„', "-–—") for mark in marks}  # noqa: RUF001


def find_quote(quote: str, spans: Iterable[Span]) -> Span | None:
    """Where the words of `quote` stand, whatever the line breaks and the style of quotation marks."""
    words = ["".join(_ALIKE.get(c) or re.escape(c) for c in word) for word in quote.split()]
    if not words:
        return None
    # A quote may not start or end inside a number or word: "port 80" is not in "port 8080".
    edge = "[A-Za-z0-9]"
    start = f"(?<!{edge})" if re.match(edge, quote.strip()[0]) else ""
    end = f"(?!{edge})" if re.match(edge, quote.strip()[-1]) else ""
    pattern = re.compile(start + r"\s+".join(words) + end)
    for span in spans:
        text = span.text
        if found := pattern.search(text):
            return span.within(found.start(), found.end(), text)
    return None


def locate_quote(quote: str, corpus: Corpus) -> Span | None:
    """As `find_quote`, anywhere in a corpus. Only the neighbourhoods of likely places are decoded."""
    reach, data = 4 * len(quote) + 200, corpus.data
    plain = max(re.findall(r"[^\s'‘’\"“”„–—-]+", quote), key=len, default="")  # noqa: RUF001

    def neighbourhoods(needle: bytes) -> Iterator[Span]:
        at = data.find(needle) if needle else -1
        while at >= 0:
            yield from corpus.whole.cut(at - reach, at + _STRETCH + reach).parts()
            at = data.find(needle, at + _STRETCH)

    exact, loose = (
        neighbourhoods(text.encode(errors="replace")) for text in (quote.strip(), plain)
    )
    return find_quote(quote, chain(exact, loose))
