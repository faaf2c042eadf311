"""Keeping the loop's replies when a job is run again."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import Any

_LOOP_STEPS = "turn", "compact"


class ReplayedTurns:
    """A `ReplyQueue`'s `first_key`, given the key and the label of each earlier call, in order."""

    def __init__(self, earlier: Iterable[tuple[str, dict[str, Any]]]) -> None:
        self._keys_of_step: dict[str, list[str]] = {}
        self._known: set[str] = set()
        self._replayed = Counter[str]()
        for key, label in earlier:
            if _is_turn(label) and key not in (
                keys := self._keys_of_step.setdefault(json.dumps(label), [])
            ):
                keys.append(key)
            self._known.add(key)

    def first_key(self, key: str, label: dict[str, Any]) -> str:
        """A loop's turn is known by its place. A cell may print something else each time, such as
        a set in another order, and the turn after it would then be asked for without end.
        """
        if not _is_turn(label):
            return key
        step = json.dumps(label)
        self._replayed[step] += 1
        earlier = self._keys_of_step.get(step, [])[self._replayed[step] - 1 :]
        return earlier[0] if earlier and key not in self._known else key


def _is_turn(label: dict[str, Any]) -> bool:
    return "turn" in label and label.get("step") in _LOOP_STEPS
