"""What is kept on disk: a SQLite catalog, and immutable files of text."""

from pathlib import Path

from .batch_queue import Work
from .calls import Calls
from .catalog import Catalog
from .chunks import Chunks
from .contexts import Contexts
from .jobs import JobRecords
from .results import Results
from .spending import Spending


class Store:
    """One folder that any number of threads and processes may share. It is made on first use."""

    def __init__(self, folder: Path, user_folder: Path) -> None:
        self.folder = folder
        self.catalog = Catalog(folder, reserve=True)
        self.contexts = Contexts(self.catalog)
        self.chunks = Chunks(self.catalog)
        self.results = Results(self.catalog)
        self.calls = Calls(self.catalog)
        self.spending = Spending(user_folder)
        self.work = Work(self.catalog)
        self.jobs = JobRecords(self.catalog)

    def tidy(self) -> None:
        """Free the files, and the log's copies, of what has been forgotten."""
        self.contexts.sweep()
        self.jobs.sweep()
        self.catalog.scrub()

    def close(self) -> None:
        """Let go of the catalog. The next use opens it again."""
        self.catalog.close()
        self.spending.catalog.close()
