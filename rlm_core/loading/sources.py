"""Reading the caller's input into a draft."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from ..errors import InputError, NotFoundError, UnreadableError
from ..store.draft import Draft
from ..text.corpus import Entry
from ..text.decoding import Decoded, normalise
from .access import Access
from .freshness import stamp_of


@dataclass(frozen=True)
class Sources:
    """What to load: `content` under the name `label`, or `paths`, where "-" is standard input."""

    label: str = "text"
    content: str | None = None
    paths: Sequence[str] = ()
    encoding: str | None = None


def read_sources(draft: Draft, sources: Sources, access: Access) -> dict[str, Any]:
    """Fill a draft, and report what the caller should know about the reading."""
    paths = sources.paths
    if sources.content is None and not paths and access.piped:
        paths = ["-"]
    if (sources.content is None) == (not paths):
        raise InputError("Give exactly one of `path` and `content`.")
    if sources.content is not None:
        draft.add(Entry(sources.label), [normalise(sources.content)])
    for given in dict.fromkeys(paths):
        try:
            with _opened(given, access, draft) as (entry, file):
                text = Decoded(file, sources.encoding)
                draft.add(entry, text)
        except (FileNotFoundError, NotADirectoryError):
            where = access.absolute(given)
            raise NotFoundError(f"There is no file {where}. Text goes in `content`.") from None
        except (OSError, UnreadableError) as error:
            raise UnreadableError(f"Cannot read {given}: {error}.") from None
        draft.entries[-1] = draft.entries[-1]._replace(
            encoding=text.encoding, undecodable=text.undecodable
        )
    if paths == ["-"] and not draft.size:
        raise InputError("Standard input was empty. Give a path, or pipe some text in.")
    return {"skipped": []}


@contextmanager
def _opened(given: str, access: Access, draft: Draft) -> Iterator[tuple[Entry, IO[bytes]]]:
    if given == "-" and access.stdin:
        with _spooled(access.stdin, draft.folder) as file:
            yield Entry("stdin"), file
        return
    path = access.check(access.absolute(given))
    if path.exists() and not path.is_file() and access.allowed is not None:
        raise UnreadableError("it is not a regular file")
    with path.open("rb") as file:
        if path.is_file():
            yield Entry(given, file=str(path), stamp=stamp_of(os.fstat(file.fileno()))), file
        else:
            with _spooled(file, draft.folder) as copy:
                yield Entry(given), copy


@contextmanager
def _spooled(stream: IO[bytes], folder: Path) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile(dir=folder) as file:
        shutil.copyfileobj(stream, file, 1 << 20)
        yield file
