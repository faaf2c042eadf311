"""Writing out the columns that a query's stars stand for, so that each position has a name."""

import marshal
from collections.abc import Iterator, Mapping, Sequence

from rlm_core import LimitError

from .query_tree import Node, nodes
from .trees import column, is_star, joined, outermost

_MOST_COLUMNS = 100_000


def without_stars(tree: Node, tables: Mapping[str, Sequence[str]]) -> Node:
    """A copy for checking, and not for running. `tables` has each one's columns, by folded name.

    COLUMNS() gets all that it may stand for as its `children`, whatever its pattern.
    """
    tree = dict(marshal.loads(marshal.dumps(tree)))
    known, total = dict(tables), 0
    for node in list(nodes(tree)):
        if isinstance(node.get("value"), dict) and "query_node" in node["value"]:  # In a WITH.
            own = _given_by(node["value"]["query_node"])
            known[node["key"].casefold()] = _renamed(own, node["value"].get("aliases", []))
        elif "select_list" in node:
            source, listed = node["from_table"], node["select_list"]
            for star in outermost([listed, node.get("where_clause")], is_star):
                star["children"] = list(_expanded(star, source, known))
                if (total := total + len(star["children"])) > _MOST_COLUMNS:
                    raise LimitError("The query's stars stand for too many columns. Name them.")
            node["select_list"] = [
                each for item in listed for each in (item["children"] if is_star(item) else [item])
            ]
    return tree


def _expanded(star: Node, source: Node, known: Mapping[str, Sequence[str]]) -> Iterator[Node]:
    owner = star.get("relation_name", "").casefold()
    for each in joined(source) if owner else ():
        if (each.get("alias") or each.get("table_name", "")).casefold() == owner:
            source = each
    left_out = [each["column"] for each in star.get("qualified_exclude_list", ())]
    left_out = [name.casefold() for name in (*left_out, *star.get("exclude_list", ()))]
    replaced = {each["key"].casefold(): each["value"] for each in star.get("replace_list", ())}
    for name in _columns(source, known):
        if name.casefold() in replaced:
            yield replaced[name.casefold()] | {"alias": name}
        elif name.casefold() not in left_out:
            yield column(*filter(None, [owner]), name)


def _columns(source: Node, known: Mapping[str, Sequence[str]]) -> list[str]:
    if source["type"] == "JOIN":
        left, right = (_columns(source[side], known) for side in ("left", "right"))
        keys = left if source["ref_type"] == "NATURAL" else source.get("using_columns", ())
        shared = set(map(str.casefold, keys))
        return left + [name for name in right if name.casefold() not in shared]
    if source["type"] == "SUBQUERY":
        own = _given_by(source["subquery"]["node"])
    else:
        own = list(known.get(source.get("table_name", "").casefold(), ()))
    return _renamed(own, source.get("column_name_alias", []))


def _given_by(query: Node) -> list[str]:
    """The names of a query's columns. That of an expression without an alias is empty."""
    if "children" in query:
        return _given_by(query["children"][0])
    items = query.get("select_list", ())
    return [item.get("alias") or item.get("column_names", [""])[-1] for item in items]


def _renamed(names: list[str], aliases: list[str]) -> list[str]:
    return aliases + names[len(aliases) :]
