"""Building and taking apart DuckDB's syntax trees."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from rlm_core import LimitError

from .query_tree import Node, nodes

_MOST_SUBQUERIES = 64
NULL: Node = {"class": "CONSTANT", "type": "VALUE_CONSTANT", "literal": {"kind": "NULL_LITERAL"}}
STAR: Node = {"class": "STAR", "type": "STAR", "columns": False}


def call(name: str, *arguments: Node) -> Node:
    """A call of a function or a macro."""
    return {
        "class": "FUNCTION",
        "type": "FUNCTION",
        "function_name": name,
        "qualified_name": {"path": [name]},
        "order_bys": {"type": "ORDER_MODIFIER"},
        "arguments": [{"expression": argument} for argument in arguments],
        "is_legacy_function_call": False,
    }


def column(*names: str) -> Node:
    """A reference to a column."""
    return {"class": "COLUMN_REF", "type": "COLUMN_REF", "column_names": list(names)}


def first_of(expressions: Iterable[Node | None]) -> Node | None:
    """COALESCE of the expressions that are not None, or None if there are none."""
    found = [each for each in expressions if each]
    if len(found) < 2:
        return found[0] if found else None
    return {"class": "OPERATOR", "type": "OPERATOR_COALESCE", "children": found}


def over_columns(expression: Node | None) -> Node | None:
    """COALESCE of all the expressions that COLUMNS() makes of this one."""
    stars = outermost(expression, lambda node: node.get("type") in ("STAR", "OPERATOR_UNPACK"))
    if not any(star["type"] == "STAR" and star["columns"] for star in stars):
        return expression
    return first_of(
        [{"class": "OPERATOR", "type": "OPERATOR_UNPACK", "children": [expression]}, NULL]
    )


def conjuncts(condition: Node | None) -> list[Node]:
    """The conditions that AND joins."""
    if condition and condition["type"] == "CONJUNCTION_AND":
        return [each for child in condition["children"] for each in conjuncts(child)]
    return [condition] if condition else []


def all_of(conditions: Sequence[Node]) -> Node:
    """The conditions joined by AND, which is true if there are none."""
    if len(conditions) < 2:
        return conditions[0] if conditions else call("rlm_true")
    return {"class": "CONJUNCTION", "type": "CONJUNCTION_AND", "children": list(conditions)}


def select(items: Sequence[Node], source: Node, conditions: Sequence[Node] = ()) -> Node:
    """A SELECT with FROM and WHERE."""
    return {
        "type": "SELECT_NODE",
        "cte_map": {},
        "select_list": list(items) or [NULL],
        "from_table": source,
        "where_clause": all_of(conditions),
        "aggregate_handling": "STANDARD_HANDLING",
    }


def table(name: str) -> Node:
    """A reference to a table."""
    return {"type": "BASE_TABLE", "table_name": name, "qualified_name": {"path": [name]}}


def subquery(query: Node, alias: str) -> Node:
    """A query as a table."""
    return {"type": "SUBQUERY", "alias": alias, "subquery": {"node": query}}


def cross_join(left: Node, right: Node) -> Node:
    """Every pair of two tables' rows. The right one may refer to the left."""
    return {"type": "JOIN", "left": left, "right": right, "join_type": "INNER", "ref_type": "CROSS"}


def is_query(node: Node) -> bool:
    """Whether a node is a SELECT, or several that are combined."""
    return str(node.get("type")).endswith("_NODE")


def is_star(node: Node) -> bool:
    """Whether a node is `*`, COLUMNS(), or the ALL of ORDER BY."""
    return node.get("class") == "STAR"


def is_inner_join(source: Node) -> bool:
    """Whether a table is a join that keeps just the pairs which meet its condition."""
    is_plain = source.get("ref_type") in ("REGULAR", "CROSS", "NATURAL")
    return is_plain and source["join_type"] == "INNER"


def joined(source: Node) -> Iterator[Node]:
    """A table and, if it is a join, the joins and tables inside it."""
    yield source
    if source["type"] == "JOIN":
        yield from joined(source["left"])
        yield from joined(source["right"])


def outermost(tree: Any, wanted: Callable[[Node], object]) -> Iterator[Node]:
    """The wanted nodes that are not inside another, or inside a query."""
    if isinstance(tree, dict) and wanted(tree):
        yield tree
    elif isinstance(tree, list) or (isinstance(tree, dict) and not is_query(tree)):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from outermost(child, wanted)


def operands(node: Node) -> list[Node]:
    """The expressions directly inside a node."""
    return list(outermost(list(node.values()), lambda child: "class" in child))


def whole_number(expression: Node) -> int | None:
    """The value of an expression that is only a number, as in LIMIT 5 and ORDER BY 2."""
    literal = expression.get("literal", {})
    return int(literal["text"]) if literal.get("kind") == "INTEGER" else None


def shape(tree: Any) -> Any:
    """What two spellings of one expression have in common, and a copy that shares nothing."""
    if isinstance(tree, dict):
        return {
            key: shape(child) for key, child in tree.items() if not key.startswith("query_location")
        }
    return [shape(child) for child in tree] if isinstance(tree, list) else tree


def without_ctes(tree: Any, defined: dict[str, Node]) -> Any:
    """A copy with each use of a WITH query written out, since each use may need other rows of it."""
    if not isinstance(tree, dict):
        is_list = isinstance(tree, list)
        return [without_ctes(child, defined) for child in tree] if is_list else tree
    for entry in tree.get("cte_map", {}).get("map", ()):
        name, body = entry["key"].casefold(), entry["value"]["query_node"]
        if body["type"] == "RECURSIVE_CTE_NODE":  # It stays a WITH, inside each of its uses.
            inner = without_ctes(entry, {k: v for k, v in defined.items() if k != name})
            body = select([STAR], table(entry["key"])) | {"cte_map": {"map": [inner]}}
        else:
            body = without_ctes(body, defined)
        names = {"column_name_alias": entry["value"].get("aliases", [])}
        defined = defined | {name: subquery(body, entry["key"]) | names}
    path = tree["qualified_name"]["path"] if tree.get("type") == "BASE_TABLE" else []
    if use := defined.get(".".join(path).casefold()):
        if sum(map(is_query, nodes(use))) > _MOST_SUBQUERIES:
            raise LimitError("The WITH queries use each other too often for a model's functions.")
        given = tree.get("column_name_alias", [])
        names = {"column_name_alias": given + use["column_name_alias"][len(given) :]}
        return shape(use) | {key: tree[key] for key in ("alias", "sample") if key in tree} | names
    return {
        key: {} if key == "cte_map" else without_ctes(child, defined) for key, child in tree.items()
    }
