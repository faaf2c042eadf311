"""The part of a search that runs in a pattern's worker process. It imports nothing from rlm."""

import mmap
import re
from typing import Any

# A block over this size ends in an enormous line. It is mapped; reading is faster for the others.
LONG_LINE = 1 << 21


def search_block(
    compiled: re.Pattern[str], pattern: str, method: str, source: Any, block: tuple[int, int, bool]
) -> Any:
    """Call a `Searcher` method on a block of a file or of bytes: (start, end, is it all ASCII)."""
    from .search import searcher  # noqa: PLC0415 - Only workers import Hyperscan.

    (start, end, is_ascii), data, base = block, source, 0
    if isinstance(source, str):
        with open(source, "rb", 0) as file:  # noqa: PTH123
            if end - start > LONG_LINE:
                data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            else:
                base = file.seek(start)
                data = file.read(end - start)
    search = getattr(searcher(compiled, pattern, is_ascii), method)
    return search(data, start - base, end - base, base)
