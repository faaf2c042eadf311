"""Lines that remember where they came from: what transforms take and give."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any

from ...loading.file_reader import check_totals
from ...runtime import Runtime
from ...store.contexts import StoredContext
from ...store.draft import Packed
from ...store.only_copy import DERIVED
from ...text.corpus import Corpus, Document, Entry


@dataclass(frozen=True)
class Lines:
    """Some lines without their line feeds, and the number that each has in `document`'s source.

    `kind` is the new text's content type, if it is no longer the document's.
    """

    document: Document
    texts: Sequence[str]
    numbers: Sequence[int]
    kind: str | None = None

    def map(self, change: Callable[[str], str | None]) -> "Lines":
        """Each line changed. None drops it; a result with line feeds becomes several lines."""
        pairs = zip(map(change, self.texts), self.numbers, strict=True)
        kept = [pair for pair in pairs if pair[0] is not None]
        return Lines(
            self.document, [text or "" for text, _ in kept], [n for _, n in kept], self.kind
        )

    def packed(self) -> tuple[bytes, Sequence[int]]:
        """The lines as stored, and the source's number of each stored line."""
        if len(self.texts) != len(self.numbers):
            raise ValueError("Lines needs one number for each text")
        data = "\n".join([*self.texts, ""]).encode(errors="replace")
        if data.count(b"\n") == len(self.numbers):
            return data, self.numbers
        pairs = zip(self.texts, self.numbers, strict=True)
        return data, [number for text, number in pairs for _ in range(text.count("\n") + 1)]


def numbered(text: Corpus | Document) -> Iterator[Lines]:
    """Every line, about a megabyte at a time."""
    for document in text.documents() if isinstance(text, Corpus) else [text]:
        for block in document.whole.blocks():
            yield Lines(document, block.text.removesuffix("\n").split("\n"), block.numbers())


def run_transform(
    runtime: Runtime, corpus: Corpus, name: str, options: Mapping[str, Any]
) -> Iterator[Lines]:
    """The lines that the transform with that name makes of a corpus."""
    component = runtime.registry.get("transforms", name)
    with component.reporting_faults():
        for lines in component.call(corpus, options=options):
            if not isinstance(lines, Lines):
                raise component.fault(f"yielded {type(lines).__name__}, not Lines")
            if lines.texts:
                yield lines


def derive_context(
    runtime: Runtime, context: StoredContext, name: str, lines: Iterable[tuple[Entry, Packed]]
) -> dict[str, Any]:
    """Store lines that were made from a context as a new one, and give its summary.

    Each run of lines comes with the entry of its document.
    """
    with runtime.store.contexts.draft() as draft:
        for entry, group in groupby(lines, itemgetter(0)):
            draft.add_lines(entry, map(itemgetter(1), group))
            check_totals(runtime.settings, draft.size, len(draft.entries))
        draft.watched, draft.recipe = context.watched, DERIVED + context.hash
        return runtime.save(draft, name)
