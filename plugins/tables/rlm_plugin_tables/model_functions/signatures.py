"""The model's functions as SQL macros, and their calls in a query."""

from collections.abc import Mapping
from typing import Any, get_args, get_type_hints

from rlm_core import Component, InputError, Runtime

from ..duckdb_tasks import identifier, literal
from ..query_tree import Node, Query, nodes
from ..trees import call, column
from .pending import ASKS, VECTOR

SIMILARITY = "similarity"
_SQL_TYPES = {bool: "BOOLEAN", int: "BIGINT", float: "DOUBLE", str: "VARCHAR"}
_SEED, _SCHEMAS = 1, ("main", "pg_catalog")


def functions_in(query: Query, runtime: Runtime) -> dict[str, Component]:
    """The components behind the model's functions that a query calls."""
    registry = runtime.registry
    called = {node["function_name"].lower() for node in nodes(query.tree) if _is_call(node)}
    found = {
        name: registry.get("sql_functions", name)
        for name in sorted(called & registry.all("sql_functions").keys())
    }
    if SIMILARITY not in called:
        return found
    if not registry.has("helpers", "embed"):
        raise InputError(
            "similarity needs the embeddings plugin: `pip install ./plugins/embeddings` in the clone."
        )
    return found | {VECTOR: registry.get("helpers", "embed")}


def value_type(function: Component) -> type:
    """The type of a function's values: the T of `list[T | ModelError | None]`."""
    (each,) = get_args(get_type_hints(function.function)["return"])
    return next((kind for kind in get_args(each) if kind in _SQL_TYPES), each)  # type: ignore[no-any-return]


def macros(functions: Mapping[str, Component]) -> str:
    """For each function, a macro that looks its value up, and one that says if that is missing."""
    statements = []
    for name, function in functions.items():
        own = {} if name == VECTOR else function.options.parameters
        declared = [
            identifier(key) + " := NULL" * (p.default is not p.empty) for key, p in own.items()
        ]
        given = ", ".join(f"{literal(key)}, {identifier(key)}" for key in own)
        task = f"json_array({literal(name)}, json_object({given}))::VARCHAR"
        signature = f"{name}({', '.join(['text', *declared])})"
        kind = _SQL_TYPES[int if name == VECTOR else value_type(function)]
        statements += [
            f"CREATE MACRO {signature} AS rlm_value({task}, text)::{kind};",
            f"CREATE MACRO rlm_pending_{signature} AS rlm_wanted({task}, text);",
        ]
    if VECTOR in functions:
        statements.append(f"CREATE MACRO {SIMILARITY}(a, b) AS rlm_dot({VECTOR}(a), {VECTOR}(b));")
    return "".join(statements)


def mark_calls(tree: Node, functions: Mapping[str, Any]) -> None:
    """Mark the calls in a tree, and give its samples a seed so that each run draws the same rows."""
    for node in list(nodes(tree)):
        if node.get("sample", {}).get("seed") == -1:
            node["sample"] |= {"seed": _SEED, "repeatable": True}
        if not _is_call(node):
            continue
        *owner, own_name = node["qualified_name"]["path"]
        if owner and owner[-1].lower() not in _SCHEMAS:  # a.f(b) is f(a, b), with its column.
            node["arguments"] = [{"expression": column(*owner)}, *node.get("arguments", ())]
            node.update({"qualified_name": {"path": [own_name]}, "schema": "", "catalog": ""})
        if (name := node["function_name"].lower()) == SIMILARITY:
            vectors = (
                call(VECTOR, own["expression"]) | {ASKS: VECTOR} for own in node["arguments"]
            )
            node.update(call("rlm_dot", *vectors))
        elif name in functions:
            node[ASKS] = name


def _is_call(node: Node) -> bool:
    return node.get("class") == "FUNCTION"
