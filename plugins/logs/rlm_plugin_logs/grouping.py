"""Putting every line in one group, in a single pass and in bounded memory."""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from rlm_core import Span, line_ends

from .forms import ANY, CALENDAR, CUT, REST, Tokens, crowded_starts, form_of, generalised
from .shapes import LONGEST, MASK, shapes_of
from .tone import SIGNALS, Tone, tone_of, words_of

Key = tuple[Tone, bytes]

_FIRST_REVIEW, _MOST_GROUPS, _GROUP_BYTES, _CACHE_BYTES = 1000, 12_000, 300, 24 << 20


class Groups:
    """Groups are numbered as they appear. One that is merged away points to its heir."""

    def __init__(self) -> None:
        self.live: dict[Key, int] = {}
        self.counts, self.firsts = array("q"), array("q")
        self._heirs = array("i")
        self._holes: dict[tuple[Tone, int], dict[tuple[int, ...], None]] = defaultdict(dict)
        self._depths: dict[Tone, list[int]] = defaultdict(list)
        self._load, self._review_at = 0.0, float(_FIRST_REVIEW)
        # Two caches: by shape, and by a shape's known words, for lines with random words in them.
        self._by_shape: dict[bytes, int] = {}
        self._by_words: dict[tuple[object, ...], int] = {}
        self._known: dict[bytes, bytes] = {}
        self._cached = 0

    def add(self, block: Span) -> NDArray[np.int32]:
        """The group of each line in a block. `heirs` tells what became of those groups."""
        shapes = shapes_of(block)
        numbers = np.fromiter(map(self._by_shape.get, shapes, repeat(-1)), np.int32, len(shapes))
        if (new := np.flatnonzero(numbers < 0)).size:
            starts = np.append(block.start, line_ends(block))[new].tolist()
            numbers[new] = list(map(self._place, [shapes[n] for n in new.tolist()], starts))
        np.add.at(np.frombuffer(self.counts, np.int64), numbers, 1)
        if self._load > self._review_at:
            self.review()
        if self._cached > _CACHE_BYTES:
            self._forget()
        return numbers

    def review(self) -> None:
        """Merge groups that differ only in values, and if too many remain, those that start alike."""
        while self._merge(self._wildcard_forms()):
            pass
        for most in (3, 100, np.inf):
            if self._load > _MOST_GROUPS * (1 if most == 3 else 0.75):
                self._merge(self._open_forms(most), most)
        self._review_at = min(max(self._load * 2, _FIRST_REVIEW), self._load + _MOST_GROUPS / 2)
        words = {word for _, form in self.live for word in words_of(form.replace(CUT, b""))}
        self._known = {word: word for word in (*words, *SIGNALS, *CALENDAR, MASK)}
        self._forget()

    def heirs(self) -> NDArray[np.int32]:
        """For every group there has been, the live group that holds its lines."""
        heirs = np.array(self._heirs, np.int32)
        while (heirs[heirs] != heirs).any():
            heirs = heirs[heirs]
        return heirs

    def _place(self, shape: bytes, offset: int) -> int:
        if (number := self._by_shape.get(shape)) is not None:
            return number
        words = words_of(shape[:LONGEST])
        outline = (shape.count(b" "), *map(self._known.get, words))
        if (number := self._by_words.get(outline)) is None:
            key = tone_of(words), form_of(shape)
            if key not in self.live and (wider := self._wider(key)):
                key = wider
                self._by_words[outline] = self.live[key]
                self._cached += 8 * len(outline) + 150
            number = self._group(key, offset)
        self._by_shape[shape] = number
        self._cached += len(shape) + 100
        return number

    def _group(self, key: Key, offset: int) -> int:
        if key not in self.live:
            self.live[key] = len(self._heirs)
            self._heirs.append(len(self._heirs))
            self.counts.append(0)
            self.firsts.append(offset)
            self._load += _weight(key)
        return self.live[key]

    def _wider(self, key: Key, *, open_ended: bool = True) -> Key | None:
        """Another live form that covers this one."""
        tone, tokens = key[0], key[1].split(CUT)
        for holes in () if tokens[-1] == REST else self._holes.get((tone, len(tokens)), ()):
            blanked = tokens.copy()
            for place in holes:
                blanked[place] = ANY
            if (wider := (tone, CUT.join(blanked))) in self.live and wider != key:
                return wider
        for depth in self._depths.get(tone, ()) if open_ended else ():
            if (wider := (tone, CUT.join([*tokens[:depth], REST]))) in self.live:
                return wider if wider != key else None
        return None

    def _wildcard_forms(self) -> Iterator[Key]:
        alike = defaultdict(list)
        for tone, form in self.live:
            if not form.endswith(REST):
                alike[tone, form.count(CUT) + 1].append(form)
        for (tone, length), forms in alike.items():
            for tokens in generalised([tuple(form.split(CUT)) for form in forms]):
                self._holes[tone, length][tuple(n for n, t in enumerate(tokens) if t == ANY)] = None
                yield tone, CUT.join(tokens)

    def _open_forms(self, most: float) -> Iterator[Key]:
        rows: dict[Tone, list[Tokens]] = defaultdict(list)
        for (tone, form), number in self.live.items():
            if self.counts[number] <= most:
                rows[tone].append(tuple(form.split(CUT)))
        crowd = max(2, len(self.live) // (12 if most == 3 else 100))
        for tone, own in rows.items():
            for start in crowded_starts(own, crowd):
                self._depths[tone] = sorted({*self._depths[tone], len(start)}, reverse=True)
                yield tone, CUT.join([*start, REST])

    def _merge(self, wider: Iterator[Key], most: float = 0) -> bool:
        """Add these forms, and fold into them what they cover. True if fewer groups remain.

        An open-ended form takes only groups of at most `most` lines.
        """
        before, fresh = len(self.live), list(wider)
        for key in fresh:
            self._group(key, np.iinfo(np.int64).max)
        for key, number in list(self.live.items()) if fresh else ():
            count = self.counts[number]
            if into := self._wider(key, open_ended=0 < count <= most):
                heir = self._heirs[self.live.pop(key)] = self.live[into]
                self.counts[heir] += count
                self.firsts[heir] = min(self.firsts[heir], self.firsts[number])
        self.live = {key: number for key, number in self.live.items() if self.counts[number]}
        self._load = sum(map(_weight, self.live))
        return len(self.live) < before

    def _forget(self) -> None:
        self._by_shape.clear()
        self._by_words.clear()
        self._cached = 0


def _weight(key: Key) -> float:
    """A long form counts as several groups, so that their number bounds their memory."""
    return max(1, len(key[1]) / _GROUP_BYTES)
