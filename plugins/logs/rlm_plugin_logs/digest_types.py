"""What a digest consists of. Lines are byte offsets."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from rlm_core import Corpus, index_folder

NORMAL, WARNING, ERROR = range(3)
# A template with at most this many lines is rare.
RARE = 3
# The kinds of error that a rise names.
MOST_RISEN = 4
# Masked values that some lines share, and how many of those lines were read.
Same = tuple[list[str], int]


class Template(NamedTuple):
    """`offset` is that of its first line. A `loose` one's lines have only their start in common.

    `repeats` of its lines carry on an error or warning that is already counted. An error's `period`
    is its first and last time.
    """

    text: str
    lines: int
    offset: int
    severity: int
    change: bool
    loose: bool
    repeats: int = 0
    period: Sequence[str] = ()
    same: Same | None = None


class Incident(NamedTuple):
    """From the line at `offset` to that at `last`, `errors` came where `expected` were usual.

    `period` has the times of those lines, and `risen` the (template, count) of each kind that rose.
    `same` goes with the first of `risen`.
    """

    offset: int
    last: int
    errors: int
    expected: int
    period: Sequence[str]
    risen: Sequence[Sequence[int]]
    same: Sequence[Same | None]


class Change(NamedTuple):
    """A line of template number `template` that came before incident number `incident`, or its end."""

    template: int
    offset: int
    incident: int
    first: bool
    at_end: bool = False


class Digest(NamedTuple):
    """Templates are in order of their counts; incidents and changes, of their weight."""

    templates: list[Template]
    incidents: list[Incident]
    changes: list[Change]


def digest_of(corpus: Corpus) -> Digest:
    """The digest of a corpus. That of a whole stored context is computed only once."""

    def compute(scratch: Path | None) -> Digest:
        from .analysis import analyse  # noqa: PLC0415

        return analyse(corpus, scratch)

    def build(folder: Path) -> None:
        (folder / "digest.json").write_text(json.dumps(compute(folder)), "ascii")

    if corpus.path is None or corpus.complete() is not corpus:
        return compute(None)
    # The names say which files are one log.
    names = crc32(ascii([entry.source for entry in corpus.entries[1:] and corpus.entries]).encode())
    saved = index_folder(corpus, f"digest-4-{names:x}", build) / "digest.json"
    templates, incidents, changes = json.loads(saved.read_bytes())
    return Digest(
        [Template(*row) for row in templates],
        [Incident(*row) for row in incidents],
        [Change(*row) for row in changes],
    )
