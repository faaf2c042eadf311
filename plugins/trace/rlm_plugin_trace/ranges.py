"""Stretches of time, or of the source."""

from collections.abc import Iterable

Range = tuple[float, float]


def union(ranges: Iterable[Range]) -> list[Range]:
    """The same stretches in order, with those that touch made one."""
    joined: list[Range] = []
    for start, end in sorted(ranges):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined


def without(ranges: list[Range], holes: list[Range]) -> list[Range]:
    """What is in one union and not in another."""
    left: list[Range] = []
    waiting = holes[::-1]
    for first, end in ranges:
        start = first
        while waiting and waiting[-1][0] < end:
            left.append((start, waiting[-1][0]))
            start = max(start, waiting[-1][1])
            if start > end:
                break
            waiting.pop()
        left.append((start, end))
    return [(start, end) for start, end in left if start < end]


def length(ranges: Iterable[Range]) -> float:
    """Their total size."""
    return sum(end - start for start, end in ranges)


def overlap(ranges: Iterable[Range], start: float, end: float) -> float:
    """How much of a union lies between two points."""
    return sum(min(b, end) - max(a, start) for a, b in ranges if a < end and b > start)
