"""OOLONG-style and OOLONG-Pairs-style: questions that need the label of every record."""

import random
from collections import Counter
from collections.abc import Iterator
from datetime import date, timedelta
from functools import partial
from itertools import combinations
from pathlib import Path

from rlm_core import Corpus, count_tokens

from ..scoring import count_score, label_score, pairs_score
from .case import Case, Family, create_file
from .labelled_texts import labelled

LINE = "Date: {day} || User: {user} || Instance: {text}"
KINDS = "Each instance is of one of these kinds: {kinds}. "
COUNT = "How many instances are of the kind '{a}'?"
COUNT_OF_USER = "How many instances from user {user} are of the kind '{a}'?"
COMPARE = "Which kind is more common, '{a}' or '{b}'?"
COMMONEST = "Which kind is the most common?"
PAIRS = (
    "List all pairs of users who both have an instance of the kind '{a}' and an instance of the "
    "kind '{b}'. Write each pair as (id, id)."
)
_DAYS = [str(date(2024, 1, 1) + timedelta(number)) for number in range(731)]
_USERS, _QUALIFIED, _STRETCHES = 40, 8, 8


class _Records(Family):
    def __init__(self, data: Corpus | None = None) -> None:
        super().__init__(data)
        self.labels = labelled(data)
        self._texts: dict[str, list[tuple[str, int]]] = {}
        for text, label in self.labels.items():
            size = count_tokens(LINE.format(day=_DAYS[0], user=1000, text=text) + "\n")
            self._texts.setdefault(label, []).append((text, size))
        self._kinds = sorted(self._texts)
        self._preamble = KINDS.format(kinds=", ".join(self._kinds))

    def _line(self, rng: random.Random, user: str, kind: str) -> tuple[str, int]:
        text, size = rng.choice(self._texts[kind])
        return LINE.format(day=rng.choice(_DAYS), user=user, text=text) + "\n", size


class Oolong(_Records):
    """Seeds take turns at a count, a comparison, a count for one user, and the commonest kind."""

    title = "OOLONG-style"

    def write(self, folder: Path, tokens: int, seed: int) -> Case:
        """The mix of kinds changes eight times, so the start says little about the whole."""
        rng, counts, used = self.rng(tokens, seed), Counter[tuple[str, str]](), 0
        users = _users(rng)
        with create_file(folder / "records.txt") as file:
            for stretch in range(1, _STRETCHES + 1):
                kinds = _random_kinds(rng, self._kinds)
                while used < tokens * stretch // _STRETCHES:
                    line, size = self._line(rng, user := rng.choice(users), kind := next(kinds))
                    file.write(line)
                    counts[user, kind] += 1
                    used += size
            totals = Counter(kind for _, kind in counts.elements())
            leader = totals.most_common(1)[0][0]
            file.write(self._line(rng, users[0], leader)[0])  # So that there is no tie for first.
        counts[users[0], leader] += 1
        totals[leader] += 1
        return self._case(rng, seed % 4, counts, totals)

    def _case(
        self, rng: random.Random, turn: int, counts: Counter[tuple[str, str]], totals: Counter[str]
    ) -> Case:
        user, a = rng.choice(sorted(counts))
        if turn in (0, 2):
            count = counts[user, a] if turn else totals[a]
            question = (COUNT_OF_USER if turn else COUNT).format(user=user, a=a)
            score = partial(count_score, truth=count, given=user if turn else "")
            return Case(self._preamble + question, str(count), score)
        a = rng.choice(self._kinds)
        b = rng.choice([kind for kind in self._kinds if totals[kind] != totals[a]])
        question, rivals = (COMMONEST, self._kinds) if turn == 3 else (COMPARE, [a, b])
        truth = max(rivals, key=totals.__getitem__)
        score = partial(label_score, truth=truth, labels=rivals)
        return Case(self._preamble + question.format(a=a, b=b), truth, score)


class Pairs(_Records):
    """At any size 8 of the 40 users qualify, which makes 28 pairs."""

    title = "OOLONG-Pairs-style"

    def write(self, folder: Path, tokens: int, seed: int) -> Case:
        """Each user has one of the two kinds freely; 8 get a single record of the other, anywhere."""
        rng, used = self.rng(tokens, seed), 0
        users, (a, b) = _users(rng), rng.sample(self._kinds, 2)
        allowed = {
            user: [kind for kind in self._kinds if kind != (a, b)[number % 2]]
            for number, user in enumerate(users)
        }
        planted = sorted(
            (rng.randrange(tokens), user, kind) for user in users[:_QUALIFIED] for kind in (a, b)
        )
        with create_file(folder / "records.txt") as file:
            while used < tokens or planted:
                if planted and planted[0][0] <= used:
                    _, user, kind = planted.pop(0)
                else:
                    kind = rng.choice(allowed[user := rng.choice(users)])
                line, size = self._line(rng, user, kind)
                file.write(line)
                used += size
        pairs = list(combinations(sorted(users[:_QUALIFIED]), 2))
        score = partial(pairs_score, truth=set(map(frozenset, pairs)), users=users)
        truth = " ".join(f"({one}, {other})" for one, other in pairs)
        return Case(self._preamble + PAIRS.format(a=a, b=b), truth, score)


def _users(rng: random.Random) -> list[str]:
    return [str(number) for number in rng.sample(range(3000, 10_000), _USERS)]


def _random_kinds(rng: random.Random, kinds: list[str]) -> Iterator[str]:
    weights = [rng.uniform(0.1, 1) for _ in kinds]
    while True:
        yield from rng.choices(kinds, weights, k=256)
