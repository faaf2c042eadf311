"""The `whitespace` transform."""

import re
from collections.abc import Iterator

from rlm_core import Corpus, Document, Lines, Offset, content_type, numbered, table_of

_SPACES = "\r\x0b\x0c\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
# Joiners (U+200C, U+200D) are not here: they spell words and emoji.
_INVISIBLE = "\u200b\u2060\ufeff"
_SAMPLE = 1 << 14


def whitespace(
    corpus: Corpus,
    /,
    *,
    blank_lines: Offset = 1,
    keep_indent: bool = True,
    keep_tabs: bool | None = None,
) -> Iterator[Lines]:
    """Collapse repeated spaces, trim the ends of lines, and shorten runs of blank lines."""
    for document in corpus.documents():
        tabs = _has_columns(document) if keep_tabs is None else keep_tabs
        blanks, quotes, table = 0, 0, content_type(document) == "table"
        for lines in numbered(document):
            texts, numbers = [], []
            for text, number in zip(_tidy(lines, keep_indent, tabs), lines.numbers, strict=True):
                if table:  # A blank line in a quoted cell is part of the cell.
                    quotes += text.count('"')
                blanks = 0 if text or quotes % 2 else blanks + 1
                if blanks <= blank_lines:
                    texts.append(text)
                    numbers.append(number)
            yield Lines(document, texts, numbers)


def _tidy(lines: Lines, indent: bool, tabs: bool) -> list[str]:
    text = "\n".join(lines.texts)
    for odd in _SPACES + _INVISIBLE:
        text = text.replace(odd, " " if odd in _SPACES else "")
    if tabs or "\t" not in text:
        text = re.sub(r"  (?<=[^ \n]  ) *", " ", text).replace("\t ", "\t")
        text = re.sub(r" \t(?<=[^ \n] \t)", "\t", text)
    else:
        text = re.sub(r"[ \t](?<=[^ \t\n].)(?:[ \t]+|(?<=\t))", " ", text)
    trim, spare = str.rstrip if indent else str.strip, " " if tabs else " \t"
    return [trim(line, spare) for line in text.split("\n")]


def _has_columns(document: Document) -> bool:
    """Whether tabs part cells: in a table, or where every line has as many as the others."""
    head = document.whole.head(_SAMPLE)
    if "\t" not in head.text:
        return False
    if document.source.lower().endswith((".tsv", ".tab")):
        return True
    if table := table_of(document):
        return table.delimiter == "\t"
    lines = head.text.split("\n")[: None if head.size == document.whole.size else -1]
    counts = [line.count("\t") for line in lines if line.strip()]
    return len(counts) > 1 and len(set(counts)) == 1
