"""Lines that remember where they came from: what transforms take and give."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from .corpus import Corpus, Document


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
