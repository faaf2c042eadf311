"""One query's own database, which keeps the values that the model has given so far."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rlm_core import InputError

from .. import duckdb_tasks
from ..query_tree import Node
from ..trees import shape

# An ENUM is DuckDB's only hash table that an expression can read, in any clause, without a join.
# A cast to it that fails is slow, so a Bloom filter comes first. The ids need MD5, because `hash`
# alone is often the same for texts that differ in two characters.
_SETUP = """
CREATE TABLE rlm_known (id VARCHAR, value VARCHAR);
CREATE MACRO rlm_id(task, text) AS hash(md5_number(task), md5_number(text::VARCHAR));
CREATE MACRO rlm_place(task, text) AS CASE
    WHEN get_bit(getvariable('rlm_bloom'), (rlm_id(task, text) & 262143)::INTEGER) = 1
    THEN enum_code(try_cast(rlm_id(task, text)::VARCHAR AS rlm_ids))::BIGINT + 1 END;
CREATE MACRO rlm_value(task, text) AS getvariable('rlm_values')[rlm_place(task, text)];
CREATE MACRO rlm_wanted(task, given) AS CASE
    WHEN rlm_place(task, given) IS NULL AND regexp_matches(given::VARCHAR, '\\S')
    THEN {'task': task, 'text': given::VARCHAR} END;
CREATE MACRO rlm_true() AS true;
CREATE MACRO rlm_not_null(value) AS value IS NOT NULL;
CREATE MACRO rlm_settled(pending) AS pending IS NULL;
CREATE MACRO rlm_possible(pending, condition) AS pending IS NOT NULL OR condition;
CREATE MACRO rlm_unless_true(pending, condition, result) AS
    CASE WHEN pending IS NOT NULL OR condition IS NOT TRUE THEN result END;
CREATE MACRO rlm_unless_false(pending, condition, result) AS
    CASE WHEN pending IS NOT NULL OR condition IS NOT FALSE THEN result END;
CREATE MACRO rlm_unless_not_true(pending, condition, result) AS
    CASE WHEN pending IS NOT NULL OR condition IS TRUE THEN result END;
"""
_INDEX = """
CREATE OR REPLACE TYPE rlm_ids AS ENUM (SELECT id FROM rlm_known ORDER BY rowid);
SET VARIABLE rlm_values = (SELECT list(value ORDER BY rowid) FROM rlm_known);
SET VARIABLE rlm_bloom = (SELECT bitstring_agg((id::UBIGINT & 262143)::INTEGER, 0, 262143) FROM rlm_known);
"""
_SEED = "SELECT setseed(0);"


@dataclass
class Database:
    """`perform` has one process do a task of `duckdb_tasks` on it."""

    perform: Callable[..., Any]
    _kept: dict[str, str] = field(default_factory=dict)

    def start(self, macros: str) -> None:
        """Define the functions, with no values yet. In one transaction, now() stands still."""
        first, _, rest = _SETUP.partition(";")
        self.rows(f"BEGIN; {first}; {_INDEX} {rest} {macros}")

    def rows(self, statements: str) -> list[Any]:
        """What the last of some statements gives. Anything random comes out the same each time."""
        return list(self.perform(duckdb_tasks.execute, _SEED + statements))

    def text(self, query: Node) -> str:
        """A tree as SQL."""
        tree = json.dumps({"statements": [{"node": query}]})
        return str(self.perform(duckdb_tasks.unparse, tree))

    def binds(self, query: Node) -> bool:
        """Whether all of a query's names can be found."""
        try:
            self.rows(f"DESCRIBE {self.text(query)}")
        except InputError:
            return False
        return True

    def keep(self, query: Node) -> str | None:
        """The name of a table with a query's rows, or None if it refers to a query around it."""
        text = self.text(shape(query))
        if text not in self._kept and self.binds(query):
            self._kept[text] = name = f"rlm_kept_{len(self._kept)}"
            self.rows(f"CREATE TABLE {name} AS FROM ({text})")
        return self._kept.get(text)

    def learn(self, values: Mapping[str, str | None]) -> None:
        """Add values by their ids."""
        rows = duckdb_tasks.literal(json.dumps(list(values.items())))
        self.rows(
            f"INSERT INTO rlm_known SELECT pair[1], pair[2] FROM unnest(from_json({rows}, "
            f"""'[["VARCHAR"]]')) t(pair); {_INDEX}"""
        )

    def add_vectors(self, vectors: Sequence[Sequence[float]]) -> int:
        """Keep vectors for `rlm_dot`. Gives the first one's number."""
        return int(self.perform(duckdb_tasks.add_vectors, vectors))

    def kinds_of_function(self) -> tuple[set[str], set[str], set[str]]:
        """The names of those that aggregate, that give several rows, and that are random."""
        aggregates, expanding, volatile = map(set, self.perform(duckdb_tasks.kinds_of_function))
        return aggregates, expanding, volatile
