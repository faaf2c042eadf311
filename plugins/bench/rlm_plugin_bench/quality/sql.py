"""SemBench's movie queries as one `sql` call each, checked against plain SQL on the labels."""

import csv
import io
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path

import duckdb

from rlm_core import Runtime

from ..labeller import Labeller
from ..simulated import SimulatedModel
from ..trial_runner import Row, scratch_workspace
from .labelled_data import REVIEWS, read_columns

_SCORING = "How much did the critic like the film?"
_POSITIVE = "ai_if(reviewText, 'Is this film review positive?')"
_SCORE = f"ai_score(reviewText, '{_SCORING}', 1, 5)"
_TAKEN, _ANT_MAN = "id = 'taken_3'", "id = 'ant_man_and_the_wasp_quantumania'"
_QUERIES = {
    1: f"SELECT reviewId FROM reviews WHERE {_POSITIVE} LIMIT 5",
    2: f"SELECT reviewId FROM reviews WHERE {_POSITIVE} AND {_TAKEN} LIMIT 5",
    3: f"SELECT count(*) FROM reviews WHERE {_POSITIVE} AND {_TAKEN}",
    4: f"SELECT round(avg({_POSITIVE}::INT), 6) FROM reviews WHERE {_TAKEN}",
    7: f"WITH r AS (SELECT *, {_POSITIVE} AS positive FROM reviews) SELECT a.reviewId, b.reviewId "
    f"FROM r a JOIN r b ON a.id = b.id AND a.positive <> b.positive WHERE a.{_ANT_MAN}",
    8: f"SELECT {_POSITIVE}, count(*) FROM reviews WHERE {_TAKEN} GROUP BY 1",
    9: f"SELECT reviewId, {_SCORE}::INT FROM reviews WHERE {_ANT_MAN}",
    10: f"SELECT id, round(avg({_SCORE}), 6) FROM reviews GROUP BY id",
}


def measure(runtime: Runtime, folder: Path, _seeds: int) -> Iterator[Row]:
    """A row for each query. Each has an empty cache, and a table without the labels."""
    columns = "id", "reviewId", "reviewText"
    reviews = read_columns(folder / REVIEWS, *columns, "scoreSentiment", "originalScore")
    marks = {text: (sentiment == "POSITIVE", score) for *_, text, sentiment, score in reviews}

    def label_of(text: str, task: str) -> str:
        positive, score = marks[text]
        if _SCORING in task:
            return str(_score(score, positive))
        return "yes" if positive else "no"

    shown, table = [review[:3] for review in reviews], io.StringIO()
    csv.writer(table).writerows([columns, *shown])
    with _knowing_database(shown, label_of) as gold:
        for number, query in _QUERIES.items():
            with scratch_workspace(runtime, SimulatedModel(Labeller(label_of))) as workspace:
                workspace.load("reviews", table.getvalue())
                reply = workspace.sql(query, limit=10**6)
            rows, usage = sorted(tuple(row.values()) for row in reply["rows"]), reply["usage"]
            right = rows == sorted(gold.execute(query).fetchall())
            yield {
                "Query": number,
                "Exact": right and reply["status"] == "completed",
                "Calls": usage["calls"],
                "Tokens": usage["input_tokens"] + usage["output_tokens"],
            }


def _score(original: str, positive: bool) -> int:
    """The critic's own score on a scale of 1 to 5 or, if it is no fraction, what the sentiment says."""
    try:
        given, most = map(Fraction, original.split("/"))
        return min(5, max(1, round(5 * given / most)))
    except (ValueError, ZeroDivisionError):
        return 4 if positive else 2


def _knowing_database(
    reviews: list[tuple[str, ...]], label_of: Callable[[str, str], str]
) -> duckdb.DuckDBPyConnection:
    """Plain DuckDB, in which the model's functions look the labels up."""
    gold = duckdb.connect()
    gold.execute("CREATE TABLE reviews (id TEXT, reviewId BIGINT, reviewText TEXT)")
    gold.executemany("INSERT INTO reviews VALUES (?, ?, ?)", reviews)
    gold.create_function("label_of", label_of, ["TEXT", "TEXT"], "TEXT")
    gold.execute("CREATE MACRO ai_if(text, task) AS label_of(text, task) = 'yes'")
    gold.execute("CREATE MACRO ai_score(text, task, low, high) AS label_of(text, task)::INT")
    return gold
