"""The headings of a text, found quickly and without parsing it."""

import re
from collections.abc import Iterator

from ...text.corpus import Span

# Each pattern starts at a line feed, which `re` finds far faster than it tries `^` everywhere.
_CHAPTER = (
    rb"\n(?P<name>(?:CHAPTER|BOOK|PART|ACT|VOLUME|APPENDIX|Chapter|Book|Part|Appendix) "
    rb"(?:\d++|[A-Z]++|[A-Z][a-z]++(?=[.:]? *+\n|:))\b(?:[.:] ?[^\n]{0,80}| [^a-z\n][^\n]{0,80})?"
    rb"|(?:[A-Z]++ )?(?:PROLOGUE|EPILOGUE)[^a-z\n]{0,80})(?=\n)"
)
_HEADING = (
    rb"\n(?:[ \t]*+(?P<fence>```+(?=[^`\n]*+\n)|~~~+)(?s:.*?)(?:\n[ \t]*(?P=fence)[`~]* *(?=\n)|\Z)"
    rb"| {0,3}(?P<name>#{1,6}[ \t][^\n]++|(?![-*+>] |[-=]++\n)\S[^\n]*+(?=\n(?:=++|--++) *\n)))"
)
_FRONT_MATTER = rb"\A\n---\n[\w-]+:(?s:.{0,8000}?)\n---(?=\n)"
KINDS = {"text": _CHAPTER, "markdown": _HEADING}


def find_headings(span: Span, kind: str) -> Iterator[tuple[int, bytes]]:
    """The offset and the text of each, for the content types text and markdown."""
    import pcre2  # noqa: PLC0415

    # PCRE2 is far quicker, but would run out of steps in a long fence, which may also cross blocks.
    engine, blocks = (pcre2, span.blocks()) if kind == "text" else (re, [span])
    pattern = engine.compile(KINDS[kind])
    for block in blocks:
        text = b"".join([b"\n", block.view, b"\n"])
        front = block.start == span.start and re.match(_FRONT_MATTER, text)
        for found in pattern.finditer(text, front.end() if front else 0):
            if found["name"]:
                yield block.start + found.start(), found["name"]
