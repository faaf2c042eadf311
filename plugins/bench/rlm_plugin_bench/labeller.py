"""A simulated model that gives texts the labels that it has been told."""

import json
import random
from collections.abc import Callable
from dataclasses import dataclass, field

from rlm_core import Request, UnavailableError, unfence


@dataclass
class Labeller:
    """`label_of` takes a text and the prompt's task. `asked` has each text that it was shown.

    It drops, repeats, moves and invents the share `careless` of the ids each, and fails twice
    that share of the calls.
    """

    label_of: Callable[[str, str], str]
    careless: float = 0
    asked: set[str] = field(default_factory=set)
    _rng: random.Random = field(default_factory=lambda: random.Random(0))

    def __call__(self, request: Request) -> str:
        """The reply to a request for one label, or for those of a batch."""
        if self._rng.random() < 2 * self.careless:
            raise UnavailableError("A simulated failure.")
        shown, task = unfence(request.messages[0].content) or ("", "")
        if request.schema:
            return json.dumps(self._label(shown, task))
        lines: list[str] = []
        for name, _, text in (line.partition(" ") for line in shown.split("\n")):
            drops, repeats, invents, moves = (self._rng.random() < self.careless for _ in range(4))
            label = self._label(text, task)
            lines += [f"{name} {label}"] * (0 if drops else 1 + repeats)
            if invents:
                lines.append(f"{''.join(self._rng.choices('aeiou', k=3))} {label}")
            if moves and lines:
                lines.insert(self._rng.randrange(len(lines)), lines.pop())
        return "\n".join(lines)

    def _label(self, text: str, task: str) -> str:
        self.asked.add(text)
        return self.label_of(text, task)
