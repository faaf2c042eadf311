"""Checking a JSON Schema that the user gave."""

from collections.abc import Iterator
from typing import Any

from ..errors import InputError
from ..models.replies import json_flaw, json_levels


def check_schema(schema: dict[str, Any]) -> None:
    """Refuse a schema that is not valid, before any call is paid for."""
    import jsonschema  # noqa: PLC0415

    if flaw := json_flaw(schema):
        raise InputError(f"`schema` is not a valid JSON Schema: {flaw}.")
    try:
        jsonschema.Draft202012Validator.check_schema(schema)
        _check_references(schema)
    except jsonschema.SchemaError as error:
        raise InputError(f"`schema` is not a valid JSON Schema: {error.message}.") from None
    except RecursionError:
        raise InputError("`schema` is nested too deeply. Flatten it.") from None


def _check_references(schema: dict[str, Any]) -> None:
    """Each reference must lead to a schema within this one, and not straight back to itself."""
    import jsonschema  # noqa: PLC0415
    from referencing import Registry, exceptions  # noqa: PLC0415
    from referencing.jsonschema import DRAFT202012  # noqa: PLC0415

    resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
    sound: set[str] = set()

    def follow(reference: str, trail: tuple[str, ...]) -> None:
        if not reference.startswith("#"):
            raise InputError(
                "`schema` may refer only to its own parts: a $ref must start with '#'."
            )
        if reference in trail:
            raise InputError(f"In `schema`, the $ref {reference!r} is defined only by itself.")
        try:
            target = resolver.lookup(reference).contents
        except (exceptions.Unresolvable, ValueError, TypeError):
            raise InputError(f"In `schema`, the $ref {reference!r} leads nowhere.") from None
        if reference not in sound:
            jsonschema.Draft202012Validator.check_schema(target)
            for onward in _references(target):
                follow(onward, (*trail, reference))
            sound.add(reference)

    for level in json_levels(schema):
        for reference in (found for part in level for found in _references(part)):
            follow(reference, ())


def _references(node: Any) -> Iterator[str]:
    """The references that apply to the same value as a schema does, and not to a part of it."""
    for keyword, inner in node.items() if isinstance(node, dict) else ():
        if keyword in ("$ref", "$dynamicRef") and isinstance(inner, str):
            yield inner
        elif keyword in ("allOf", "anyOf", "oneOf", "not", "if", "then", "else"):
            for part in inner if isinstance(inner, list) else [inner]:
                yield from _references(part)
