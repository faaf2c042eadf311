"""Keeping templates, digests and comparisons on disk beside their context.

What computes them loads numpy, which is slow, so it is imported only when it is needed.
"""
# ruff: noqa: PLC0415

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import TypeAdapter

from rlm_core import Corpus, added_formats, cache_key, index_folder

from .digest_types import Comparison, Digest, Template

if TYPE_CHECKING:
    from .event_stream import Numbers
    from .templates import Log

T = TypeVar("T")

_VERSION = 6


def line_templates(
    corpus: Corpus, logs: "Sequence[Log] | None" = None
) -> tuple[list[Template], "Numbers"]:
    """The digest's templates, and for each line of the corpus's documents the place of its own."""
    import numpy as np

    from .templates import find_templates, read_logs

    def compute() -> tuple[list[Template], "Numbers"]:
        templates, (numbers,) = find_templates((corpus, logs or read_logs(corpus)))
        return templates, numbers

    def build(folder: Path) -> None:
        templates, numbers = compute()
        (folder / "kept.json").write_bytes(_adapter(list[Template]).dump_json(templates))
        np.save(folder / "lines.npy", numbers.astype(np.min_scalar_type(len(templates))))

    if not (folder := _folder(corpus, "templates", build)):
        return compute()
    templates = _adapter(list[Template]).validate_json((folder / "kept.json").read_bytes())
    return templates, np.load(folder / "lines.npy")


def digest_of(corpus: Corpus) -> Digest:
    """The digest of a corpus."""

    def compute() -> Digest:
        from .analysis import analyse
        from .masking import masking_ahead
        from .templates import read_logs

        with masking_ahead(corpus):
            logs = read_logs(corpus)
        return analyse(corpus, logs, *line_templates(corpus, logs))

    return _kept(corpus, "digest", Digest, compute)


def comparison_of(corpus: Corpus, baseline: Corpus, baseline_hash: str) -> Comparison:
    """How a corpus differs from another."""

    def compute() -> Comparison:
        from .comparison import compare

        return compare(corpus, baseline)

    return _kept(corpus, f"comparison-{_key(baseline, baseline_hash)}", Comparison, compute)


def _kept(corpus: Corpus, name: str, kind: type[T], compute: Callable[[], T]) -> T:
    def build(folder: Path) -> None:
        (folder / "kept.json").write_bytes(_adapter(kind).dump_json(compute()))

    if not (folder := _folder(corpus, name, build)):
        return compute()
    kept: T = _adapter(kind).validate_json((folder / "kept.json").read_bytes())
    return kept


def _folder(corpus: Corpus, name: str, build: Callable[[Path], None]) -> Path | None:
    """Only what is found for a whole stored context is kept."""
    if corpus.path is None or corpus.complete() is not corpus:
        return None
    return index_folder(corpus, f"{name}-{_VERSION}-{_key(corpus)}", build)


def _key(corpus: Corpus, *more: str) -> str:
    """Besides the text, these decide what its events are, and which files form one log."""
    names = [(e.source, e.start, e.kind, e.sources, e.options) for e in corpus.entries]
    return cache_key(names, added_formats(), more)


_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)
