"""What a task family takes and gives."""

import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, TextIO

from rlm_core import Corpus


@dataclass(frozen=True)
class Case:
    """A question about an input that has been written, its true answer, and the scorer."""

    question: str
    truth: str
    score: Callable[[str], float]


class Family:
    """A generator of cases, from its own text or from the user's `data`.

    `labels` has the kind of each record that it may use. It is the same for every case.
    """

    title: ClassVar[str]
    labels: Mapping[str, str] = {}

    def __init__(self, data: Corpus | None = None) -> None:
        self.data = data

    def write(self, folder: Path, tokens: int, seed: int) -> Case:
        """Fill a folder with about so many tokens. The same arguments give the same bytes."""
        raise NotImplementedError

    def rng(self, tokens: int, seed: int) -> random.Random:
        """The source of chance for one case."""
        return random.Random(f"{self.title} {tokens} {seed}")


def create_file(path: Path) -> TextIO:
    """A new text file, with the same bytes on every system."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.open("w", encoding="utf-8", newline="\n")
