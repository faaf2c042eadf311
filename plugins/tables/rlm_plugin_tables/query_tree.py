"""What a query reads and names, from DuckDB's own parser. Anything but one SELECT is refused."""

import json
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib import import_module
from typing import Any

from rlm_core import InputError, LimitError

from . import duckdb_tasks
from .worker import perform

Node = dict[str, Any]

_LONGEST, _PARSER_MEMORY = 20_000, 10**9
_TABLE_FUNCTIONS = {"range", "generate_series", "unnest", "json_each", "json_tree"}
_PLACES = {"source", "line", "page", "meta_source", "meta_line", "meta_page"}
_QUERIES = {"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE"}


@dataclass(frozen=True)
class Query:
    """One SELECT."""

    text: str
    tree: Node

    @cached_property
    def tables(self) -> list[str]:
        """The names of the tables that it reads, and does not define."""
        return list({name.casefold(): name for name in _tables(self.tree, frozenset())}.values())

    @cached_property
    def columns(self) -> set[str]:
        """The names in its references to columns, in lower case, apart from those that it makes up."""
        aliases = {
            node["alias"].casefold()
            for node in nodes(self.tree)
            if "class" in node
            and "alias" in node
            and node["alias"].casefold() not in names_in(node)
        }
        used = (
            name.casefold() for node in nodes(self.tree) for name in node.get("using_columns", ())
        )
        return (names_in(self.tree) - aliases) | set(used)

    @cached_property
    def used_columns(self) -> set[str] | None:
        """The `columns` that it may need of a table, or None if it takes whole rows, as with `*`."""
        found = list(nodes(self.tree))
        aliases = (node.get("alias", "") for node in found if "class" not in node)
        tables = {name.casefold() for name in (*self.tables, *aliases)}
        references = [[name.casefold() for name in node.get("column_names", ())] for node in found]
        if any(
            node.get("class") == "STAR" or node.get("ref_type") == "NATURAL" for node in found
        ) or any(len(names) == 1 and names[0] in tables for names in references):
            return None
        return self.columns - (tables - {name for names in references for name in names[1:]})

    @cached_property
    def hidden(self) -> set[str]:
        """The columns of a row's place that it must not see. No two whole rows would be equal with them."""
        if not any(map(_compares_whole_rows, nodes(self.tree))):
            return set()
        named = _PLACES.intersection(re.findall(r"\w+", self.text.casefold()))
        if named & self.columns and any(n.get("ref_type") == "NATURAL" for n in nodes(self.tree)):
            raise InputError(
                "A NATURAL JOIN would also match each row's source and line. Write JOIN ... USING (column)."
            )
        return _PLACES - named


def _compares_whole_rows(node: Node) -> bool:
    if node.get("type") == "SET_OPERATION_NODE":
        compares = not (node.get("setop_all") and node["setop_type"].startswith("UNION"))
        return compares and any(map(_has_star, node["children"]))
    is_distinct = any(
        each["type"] == "DISTINCT_MODIFIER" and not each.get("distinct_on_targets")
        for each in node.get("modifiers", ())
    )
    by_all = node.get("aggregate_handling") == "FORCE_AGGREGATES"
    return node.get("ref_type") == "NATURAL" or ((is_distinct or by_all) and _has_star(node))


def _has_star(query: Node) -> bool:
    return any(item.get("class") == "STAR" for item in query.get("select_list", ()))


def parse_query(text: str) -> Query:
    """Raises InputError unless the text is one SELECT that reads only tables."""
    if len(text) > _LONGEST:
        raise LimitError(f"A query may have at most {_LONGEST:,} characters. Shorten it.")
    if "\0" in text or not (text.isascii() or text == text.encode(errors="replace").decode()):
        raise InputError("The query holds a character that SQL cannot. Write it with chr().")
    try:
        return _parsed(text)
    except RecursionError:
        raise LimitError("The query is nested too deeply. Simplify it.") from None


@lru_cache(64)
def _parsed(text: str) -> Query:
    with ThreadPoolExecutor(1) as thread:  # While DuckDB starts, numpy can be imported.
        thread.submit(import_module, "numpy")
        parsed = json.loads(perform(duckdb_tasks.parse, text, memory=_PARSER_MEMORY))
    if parsed.get("error_type") == "parser":
        raise InputError(
            f"SQL: {parsed['error_message']}. Write for DuckDB, with text in "
            "single quotes and names in double quotes."
        )
    if len(statements := parsed.get("statements", ())) != 1 or any(
        map(_is_forbidden, nodes(parsed))
    ):
        raise InputError(
            "Only reading is allowed: one SELECT from contexts and results, with no files, settings "
            f"or table functions but {', '.join(sorted(_TABLE_FUNCTIONS))}. A PIVOT needs an IN list."
        )
    return Query(text, statements[0]["node"])


def _is_forbidden(node: Node) -> bool:
    kind = str(node.get("type"))
    if kind == "TABLE_FUNCTION":
        return str(node["function"].get("function_name")).lower() not in _TABLE_FUNCTIONS
    listing = kind == "SHOW_REF" and "query" not in node
    writing = kind.endswith("_NODE") and kind not in _QUERIES
    return listing or writing or node.get("function_name") == "current_setting"


def nodes(tree: Any) -> Iterator[Node]:
    """Every node, each after those inside it, and what a query reads before the rest of it."""
    keys: Any = range(len(tree))
    if isinstance(tree, dict):
        keys = sorted(tree, key=lambda key: (key != "cte_map", key != "from_table"))
    for child in map(tree.__getitem__, keys):
        if isinstance(child, dict | list):
            yield from nodes(child)
    if isinstance(tree, dict):
        yield tree


def names_in(tree: Any) -> set[str]:
    """Each part of each reference to a column, in lower case."""
    return {name.casefold() for node in nodes(tree) for name in node.get("column_names", ())}


def _tables(tree: Any, defined: frozenset[str]) -> Iterator[str]:
    if isinstance(tree, dict):
        for entry in tree.get("cte_map", {}).get("map", ()):
            yield from _tables(entry["value"], defined)
            defined |= {entry["key"].casefold()}
        defined |= {tree["cte_name"].casefold()} if "cte_name" in tree else set()
        if tree.get("type") == "BASE_TABLE":
            name = ".".join(tree["qualified_name"]["path"])
            yield from [name] * (name.casefold() not in defined)
        tree = [child for key, child in tree.items() if key != "cte_map"]
    for child in tree:
        if isinstance(child, dict | list):
            yield from _tables(child, defined)
