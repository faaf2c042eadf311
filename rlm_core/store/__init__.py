"""What is kept on disk: a SQLite catalog, and files of text."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from ..cancellation import refuse_change_if_cancelled
from .batches import Batches
from .calls import Calls
from .catalog import Catalog
from .chunks import Chunks
from .contexts import Contexts
from .jobs import JobRecords
from .results import Results
from .versions import Versions

_T = TypeVar("_T")


class Store:
    """One folder that any number of threads and processes may share. It is made on first use.

    It holds `contexts`, their `chunks`, stored `results`, the previous `versions` of both, the records
    of `jobs`, their model `calls` with the cached replies, and the `batches` that they left with vendors.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._catalog = Catalog(folder, reserve=True)
        self.versions = Versions(self._catalog)
        self.contexts = Contexts(self._catalog, self.versions)
        self.chunks = Chunks(self._catalog)
        self.results = Results(self._catalog, self.versions)
        self.calls = Calls(self._catalog)
        self.jobs = JobRecords(self._catalog)
        self.batches = Batches(self._catalog)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """A block whose reads and changes no other writer comes between."""
        with self._catalog.write(durable=False):
            yield

    def delete(self, deletions: Callable[[], _T]) -> _T:
        """Make some deletions, all or none, and free their space. This works on a full disk too."""

        def attempt(_: object) -> _T:
            outcome = deletions()
            refuse_change_if_cancelled()
            return outcome

        outcome = self._catalog.write_even_if_full(attempt)
        self.contexts.sweep()
        self.jobs.sweep()
        self._catalog.truncate_log()
        return outcome

    def close(self) -> None:
        """Let go of the catalog. The next use opens it again."""
        self._catalog.close()
