"""The `strip_markup` transform."""

import html
import re
from collections.abc import Collection, Iterator
from functools import cached_property, lru_cache
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from rlm_core import ROWS, Corpus, Document, Lines, check_cancelled, content_type, language

from .byte_edits import Edit, apply_edits
from .markdown import REMOVED, protect_marks, without_marks
from .options import as_list

Markup = Annotated[
    list[Literal["html", "markdown", "ansi"]], BeforeValidator(as_list), Field(min_length=1)
]

# Bytes that are never part of UTF-8 stand where a tag parted lines, or words.
_BREAK, _GAP = b"\xff", b"\xc0"
_INLINE = frozenset(
    b"a abbr b big cite code del em font i img ins kbd mark q s samp small span strike strong sub "
    b"sup time tt u var wbr".split()
)
_BLOCKS = frozenset(
    b"article aside blockquote body br center dd details div dl dt figcaption figure footer form h1 "
    b"h2 h3 h4 h5 h6 head header hr html li main meta nav ol p pre section summary table tbody "
    b"tfoot thead title tr ul".split()
)
# These double as placeholders, as in `cat <header>`: outside HTML they need a closing tag.
_UNCLOSED = frozenset(b"br hr img li meta p td th tr wbr".split())
_STRUCTURED = ("table", ROWS, "json", "jsonl")
# What is removed from each type of text, beside colours. From other types, HTML is.
_USUAL = {"code": [], "markdown": ["html", "markdown"], "text": ["html", "markdown"]}
_PATTERNS = {
    "html": [
        rb"<(/?)([A-Za-z_\xc3-\xf4][\w:.\x80-\xf4-]*+)"
        rb"""(\s(?>[^<>"']++|"[^"]*+"|'[^']*+')*+|/?)>""",
        rb"<!--|<!\[CDATA\[|<\?[A-Za-z][^<>]*+>|<![A-Za-z][^<>]*+(?:>|(?=<!))",
        rb"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,31});",
    ],
    "ansi": [
        rb"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[ -/]*+[0-~])",
        rb"\\u001[bB]\[[0-9;]*+m",
    ],
    "markdown": [rb"``*+|~~~~*+|\\[!-/:-@\[-`{-~]|<(?:https?://|mailto:)[^<>\s]*+>"],
}


def strip_markup(corpus: Corpus, /, *, markup: Markup | None = None) -> Iterator[Lines]:
    """Remove HTML and XML tags, Markdown formatting and ANSI colour codes.

    `markup` is any of `html`, `markdown` and `ansi`, and by default what suits each document.
    """
    for document in corpus.documents():
        kind = "html" if _is_xml(document) else content_type(document)
        chosen: Collection[str] = markup or ["ansi", *_USUAL.get(kind, ["html"])]
        new_kind = "text" if kind in ("html", "markdown") and kind in chosen else None
        for block, numbers in apply_edits(document, _MarkupScanner(document, kind, chosen).edits()):
            plain = without_marks(block) if "markdown" in chosen else block
            plain = _tags_to_spaces(plain) if _GAP in plain else plain
            texts = [_line(line, kind == "html") for line in plain.split(b"\n")]
            if kind in ("table", ROWS):  # An emptied line may be inside a quoted cell.
                texts = [text or "" for text in texts]
            kept = [number for number, text in zip(numbers, texts, strict=True) if text is not None]
            yield Lines(document, [text for text in texts if text is not None], kept, new_kind)


def _is_xml(document: Document) -> bool:
    named = document.source.lower().endswith((".rss", ".atom", ".xsl", ".plist"))
    return language(document) == "xml" or (named and not document.entry.kind)


def _tags_to_spaces(block: bytes) -> bytes:
    """One space for each run of tags that alone parted two words."""
    block = re.sub(rb"\xc0[\xc0\xfe]++", _GAP, block)
    block = re.sub(rb"\xfe(?<!\xfe.)\xfe*+\xc0", _GAP, block)
    return re.sub(rb'\xc0(?<=[^\s"\xff].)(?=[^\s",;\xff])', b" ", block).replace(_GAP, REMOVED)


def _line(line: bytes, tagged: bool) -> str | None:
    """A finished line: several where tags broke it, and None where only markup was."""
    if tagged or _BREAK in line:
        parts = line.replace(REMOVED, b"").split(_BREAK)
        return b"\n".join(filter(None, map(bytes.strip, parts))).decode() or None
    if REMOVED in line:
        return line.replace(REMOVED, b"").rstrip().decode() or None
    return line.decode()


@lru_cache(1024)
def _character(entity: bytes, structured: bool) -> bytes:
    text = html.unescape(entity.decode())
    # `unescape` also decodes a known start of an unknown name, as in `&copyright;`.
    if (len(text) > 1 and text.endswith(";")) or (structured and text in '"\\,;|\t\n\r'):
        return entity
    return re.sub("[\n\r\xa0]", " ", text).encode()


