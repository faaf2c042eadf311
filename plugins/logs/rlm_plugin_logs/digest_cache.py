"""Keeping a digest on disk beside its context."""

import json
from pathlib import Path
from zlib import crc32

from rlm_core import Corpus, index_folder

from .digest_types import Change, Digest, Incident, Template


def digest_of(corpus: Corpus) -> Digest:
    """The digest of a corpus. That of a whole stored context is computed only once."""

    def compute(scratch: Path | None) -> Digest:
        from .analysis import analyse  # noqa: PLC0415 - It loads numpy, which is slow.

        return analyse(corpus, scratch)

    def build(folder: Path) -> None:
        (folder / "digest.json").write_text(json.dumps(compute(folder)), "ascii")

    if corpus.path is None or corpus.complete() is not corpus:
        return compute(None)
    # File names decide which files form one log, so with several files they are part of the key.
    names = [entry.source for entry in corpus.entries] if len(corpus.entries) > 1 else []
    folder = index_folder(corpus, f"digest-4-{crc32(ascii(names).encode()):x}", build)
    templates, incidents, changes = json.loads((folder / "digest.json").read_bytes())
    return Digest(
        [Template(*row) for row in templates],
        [Incident(*row) for row in incidents],
        [Change(*row) for row in changes],
    )
