"""What is asked of each record: the prompt, and what counts as a value."""

import json
import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rlm_core import (
    Completion,
    InputError,
    Prompt,
    Request,
    check_schema,
    count_tokens,
    fit_to_schema,
)

# Ids that spell nothing and follow no order, so that a model cannot skip a record and count on.
_LETTERS = "bcdfghjklmnpqrstvwxz"
_LINE = re.compile(
    rf"\W{{0,8}}(?:\d{{1,3}}[.)]\W{{1,8}})?([{_LETTERS}]{{3}})\b[\"'*`\]]{{0,3}}(.+)", re.IGNORECASE
)
_SEPARATOR = re.compile(r"(?:->|=>|[-–—:=,|>→])\s*")  # noqa: RUF001
_SPARSENESS = 100
_TOKENS_PER_ID, _TOKENS_PER_OBJECT = 6, 100


class InvalidValueError(ValueError):
    """Not one of the labels, or not of the schema."""


@dataclass(frozen=True)
class Task:
    """An `instruction`, with `labels` to choose from or a `schema` to fill.

    `header` names a table's columns.
    """

    instruction: str
    labels: Sequence[str] | None = None
    schema: dict[str, Any] | None = None
    header: str = ""

    def check(self) -> None:
        """Refuse a task that no reply could satisfy clearly."""
        if (self.labels is None) == (self.schema is None):
            raise InputError("Give exactly one of `labels` and `schema`.")
        if self.schema is not None:
            check_schema(self.schema)
        elif len(self.labels or ()) < 2 or len(set(self.labels or ())) != len(self.labels or ()):
            raise InputError("Give at least two different `labels`, such as yes and no.")
        elif not all(
            label.strip() == label != "" and label.isprintable() for label in self.labels or ()
        ):
            raise InputError("Each label must be one line, with no space around it.")

    @cached_property
    def goal(self) -> str:
        """What to give for each record."""
        columns = f"The records' columns are: {self.header}\n" if self.header else ""
        lead = "The labels are" if self.labels else "The value must satisfy this JSON Schema"
        shape = json.dumps(self.labels or self.schema, ensure_ascii=False)
        return f"{columns}{self.instruction}\n{lead}: {shape}"

    @cached_property
    def tokens_per_value(self) -> int:
        """Room in a reply for one record."""
        return _TOKENS_PER_ID + (
            max(map(count_tokens, self.labels)) + 2 if self.labels else _TOKENS_PER_OBJECT
        )

    def request(self, items: Mapping[str, str], least_tokens: int = 0) -> Request:
        """The request for some records, by id."""
        what = "its label" if self.labels else "its value as JSON on that same line"
        instruction = (
            f"Each line above is an id and then a record. For each record:\n{self.goal}\n"
            f"Reply with one line for each record: its id, a space, and {what}. Write nothing else."
        )
        listed = "\n".join(f"{name} {text}" for name, text in items.items())
        tokens = max(least_tokens, 32 + len(items) * self.tokens_per_value)
        return Prompt(instruction, tokens, movable=self.goal).about(listed)

    def request_alone(self, text: str, most_tokens: int) -> Request:
        """The request for one record, in a shape that the server enforces, even for a tiny model."""
        schema = {"type": "string", "enum": list(self.labels)} if self.labels else self.schema
        tokens = min(most_tokens, 32 + self.tokens_per_value) if self.labels else most_tokens
        return Prompt(
            f"The text above is one record.\n{self.goal}\nReply with only the JSON value.",
            tokens,
            schema=schema,
            movable=self.goal,
        ).about(text)

    def value(self, given: Any) -> Any:
        """A value as it is stored. Raises `InvalidValueError`."""
        if self.schema is not None:
            value, problem = fit_to_schema(given, self.schema)
            if problem:
                raise InvalidValueError(problem)
            return value
        text = given if isinstance(given, str) else json.dumps(given)
        for label in (
            self._spellings.get(spelling) for spelling in (text, text.strip(), _loose(text))
        ):
            if label is not None:
                return label
        raise InvalidValueError("it is not one of the labels")

    def values_in(self, reply: Completion, ids: Iterable[str]) -> dict[str, Any]:
        """The valid values of a reply. An id that has two different ones has none."""
        found: dict[str, list[Any]] = {name: [] for name in ids}
        # The last line of a cut reply may be the start of another label.
        for line in reply.text.split("\n")[: -1 if reply.cut else None]:
            if (pair := _LINE.match(line.strip())) and (name := pair[1].lower()) in found:
                found[name] += [value for value in self._read(pair[2]) if value not in found[name]]
        return {name: values[0] for name, values in found.items() if len(values) == 1}

    def _read(self, rest: str) -> list[Any]:
        """The value after an id, if there is one. It is tried as it stands first: "-1" may be a label."""
        rest = rest.strip()
        bare = rest[mark.end() :] if (mark := _SEPARATOR.match(rest)) else rest
        bare = bare.rstrip("|, ")
        for text in (rest, bare, bare.strip("[]()") if self.labels else bare):
            with suppress(ValueError, RecursionError):
                return [self.value(text if self.labels else json.loads(text))]
        return []

    @cached_property
    def _spellings(self) -> dict[str, str]:
        """Labels by their own spelling, and by a loose one that no other label shares."""
        labels = self.labels or ()
        loose = Counter(map(_loose, labels))
        return {_loose(x): x for x in labels if loose[_loose(x)] == 1} | {x: x for x in labels}


def with_ids(texts: Sequence[str], salt: int) -> dict[str, str]:
    """Texts under short ids. Another `salt` gives other ids, so a second try is not served from the cache."""
    numbers = random.Random(f"{salt} {texts[0][:99]}").sample(range(len(_LETTERS) ** 3), len(texts))
    return dict(zip((_spelt(number, 3) for number in numbers), texts, strict=True))


def fresh_ids(count: int, taken: set[str]) -> Iterator[str]:
    """Ids that are not `taken`. They are so sparse that a mistyped one is seldom another's."""
    width = 3
    while len(_LETTERS) ** width < _SPARSENESS * (count + len(taken)):
        width += 1
    numbers = random.Random().sample(range(len(_LETTERS) ** width), count + len(taken))
    return (name for number in numbers if (name := _spelt(number, width)) not in taken)


def _spelt(number: int, width: int) -> str:
    return "".join(_LETTERS[number // 20**place % 20] for place in range(width))


def _loose(label: str) -> str:
    return " ".join(label.strip(" \t\"'`*.,").casefold().replace("_", " ").split())
