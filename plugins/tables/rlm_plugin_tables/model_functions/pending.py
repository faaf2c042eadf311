"""Rewriting a SELECT so that each row names the next value that it needs from the model.

That name is the row's *pending* value, and it is NULL once the row needs no more. A condition that
still waits for a value lets its row through, so every other condition and join takes effect first,
in whatever order DuckDB applies them.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from rlm_core import InputError

from ..query_tree import Node, nodes
from ..trees import NULL, all_of, call, column, conjuncts, first_of, joined, operands, over_columns

# Keys that we add to a call of a model's function. The second says that all its values are known.
ASKS, SETTLED = "asks_model", "settled"
WHERE, VECTOR = "where_clause", "rlm_vector"


def open_calls(tree: Any) -> list[Node]:
    """The calls of a model's functions that may still need values."""
    return [node for node in nodes(tree) if ASKS in node and SETTLED not in node]


def _functions(tree: Node) -> set[str]:
    return {node[ASKS] for node in nodes(tree) if ASKS in node}


@dataclass(frozen=True)
class Scope:
    """What the names in one SELECT stand for.

    The `waiting` columns of its subqueries depend on the model, and `hidden` has those subqueries'
    pending values. The calls that were looked at go to `covered`.
    While `guessing`, values may be made up, so none may spare the need for another, and the
    conditions that read them go to `guessed`.
    """

    guessing: bool
    covered: list[Node]
    guessed: list[Node]
    waiting: frozenset[str] = frozenset()
    hidden: Node | None = None
    aliases: Mapping[str, Node] = field(default_factory=dict)

    def pending(self, expression: Node) -> Node | None:
        """An expression for the next value that this one needs; None if it never needs any."""
        kind = expression["class"]
        if kind in ("SUBQUERY", "LAMBDA"):
            return self._of_nested(expression)
        if kind in ("COLUMN_REF", "STAR"):
            return first_of([self._of_name(expression), *map(self.pending, operands(expression))])
        if branches := _branches(expression):
            return self._of_branches(*branches)
        parts = operands(expression)
        found = first_of(map(self.pending, parts))
        if ASKS in expression and SETTLED not in expression:
            self.covered.append(expression)
            own = call(f"rlm_pending_{expression[ASKS]}") | {"arguments": expression["arguments"]}
            return first_of([found, own])
        if kind == "CONJUNCTION":
            for part in parts:  # One false part settles AND, and one true part settles OR.
                found = self._unless(part, expression["type"] == "CONJUNCTION_OR", found)
        return found

    def relaxed(self, condition: Node | None) -> tuple[Node, Node | None]:
        """A condition that a row fails only if it surely fails this one, and its pending value."""
        # A similarity costs far less than a judgement, so it goes first.
        ordered = sorted(conjuncts(condition), key=lambda part: _functions(part) != {VECTOR})
        parts = [(part, self.pending(part)) for part in ordered]
        self.guessed.extend(part for part, waits in parts if self._is_guess(part, waits))
        kept = [
            call("rlm_possible", waits, part) if waits else part
            for part, waits in parts
            if not self._is_guess(part, waits)
        ]
        return all_of(kept), first_of(waits for _, waits in parts)

    def _is_guess(self, expression: Node, waits: Node | None) -> bool:
        functions = _functions(expression) if self.guessing else {VECTOR}
        return functions != {VECTOR} and bool(waits or functions)

    def _unless(self, condition: Node, outcome: bool | None, then: Node | None) -> Node | None:
        """`then`, but NULL where a condition is known to be that. None stands for false or NULL."""
        waits = self.pending(condition)
        if not then or self._is_guess(condition, waits):
            return then
        macro = {True: "true", False: "false", None: "not_true"}[outcome]
        return call(f"rlm_unless_{macro}", waits or NULL, condition, then)

    def _of_branches(self, checks: Sequence[tuple[Node, Node]], otherwise: Node) -> Node | None:
        found = self.pending(otherwise)
        for when, then in reversed(checks):
            taken = self._unless(when, None, self.pending(then))
            found = first_of([self.pending(when), taken, self._unless(when, True, found)])
        return found

    def _of_name(self, reference: Node) -> Node | None:
        names = [name.casefold() for name in reference.get("column_names", ())]
        if names and (item := self.aliases.get(names[0])):
            others = {name: each for name, each in self.aliases.items() if name != names[0]}
            return first_of([replace(self, aliases=others).pending(item), self._of_column(names)])
        return self._of_column(names)

    def _of_column(self, names: Sequence[str]) -> Node | None:
        # DuckDB adds a number to a name that a subquery has twice.
        spellings = {*names, *(re.sub(r"(?:[_:]\d+)+$", "", name) for name in names)}
        return self.hidden if not names or spellings & self.waiting else None

    def _of_nested(self, expression: Node) -> Node | None:
        if stray := open_calls({k: v for k, v in expression.items() if k != "child"}):
            raise misplaced(stray[0])
        names = (self._of_name(node) for node in nodes(expression) if "column_names" in node)
        compared = self.pending(expression["child"]) if "child" in expression else None
        return first_of([compared, *names])


