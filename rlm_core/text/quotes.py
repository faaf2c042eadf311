"""Finding a model's quotation in the source."""

import re
from collections.abc import Iterable

from .corpus import Span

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
