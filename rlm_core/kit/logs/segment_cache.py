"""Keeping what is read from each segment of a log, so that a change redoes only its own segments.

Unlike `by_segment`, this has a file for each value and makes it on demand. So a call reads only the
logs that it needs, one segment at a time, and a refresh copies nothing.
"""

import marshal
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from xxhash import xxh3_64_digest, xxh3_128_hexdigest

from ...text.corpus import Corpus, Span
from ..index_folders import cache_key, index_folder
from ..segments import segments

_VERSION, _WORTH_KEEPING, _CHECKSUM, _MOST_VALUES = 1, 1 << 16, 8, 12
_folders = WeakKeyDictionary[Corpus, Path]()


def kept_for_segment(segment: Span, inputs: object, compute: Callable[[Span], Any]) -> Any:
    """What `compute` gives for one of the `segments`, kept for as long as the context has that text.

    The value must be one that `marshal` can write, and depend only on the text and on `inputs`.
    """
    corpus = segment.corpus
    if corpus.path is None or segment.size < _WORTH_KEEPING:
        return compute(segment)
    if not (folder := _folders.get(corpus)):
        prune = partial(_prune, corpus)
        folder = _folders[corpus] = index_folder(corpus, f"logs{_VERSION}", prune, incremental=True)
    file = folder / f"{_key(segment)}-{cache_key(inputs)}"
    with suppress(OSError):
        data = memoryview(file.read_bytes())
        if data[:_CHECKSUM] == xxh3_64_digest(data[_CHECKSUM:]):  # A crash may have cut it short.
            return marshal.loads(data[_CHECKSUM:])
    written, draft = marshal.dumps(value := compute(segment)), folder / uuid.uuid4().hex
    with suppress(OSError):  # On a full disk the value is only not kept.
        try:
            draft.write_bytes(xxh3_64_digest(written) + written)
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
    return value


def _key(segment: Span) -> str:
    """A file's name is no part of it, since rotation changes that."""
    return xxh3_128_hexdigest(segment.view)


def _prune(corpus: Corpus, folder: Path) -> None:
    """Keep the newest few values of each segment that the text still has."""
    if files := sorted(folder.iterdir(), key=lambda file: -file.stat().st_mtime):
        large = (each for each in segments(corpus.complete()) if each.size >= _WORTH_KEEPING)
        room = dict.fromkeys(map(_key, large), _MOST_VALUES)
        for file in files:
            if room.get(key := file.name.partition("-")[0]):
                room[key] -= 1
            else:
                file.unlink()
