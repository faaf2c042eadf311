"""What the caller is told of a load."""

from collections import Counter
from collections.abc import Sequence
from heapq import nlargest
from typing import Any

from ..store.draft import SkippedItem
from ..text.corpus import Entry

# Of the files that were skipped for one kind of reason, so many are named at first.
EXAMPLES = 3
_MOST_ENCODINGS = 5


def kind_of(reason: str) -> str:
    """A reason without its advice, and without the name that it may end with."""
    return reason.partition(";")[0].partition(" to '")[0]


def skipped_rows(omitted: Sequence[SkippedItem]) -> list[dict[str, str]]:
    """What a load left out, as replies show it: a few for each reason first, the rarest leading."""
    counts, seen = Counter(kind_of(omission.reason) for omission in omitted), Counter[str]()

    def rank(omission: SkippedItem) -> tuple[bool, int]:
        seen[kind_of(omission.reason)] += 1
        return seen[kind_of(omission.reason)] > EXAMPLES, counts[kind_of(omission.reason)]

    return [{"source": o.source, "reason": o.reason} for o in sorted(omitted, key=rank)]


def by_reason(omitted: Sequence[SkippedItem]) -> dict[str, int]:
    """How many things were left out for each of the commonest reasons."""
    return dict(Counter(kind_of(omission.reason) for omission in omitted).most_common(10))


def notes(entries: Sequence[Entry], omitted: Sequence[SkippedItem], reused: int) -> dict[str, Any]:
    """The keys that tell how it was read. Those with nothing to tell are left out."""
    others = [(entry.source, entry.encoding) for entry in entries if entry.encoding != "utf-8"]
    loaders = Counter(entry.loader for entry in entries if entry.loader)
    damaged = nlargest(EXAMPLES, entries, key=lambda entry: entry.undecodable)
    told = {
        "converted": dict(loaders.most_common()),
        "encodings": dict(others[:_MOST_ENCODINGS]),
        "encodings_total": len(others) if others[_MOST_ENCODINGS:] else 0,
        "undecodable": sum(entry.undecodable for entry in entries),
        "undecodable_in": [entry.source for entry in damaged if entry.undecodable and entries[1:]],
        "reused": reused,
        "skipped_total": len(omitted),
        "skipped_by_reason": by_reason(omitted) if omitted[EXAMPLES:] else {},
    }
    return {key: note for key, note in told.items() if note}
