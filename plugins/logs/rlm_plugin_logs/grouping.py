"""Putting every line in one group, in a single pass and in bounded memory."""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from itertools import repeat
from string import punctuation

import numpy as np
from numpy.typing import NDArray

from rlm_core import Span, line_ends

from .event_stream import Numbers
from .masking import LONGEST, MASK, Masked
from .patterns import (
    ANY,
    CALENDAR,
    CUT,
    REST,
    Tokens,
    common_prefixes,
    names_under,
    pattern_of,
    with_wildcards,
    wording_of,
)

# A mark for the level, and any HTTP status. Lines that differ in these never share a group.
Traits = tuple[bytes, ...]
Key = tuple[Traits, bytes]

MARKS = (b"", b"\x05", b"\x06")
_STATUSES = frozenset(b"%d" % status for status in range(400, 600))
_SPACES = bytes.maketrans(punctuation.encode(), b" " * len(punctuation))

_FIRST_REVIEW, _MOST_GROUPS, _GROUP_BYTES, _CACHE_BYTES = 1000, 12_000, 300, 24 << 20
_FEWEST_WORDS = 4


class Groups:
    """Groups are numbered as they appear. One that is merged away points to the one that took it."""

    def __init__(self) -> None:
        self.live: dict[Key, int] = {}
        self.counts, self.firsts = array("q"), array("q")
        self._merged_into = array("i")
        self._wildcards: dict[tuple[Traits, int], dict[tuple[int, ...], None]] = defaultdict(dict)
        self._prefix_lengths: dict[Traits, list[int]] = defaultdict(list)
        self._names: set[bytes] = set()
        self._load, self._review_at = 0.0, float(_FIRST_REVIEW)
        # Two caches: by masked line, and by its known words, for lines with random words in them.
        self._by_line: dict[bytes, int] = {}
        self._by_words: dict[tuple[object, ...], int] = {}
        self._known: dict[bytes, bytes] = {}
        self._cached = 0

    def add(self, block: Span, masked: Masked, levels: Numbers, shift: int) -> NDArray[np.int32]:
        """The group of each line in a block. `merged_into` tells what became of those groups.

        `levels` begin with those of its lines, and `shift` is added to the offsets in `firsts`.
        """
        texts, places = masked[0], np.frombuffer(masked[1], np.int32)
        # Only the first line with each text and level is looked up.
        rows, codes = np.arange(len(places)), places * len(MARKS) + levels[: len(places)]
        table = np.empty(len(MARKS) * len(rows), np.int32)
        table[codes[::-1]] = rows[::-1]
        firsts = np.flatnonzero(table[codes] == rows)
        pairs = zip(levels[firsts].tolist(), places[firsts].tolist(), strict=True)
        lines = [MARKS[level] + texts[place] for level, place in pairs]
        found = np.fromiter(map(self._by_line.get, lines, repeat(-1)), np.int32, len(lines))
        if (new := np.flatnonzero(found < 0)).size:
            starts = (np.append(block.start, line_ends(block))[firsts[new]] + shift).tolist()
            found[new] = list(map(self._assign, [lines[n] for n in new.tolist()], starts))
        table[codes[firsts]] = found
        numbers: NDArray[np.int32] = table[codes]
        np.add.at(np.frombuffer(self.counts, np.int64), numbers, 1)
        if self._load > self._review_at:
            self.review()
        if self._cached > _CACHE_BYTES:
            self._clear_caches()
        return numbers

    def review(self) -> None:
        """Merge groups that differ only in values, and if too many remain, those that start alike."""
        while self._merge(self._wildcard_keys()):
            pass
        for most in (3, 100, np.inf):
            if self._load > _MOST_GROUPS * (1 if most == 3 else 0.75):
                self._merge(self._prefix_keys(most), most)
        self._review_at = min(max(self._load * 2, _FIRST_REVIEW), self._load + _MOST_GROUPS / 2)
        words = {word for _, pattern in self.live for word in _words_of(pattern.replace(CUT, b""))}
        self._known = {word: word for word in (*words, *_STATUSES, *CALENDAR, MASK)}
        self._clear_caches()

    def finish(self) -> None:
        """Review once more, then merge groups that differ only in which values they have.

        A name that proved to be a value in one message is taken for one in the others.
        """
        self.review()
        alike = defaultdict(list)
        for key in sorted(self.live, key=lambda key: -self.counts[self.live[key]]):
            general = CUT.join(ANY if t in self._names else t for t in key[1].split(CUT))
            if (wording := wording_of(general)).count(b" ") >= _FEWEST_WORDS:
                alike[key[0], wording].append((key, general))
        for (largest, general), *others in alike.values():
            for key, _ in others:
                self._fold(key, self.live[largest])
            if others:
                self.live[largest[0], general] = self.live.pop(largest)

    def merged_into(self) -> NDArray[np.int32]:
        """For every group there has been, the live group that holds its lines."""
        targets = np.array(self._merged_into, np.int32)
        while (targets[targets] != targets).any():
            targets = targets[targets]
        return targets

    def _assign(self, masked: bytes, offset: int) -> int:
        if (number := self._by_line.get(masked)) is not None:
            return number
        mark = masked[:1] if masked[:1] in MARKS else b""
        words = _words_of(text := masked[len(mark) : LONGEST])
        outline = (mark, text.count(b" "), *map(self._known.get, words))
        if (number := self._by_words.get(outline)) is None:
            key = (mark, *sorted(_STATUSES.intersection(words))), pattern_of(text)
            if key not in self.live and (wider := self._covering(key)):
                key = wider
                self._by_words[outline] = self.live[key]
                self._cached += 8 * len(outline) + 150
            number = self._group(key, offset)
        self._by_line[masked] = number
        self._cached += len(masked) + 100
        return number

    def _group(self, key: Key, offset: int) -> int:
        if key not in self.live:
            self.live[key] = len(self._merged_into)
            self._merged_into.append(len(self._merged_into))
            self.counts.append(0)
            self.firsts.append(offset)
            self._load += _weight(key)
        return self.live[key]

    def _covering(self, key: Key, *, open_ended: bool = True) -> Key | None:
        """Another live pattern that covers this one."""
        traits, tokens = key[0], key[1].split(CUT)
        for places in () if tokens[-1] == REST else self._wildcards.get((traits, len(tokens)), ()):
            blanked = tokens.copy()
            for place in places:
                blanked[place] = ANY
            if (wider := (traits, CUT.join(blanked))) in self.live and wider != key:
                return wider
        for depth in self._prefix_lengths.get(traits, ()) if open_ended else ():
            if (wider := (traits, CUT.join([*tokens[:depth], REST]))) in self.live:
                return wider if wider != key else None
        return None

    def _wildcard_keys(self) -> Iterator[Key]:
        alike = defaultdict(list)
        for traits, pattern in self.live:
            if not pattern.endswith(REST):
                alike[traits, pattern.count(CUT) + 1].append(tuple(pattern.split(CUT)))
        for (traits, length), tokens in with_wildcards(alike):
            places = tuple(n for n, token in enumerate(tokens) if token == ANY)
            self._wildcards[traits, length][places] = None
            yield traits, CUT.join(tokens)

    def _prefix_keys(self, most: float) -> Iterator[Key]:
        rows: dict[Traits, list[Tokens]] = defaultdict(list)
        for (traits, pattern), number in self.live.items():
            if self.counts[number] <= most:
                rows[traits].append(tuple(pattern.split(CUT)))
        at_least = max(2, len(self.live) // (12 if most == 3 else 100))
        for traits, own in rows.items():
            for start in common_prefixes(own, at_least):
                lengths = {*self._prefix_lengths[traits], len(start)}
                self._prefix_lengths[traits] = sorted(lengths, reverse=True)
                yield traits, CUT.join([*start, REST])

    def _merge(self, wider: Iterator[Key], most: float = 0) -> bool:
        """Add these patterns, and fold into them what they cover. True if fewer groups remain.

        An open-ended pattern takes only groups of at most `most` lines.
        """
        before, fresh = len(self.live), list(wider)
        for key in fresh:
            self._group(key, np.iinfo(np.int64).max)
        for key, number in list(self.live.items()) if fresh else ():
            count = self.counts[number]
            if into := self._covering(key, open_ended=0 < count <= most):
                self._fold(key, self.live[into])
                if len(self._names) < _MOST_GROUPS:
                    self._names.update(names_under(key[1], into[1]))
        self.live = {key: number for key, number in self.live.items() if self.counts[number]}
        self._load = sum(map(_weight, self.live))
        return len(self.live) < before

    def _fold(self, key: Key, target: int) -> None:
        number = self.live.pop(key)
        self._merged_into[number] = target
        self.counts[target] += self.counts[number]
        self.firsts[target] = min(self.firsts[target], self.firsts[number])

    def _clear_caches(self) -> None:
        self._by_line.clear()
        self._by_words.clear()
        self._cached = 0


def _weight(key: Key) -> float:
    """A long pattern counts as several groups, so that their number bounds their memory."""
    return max(1, len(key[1]) / _GROUP_BYTES)


def _words_of(masked: bytes) -> list[bytes]:
    """A masked line's words and masks, without punctuation."""
    return masked.translate(_SPACES).replace(MASK, b" \x01 ").split()
