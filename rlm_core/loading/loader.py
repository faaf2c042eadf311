"""What a loader takes and gives."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeVar

from ..text.decoding import Decoded

_F = TypeVar("_F", bound=Callable[..., Any])


@dataclass(frozen=True)
class File:
    """A file to read. `stream` is seekable and at its start.

    `path` is the file on disk that this is, or that holds it. `raw` says that the user wants text
    formats as they are, and `among_code` that it is loaded as part of a source tree. `most_bytes` is
    the most that it may expand to, and `scratch` is a private folder for temporary files. An archive
    that knows how many files it holds tells `expect`, which refuses too many at once. A loader that
    also reads another file tells `watch` first, whether or not that exists, so that a change to it is
    noticed. `ocr` gives the text of each frame of an image file; it is None without an OCR engine.
    """

    source: str
    stream: IO[bytes]
    path: Path | None
    raw: bool
    encoding: str | None
    most_bytes: int
    scratch: Path
    expect: Callable[[int], None]
    watch: Callable[[Path], None] = lambda _: None
    ocr: Callable[[bytes], Sequence[str]] | None = None
    among_code: bool = False

    def text(self) -> str:
        """Its bytes as text, decoded as any plain file is."""
        return b"".join(Decoded(self.stream, self.encoding)).decode()


@dataclass(frozen=True)
class Extracted:
    """A document's text, in pieces of whole lines. If `paged`, each piece is a page.

    `part` names one of several documents in a file, such as a sheet. `kind` is the text's content
    type, where its source's name would mislead.
    """

    pieces: Iterable[str]
    paged: bool = False
    part: str | None = None
    kind: str | None = None


@dataclass(frozen=True)
class Member:
    """A file inside another, which is read like any other. It need not be seekable.

    With no `name`, it is the outer file itself without its compression.
    """

    stream: IO[bytes]
    name: str | None = None


@dataclass(frozen=True)
class Skipped:
    """Something that a loader leaves out: a member or `part` of the file, or some of its content."""

    reason: str
    part: str | None = None


Loaded = Iterable[Extracted | Member | Skipped] | None
"""What a loader returns. None has the file read as plain text."""


def loads(*suffixes: str, magic: Sequence[bytes | tuple[int, bytes]] = ()) -> Callable[[_F], _F]:
    """Say which files a loader reads: those whose name ends so, or else that have some `magic`.

    That is bytes at the start, or an offset and the bytes there.
    """

    def mark(function: _F) -> _F:
        marks = [(0, item) if isinstance(item, bytes) else item for item in magic]
        vars(function).update(suffixes=suffixes, magic=marks)
        return function

    return mark
