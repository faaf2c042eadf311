"""The `path` and `lines` filters, which choose lines by where they are."""

import re
from collections.abc import Iterator

from rlm_core import LINE_BITS, Corpus, Hits, InputError, glob_matcher, line_ends

_RANGE = re.compile(r"(\d{1,15})?(?:(-|–|\.\.|:)(\d{1,15})?)?")  # noqa: RUF001


def path(corpus: Corpus, query: str, /) -> Iterator[Hits]:
    """Select every line of the documents whose path matches a glob, such as src/**/*.py."""
    matches = glob_matcher([query])
    for document in corpus.documents():
        entry = document.entry
        # The lines of a timeline have several sources.
        wanted = [n for n, source in enumerate([entry.source, *entry.sources]) if matches(source)]
        for block in document.whole.blocks() if wanted else ():
            offsets = line_ends(block) - 1
            if entry.sources and wanted[0]:
                import numpy as np  # noqa: PLC0415

                offsets = offsets[np.isin(np.asarray(block.numbers()) >> LINE_BITS, wanted)]
            yield Hits(offsets.tolist())


def lines(corpus: Corpus, query: str, /) -> Iterator[Hits]:
    """Select lines by their numbers in each source file, with ranges such as 1-50,900-."""
    import numpy as np  # noqa: PLC0415

    ranges = [_range(part) for part in query.replace(" ", "").split(",")]
    for document in corpus.documents():
        for block in document.whole.blocks():
            ends = line_ends(block)
            numbers = np.asarray(block.numbers()) % (1 << LINE_BITS)
            chosen = np.any([(first <= numbers) & (numbers <= last) for first, last in ranges], 0)
            yield Hits((ends[chosen] - 1).tolist())


def _range(text: str) -> tuple[int, int]:
    found = _RANGE.fullmatch(text)
    if found and (found[1] or found[3]):
        first = int(found[1] or 1)
        last = int(found[3]) if found[3] else 2**62 if found[2] else first
        if 1 <= first <= last:
            return first, last
    raise InputError(f"'{text}' is not a range such as 100-200, 100-, -200 or 7. Lines start at 1.")
