"""The steps in which SQL evaluates one SELECT: its rows, their groups, and then windows."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from ..query_tree import Node, nodes
from ..trees import NULL, is_star, outermost, whole_number
from .pending import WHERE, open_calls

_GROUPING = ("group_expressions", "group_sets", "having")


@dataclass(frozen=True)
class Stage:
    """The rows that pass `clause` in a `query` need the values of `needs`."""

    query: Node
    clause: str
    needs: list[Node]


@dataclass(frozen=True)
class Stages:
    """Tells the steps of a SELECT, given DuckDB's kinds of function by name."""

    aggregates: Collection[str]
    expanding: Collection[str]
    volatile: Collection[str]

    def before_last(self, query: Node) -> Iterator[Stage]:
        """The steps that lead up to its result. Each has a copy of it that is cut off there."""
        bare = {k: v for k, v in query.items() if k not in ("modifiers", "qualify")}
        parts, clause = _parts(query), WHERE
        if self._is_grouped(query):
            rows = {key: value for key, value in bare.items() if key not in _GROUPING}
            rows["aggregate_handling"] = "STANDARD_HANDLING"
            rows["select_list"] = [
                _blank(item) if self._aggregates(item) or self._spreading(item) else item
                for item in query["select_list"]
            ]
            keys = self._group_keys(query)
            spellings = [_spelling(key) for key in keys if open_calls(key)]
            repeats = outermost(parts, lambda n: "class" in n and _spelling(n) in spellings)
            yield Stage(rows, WHERE, [*self._aggregates(parts), *keys, *repeats])
            clause = "having"
        if spreading := self._spreading(parts):
            items = [
                _blank(item) if self._spreading(item) else item for item in query["select_list"]
            ]
            yield Stage(bare | {"select_list": items}, clause, spreading)

    def last_clause(self, query: Node) -> str:
        """The clause that has the last word on which rows there are."""
        if any(outermost(_parts(query), lambda node: node.get("class") == "WINDOW")):
            return "qualify"
        return "having" if self._is_grouped(query) else WHERE

    def _group_keys(self, query: Node) -> list[Node]:
        if query["aggregate_handling"] == "FORCE_AGGREGATES":
            keys = query["select_list"]
        else:
            keys = [key for own in query.get("group_expressions", ()) for key in items(query, own)]
        return [key for key in keys if not (self._aggregates(key) or self._spreading(key))]

    def is_plain(self, query: Node) -> bool:
        """Whether each row of its result is made from one row of its FROM, whatever the others are."""
        if query["type"] != "SELECT_NODE" or query.keys() & {"modifiers", "sample"}:
            return False
        return not query["cte_map"] and not any(self.before_last(query))

    def is_unstable(self, query: Node) -> bool:
        """Whether its rows may depend on chance, or on the order in which DuckDB works."""
        return any(
            "sample" in node
            or node.get("class") == "WINDOW"
            or node.keys() & {"limit", "offset", "distinct_on_targets"}
            or _name(node) in self.aggregates
            or _name(node) in self.volatile
            for node in nodes(query)
        )

    def random_calls(self, tree: object) -> Iterator[Node]:
        """The calls in some expressions that give other values each time."""
        return outermost(tree, lambda node: _name(node) in self.volatile)

    def limit(self, query: Node) -> int | None:
        """How many of its first rows it uses, if the rest cannot change those."""
        modifiers = {key: value for own in query.get("modifiers", ()) for key, value in own.items()}
        if (
            modifiers.get("limit_type") != "ROW_COUNT"
            or "distinct_on_targets" in modifiers
            or any(outermost(_parts(query), lambda node: _name(node) in self.expanding))
        ):
            return None
        most = whole_number(modifiers.get("limit", NULL))
        skipped = whole_number(modifiers["offset"]) if "offset" in modifiers else 0
        return None if most is None or skipped is None else most + skipped

    def _is_grouped(self, query: Node) -> bool:
        return bool(
            query.keys() & _GROUPING
            or query["aggregate_handling"] == "FORCE_AGGREGATES"
            or self._aggregates(_parts(query))
        )

    def _aggregates(self, tree: object) -> list[Node]:
        def aggregates(node: Node) -> bool:
            return _name(node) in self.aggregates or node.get("type") == "GROUPING_FUNCTION"

        return list(outermost(tree, aggregates))

    def _spreading(self, tree: object) -> list[Node]:
        """Windows, which read other rows, and the likes of unnest, which make more or fewer."""
        spreading = outermost(
            tree, lambda n: n.get("class") == "WINDOW" or _name(n) in self.expanding
        )
        return list(spreading)


def sort_keys(query: Node) -> list[Node]:
    """What it orders by, and what DISTINCT compares."""
    modifiers = query.get("modifiers", [])
    keys = [order["expression"] for own in modifiers for order in own.get("orders", ())]
    for own in modifiers:
        if own["type"] == "DISTINCT_MODIFIER":
            keys += own.get("distinct_on_targets", [])
    return [item for key in keys for item in items(query, key)]


def items(query: Node, key: Node) -> list[Node]:
    """What a key of GROUP BY or ORDER BY may stand for: itself, or items of the SELECT list."""
    key = key["child"] if key["class"] == "COLLATE" else key
    listed, place = query["select_list"], whole_number(key) or key.get("index")
    if key["class"] == "STAR" or (place and any(outermost(listed, is_star))):
        return list(listed)
    if place:
        return list(listed[place - 1 : place])
    names = [name.casefold() for name in key.get("column_names", ())]
    named = [item for item in listed if [item.get("alias", "").casefold()] == names]
    return named or [key]


def _spelling(expression: Node) -> str:
    """What a key of GROUP BY has in common with itself where it is written again, as in SELECT."""
    parts = [
        (*map(node.get, ("type", "function_name", "text")), node.get("column_names", ())[-1:])
        for node in nodes(expression)
    ]
    return repr(parts).casefold()


def _blank(item: Node) -> Node:
    """NULL under an item's name, which later items may use."""
    return NULL | {key: item[key] for key in item.keys() & {"alias"}}


def _parts(query: Node) -> list[object]:
    return [query.get(key) for key in ("select_list", "having", "qualify", "modifiers")]


def _name(node: Node) -> str:
    return node["function_name"].lower() if node.get("class") == "FUNCTION" else ""