def _branches(expression: Node) -> tuple[list[tuple[Node, Node]], Node] | None:
    """The conditions and results of CASE, and of whatever else evaluates only what it needs."""
    given = [argument["expression"] for argument in expression.get("arguments", ())]
    if expression["class"] == "CASE":
        checks = [(check["when_expr"], check["then_expr"]) for check in expression["case_checks"]]
        return checks, expression["else_expr"]
    if expression.get("function_name", "").lower() == "if" and len(given) == 3:
        return [(given[0], given[1])], given[2]
    if expression["type"] == "OPERATOR_COALESCE":
        *tried, last = expression["children"]
        return [(call("rlm_not_null", each), NULL) for each in tried], last
    if expression["class"] == "FUNCTION" and "filter" in expression:
        unfiltered = {key: value for key, value in expression.items() if key != "filter"}
        return [(expression["filter"], unfiltered)], NULL
    return None


def misplaced(function: Node) -> InputError:
    """The error for a call whose rows cannot be told beforehand."""
    return InputError(
        f"{function['function_name']} cannot stand there. It works in SELECT, WHERE, ON, GROUP BY, "
        "HAVING, QUALIFY and ORDER BY, but not inside a lambda, a PIVOT or a recursive query. "
        "Compute it in a subquery first."
    )


def passed_on(query: Node, scope: Scope) -> frozenset[str] | None:
    """The names of a subquery's columns that wait for the model, or None if they cannot be told."""
    names = set[str]()
    for item in query["select_list"]:
        if not scope.pending(item):
            continue
        if name := item.get("alias") or item.get("column_names", [""])[-1]:
            names.add(name.casefold())
        elif (
            item["class"] == "STAR"
            and not item.keys() & {"replace_list", "rename_list", "expr"}
            and item.get("relation_name", "").casefold() not in scope.waiting  # A struct's fields.
        ):
            names |= scope.waiting
        else:
            return None
    return frozenset(names)


@dataclass
class Rewrite:
    """One rewriting of a SELECT, with the subqueries in its FROM that still need values.

    `filters` says whether a condition waits for the model. `guards` has, for the SELECT and each of
    those subqueries, the condition under which its row needs no more values. `alongside` has the
    pending value of each of the SELECT's needs, which can be asked at once when a row is known to stay.
    """

    guessing: bool
    aliases_of: Callable[[Node, str], Mapping[str, Node]]
    covered: list[Node] = field(default_factory=list)
    guessed: list[Node] = field(default_factory=list)
    guards: list[tuple[Node, str, Node]] = field(default_factory=list)
    alongside: list[Node] = field(default_factory=list)
    filters: bool = False

    def query(
        self, query: Node, clause: str, needs: Sequence[Node]
    ) -> tuple[Node, Node | None, Scope]:
        """The SELECT with its `clause` relaxed, the pending value of its rows, and its scope."""
        source, scope = self._source(query["from_table"])
        scope = replace(scope, aliases=self.aliases_of(query, clause))
        condition, waits = scope.relaxed(query.get(clause))
        self.filters |= bool(waits)

        def of_conditions(scope: Scope) -> Iterator[Node | None]:
            for join in joined(query["from_table"]):
                yield replace(scope, aliases={}).relaxed(join.get("condition"))[1]
            yield scope.relaxed(query.get(clause))[1]

        alone = replace(scope, hidden=None)
        if guard := first_of([*of_conditions(alone), *map(alone.pending, needs)]):
            self.guards.append((query, clause, call("rlm_settled", guard)))
        first = first_of([scope.hidden, *of_conditions(scope)])
        wanted = [each for each in map(scope.pending, needs) if each]
        self.alongside = [over_columns(first_of([first, each])) or NULL for each in wanted]
        pending = over_columns(first_of([first, *wanted]))
        return query | {"from_table": source, clause: condition}, pending, scope

    def _source(self, source: Node) -> tuple[Node, Scope]:
        scope = Scope(self.guessing, self.covered, self.guessed)
        if not open_calls(source):
            return source, scope
        if source["type"] == "JOIN":
            (left, one), (right, other) = map(self._source, (source["left"], source["right"]))
            hidden = first_of([one.hidden, other.hidden])
            scope = replace(scope, waiting=one.waiting | other.waiting, hidden=hidden)
            source = source | {"left": left, "right": right}
            if "condition" in source:
                source["condition"], waits = scope.relaxed(source["condition"])
                self.filters |= bool(waits)
            return source, scope
        if source["type"] != "SUBQUERY":
            raise misplaced(open_calls(source)[0])
        inner = source["subquery"]["node"]
        query, pending, own = self.query(inner, WHERE, inner["select_list"])
        name = f"rlm_pending_{id(inner)}"
        query["select_list"] = [*inner["select_list"], (pending or NULL) | {"alias": name}]
        scope = replace(scope, waiting=passed_on(inner, own) or frozenset(), hidden=column(name))
        return source | {"subquery": {"node": query}}, scope
