"""What the `regex` chunker runs in a pattern's worker process. It imports nothing from rlm."""

from re import Pattern


def match_starts(
    pattern: Pattern[str], text: str, position: int, offset: int, stop: int
) -> tuple[list[int], int]:
    """The byte offsets before `stop` at which matches start, and the one where the last ends.

    The search begins at `text[position]`, whose byte offset is `offset`.
    """
    starts, end = [], offset
    for found in pattern.finditer(text, position):
        offset += len(text[position : found.start()].encode())
        if offset >= stop:
            break
        starts.append(offset)
        position, end = found.start(), offset + len(found[0].encode())
    return starts, end
