"""The headings of a text, and the blocks of Markdown, found quickly and without parsing it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ...text.corpus import Span

KINDS = ("text", "markdown")

# Each pattern starts at a line feed, which is found far faster than `^` is tried everywhere.
_CHAPTER = (
    rb"\n((?:CHAPTER|BOOK|PART|ACT|VOLUME|APPENDIX|Chapter|Book|Part|Appendix) "
    rb"(?:\d++|[A-Z]++|[A-Z][a-z]++(?=[.:]? *+\n|:))\b(?:[.:] ?[^\n]{0,80}| [^a-z\n][^\n]{0,80})?"
    rb"|(?:[A-Z]++ )?(?:PROLOGUE|EPILOGUE)[^a-z\n]{0,80})(?=\n)"
)
# A match takes in all of a fence, which thus hides what is inside it.
_FENCE = (
    rb"[ \t]*+(?:(?:[-*+]|\d+[.)]) +)?(?P<fence>`{3,}+(?=[^`\n]*+$)|~{3,}+)[^\n]*+"
    rb"(?>\n(?![ \t]*+(?P=fence)[`~]*+[ \t]*+$)[^\n]*+)*+(?:\n[^\n]*+)?"
)
_HEADING = (
    rb" {0,3}(?P<title>(?P<hashes>#{1,6})(?:[ \t][^\n]*+)?$|(?![-*+>] |[-=]++$)\S[^\n]*+)"
    rb"(?(hashes)|\n {0,3}(?P<rule>=++|--++)[ \t]*+$)"
)
_BLANK_LINE = rb"[ \t]*+(?=\n)"
_FRONT_MATTER = rb"---\n[\w-]+:(?s:.{0,8000}?)\n(?:---|\.\.\.)(?=\n|\Z)"


class MarkdownBlock(NamedTuple):
    """A heading, which has a `level` and its first line as `title`; a fence; or a blank line."""

    start: int
    end: int
    level: int
    title: bytes
    is_fence: bool


def markdown_blocks(span: Span, *, blank_lines: bool = False) -> Iterator[MarkdownBlock]:
    """The headings and the fenced code in some Markdown. None includes its last line feed."""
    if front := re.compile(_FRONT_MATTER).match(span.corpus.data, span.start, span.end):
        span = span.cut(front.end(), span.end)
    for found in _at_line_starts(span, _FENCE, _HEADING, *[_BLANK_LINE] * blank_lines):
        hashes, rule, title, fence = found.group("hashes", "rule", "title", "fence")
        level = len(hashes or b"") if not rule else 1 if rule.startswith(b"=") else 2
        yield MarkdownBlock(*found.span(1), level, title or b"", bool(fence))


def find_headings(span: Span, kind: str) -> Iterator[tuple[int, bytes]]:
    """The offset and the first line of each, for the content types text and markdown."""
    if kind == "text":
        return _chapters(span)
    return ((each.start, each.title) for each in markdown_blocks(span) if each.title.strip(b"# \t"))


def _chapters(span: Span) -> Iterator[tuple[int, bytes]]:
    """PCRE2 is far quicker than `re`. For Markdown it would run out of steps in a long fence."""
    import pcre2  # noqa: PLC0415

    pattern = pcre2.compile(_CHAPTER)
    for block in span.blocks():
        for found in pattern.finditer(b"".join([b"\n", block.view, b"\n"])):
            yield block.start + found.start(), found[1]


def _at_line_starts(span: Span, *patterns: bytes) -> Iterator[re.Match[bytes]]:
    """The matches of any of some patterns, each as group 1."""
    data, at, pattern = span.corpus.data, span.start, b"(%b)" % b"|".join(patterns)
    if first := re.compile(rb"(?m)^" + pattern).match(data, at, span.end):
        yield first
        at = first.end()
    yield from re.compile(rb"(?m)\n" + pattern).finditer(data, at, span.end)
