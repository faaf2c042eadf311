"""Words that a PDF breaks at the end of a line."""

import re
from collections.abc import Iterator
from itertools import chain

# The layout joins the two lines, and puts this in the place of the hyphen.
_MARK = "\N{SOFT HYPHEN}"
_BROKEN = re.compile(rf"(?<!\w)(\w++){_MARK}(\w+)")
_WORD = re.compile(r"\w+")
_PAIR = re.compile(r"\b(?=(\w+-\w+))")


def dehyphenate(pages: list[str]) -> Iterator[str]:
    """The pages, with each broken word spelled as the rest of the document spells it.

    Nothing on the page tells "manip-ulation" from "cost-effective". Where the document does not
    either, the likelier spelling stands in the text and the other in a last line of the page, so
    that a search finds both.
    """
    known: set[str] = set()
    if any(_MARK in page for page in pages):
        tokens = set(chain.from_iterable(map(str.split, pages)))
        whole = _BROKEN.sub(" ", " ".join(tokens)).lower()
        known.update(_WORD.findall(whole), _PAIR.findall(whole))
    return (_dehyphenate_page(page, known) if _MARK in page else page for page in pages)


def _dehyphenate_page(page: str, known: set[str]) -> str:
    others: list[str] = []

    def spell(match: re.Match[str]) -> str:
        left, right = match.groups()
        joined, hyphenated = left + right, f"{left}-{right}"
        if joined.lower() in known:
            return joined
        if hyphenated.lower() in known or not joined.isalpha():
            return hyphenated
        compound = {left.lower(), right.lower()} <= known or right.istitle()
        others.append(joined if compound else hyphenated)
        return hyphenated if compound else joined

    lines = (_BROKEN.sub(spell, line) if _MARK in line else line for line in page.split("\n"))
    text = "\n".join(lines).replace(_MARK, "-")
    return f"{text}\n[Other spellings of broken words: {', '.join(others)}]" if others else text
