"""Keeping the events of a large document beside its text."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ...text.corpus import Document
from ..formats.log_formats import added_formats
from ..index_folders import cache_key, index_folder
from .model import FACTS, PER_EVENT, Events
from .options import TimeOptions

_VERSION, _WORTH_KEEPING = 1, 1 << 20
_PLACES = ("starts", "ends", "rows", "stops")


def kept(
    document: Document, options: TimeOptions, read: Callable[[], list[Events]]
) -> list[Events]:
    """What `read` gives, which is the events of each of the document's sources."""
    corpus, entry = document.corpus, document.entry
    if not corpus.path or document.whole.size < _WORTH_KEEPING:
        return read()
    logs: list[Events] = []

    def build(folder: Path) -> None:
        logs.extend(read())
        for name in PER_EVENT:
            small = np.min_scalar_type(len(corpus.data)) if name in _PLACES else None
            parts = [getattr(log, name) for log in logs]
            np.save(folder / f"{name}.npy", np.concatenate(parts, dtype=small, casting="unsafe"))
        facts = [
            (log.source, len(log), {name: getattr(log, name) for name in FACTS}) for log in logs
        ]
        (folder / "logs.json").write_text(json.dumps(facts))

    facts = entry[:3], entry.kind, entry.sources, options.time_field, options.date_order
    key = cache_key(*facts, added_formats())
    folder = index_folder(corpus, f"events{_VERSION}-{key}", build)
    if logs:
        return logs
    columns, done = {name: np.load(folder / f"{name}.npy") for name in PER_EVENT}, 0
    columns |= {name: columns[name].astype(np.int64) for name in _PLACES}
    for source, count, facts in json.loads((folder / "logs.json").read_bytes()):
        own = {name: column[done : done + count] for name, column in columns.items()}
        logs.append(
            Events(Document(corpus, entry._replace(source=source)), **own, **facts, options=options)
        )
        done += count
    return logs
