"""The part of a search that runs in a pattern's worker process."""

import mmap
import re
from typing import Any

# A block over this size ends in an enormous line. It is mapped; reading is faster for the others.
LONG_LINE = 1 << 21

# Its start and end, whether it is all ASCII, and the stretches of its lines that are JSON.
Block = tuple[int, int, bool, list[tuple[int, int]]]


def search_block(
    compiled: re.Pattern[str], pattern: str, wanted: int | None, source: Any, block: Block
) -> Any:
    """`Searcher.scan` on a block of a file or of bytes, with its offsets packed.

    If `wanted` is None, it is `Searcher.locate`.
    """
    from .escaped_strings import locate_escaped, with_escaped  # noqa: PLC0415
    from .search import searcher  # noqa: PLC0415 - Only workers import Hyperscan.

    (start, end, is_ascii, json), data, base = block, source, 0
    if isinstance(source, str):
        with open(source, "rb", 0) as file:  # noqa: PTH123
            if end - start > LONG_LINE:
                data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            else:
                base = file.seek(start)
                data = file.read(end - start)
    search = searcher(compiled, pattern, is_ascii)
    if wanted is None:
        at = search.locate(data, start - base, end - base, base)
        if json and at == start:
            return start + locate_escaped(search, data[start - base : end - base - 1])
        return at
    found, unlisted = search.scan(data, start - base, end - base, base, end if json else wanted)
    if json:
        found = with_escaped(search, data, [(a - base, b - base) for a, b in json], base, found)
    return found.tobytes(), unlisted
