"""Any JSON Schema in the narrow form that servers can enforce, and replies turned back."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..models.provider import Request
from ..models.replies import first_json, violation

_Schema = dict[str, Any]
_Undo = Callable[[Any], Any]

_WRAPPER = "value"
_DEEPEST, _MOST_NODES = 9, 2000
_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
_NOTES = {"$schema", "$id", "$defs", "definitions", "$comment", "title", "description"}
_STRUCTURE = {"type", "enum", "const", "properties", "required", "additionalProperties", "items"}
# These can call for members that a closed object or a uniform array would rule out.
_OPEN = {
    *"allOf if patternProperties dependentSchemas dependentRequired minProperties".split(),
    *"prefixItems unevaluatedProperties $dynamicRef".split(),
}


@dataclass(frozen=True)
class Strict:
    """A schema whose root is an object, and whose objects are closed and require every property.

    Bounds have moved into descriptions, so a reply must still be checked against the original.
    """

    schema: _Schema
    _undo: _Undo

    def restore(self, text: str) -> str:
        """A reply to this schema as a reply to the original. Any other text is left alone."""
        try:
            value, _, end = first_json(text)
            if (restored := self._undo(value)) == value:
                return text
            # What follows stays, since it may hold a second answer.
            rest = text[end:].strip().removeprefix("```")
            return f"{json.dumps(restored, ensure_ascii=False)}\n{rest}".rstrip()
        except (ValueError, RecursionError):
            return text


def strict_schema(schema: _Schema) -> Strict | None:
    """None where no strict form would do: for recursion, free-form objects, tuples and the like."""
    try:
        strict, undo = _Narrower(schema).narrow(schema, 1)
    except _NoStrictFormError:
        return None
    if strict.get("type") == "object":
        return Strict(strict, undo)

    def unwrap(value: Any) -> Any:
        wrapped = isinstance(value, dict) and list(value) == [_WRAPPER]
        return undo(value[_WRAPPER] if wrapped else value)

    return Strict(_closed({_WRAPPER: strict}), unwrap)


def system_with_schema(request: Request) -> str:
    """The system text, made to ask for the request's schema unless the prompt already shows it."""
    shown = json.dumps(request.schema)
    texts = (request.system, *(message.content for message in request.messages))
    if request.schema is None or any(shown in text for text in texts):
        return request.system
    return f"{request.system}\n\nReply with only JSON that satisfies this schema: {shown}".lstrip()


class _NoStrictFormError(Exception):
    pass


class _Narrower:
    """Gives each part of one schema its strict form, with the function that turns a value back."""

    def __init__(self, root: _Schema) -> None:
        self._root = root
        self._nodes = 0

    def narrow(self, given: Any, depth: int) -> tuple[_Schema, _Undo]:
        node = self._resolved(given)
        if depth > _DEEPEST or _OPEN & node.keys():
            raise _NoStrictFormError
        if branches := _branches(node):
            strict, undo = self._union(branches, depth)
        elif "enum" in node or "const" in node:
            strict, undo = _literals(node), _unchanged
        elif (kind := node.get("type", "object" if "properties" in node else None)) == "object":
            strict, undo = self._object(node, depth)
        elif kind == "array":
            strict, undo = self._array(node, depth)
        elif kind in _TYPES.values():
            strict, undo = {"type": kind}, _unchanged
        else:
            raise _NoStrictFormError
        return strict | _description(node), undo

    def _resolved(self, node: Any) -> _Schema:
        """The node with its reference written out. Recursion ends at the limit on nodes or depth."""
        while True:
            self._nodes += 1
            if not isinstance(node, dict) or self._nodes > _MOST_NODES:
                raise _NoStrictFormError
            if "$ref" in node:
                keyword, target = "$ref", self._target(node["$ref"])
            elif len(node.get("allOf", ())) == 1:
                keyword, target = "allOf", node["allOf"][0]
            else:
                return node
            rest = {name: value for name, value in node.items() if name != keyword}
            if not isinstance(target, dict) or (rest.keys() & target.keys()) - _NOTES:
                raise _NoStrictFormError
            node = target | rest

    def _target(self, reference: str) -> Any:
        target: Any = self._root if reference.startswith("#/") else None
        for step in reference.split("/")[1:]:
            target = target.get(step) if isinstance(target, dict) else None
        return target

    def _union(self, branches: list[Any], depth: int) -> tuple[_Schema, _Undo]:
        forms = [self.narrow(branch, depth + 1) for branch in branches]

        def undo(value: Any) -> Any:
            fitting = (back for form, back in forms if not violation(value, form))
            return next(fitting, _unchanged)(value) if isinstance(value, dict | list) else value

        return {"anyOf": [form for form, _ in forms]}, undo

    def _array(self, node: _Schema, depth: int) -> tuple[_Schema, _Undo]:
        items, back = self.narrow(node.get("items"), depth + 1)

        def undo(value: Any) -> Any:
            return [back(item) for item in value] if isinstance(value, list) else value

        return {"type": "array", "items": items}, undo

    def _object(self, node: _Schema, depth: int) -> tuple[_Schema, _Undo]:
        given, required = node.get("properties", {}), set(node.get("required", ()))
        if not given or node.get("additionalProperties", False) is not False or required - {*given}:
            raise _NoStrictFormError
        forms, backs, null_means_absent = {}, {}, set()
        for name, child in given.items():
            forms[name], backs[name] = self.narrow(child, depth + 1)
            if name not in required and violation(None, forms[name]):
                forms[name] = {"anyOf": [forms[name], {"type": "null"}]}
                null_means_absent.add(name)

        def undo(value: Any) -> Any:
            if not isinstance(value, dict):
                return value
            return {
                name: backs.get(name, _unchanged)(item)
                for name, item in value.items()
                if item is not None or name not in null_means_absent
            }

        return _closed(forms), undo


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
    bounds = {k: v for k, v in node.items() if k not in {*_NOTES, *_STRUCTURE, "anyOf", "oneOf"}}
    text = f"{node.get('description', '')} {json.dumps(bounds) if bounds else ''}".strip()
    return {"description": text} if text else {}


def _closed(properties: _Schema) -> _Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _unchanged(value: Any) -> Any:
    return value
