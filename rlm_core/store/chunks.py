"""Chunks: offsets into the one version of a text that they were cut from."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import xxhash

from ..cancellation import refuse_change_if_cancelled
from ..errors import InputError, LimitError, StoreError
from ..text.corpus import Span
from .catalog import Catalog
from .contexts import StoredContext
from .job_inputs import require_unused

MOST_CHUNKS = 2_000_000
_RECORD = 32


class Chunk(NamedTuple):
    """A span with the `header` that it needs to be understood, such as a table's first row."""

    span: Span
    header: Span | None = None

    @property
    def spans(self) -> list[Span]:
        """What a reader is shown."""
        return [self.header, self.span] if self.header else [self.span]


@dataclass(frozen=True)
class Chunking:
    """How a context is chunked now."""

    strategy: str
    count: int
    hash: str


class Chunks:
    """The chunks of one store's contexts."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def save(self, context: StoredContext, strategy: str, chunks: Iterable[Chunk]) -> Chunking:
        """Replace a context's chunks. If `chunks` raises, the old ones stay."""
        offsets = array("q")
        for span, header in chunks:
            offsets.extend(span[1:] + (header[1:] if header else (0, 0)))
            if len(offsets) > 4 * MOST_CHUNKS:
                raise LimitError(f"That makes over {MOST_CHUNKS:,} chunks. Use a larger `size`.")
        chunking = Chunking(strategy, len(offsets) // 4, xxhash.xxh3_64_hexdigest(offsets))
        with self._catalog.write() as db:
            refuse_change_if_cancelled()
            if context.name and (old := self.describe(context)) and old.hash != chunking.hash:
                require_unused(self._catalog, "context", context.name, old.hash)
            saved = db.execute(
                "REPLACE INTO chunks SELECT id, ?, ?, ?, ? FROM contexts WHERE id = ?",
                (strategy, chunking.count, chunking.hash, offsets, context.id),
            )
        if not saved.rowcount:
            raise _changed(context)
        return chunking

    def describe(self, context: StoredContext) -> Chunking | None:
        """The context's chunking, if it has one."""
        sql = "SELECT strategy, count, hash FROM chunks WHERE context_id = ?"
        return Chunking(*row) if (row := self._catalog.one(sql, context.id)) else None

    def require(self, context: StoredContext) -> Chunking:
        """As `describe`, with an error where there is none."""
        if chunking := self.describe(context):
            return chunking
        raise InputError(
            f"The context '{context.name}' has no chunks; loading it again drops them. "
            "Chunk it first."
        )

    def get(
        self, context: StoredContext, chunking: Chunking, indices: Iterable[int]
    ) -> list[Chunk]:
        """Some chunks."""
        chunks = []
        with self._catalog.read() as db:
            if self.describe(context) != chunking:
                raise _changed(context)
            with db.blobopen("chunks", "offsets", context.id, readonly=True) as blob:
                for index in indices:
                    if not 0 <= index < chunking.count:
                        valid = f"0 to {chunking.count - 1}" if chunking.count else "none"
                        raise InputError(f"There is no chunk {index}. Valid indices: {valid}.")
                    blob.seek(index * _RECORD)
                    record = array("q", blob.read(_RECORD))
                    span, header = (
                        Span(context.corpus, *pair) for pair in (record[:2], record[2:])
                    )
                    chunks.append(Chunk(span, header if header.size else None))
        return chunks


def _changed(context: StoredContext) -> StoreError:
    return StoreError(f"The context '{context.name}' was changed during this call. Call again.")
