"""A stand-in for a model, for trying rlm without one."""

import json
import math
import zlib
from typing import Annotated, Any

from pydantic import Field

from rlm_core import Model, Reply, Request

_NOTICE = "No real model answered."
_MAX_DEPTH = 12
_MAX_LENGTH = 1000


class Mock:
    """Gives fixed placeholder replies without calling a model, so it costs nothing."""

    remote = False
    automatic = False

    def __init__(self, *, window: Annotated[int, Field(ge=256)] = 32_768) -> None:
        self._window = window

    async def model(self, name: str | None) -> Model:  # noqa: ARG002
        """Always "mock", so that no result bears a real model's name."""
        return Model("mock", self._window, remote=False, concurrency=16, simulated=True)

    async def complete(self, model: Model, request: Request) -> Reply:  # noqa: ARG002
        """The same reply to the same request."""
        if request.schema is not None:
            return Reply(json.dumps(_example(request.schema, request.schema, 0)))
        prompt = "\n".join(message.content for message in request.messages)
        mark = zlib.crc32(prompt.encode())
        return Reply(f"[mock {mark:08x}] {_NOTICE} The prompt had {len(prompt):,} characters.")

    async def aclose(self) -> None:
        """Nothing is open."""


def _example(node: Any, root: dict[str, Any], depth: int) -> Any:
    """A small value that satisfies a schema, patterns and negations aside."""
    if not isinstance(node, dict) or depth > _MAX_DEPTH:
        return None
    node = _flattened(node, root)
    for keyword in ("enum", "examples"):
        if node.get(keyword):
            return node[keyword][0]
    kind = node.get("type", "object" if {"properties", "required"} & node.keys() else "string")
    if not isinstance(kind, str):
        kind = "null" if depth > 3 and "null" in kind else kind[0]
    if kind == "object":
        properties = node.get("properties", {})
        names = [*node.get("required", ()), *(properties if depth == 0 else ())]
        other = node.get("additionalProperties", {})
        return {name: _example(properties.get(name, other), root, depth + 1) for name in names}
    if kind == "array":
        first = node.get("prefixItems", [])
        rest = [node.get("items", {})] * (min(node.get("minItems", 0), _MAX_LENGTH) - len(first))
        return [_example(item, root, depth + 1) for item in (*first, *rest)]
    if kind == "string":
        padded = _NOTICE.ljust(min(node.get("minLength", 0), _MAX_LENGTH), ".")
        return padded[: node.get("maxLength")]
    return _number(node, kind) if kind in ("integer", "number") else {"boolean": False}.get(kind)


def _flattened(node: dict[str, Any], root: dict[str, Any]) -> dict[str, Any]:
    """The node merged with what it refers to, and with one of its alternatives."""
    node = dict(node)
    for _ in range(_MAX_DEPTH):
        options = node.pop("anyOf", None) or node.pop("oneOf", [])
        # Null, where it is allowed, ends a recursive schema.
        parts = [*node.pop("allOf", ()), *sorted(options, key=lambda o: o != {"type": "null"})[:1]]
        if "$ref" in node:
            target: Any = root
            for step in node.pop("$ref").split("/")[1:]:
                target = target.get(step) if isinstance(target, dict) else None
            parts.append(target)
        for part in parts:
            for keyword, value in part.items() if isinstance(part, dict) else ():
                if keyword == "properties":
                    node[keyword] = node.get(keyword, {}) | value
                elif keyword == "required":
                    node[keyword] = [*node.get(keyword, ()), *value]
                else:
                    node[keyword] = value
        if not parts:
            break
    return node | {"enum": [node["const"]]} if "const" in node else node


def _number(node: dict[str, Any], kind: str) -> float:
    """Zero, or the allowed number nearest to it."""
    step = node.get("multipleOf", 1)
    low = max(node.get("minimum", -math.inf), node.get("exclusiveMinimum", -math.inf))
    high = min(node.get("maximum", math.inf), node.get("exclusiveMaximum", math.inf))
    nearest = round(min(max(0, low), high) / step)
    excluded = (node.get("exclusiveMinimum"), node.get("exclusiveMaximum"))
    for value in (nearest * step, (nearest + 1) * step, (nearest - 1) * step):
        if low <= value <= high and value not in excluded:
            return float(value) if kind == "number" else int(value)
    return float(low + high) / 2
