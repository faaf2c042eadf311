"""What every operation works with: the settings, the plugins and the store."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from .loading.access import Access
from .loading.sources import Sources, read_sources
from .registry import Registry
from .settings import Settings
from .store import Store
from .text.chunking import ContractError, checked_chunks
from .text.corpus import Corpus, Span
from .text.matching import Matches

# The keys of a load's reply that say what could not be read as it stood.
NOTES = ("skipped", "encodings", "undecodable")


@dataclass(frozen=True)
class Runtime:
    """One store, seen with one caller's rights."""

    settings: Settings
    registry: Registry
    store: Store
    access: Access

    def load(self, sources: Sources, name: str | None, job_id: str | None = None) -> dict[str, Any]:
        """Store some input as a context. Until it is whole, the name keeps its old text."""
        with self.store.contexts.draft() as draft:
            report = read_sources(draft, sources, self.access)
            encodings = {e.source: e.encoding for e in draft.entries if e.encoding != "utf-8"}
            undecodable = sum(entry.undecodable for entry in draft.entries)
            notes = {"encodings": encodings, "undecodable": undecodable}
            summary = self.store.contexts.save(draft, name, job_id)
        return summary | report | {key: note for key, note in notes.items() if note}

    def chunk(self, corpus: Corpus, chunker: str, options: Mapping[str, Any]) -> Iterator[Span]:
        """The chunks of every document, checked."""
        component = self.registry.get("chunkers", chunker)
        with component.blamed():
            valid = component.options.validate(options)
            try:
                for document in corpus.documents():
                    yield from checked_chunks(document, component.function(document, **valid))
            except ContractError as error:
                raise component.fault(str(error)) from None

    @contextmanager
    def match(
        self, corpus: Corpus, filter: str, query: str, options: Mapping[str, Any]
    ) -> Iterator[Matches]:
        """A filter's matches. They are lazy, so use them inside the block."""
        component = self.registry.get("filters", filter)
        with component.blamed():
            yield component.call(corpus, query, options=options)
