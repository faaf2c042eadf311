"""Deciding whether a reply counts."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import chain, islice
from typing import Any

from pydantic_core import SchemaError, SchemaValidator, core_schema

from ..errors import BadReplyError, RefusalError, TooLongError
from ..text.tokens import count_tokens
from .enum_case import respelled
from .provider import Reply, Request

_THINKING = re.compile(r"(?>\s*<think(?:ing)?>.*?(?:</think(?:ing)?>|\Z))*+", re.DOTALL)
_FIRST_VALUE = re.compile(
    r"\s*+(?>```(?>[a-zA-Z]\w*+)?+\s*+)?+(?=[\d\"\[{-]|(?:true|false|null)\b)"
)
_BRACKET = re.compile(r"[\[{]")
_LINE_END = re.compile(r"\.?[ \t\r]*+(?:\n|```|\Z)")
_DEEPEST, _MOST_RIVALS = 64, 20
_REPEAT = re.compile(r"(.)\1{3,}")


@dataclass(frozen=True)
class Completion:
    """A reply that counts. `value` is its JSON, if a schema was given; `cut` marks unended prose."""

    text: str
    value: Any = None
    cut: bool = False


class RejectedReplyError(BadReplyError):
    """A bad reply, with what was `given`, so that the next try can mend it."""

    def __init__(self, message: str, given: Reply) -> None:
        super().__init__(message)
        self.given = given


def validate_reply(request: Request, reply: Reply) -> Completion:
    """The completion in a reply, or the typed reason why there is none."""
    if reply.stop == "refusal":
        raise RefusalError(f"The model declined to answer. {reply.text[:300]}".strip())
    _require_whole_prompt(request, reply)
    text = (reply.text or "").encode(errors="replace").decode()  # Half a surrogate pair is no text.
    text = text[_after_thinking(text) :].strip()
    if not text:
        spent = ", having spent its output on thinking" if reply.stop == "length" else ""
        raise RejectedReplyError(f"The model's reply was empty{spent}.", reply)
    if request.schema is None:
        return Completion(text, cut=reply.stop == "length")
    try:
        return Completion(text, _value(text, request.schema, cut=reply.stop == "length"))
    except BadReplyError as error:
        raise RejectedReplyError(str(error), reply) from None


def violation(value: Any, schema: dict[str, Any]) -> str | None:
    """How a value breaks a schema, if it does."""
    import jsonschema  # noqa: PLC0415

    if flaw := json_flaw(value):
        return f"$: {flaw}"
    try:
        error = jsonschema.exceptions.best_match(_errors(value, schema))
    except (OverflowError, RecursionError):
        return "$: it is too large or too deep to check"
    return f"{error.json_path}: {error.message[:300]}" if error else None


def fit_to_schema(value: Any, schema: dict[str, Any]) -> tuple[Any, str | None]:
    """A model's value with each label in the schema's own letter case, and its `violation`."""
    if (problem := violation(value, schema)) is None or json_flaw(value):
        return value, problem
    with suppress(OverflowError, RecursionError):
        value = respelled(value, _errors(value, schema), _labels_in(schema))
    return value, violation(value, schema)


def first_json(text: str) -> tuple[Any, int, int]:
    """The JSON that opens a reply, or else that at its first bracket, with its start and end.

    Raises `ValueError` if there is none.
    """
    start = _after_thinking(text)
    if opening := _FIRST_VALUE.match(text, start):
        start = opening.end()
    elif bracket := _BRACKET.search(text, start):
        start = bracket.start()
    value, end = _decoded(text, start)
    return value, start, end


def _errors(value: Any, schema: dict[str, Any]) -> Iterator[Any]:
    import referencing  # noqa: PLC0415

    # With `$schema`, a reference to the root would switch to another validator.
    own = {keyword: rule for keyword, rule in schema.items() if keyword != "$schema"}
    yield from _validator_class()(own, registry=referencing.Registry()).iter_errors(value)


def _labels_in(schema: dict[str, Any]) -> list[Any]:
    """The values of every `enum` and `const`."""
    nodes = [part for level in json_levels(schema) for part in level if isinstance(part, dict)]
    enums = [node["enum"] for node in nodes if isinstance(node.get("enum"), list)]
    return [*chain.from_iterable(enums), *(node.get("const") for node in nodes)]


def _after_thinking(text: str) -> int:
    return found.end() if (found := _THINKING.match(text)) else 0


def _decoded(text: str, start: int) -> tuple[Any, int]:
    try:
        return json.JSONDecoder().raw_decode(text, start)
    except RecursionError:
        raise ValueError from None


def _value(text: str, schema: dict[str, Any], *, cut: bool) -> Any:
    problem = "was cut off by the output limit" if cut else "is not JSON"
    try:
        value, _, end = first_json(text)
    except ValueError:
        raise BadReplyError(f"The model's reply {problem}.") from None
    # "1,234" and "3 of the 10" start with a number that is not the answer. So may a cut "12.".
    unended = cut and type(value) in (int, float) and text[end:] in ("", ".")
    if unended or not (isinstance(value, dict | list) or _LINE_END.match(text, end)):
        raise BadReplyError(f"The model's reply {problem}.")
    value, broken = fit_to_schema(value, schema)
    if broken:
        raise BadReplyError(f"The model's reply does not fit the schema at {broken}.")
    rivals = (fit_to_schema(later, schema) for later in _later(text, end))
    if any(rival != value and not unfit for rival, unfit in rivals):
        raise BadReplyError("The model's reply holds several different values, not one.")
    return value


def _later(text: str, end: int) -> Iterator[Any]:
    """The arrays and objects after a place in a text."""
    for _ in range(_MOST_RIVALS):
        if not (bracket := _BRACKET.search(text, end)):
            return
        end = bracket.end()
        with suppress(ValueError):
            value, end = _decoded(text, bracket.start())
            yield value


@cache
def _validator_class() -> Any:
    import jsonschema  # noqa: PLC0415

    def pattern(_: object, wanted: str, value: Any, __: object) -> Iterator[Exception]:
        if isinstance(value, str) and not _matcher(wanted)(value):
            yield jsonschema.ValidationError(f"{value[:100]!r} does not match {wanted!r}")

    extend: Any = jsonschema.validators.extend
    return extend(jsonschema.Draft202012Validator, {"pattern": pattern})


@lru_cache
def _matcher(pattern: str) -> Callable[[str], object]:
    """A search in linear time. With `re`, a pattern that backtracks would stop the whole server."""
    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python
    except SchemaError:  # It looks around or refers back, which no such search can do.
        return re.compile(pattern).search


def json_flaw(value: Any) -> str | None:
    """Why a value could not be stored and sent as JSON, if it could not."""
    if any(islice(json_levels(value), _DEEPEST, _DEEPEST + 1)):
        return f"it is nested more than {_DEEPEST} levels deep"
    try:
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except UnicodeError:
        return "it has half of a surrogate pair"
    except (ValueError, TypeError):
        return "it is not JSON; NaN and Infinity are not numbers"
    return None


def json_levels(value: Any) -> Iterator[list[Any]]:
    """The arrays and objects in a value, a level at a time."""
    level = [value]
    while level := [part for part in level if isinstance(part, dict | list)]:
        yield level
        level = [x for part in level for x in (part.values() if isinstance(part, dict) else part)]


def _require_whole_prompt(request: Request, reply: Reply) -> None:
    """Some servers drop the start of a long prompt and answer anyway. Their count gives it away."""
    counted = reply.usage.input_tokens if reply.usage else 0
    if not counted or (estimate := request.input_tokens) < 1000 or counted > estimate * 0.8:
        return
    # Rulers and padding pack into few tokens, so they are left out of the comparison.
    words = _REPEAT.sub(r"\1", request.system + "".join(m.content for m in request.messages))
    far_below = counted < count_tokens(words) * 0.45 and counted < len(words) / 6
    at_a_usual_window = any(abs(counted - 2**power) <= 4 for power in range(10, 18))
    if far_below or at_a_usual_window:
        raise TooLongError(
            f"The server read {counted:,} tokens of a prompt of about {estimate:,}, so it cut "
            "the prompt. Set the provider's `window` to the server's real one."
        )
