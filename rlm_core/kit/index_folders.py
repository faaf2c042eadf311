"""Folders in which plugins keep what they have computed from a text."""

import os
import shutil
import traceback
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import xxhash

from ..store import Store
from ..store.disk_space import lack_of_space, store_error
from ..store.file_locks import locked
from ..store.files import (
    EARLIER,
    INCREMENTAL,
    link_files,
    remove_earlier,
    remove_scratch,
    sync_folder,
)
from ..text.corpus import Corpus, Entry
from .formats.file_suffixes import suffix_of

_NO_ROOM = 1 << 20


def index_folder(
    corpus: Corpus, name: str, build: Callable[[Path], None], *, incremental: bool = False
) -> Path:
    """A folder that `build` fills once for this text, and that is deleted with the text.

    Put a version in `name`. The index serves every view of the text, so `build` should cover
    `corpus.complete()`.

    An `incremental` index starts with the files that it had for an earlier version of the context,
    if there are any. They are hard links, so `build` may add and remove files but must change none.
    """
    if corpus.path is None:
        raise ValueError("an index needs a stored context")
    folder = corpus.path.with_name(f"index-{name}")
    if incremental:  # The same text reads differently once its file has another suffix.
        key = cache_key(*map(format_facts, corpus.complete().entries))
        folder = folder.with_name(f"{INCREMENTAL}{name}.{key}")
    if folder.exists():
        return folder
    texts = folder.parent.parent
    with ExitStack() as stack:
        try:
            draft, earlier = stack.enter_context(_scratch(texts)), folder.with_name(EARLIER + name)
            link_files(earlier, draft)
            build(draft)
            _install(draft, folder)
            remove_earlier(earlier)
        except Exception as error:
            # A library that writes in threads of its own may not pass on why they failed.
            full = shutil.disk_usage(texts).free < _NO_ROOM
            traceback.clear_frames(error.__traceback__)  # They keep the builder's files open.
            if (cause := lack_of_space(error)) or full:
                raise store_error(texts.parent, cause or "no space for an index") from error
            raise
    return folder


def cache_key(*facts: object) -> str:
    """A hash of the `repr` of some facts, for the name of something that is computed from them."""
    return xxhash.xxh3_64_hexdigest(ascii(facts).encode())


def format_facts(entry: Entry) -> tuple[object, ...]:
    """What decides how a document is read, besides its text."""
    return suffix_of(entry.source), entry.kind, *entry.pages


@contextmanager
def scratch_folder(store: Store) -> Iterator[Path]:
    """A private folder in the store, for the length of a block. No crash leaves it behind for long."""
    try:
        if not store.contexts.texts.exists():
            with store.transaction():
                store.contexts.texts.mkdir(0o700, exist_ok=True)
        with _scratch(store.contexts.texts) as folder:
            yield folder
    except OSError as error:
        if cause := lack_of_space(error):
            raise store_error(store.folder, cause) from error
        raise


@contextmanager
def _scratch(texts: Path) -> Iterator[Path]:
    """A private folder, which a sweep removes if this process dies."""
    with ExitStack() as stack:
        while True:
            folder = texts / f"scratch-{uuid.uuid4().hex}"
            stack.callback(remove_scratch, folder)
            with suppress(FileNotFoundError):  # A sweep came between making and holding the lock.
                stack.enter_context(locked(folder.with_suffix(".pin"), "wb"))
                break
            texts.stat()
        folder.mkdir(0o700)
        yield folder


def _install(draft: Path, folder: Path) -> None:
    for path in filter(Path.is_file, draft.rglob("*")):
        with suppress(FileNotFoundError), path.open("r+b") as file:
            os.fsync(file)
    sync_folder(draft)
    try:
        draft.rename(folder)
    except OSError:
        if not folder.exists():  # Otherwise another process was quicker.
            raise
