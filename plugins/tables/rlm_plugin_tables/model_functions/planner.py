"""Settling a query's calls of the model, from the inside out, for no more rows than it needs.

A call is settled when every value that can change the result is known. A subquery that only filters
and computes is settled with the SELECT around it, so that the outer conditions apply to it too.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count

from rlm_core import InputError

from .. import trees
from ..query_tree import Node, names_in, nodes, parse_query
from ..trees import NULL, all_of, conjuncts, is_inner_join, is_query, joined, outermost, select
from .answers import Answers
from .database import Database
from .pending import ASKS, SETTLED, WHERE, Rewrite, misplaced, open_calls, passed_on
from .stages import Stage, Stages, sort_keys

PENDING = "rlm_pending"
# In place of random() in ORDER BY: each row keeps its number when unsettled rows are left out.
_SHUFFLE = "SELECT hash(row_number() OVER ()) / 2 ** 64"


@dataclass
class Planner:
    """It changes the `tree`. `_outer` has the rows that a subquery may refer to."""

    tree: Node
    database: Database
    answers: Answers
    stages: Stages
    _outer: list[tuple[Node, list[Node]]] = field(default_factory=list)

    def settle(self, query: Node) -> None:
        """Get every value that a query needs."""
        if not open_calls(query):
            return
        if query["type"] == "SET_OPERATION_NODE":
            for branch in query["children"]:
                self._settle_apart(branch)
        elif query["type"] == "SELECT_NODE" and not query["cte_map"]:
            self._prepare(query)
            for stage in self.stages.before_last(query):
                self._ask(stage)
            self._settle_result(query)
        if stray := open_calls(query):
            raise misplaced(stray[0])

    def _settle_result(self, query: Node) -> None:
        clause, listed = self.stages.last_clause(query), query["select_list"]
        keys, limit = sort_keys(query), None if self._outer else self.stages.limit(query)
        if limit is None:
            self._ask(Stage(query, clause, keys + listed))
            return
        scope = self._rewrite().query(query, clause, ())[2]
        is_sorted = not any(map(scope.pending, keys))
        is_distinct = any(own["type"] == "DISTINCT_MODIFIER" for own in query["modifiers"])
        self._ask(Stage(query, clause, keys + listed * is_distinct), limit if is_sorted else None)
        self._ask(Stage(query, clause, listed), limit)

    def _ask(self, stage: Stage, limit: int | None = None) -> None:
        """Ask until no row has a pending value, or none of the first `limit` has."""
        for turn in count():
            rewrite = self._rewrite()
            query, pending, _ = rewrite.query(stage.query, stage.clause, stage.needs)
            if not pending:
                return
            stops = limit is not None and not (rewrite.guessing and rewrite.filters)
            if "qualify" not in stage.query:  # Its only window may have been in ORDER BY.
                query.pop("qualify", None)
            query["modifiers"] = [m for m in query.get("modifiers", ()) if "limit_type" not in m]
            query["modifiers"] *= stops
            rows = self._listing(query, [pending] if stops else rewrite.alongside or [pending])
            if limit is not None and stops:
                asked = self.answers.for_first_rows(rows, limit, 2**turn * rewrite.filters)
            else:
                asked = self.answers.for_all_rows(rows)
            if not asked:
                break
        for function in rewrite.covered:
            function[SETTLED] = True
        for condition in rewrite.guessed:  # Later steps of a dry run get all the rows too.
            condition.clear()
            condition.update(trees.call("rlm_true") | {ASKS: "", SETTLED: True})
        for own, clause, guard in rewrite.guards * stops:  # DuckDB must pick among settled rows.
            own[clause] = all_of([*conjuncts(own.get(clause)), guard])

    def _listing(self, query: Node, pending: Sequence[Node]) -> Node:
        """A query for each of these pending values of each row."""
        listed = trees.call("list_value", *pending) if pending[1:] else pending[0]
        query = query | {"select_list": [*query["select_list"], listed | {"alias": PENDING}]}
        rows = self._in_place(query, trees.column(PENDING))
        each = trees.call("unnest", trees.column(PENDING))
        return select([each], trees.subquery(rows, "rlm_lists")) if pending[1:] else rows

    def _prepare(self, query: Node) -> None:
        """Settle whatever is inside a SELECT and cannot be settled with it."""
        rest = [value for key, value in query.items() if key != "from_table"]
        for key in list(self.stages.random_calls(query.get("modifiers"))):
            key.clear()
            key.update(trees.shape(parse_query(_SHUFFLE).tree["select_list"][0]))
        if any(self.stages.random_calls(list(query.values()))):
            raise InputError(
                "A SELECT that calls a model cannot also use random(), except in ORDER BY. Draw the "
                "rows in a subquery first, such as FROM (FROM name USING SAMPLE 100)."
            )
        source, conditions = query["from_table"], conjuncts(query.get(WHERE))
        conditions *= "sample" not in query  # A sample is drawn before WHERE.
        nested = _subqueries([rest, source])
        for expression in nested:
            if not open_calls(expression["subquery"]):
                self._freeze(expression["subquery"]["node"])
        self._prepare_source(source, conditions)
        if "sample" in query:
            self._settle_rows(source, ())
        # After ROLLUP and its like there are rows that the source does not have.
        per_row = _subqueries(query.get(WHERE) if query.get("group_sets", [])[1:] else rest)
        for expression in nested:
            if any(expression is each for each in per_row):
                self._settle_subquery(expression, source, conditions)
            elif self._is_apart(expression):
                self._settle_apart(expression["subquery"]["node"])
        if self._is_product(source, conditions) and self.stages.limit(query) is None:
            self._settle_each_table(query, conditions)

    def _prepare_source(self, source: Node, conditions: Sequence[Node]) -> None:
        if source["type"] == "JOIN":
            self._prepare_join(source, conditions)
            return
        for query in outermost(source, is_query):
            if open_calls(query) and self._can_merge(source, query):
                continue
            self._settle_apart(query)
        if source["type"] == "EXPRESSION_LIST":
            values = [value for row in source["values"] for value in row]
            self._settle_rows({"type": "EMPTY"}, (), values)

    def _can_merge(self, source: Node, query: Node) -> bool:
        is_table = source["type"] == "SUBQUERY" and "sample" not in source
        if not is_table or source.get("column_name_alias") or not self.stages.is_plain(query):
            return False
        if self._takes_whole_rows(source):  # They would have the pending value as a column.
            return False
        self._prepare(query)
        return passed_on(query, self._rewrite().query(query, WHERE, ())[2]) is not None

    def _takes_whole_rows(self, source: Node) -> bool:
        alias, found = source.get("alias", "unnamed_subquery"), list(nodes(self.tree))
        if any(n.get("columns") is True or n.get("class") == "POSITIONAL_REFERENCE" for n in found):
            return True
        names = {".".join(node.get("column_names", ())).casefold() for node in found}
        renamed = source | {"alias": "rlm_inner"}
        return alias.casefold() in names and not self._binds(trees.column(alias), renamed)

    def _prepare_join(self, join: Node, conditions: Sequence[Node]) -> None:
        left, right, is_inner = join["left"], join["right"], is_inner_join(join)
        keeps_left = join["join_type"] in ("LEFT", "SEMI", "ANTI") and join["ref_type"] != "ASOF"
        conditions = conditions if is_inner or keeps_left else ()
        self._prepare_source(left, conditions)
        if not self._binds(NULL, right):  # It refers to the left side's rows.
            self._settle_rows(left, conditions, [right["function"]] if "function" in right else [])
            with self._inside(left, conditions):
                for query in outermost(right, is_query):
                    self.settle(query)
        self._prepare_source(right, conditions if is_inner else ())
        if not open_calls(join):
            return
        if not is_inner:
            self._settle_rows(left, conditions)
            if not keeps_left:
                self._settle_rows(right, ())
            if "condition" in join or (keeps_left and open_calls(right)):
                kind = "NATURAL" if join["ref_type"] == "NATURAL" else "REGULAR"
                pairs = join | {"join_type": "INNER", "ref_type": kind}
                self.settle(select([], pairs, self._about(left, conditions)))
            return
        every = [*conditions, *conjuncts(join.get("condition"))]
        for expression in _subqueries(join.get("condition")):
            self._settle_subquery(expression, trees.cross_join(left, right), every)
        waiting = self._rewrite().query(select([], join), WHERE, ())[2].waiting
        shared = {name.casefold() for name in join.get("using_columns", ())}
        if waiting and (join["ref_type"] == "NATURAL" or shared & waiting):
            self._settle_rows(left, conditions)
            self._settle_rows(right, conditions)

    def _settle_subquery(self, expression: Node, source: Node, conditions: Sequence[Node]) -> None:
        query = expression["subquery"]["node"]
        if not open_calls(query):
            return
        is_apart = self._is_apart(expression)
        is_join = (
            expression["comparison_type"] == "COMPARE_EQUAL"
            and any(expression is condition for condition in conditions)
            and not open_calls(expression["child"])
            and self._binds(expression["child"], source)
            and self.stages.is_plain(query)
            and [item["class"] != "STAR" for item in query["select_list"]] == [True]
        )
        if is_apart and is_join:  # With IN, only the rows that an outer row equals matter.
            self._settle_rows(source, conditions)
            outer = select([expression["child"]], source, self._about(source, conditions))
            wanted = expression | {"child": query["select_list"][0], "subquery": {"node": outer}}
            self.settle(query | {WHERE: all_of([*conjuncts(query.get(WHERE)), wanted])})
        elif is_apart:
            self._settle_apart(query)
        else:
            self._settle_rows(source, conditions)
            with self._inside(source, conditions):
                self.settle(query)

    def _is_apart(self, expression: Node) -> bool:
        """Whether a subquery refers to nothing in the SELECT that it stands in."""
        return self._binds(NULL, trees.subquery(expression["subquery"]["node"], "rlm_inner"))

    def _is_product(self, source: Node, conditions: Sequence[Node]) -> bool:
        """Whether it pairs the rows of several tables, with no ordinary equality to thin them out."""
        joins = [each for each in joined(source) if each["type"] == "JOIN"]
        if not joins or not all(is_inner_join(j) and "using_columns" not in j for j in joins):
            return False
        scope = self._rewrite().query(select([], source), WHERE, ())[2]
        return not any(
            condition["type"] == "COMPARE_EQUAL"
            and not scope.pending(condition)
            and not any(self._binds(condition, each) for each in _tables(source))
            for condition in [*conditions, *_join_conditions(source)]
            if not open_calls(condition)
        )

    def _settle_each_table(self, query: Node, conditions: Sequence[Node]) -> None:
        """Values that depend on one table are listed from it, which is far quicker than from pairs."""
        source = query["from_table"]
        every = [*conditions, *_join_conditions(source)]
        first = next(self.stages.before_last(query), None)
        needs = first.needs if first else query["select_list"] + sort_keys(query)
        for own in _tables(source):
            if self._binds(NULL, own):
                parts = outermost([every, needs], self._of(own))
                self._settle_rows(own, every, list(parts))

    def _of(self, source: Node) -> Callable[[Node], bool]:
        """A test for the expressions that call the model and read only this table."""
        return lambda node: bool(
            "class" in node and open_calls(node) and names_in(node) and self._binds(node, source)
        )

    def _settle_rows(
        self, source: Node, conditions: Sequence[Node], needs: Sequence[Node] = ()
    ) -> None:
        """Settle a table and some expressions, for the rows that meet the conditions about it."""
        if open_calls([source, list(needs)]):
            self.settle(select(needs, source, self._about(source, conditions)))

    def _settle_apart(self, query: Node) -> None:
        self.settle(query)
        self._freeze(query)

    def _freeze(self, query: Node) -> None:
        """Keep the rows of a query that might give others next time, which nobody has asked about."""
        if self.stages.is_unstable(query) and (name := self.database.keep(query)):
            query.clear()
            query |= select([trees.STAR], trees.table(name))

    @contextmanager
    def _inside(self, source: Node, conditions: Sequence[Node]) -> Iterator[None]:
        self._outer.append((source, self._about(source, conditions)))
        yield
        self._outer.pop()

    def _about(self, source: Node, conditions: Sequence[Node]) -> list[Node]:
        return [each for each in conditions if not open_calls(each) and self._binds(each, source)]

    def _binds(self, expression: Node, source: Node) -> bool:
        """Whether an expression can be computed from each row of a table alone."""
        test = trees.call("rlm_not_null", expression)
        query = select([NULL | {"alias": PENDING}], source, [test])
        return self.database.binds(self._in_place(query, trees.column(PENDING)))

    def _in_place(self, query: Node, wanted: Node) -> Node:
        """A column of a query, for every row around it that it may refer to."""
        query = select([wanted], trees.subquery(query, "rlm_rows"))
        for source, conditions in reversed(self._outer):
            lateral = trees.cross_join(source, trees.subquery(query, "rlm_rows"))
            query = select([wanted], lateral, conditions)
        return query

    def _rewrite(self) -> Rewrite:
        return Rewrite(self.answers.guessing, self._aliases)

    def _aliases(self, query: Node, clause: str) -> dict[str, Node]:
        """The named items of a SELECT list. In WHERE, a column of the same name hides one."""
        named = {item["alias"].casefold(): item for item in query["select_list"] if "alias" in item}
        used = names_in([value for key, value in query.items() if key != "from_table"])
        return {
            name: item
            for name, item in named.items()
            if name in used
            and (clause != WHERE or not self._binds(trees.column(name), query["from_table"]))
        }


def _subqueries(tree: object) -> list[Node]:
    return list(outermost(tree, lambda node: node.get("class") == "SUBQUERY"))


def _tables(source: Node) -> list[Node]:
    return [each for each in joined(source) if each["type"] != "JOIN"]


def _join_conditions(source: Node) -> list[Node]:
    return [part for join in joined(source) for part in conjuncts(join.get("condition"))]
