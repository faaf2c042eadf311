"""Hashes of a document's text, one for each block, so that an append leaves most of them as they are."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import xxhash

from ..cancellation import check_cancelled
from ..text.corpus import Entry
from ..text.line_index import Data

BLOCK, _DIGITS = 1 << 24, 32
_READ, _THREADS = 1 << 18, 4


def with_hashes(entry: Entry, data: Data) -> Entry:
    """An entry with the hashes that it still lacks."""
    starts = range(entry.start, entry.end, BLOCK)[len(entry.hashes) // _DIGITS :]
    if not starts:
        return entry
    view = memoryview(data)
    hashes = (xxhash.xxh3_128_hexdigest(view[at : min(at + BLOCK, entry.end)]) for at in starts)
    return entry._replace(hashes=entry.hashes + "".join(hashes))


def of_whole_blocks(entry: Entry) -> str:
    """Those of an entry's hashes that still hold once its text has grown."""
    return entry.hashes[: (entry.end - entry.start) // BLOCK * _DIGITS]


def starts_with(path: Path, entry: Entry) -> bool:
    """Whether a file starts with exactly an entry's text. Every byte is compared, on several cores."""
    size = entry.end - entry.start

    def is_same(number: int) -> bool:
        digest, view = xxhash.xxh3_128(), memoryview(bytearray(_READ))
        with path.open("rb", buffering=0) as file:
            left = min(BLOCK, size - file.seek(number * BLOCK))
            while left and (count := file.readinto(view[:left])):
                digest.update(view[:count])
                left -= count
        return digest.hexdigest() == entry.hashes[number * _DIGITS : (number + 1) * _DIGITS]

    pool = ThreadPoolExecutor(_THREADS)
    try:
        for same in pool.map(is_same, range(-(-size // BLOCK))):
            check_cancelled()
            if not same:
                return False
        return True
    finally:
        pool.shutdown(cancel_futures=True)
