"""Awkward texts, laid out as the store lays them out."""

from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import strategies as st

from ..store.files import TEXT, map_file
from ..text.corpus import Corpus, Entry
from ..text.line_index import LineIndex
from .rules import brief

# Only a line feed ends a line. Some of these are what `str.splitlines` also takes for one, and
# some change their length with their case.
_PIECES = [
    *("a", "\n", " ", "é", "😀", "\n\n", "b", "word ", "Word. ", "1", "\t", "文", "e\u0301"),
    *("\u2028", "\x0c", "\x85", "\u00a0", "ß", "İ", "# ", "```", ",", '"', "{", "}", "<b>", "\\"),
]
_FILES = {
    "a.txt": "A word, é.\n\n  Another   word 😀\nA word, é.\n",
    "b/ü.md": "# Tïtle\n\nSome *words*.\n\n```\n# code\n```\n\n## Part\nThe end",
    "c.py": "import os\n\n\n# é\ndef a():\n    return '😀'\n\n\nclass B:\n    pass\n",
    "d.log": "2024-03-01 10:00:00 INFO a é\n2024-03-01 11:00:00 ERROR b\n  at c\n",
    "e.csv": 'a,b\n2,"two\nlines"\n1,😀\n',
    "f.jsonl": '{"a": 2, "b": "é"}\n{"a": 1, "b": null}\n',
}
_FIXED = (
    "",
    "\n",
    " \n\t",
    "a",
    f"é😀 {'word' * 20} " * 800,
    "a é\n" * 1000,
    "a\u2028b\x0cc\nword",
)


@dataclass(frozen=True)
class Sample:
    """Texts by source. If `filtered`, they are every third line of longer ones."""

    documents: dict[str, str]
    filtered: bool = False

    def __str__(self) -> str:
        note = ", filtered: the lines are numbers 3, 6, 9 and so on" if self.filtered else ""
        return brief(self.documents) + note

    @contextmanager
    def stored(self) -> Iterator[Corpus]:
        """A fresh corpus in a mapped file. One in memory would have no index folders."""
        raw, entries, origins = b"", [], array("q")
        for source, text in self.documents.items():
            ended = text if text.endswith("\n") or not text else f"{text}\n"
            if text or not self.filtered:
                entries.append(Entry(source, len(raw), len(raw) + len(text.encode())))
            origins.extend(range(3, 3 * ended.count("\n") + 1, 3))
            raw += ended.encode()
        # Windows cannot delete a file while a span still holds its map.
        with TemporaryDirectory(prefix="rlm-check-", ignore_cleanup_errors=True) as folder:
            (path := Path(folder, TEXT)).write_bytes(raw)
            with path.open("rb") as file:
                data = map_file(file)
            numbers = origins if self.filtered else None
            yield Corpus(data, LineIndex.build(data), entries, numbers, path)


def texts(own: Sequence[str] = ()) -> st.SearchStrategy[str]:
    """Short awkward texts, with the lines of the author's `own` among their pieces."""
    lines = [line for text in (*own, *_FILES.values()) for line in text.splitlines(keepends=True)]
    pieces = st.sampled_from(_PIECES) | st.sampled_from(lines)
    return st.lists(pieces, max_size=30).map("".join)


def samples(own: Sequence[str]) -> st.SearchStrategy[Sample]:
    """One to three documents."""
    documents = st.dictionaries(st.sampled_from(list(_FILES)), texts(own), min_size=1, max_size=3)
    return st.builds(Sample, documents, st.booleans())


def fixed_samples(own: Sequence[str]) -> Iterator[Sample]:
    """What every check tries, whatever else is drawn."""
    yield Sample({}, filtered=True)
    for filtered in (False, True):
        for text in (*own, *_FIXED):
            yield Sample({"a.txt": text}, filtered)
        for source, text in _FILES.items():
            yield Sample({source: text}, filtered)
        yield Sample({"first.txt": "a", "empty.txt": ""} | _FILES, filtered)
