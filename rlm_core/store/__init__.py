"""What is kept on disk: a SQLite catalog, and immutable files of text."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from ..cancellation import refuse_change_if_cancelled
from .batch_queue import BatchQueue
from .calls import Calls
from .catalog import Catalog
from .chunks import Chunks
from .contexts import Contexts
from .jobs import JobRecords
from .results import Results

_T = TypeVar("_T")


class Store:
    """One folder that any number of threads and processes may share. It is made on first use.

    It holds `contexts`, their `chunks`, stored `results`, the records of `jobs`, their model `calls`
    with the cached replies, and the `batches` that wait for outside workers.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.catalog = Catalog(folder, reserve=True)
        self.contexts = Contexts(self.catalog)
        self.chunks = Chunks(self.catalog)
        self.results = Results(self.catalog)
        self.calls = Calls(self.catalog)
        self.batches = BatchQueue(self.catalog)
        self.jobs = JobRecords(self.catalog)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """A block whose reads and changes no other writer comes between."""
        with self.catalog.write(durable=False):
            yield

    def delete(self, deletions: Callable[[], _T]) -> _T:
        """Make some deletions, all or none, and free their space. This works on a full disk too."""

        def attempt(_: object) -> _T:
            outcome = deletions()
            refuse_change_if_cancelled()
            return outcome

        outcome = self.catalog.write_anyway(attempt)
        self.contexts.sweep()
        self.jobs.sweep()
        self.catalog.scrub()
        return outcome

    def verify(self) -> None:
        """Raise `StoreError` if the catalog is damaged, or cannot be written."""
        self.catalog.verify()

    def close(self) -> None:
        """Let go of the catalog. The next use opens it again."""
        self.catalog.close()
