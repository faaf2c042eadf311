"""Refusing to rank as text a column that looks like numbers or dates. As text, 9 follows 12.

DuckDB itself refuses to compute with text. This finds where it would compare or sort it.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from rlm_core import ColumnType, InputError

from .query_tree import Node, nodes
from .table_cache import Column
from .trees import is_star, whole_number

Problem = tuple[str, ColumnType]

_RANKING = r"min|max|median|least|greatest|quantile(?:_disc)?|list_(?:min|max|sort)"
_RANKING_BY = r"arg_?(?:min|max)(?:_null)?|(?:min|max)_by"
_PASSING_ON = (
    r"[lr]?trim|lower|upper|nullif|ifnull|if|first|last|any_value|\w+_value|lag|lead|list|\|\|"
)
_COMPARISONS = r"COMPARE_(?:LESS|GREATER|(?:NOT_)?BETWEEN).*"


def explain(name: str, judged: ColumnType) -> str:
    """Why a column is text, and what to do about it."""
    if judged.option:
        fix = judged.advice
    elif "dates" in judged.problem or "times" in judged.problem:
        fix = "In SQL, try_strptime(column, format) gives each value as a time, or NULL."
    elif "with units" in judged.problem:
        fix = "In SQL, regexp_extract takes out the number, or the unit."
    else:
        fix = "In SQL, number(column) gives each value as a number, and NULL for words."
    return f"The column '{name}' {judged.problem}, so it is text. {fix}"


def problems_in(columns: Mapping[str, Column]) -> dict[str, Problem]:
    """Such columns and nested keys, by their names in lower case. A column hides a key of its name."""
    nested = ColumnType(problem="is nested, and its values are in quotes")
    types = [(key, nested) for each in columns.values() for key in each.type.misleading if key]
    types += [(name, column.type) for name, column in columns.items()]
    named = {name.casefold(): (name, judged) for name, judged in types}
    return {name: found for name, found in named.items() if found[1].problem}


def check_order(top: Node, problems: Mapping[str, Mapping[str, Problem]]) -> str:
    """Raise if a tree `without_stars` ranks such a column. `problems` has each table's, in lower case.

    A whole list of groups may be sorted by one, since that changes no figure. Gives a note on that.
    """
    tracker, modifiers = _Tracker(top, problems), top.get("modifiers", [])
    grouped = "group_expressions" in top or top.get("aggregate_handling") == "FORCE_AGGREGATES"
    whole = grouped and not any("LIMIT" in modifier["type"] for modifier in modifiers)
    note = ""
    for node in nodes(top):
        tracker.note_aliases(node)
        if found := tracker.carried(list(_ranked(node, tracker))):
            if node is not top or not whole:
                raise InputError(
                    f"{explain(*found)} To compare or sort it as text, write column::TEXT."
                )
            note = f"The column '{found[0]}' {found[1].problem}, so it is sorted as text."
    return note


class _Tracker:
    """Follows such columns through aliases."""

    def __init__(self, top: Node, problems: Mapping[str, Mapping[str, Problem]]) -> None:
        self.names = {name: found for own in problems.values() for name, found in own.items()}
        tables = [node for node in nodes(top) if node.get("type") == "BASE_TABLE"]
        named = (
            (node.get("alias") or node["table_name"], node["table_name"].casefold())
            for node in tables
        )
        self._tables = {
            alias.casefold(): problems[name] for alias, name in named if name in problems
        }

    def note_aliases(self, node: Node) -> None:
        items = node.get("select_list", ())
        names = [item.get("alias") for item in items]
        if inner := node.get("query_node") or node.get("subquery", {}).get("node"):
            items = inner.get("select_list", ())
            names = node.get("aliases") or node.get("column_name_alias", ())
        for name, found in [
            (name, self.carried(item)) for name, item in zip(names, items, strict=False) if name
        ]:
            if found:
                self.names[name.casefold()] = found
            else:
                self.names.pop(name.casefold(), None)

    def carried(self, tree: Any) -> Problem | None:
        """The column whose text an expression gives, more or less as it is."""
        if isinstance(tree, dict):
            kind = tree.get("class")
            if kind == "COLUMN_REF":
                *table, name = map(str.casefold, tree["column_names"])
                return self._tables.get("".join(table), self.names).get(name)
            passes = (
                re.fullmatch(_PASSING_ON, tree.get("function_name", ""))
                or tree.get("type") == "OPERATOR_COALESCE"
            )
            if kind not in (None, "CASE", "STAR") and not passes:
                return None
            tree = [tree[key] for key in tree if key not in ("partitions", "filter", "when_expr")]
        children = (child for child in tree if isinstance(child, dict | list))
        return next(filter(None, map(self.carried, children)), None)


def _ranked(node: Node, tracker: _Tracker) -> Iterator[Any]:
    """The expressions whose order matters to a node."""
    name, kind = node.get("function_name", ""), str(node.get("type"))
    arguments = node.get("arguments") or node.get("children", [])
    operands = [node.get(key, {}) for key in ("left", "right", "input")] + arguments
    if re.fullmatch(_RANKING, name) or re.fullmatch(_COMPARISONS, kind):
        yield operands
    elif re.fullmatch(_RANKING_BY, name):
        yield arguments[1:2]
    elif (
        kind.startswith("COMPARE_")
        and (found := tracker.carried(operands))
        and found[1].option == "date_order"
    ):
        texts = (each.get("literal", {}).get("text", "") for each in nodes(operands))
        yield operands * any(re.match(r"\d{4}-", text) for text in texts)
    holders = [node.get("order_bys", {}), *node.get("modifiers", ()), *[node] * ("class" in node)]
    for order in (order["expression"] for holder in holders for order in holder.get("orders", ())):
        if is_star(order):
            yield list(_select_lists(node))
        elif place := whole_number(order):
            yield [items[place - 1 : place] for items in _select_lists(node)]
        else:
            yield order


def _select_lists(query: Node) -> Iterator[list[Node]]:
    """That of a SELECT, or of each one in a UNION or the like."""
    yield query.get("select_list", [])
    for branch in query.get("children", ()):
        yield from _select_lists(branch)
