"""Telling what a document holds."""

import json
import re
from collections import Counter
from functools import cache

from ...text.corpus import Document, Entry
from ...text.languages import LANGUAGE_OF
from .csv_dialect import DELIMITERS, Layout, layout_of
from .file_suffixes import TYPE_OF, suffix_of
from .log_formats import added_formats
from .time_notations import CLOCK, DATES, FULL, UNIX, any_of

ROWS = "rows"
"""The stated type of a document that carries on the table above it, as after a sort across files."""
TYPED = "typed_jsonl"
"""The stated type of JSON Lines in which a string is never a number, as from Parquet or a query."""

TABULAR = ("table", "jsonl", "json")
"""The content types whose records have columns."""

_SAMPLE, _LINES, _LONGEST_JSON_LINE = 4096, 40, 1 << 20
JSON_START = r'\s*(?:\[\s*)*(?:\{\s*(?:"(?:[^"\\\n]|\\.)*"\s*:|\}))'
_JSON_SCALARS = (
    r'\s*(?:\[\s*)+(?:\]\s*\Z|(?:"(?:[^"\\\n]|\\.)*"|[-\d.eE]+|true|false|null)\s*(?:,|\]\s*\Z))'
)
_HTML = r"(?is)\s*(?><\?xml[^>]*>\s*|<!--.*?-->\s*)*+<(?:!doctype html|html|head|body|div)\b"
_MARKDOWN = r"\n(?:#{1,6} +\S[^\n]*\n(?!#)|```|\|? ?:?---+:? ?\||===+\n)"
_LEVEL = r"\W{0,2}(?:TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|SEVERE|FATAL|CRITICAL)\b"
_INTERPRETERS = {
    "python": "python",
    "node": "javascript",
    "ruby": "ruby",
    "perl": "perl",
    "sh": "bash",
}
# Lines that hardly occur outside one language. Each starts at the left margin.
_LANGUAGE_LINES = {
    "python": r"(?:async )?def \w+\(.*[:(,]|class \w+(?:\(.*\))?:|from [\w.]+ import .+|import [\w.]+",
    "go": r"func [\w(].*\{|package \w+",
    "rust": r"(?:pub )?(?:async )?fn \w+.*[{(]|use \w+::.*;|impl\b.*\{",
    "java": r"import [\w.*]+;|package [\w.]+;|public (?:final )?(?:class|interface) .*\{",
    "javascript": r"(?:export )?(?:async )?function\*? ?\w*\(.*\{|import .* from .+|const \w+ = .*[;{]",
    "cpp": r'#include [<"].*',
}
_LANGUAGE_LINE = r"\n(?:{})(?=\n)".format(
    "|".join(f"(?P<{n}>{sign})" for n, sign in _LANGUAGE_LINES.items())
)


def content_type(document: Document) -> str:
    """One of table, jsonl, json, log, markdown, code, html and text.

    A type that a loader stated comes first, then the file's name, then the start of its text.
    """
    if stated := stated_type(document.entry):
        return stated
    text = document.whole.head(_SAMPLE).text
    if _is_json_lines(document, text):
        return "jsonl"
    named = TYPE_OF.get(suffix_of(document.source))
    if named == "jsonl" and re.match(r"\s*(?:\[\s*\{|\{ *\n)", text):
        return "json"
    return named or _by_content(document, text)


def stated_type(entry: Entry) -> str | None:
    """The content type, where the text need not be read: JSON and logs are often misnamed."""
    named = TYPE_OF.get(suffix_of(entry.source))
    kind = {ROWS: "table", TYPED: "jsonl"}.get(entry.kind or "", entry.kind)
    return kind or (None if named in ("json", "jsonl", "log") else named)


def language(document: Document) -> str | None:
    """The programming language of a source file, in lower case."""
    if document.entry.kind not in (None, "code"):
        return None
    if (suffix := suffix_of(document.source)) in TYPE_OF:
        return LANGUAGE_OF.get(suffix)
    return _language_in(document.whole.head(_SAMPLE).text)


