"""The account of what a model read, which every model-backed reply carries."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from ..models.fanout import Reading
from ..text.corpus import Corpus, Span


@dataclass(frozen=True)
class Coverage:
    """Of a `total` in some `unit`, how much was `read` and how much `failed`. The rest was skipped."""

    total: int
    read: int
    failed: int
    unit: str

    @classmethod
    def of_chunks(cls, pieces: Sequence[Sequence[Reading]]) -> Self:
        """A chunk counts as read only if all of its parts were."""
        read = sum(all(reading.completion for reading in readings) for readings in pieces)
        failed = sum(any(reading.error for reading in readings) for readings in pieces)
        return cls(len(pieces), read, failed, "chunks")

    @classmethod
    def of_lines(cls, corpus: Corpus, readings: Iterable[Reading], unit: str) -> Self:
        """For a text with one `unit` on each line. A line counts as read only if all of it was."""
        own = _of(corpus, readings)
        failed = _lines(r for r in own if r.error)
        read = _lines(r for r in own if r.completion) - _lines(r for r in own if not r.completion)
        return cls(corpus.whole.line_count, len(read), len(failed), unit)

    def reply(self) -> dict[str, Any]:
        """The value of a reply's key `coverage`."""
        counts = {"total": self.total, "read": self.read, "failed": self.failed}
        return counts | {"skipped": self.total - self.read - self.failed, "unit": self.unit}


def character_coverage(corpus: Corpus, readings: Sequence[Reading]) -> dict[str, Any]:
    """How much of a corpus the model read. Text that was read twice counts once."""
    own = _of(corpus, readings)
    read = _characters(s for r in own if r.completion for s in r.spans)
    tried = _characters(s for r in own if r.completion or r.error for s in r.spans)
    return Coverage(_characters([corpus.whole]), read, tried - read, "characters").reply()


def _characters(spans: Iterable[Span]) -> int:
    total = done = 0
    for span in sorted(spans, key=lambda span: span.start):
        total += sum(part.length for part in span.cut(done, span.end).parts())
        done = max(done, span.end)
    return total


def _of(corpus: Corpus, readings: Iterable[Reading]) -> list[Reading]:
    return [r for r in readings if r.spans and r.spans[0].corpus.data is corpus.data]


def _lines(readings: Iterable[Reading]) -> set[int]:
    return {line for reading in readings for span in reading.spans for line in span.numbers()}
