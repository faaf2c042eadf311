"""Deciding whether a reply counts."""

import json
import re
from dataclasses import dataclass
from typing import Any

from ..errors import BadReplyError, InputError, RefusalError, TooLongError
from ..text.tokens import count_tokens
from .provider import Reply, Request

_THINKING = re.compile(r"\A\s*<think(?:ing)?>.*?(?:</think(?:ing)?>|\Z)", re.DOTALL)
_JSON_START = re.compile(r"\A\s*(?:```\w*\s*)?(?=[\d\"\[{-]|true\b|false\b|null\b)|(?=[\[{])")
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


def judge(request: Request, reply: Reply) -> Completion:
    """The completion in a reply, or the typed reason why there is none."""
    if reply.stop == "refusal":
        raise RefusalError(f"The model declined to answer. {reply.text[:300]}".strip())
    _require_whole_prompt(request, reply)
    text = _THINKING.sub("", reply.text or "").strip()
    if not text:
        spent = ", having spent its output on thinking" if reply.stop == "length" else ""
        raise RejectedReplyError(f"The model's reply was empty{spent}.", reply)
    if request.schema is None:
        return Completion(text, cut=reply.stop == "length")
    try:
        return Completion(text, _value(text, request.schema, cut=reply.stop == "length"))
    except BadReplyError as error:
        raise RejectedReplyError(str(error), reply) from None


def check_schema(schema: dict[str, Any]) -> None:
    """Refuse a schema that is not valid, before any call is paid for."""
    import jsonschema  # noqa: PLC0415

    try:
        jsonschema.Draft202012Validator.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise InputError(f"`schema` is not a valid JSON Schema: {error.message}.") from None
    if re.search(r'"\$(?:ref|dynamicRef)": "(?!#)', json.dumps(schema)):
        raise InputError("`schema` may refer only to its own parts: a $ref must start with '#'.")


def violation(value: Any, schema: dict[str, Any]) -> str | None:
    """How a value breaks a schema, if it does."""
    import jsonschema  # noqa: PLC0415
    import referencing  # noqa: PLC0415

    try:
        json.dumps(value, allow_nan=False)
    except (ValueError, TypeError):
        return "$: it is not JSON; NaN and Infinity are not numbers"
    validator = jsonschema.Draft202012Validator(schema, registry=referencing.Registry())
    error = jsonschema.exceptions.best_match(validator.iter_errors(value))
    return f"{error.json_path}: {error.message[:300]}" if error else None


def _value(text: str, schema: dict[str, Any], *, cut: bool) -> Any:
    try:
        start = _JSON_START.search(text)
        value, end = json.JSONDecoder().raw_decode(text, start.end() if start else 0)
    except (ValueError, RecursionError):
        problem = "was cut off by the output limit" if cut else "is not JSON"
        raise BadReplyError(f"The model's reply {problem}.") from None
    if isinstance(value, int | float) and end == len(text) and cut:
        raise BadReplyError("The model's reply was cut off by the output limit.")
    if broken := violation(value, schema):
        raise BadReplyError(f"The model's reply does not fit the schema at {broken}.")
    return value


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
