"""Converting a JSON Schema to the subset that servers can enforce, and converting replies back."""

import json
from dataclasses import dataclass
from typing import Any

from ..models.provider import Request
from ..models.replies import first_json, fit_to_schema, violation

_Schema = dict[str, Any]

_WRAPPER = "value"
_MAX_DEPTH, _MAX_NODES = 9, 2000
_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
_ANNOTATIONS = {"$schema", "$id", "$defs", "definitions", "$comment", "title", "description"}
_STRUCTURE = {"type", "enum", "const", "properties", "required", "additionalProperties", "items"}
# These can call for members that a closed object or a uniform array would rule out.
_UNSUPPORTED = {
    *"allOf if patternProperties dependentSchemas dependentRequired minProperties".split(),
    *"prefixItems unevaluatedProperties $dynamicRef".split(),
}


@dataclass(frozen=True)
class Strict:
    """A schema whose root is an object, and whose objects are closed and require every property.

    Bounds have moved into descriptions, so a reply must still be checked against the original.
    """

    schema: _Schema
    _wrapped: bool

    def restore(self, text: str) -> str:
        """A reply to this schema as a reply to the original. Any other text is left alone."""
        try:
            value, _, end = first_json(text)
            inner = self.schema["properties"][_WRAPPER] if self._wrapped else self.schema
            unwrap = self._wrapped and isinstance(value, dict) and list(value) == [_WRAPPER]
            restored = _without_added_nulls(value[_WRAPPER] if unwrap else value, inner)
            if restored == value:
                return text
            # What follows stays, since it may hold a second answer.
            rest = text[end:].strip().removeprefix("```")
            return f"{json.dumps(restored, ensure_ascii=False)}\n{rest}".rstrip()
        except (ValueError, RecursionError):
            return text


def strict_schema(schema: _Schema) -> Strict | None:
    """None where no strict form would do: for recursion, free-form objects, tuples and the like."""
    try:
        strict = _Converter(schema).convert(schema, 1)
    except _NoStrictFormError:
        return None
    wrapped = strict.get("type") != "object"
    return Strict(_closed_object({_WRAPPER: strict}) if wrapped else strict, wrapped)


def system_with_schema(request: Request) -> str:
    """The system text, made to ask for the request's schema unless the prompt already shows it."""
    shown = json.dumps(request.schema)
    texts = (request.system, *(message.content for message in request.messages))
    if request.schema is None or any(shown in text for text in texts):
        return request.system
    return f"{request.system}\n\nReply with only JSON that satisfies this schema: {shown}".lstrip()


class _NoStrictFormError(Exception):
    pass


class _Optional(dict[str, Any]):
    """The schema of a property that was optional, where null now stands for leaving it out."""


class _Converter:
    """Gives each part of one schema its strict form."""

    def __init__(self, root: _Schema) -> None:
        self._root = root
        self._nodes = 0

    def convert(self, given: Any, depth: int) -> _Schema:
        node = self._resolved(given)
        if depth > _MAX_DEPTH or _UNSUPPORTED & node.keys():
            raise _NoStrictFormError
        if branches := _branches(node):
            strict: _Schema = {"anyOf": [self.convert(branch, depth + 1) for branch in branches]}
        elif "enum" in node or "const" in node:
            strict = _literals(node)
        elif (kind := node.get("type", "object" if "properties" in node else None)) == "object":
            strict = self._object(node, depth)
        elif kind == "array":
            strict = {"type": "array", "items": self.convert(node.get("items"), depth + 1)}
        elif kind in _TYPES.values():
            strict = {"type": kind}
        else:
            raise _NoStrictFormError
        return strict | _description(node)

    def _resolved(self, node: Any) -> _Schema:
        """The node with its reference written out. Recursion ends at the limit on nodes or depth."""
        while True:
            self._nodes += 1
            if not isinstance(node, dict) or self._nodes > _MAX_NODES:
                raise _NoStrictFormError
            if "$ref" in node:
                keyword, target = "$ref", self._target(node["$ref"])
            elif len(node.get("allOf", ())) == 1:
                keyword, target = "allOf", node["allOf"][0]
            else:
                return node
            rest = {name: value for name, value in node.items() if name != keyword}
            if not isinstance(target, dict) or (rest.keys() & target.keys()) - _ANNOTATIONS:
                raise _NoStrictFormError
            node = target | rest

    def _target(self, reference: str) -> Any:
        target: Any = self._root if reference.startswith("#/") else None
        for step in reference.split("/")[1:]:
            target = target.get(step) if isinstance(target, dict) else None
        return target

    def _object(self, node: _Schema, depth: int) -> _Schema:
        given, required = node.get("properties", {}), set(node.get("required", ()))
        if not given or node.get("additionalProperties", False) is not False or required - {*given}:
            raise _NoStrictFormError
        properties = {name: self.convert(child, depth + 1) for name, child in given.items()}
        for name, strict in properties.items():
            if name not in required and violation(None, strict):
                properties[name] = _Optional(anyOf=[strict, {"type": "null"}])
        return _closed_object(properties)


def _without_added_nulls(value: Any, strict: _Schema) -> Any:
    if not isinstance(value, dict | list):
        return value
    if isinstance(strict, _Optional):
        return _without_added_nulls(value, strict["anyOf"][0])
    if "anyOf" in strict:
        fitting = (branch for branch in strict["anyOf"] if not fit_to_schema(value, branch)[1])
        return _without_added_nulls(value, next(fitting, {}))
    if isinstance(value, list):
        return [_without_added_nulls(item, strict.get("items", {})) for item in value]
    properties = strict.get("properties", {})
    return {
        name: _without_added_nulls(item, properties.get(name, {}))
        for name, item in value.items()
        if item is not None or not isinstance(properties.get(name), _Optional)
    }


def _branches(node: _Schema) -> list[Any]:
    """The alternatives that a node allows, if it has several."""
    if listed := node.get("anyOf") or node.get("oneOf"):
        if _STRUCTURE & node.keys():
            raise _NoStrictFormError
        return list(listed)
    if isinstance(node.get("type"), list) and not {"enum", "const"} & node.keys():
        shape = {name: node[name] for name in _STRUCTURE & node.keys()}
        return [shape | {"type": kind} for kind in node["type"]]
    return []


def _literals(node: _Schema) -> _Schema:
    by_type: dict[str, list[Any]] = {}
    for value in [node["const"]] if "const" in node else node["enum"]:
        if type(value) not in _TYPES:
            raise _NoStrictFormError
        if "type" not in node or not violation(value, {"type": node["type"]}):
            by_type.setdefault(_TYPES[type(value)], []).append(value)
    forms = [{"type": kind, "enum": values} for kind, values in by_type.items()]
    if not forms:
        raise _NoStrictFormError
    return forms[0] if len(forms) == 1 else {"anyOf": forms}


def _description(node: _Schema) -> _Schema:
    """What the strict form cannot enforce, for the model to read."""
    bounds = {
        k: v for k, v in node.items() if k not in {*_ANNOTATIONS, *_STRUCTURE, "anyOf", "oneOf"}
    }
    text = f"{node.get('description', '')} {json.dumps(bounds) if bounds else ''}".strip()
    return {"description": text} if text else {}


def _closed_object(properties: _Schema) -> _Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
