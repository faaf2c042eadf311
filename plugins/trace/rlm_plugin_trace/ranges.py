"""Stretches of time, or of the source."""

from collections.abc import Iterable
from itertools import pairwise
from math import inf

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


def gaps(ranges: list[Range]) -> list[Range]:
    """The stretches between those of a union."""
    return [(end, start) for (_, end), (start, _) in pairwise(ranges)]


def without(ranges: list[Range], holes: list[Range]) -> list[Range]:
    """What is in one union and not in another."""
    outside = gaps([(-inf, -inf), *ranges, (inf, inf)])
    return gaps(union([*outside, *holes]))


def length(ranges: Iterable[Range]) -> float:
    """Their total size."""
    return sum(end - start for start, end in ranges)


def overlap(ranges: Iterable[Range], start: float, end: float) -> float:
    """How much of a union lies between two points."""
    return sum(min(b, end) - max(a, start) for a, b in ranges if a < end and b > start)