class _MarkupScanner:
    """One pass over a document's tags, entities, escapes and code."""

    def __init__(self, document: Document, kind: str, chosen: Collection[str]) -> None:
        self.data, self.start, self.end = document.corpus.data, *document.whole[1:]
        self.kind, self.xml = kind, _is_xml(document)
        self.protect = protect_marks if "markdown" in chosen else bytes
        signs = [sign for name in _PATTERNS if name in chosen for sign in _PATTERNS[name]]
        self.signs = re.compile(b"|".join(signs))
        self.found: dict[bytes, re.Match[bytes] | None] = {}

    def edits(self) -> Iterator[Edit]:
        at = self.start
        while sign := self.signs.search(self.data, at, self.end):
            check_cancelled()
            edits = self.tag(sign) if sign.lastindex else self.other(sign)
            yield from edits
            # What is no tag after all may yet hold one.
            passed = sign.start() + 1 if sign.lastindex else sign.end()
            at = edits[-1].end if edits else passed

    def next(self, pattern: bytes, at: int) -> re.Match[bytes] | None:
        """The next match. It is remembered, so that unclosed openings do not each read to the end."""
        known = self.found.get(pattern)
        if pattern not in self.found or (known and known.start() < at):
            known = self.found[pattern] = re.compile(pattern).search(self.data, at, self.end)
        return known

    def closer(self, pattern: bytes, at: int, one_line: bool = False) -> re.Match[bytes] | None:
        """What ends an opening. In data and logs it must be on the same line, or records would go."""
        found = self.next(pattern, at)
        if found and (one_line or self.kind in (*_STRUCTURED, "log")):
            feed = self.next(b"\n", at)
            return None if feed and feed.start() < found.start() else found
        return found

    @cached_property
    def closed(self) -> set[bytes]:
        tags = re.compile(rb"</([^\s<>]++)\s*+>").finditer(self.data, self.start, self.end)
        return {tag[1].lower() for tag in tags}

    def tag(self, sign: re.Match[bytes]) -> list[Edit]:
        slash, name, rest = sign[1], sign[2].lower(), sign[3]
        structured, empty = self.kind in _STRUCTURED, rest.endswith(b"/")
        if self.kind != "html":
            if not (empty or name in _UNCLOSED or name in self.closed):
                return []
            if (rest.strip(b" \t\n/") and b"=" not in rest) or (structured and b"\n" in rest):
                return []
        hides = name in (b"script", b"style") and not slash and not empty
        if hides and (close := self.closer(rb"(?i)</%s\s*+>" % name, sign.end())):
            return [Edit(sign.start(), close.end(), _GAP)]
        if name in _INLINE and not self.xml:
            return [Edit(*sign.span(), REMOVED)]
        return [Edit(*sign.span(), _BREAK if name in _BLOCKS and self.kind == "html" else _GAP)]

    def other(self, sign: re.Match[bytes]) -> list[Edit]:  # noqa: PLR0911
        text, (start, end) = sign[0], sign.span()
        if text[0] == ord("&"):
            return [Edit(start, end, self.protect(_character(text, self.kind in _STRUCTURED)))]
        if text == b"<!--":
            close = self.closer(b"-->", end)
            return [Edit(start, close.end(), REMOVED)] if close else []
        if text == b"<![CDATA[":
            return self.verbatim(sign, self.closer(rb"\]\]>", end))
        if text[0] in b"`~":
            return self.code(sign)
        if text[0] == ord("\\") and len(text) == 2:
            return [Edit(start, end, protect_marks(text[1:]))] if self.kind == "markdown" else []
        if text.startswith((b"<http", b"<mailto")):
            return [Edit(start, end, protect_marks(text[1:-1]))]
        return [Edit(start, end, REMOVED)]

    def code(self, sign: re.Match[bytes]) -> list[Edit]:
        mark, before = sign[0], self.data[max(sign.start() - 16, self.start) : sign.start()]
        if len(mark) >= 3 and not before.rpartition(b"\n")[2].strip():
            opening = re.compile(rb"[`~]++[^`\n]*+(?=\n)").match(self.data, sign.start(), self.end)
            if opening:
                fence = rb"(?m)^[ \t]*+%s{%d,}+[ \t]*+$|\Z" % (mark[:1], min(len(mark), 9))
                return self.verbatim(opening, self.next(fence, opening.end()))
        if mark[0] == ord("~") or len(mark) > 9:
            return []
        return self.verbatim(
            sign, self.closer(rb"%s(?<!`%s)(?!`)" % (mark, mark), sign.end(), one_line=True)
        )

    def verbatim(self, opening: re.Match[bytes], close: re.Match[bytes] | None) -> list[Edit]:
        """Remove an opening and its end, and keep what is between as it is."""
        if close is None:
            return []
        lines = re.compile(b".+").finditer(self.data, opening.end(), close.start())
        kept = [Edit(*line.span(), self.protect(line[0])) for line in lines]
        return [Edit(*opening.span(), REMOVED), *kept, Edit(*close.span(), REMOVED)]