def _by_content(document: Document, text: str) -> str:
    if re.match(JSON_START, text) or (re.match(_JSON_SCALARS, text) and _ends_array(document)):
        return "json"
    if re.match(_HTML, text):
        return "html"
    if _language_in(text):
        return "code"
    lines = [line for line in text.split("\n", _LINES)[:_LINES] if line.strip()]
    marks = _delimiters_in(text)
    layout = layout_of(document.whole, marks) if marks else None
    table = layout if layout and layout.convincing else None
    if _is_log(lines, table):
        return "log"
    if table:
        return "markdown" if re.search(r"---:? ?\|", text) else "table"
    signs = re.findall(_MARKDOWN, f"\n{text}")
    return "markdown" if signs[1:] or (signs and text.startswith("#")) else "text"


def _ends_array(document: Document) -> bool:
    whole = document.whole
    first = whole.head(_SAMPLE).text.lstrip().partition("\n")
    closed_early = first[0].count("[") == first[0].count("]") and first[2].strip()
    return not closed_early and whole.cut(whole.end - 80, whole.end).text.rstrip().endswith("]")


def _is_json_lines(document: Document, text: str) -> bool:
    if not text.lstrip().startswith(("{", "[")):
        return False
    whole = document.whole
    start = whole.start + len(text.encode()) - len(text.lstrip().encode())
    end = document.corpus.data.find(b"\n", start, start + _LONGEST_JSON_LINE)
    if end < 0:
        return False
    following = whole.cut(end, end + 80).text.lstrip()
    if not (following.startswith(("{", "[")) or (document.corpus.origins and not following)):
        return False
    try:
        json.loads(whole.cut(start, end).text)
    except (ValueError, RecursionError):
        return False
    return True


def _language_in(text: str) -> str | None:
    if text.startswith("#!"):
        first = text.partition("\n")[0]
        return next((name for word, name in _INTERPRETERS.items() if word in first), None)
    if text.startswith(("<?php", "<?xml")):
        return text[2:5]
    found = Counter(sign.lastgroup for sign in re.finditer(_LANGUAGE_LINE, f"\n{text}\n"))
    if found.total() < 2 or "\n```" in text:
        return None
    return found.most_common(1)[0][0]


def _delimiters_in(text: str) -> str:
    """The marks that many lines have equally often. This spares most prose a closer look."""
    if text[:5].lower().lstrip('"').startswith("sep="):
        return DELIMITERS
    lines = [line for line in re.sub(r'"[^"]*(?:"|\Z)', "", text).split("\n") if line][:_LINES]
    marks = ""
    for mark in filter(text.__contains__, DELIMITERS):
        counts = [line.count(mark) for line in lines if mark in line]
        if counts and max(map(counts.count, set(counts))) * 2 >= len(lines):
            marks += mark
    return marks


def _is_log(lines: list[str], table: Layout | None) -> bool:
    if table and table.header and not _is_log_line(table.header.span.head(200).text):
        return False
    terse = table and all(cell.count(" ") < 2 for row in table.rows for cell in row.cells)
    # The comma before milliseconds divides every line of many logs.
    if table and terse and not re.search(r":\d\d,\d{3}[] ]", lines[0]):
        return any(re.fullmatch(_LEVEL, cell) for cell in table.rows[0].cells)
    unindented = [line for line in lines if not line[0].isspace()]
    entries = sum(map(_is_log_line, unindented))
    # A log may open with a banner or a long stack trace, so a quarter of the lines is enough.
    return entries * 4 >= len(unindented) > 0 and (entries > 1 or _is_log_line(unindented[0]))


def _is_log_line(line: str) -> bool:
    """Whether a line opens as a log's do, with a level or a timestamp."""
    if re.match(_LEVEL, line) or any(each(line) is not None for each in added_formats()):
        return True
    if not (digits := re.search(r"\d(?::\d\d|\d{5}|\d\.\d\d\.\d|\.\d{6})", line[:100])):
        return False
    # Prose mentions times too, but after some words.
    before = re.sub(r"\[[^]]*(?:\]|$)|\{[^}]*\}", "", line[: digits.start()])
    if len(re.findall(r"(?<!\S)[A-Za-z]+ ", before)) > 2:
        return False
    return bool(_stamp().match(line[:120].encode(errors="replace")))


@cache
def _stamp() -> re.Pattern[bytes]:
    """A time of day anywhere, or a date or a number of seconds at the start."""
    return re.compile(f".*?{any_of([*FULL, CLOCK])}|.{{0,2}}{any_of([UNIX, *DATES])}".encode())
