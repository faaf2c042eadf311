"""SemBench's movie queries as one `sql` call each, with a simulated model that knows the labels.

    python3 dev.py python benchmarks/sembench.py DATA/sembench_movie

Each query has an empty cache. Its result is compared with plain SQL on the labels, which the model's
table lacks. This measures rlm's tokens and exactness, and no model.
"""

import csv
import io
import sys
import tempfile
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import duckdb
from map import Simulated

from rlm_core import Model, Reply, Request, Workspace
from rlm_core.components import Component

POSITIVE = "ai_if(reviewText, 'Is this film review positive?')"
SCORE = "ai_score(reviewText, 'How much did the critic like the film?', 1, 5)"
TAKEN, ANT_MAN = "id = 'taken_3'", "id = 'ant_man_and_the_wasp_quantumania'"
# Each query's number, its SQL, and the fewest tokens that SemBench has published for it.
QUERIES = [
    (1, f"SELECT reviewId FROM reviews WHERE {POSITIVE} LIMIT 5", 1_248),
    (2, f"SELECT reviewId FROM reviews WHERE {POSITIVE} AND {TAKEN} LIMIT 5", 3_348),
    (3, f"SELECT count(*) FROM reviews WHERE {POSITIVE} AND {TAKEN}", 6_032),
    (4, f"SELECT round(avg({POSITIVE}::INT), 6) FROM reviews WHERE {TAKEN}", 6_032),
    (8, f"SELECT {POSITIVE}, count(*) FROM reviews WHERE {TAKEN} GROUP BY 1", 6_032),
    (9, f"SELECT reviewId, {SCORE}::INT FROM reviews WHERE {ANT_MAN}", 57_370),
    (10, f"SELECT id, round(avg({SCORE}), 6) FROM reviews GROUP BY id", 419_933),
    (
        7,
        f"WITH r AS (SELECT *, {POSITIVE} AS positive FROM reviews) SELECT a.reviewId, b.reviewId "
        f"FROM r a JOIN r b ON a.id = b.id AND a.positive <> b.positive WHERE a.{ANT_MAN}",
        414_100,
    ),
]


@dataclass
class Critic(Simulated):
    """`truth` has each text's yes or no, and `scores` its score."""

    scores: Simulated | None = None

    async def complete(self, model: Model, request: Request) -> Reply:
        """The true labels, of the kind that was asked for."""
        if self.scores and "Give a score" in request.messages[0].content:
            return await self.scores.complete(model, request)
        return await super().complete(model, request)


def score_of(review: dict[str, str]) -> int:
    """The critic's own score on a scale of 1 to 5 or, if it is no fraction, what the sentiment says."""
    try:
        given, most = map(Fraction, review["originalScore"].split("/"))
        return min(5, max(1, round(5 * given / most)))
    except (ValueError, ZeroDivisionError):
        return 4 if review["scoreSentiment"] == "POSITIVE" else 2


def main(folder: Path) -> None:
    """Print a line for each query."""
    with (folder / "Reviews.csv").open(encoding="utf-8", newline="") as file:
        reviews = list(csv.DictReader(file))
    shown = [(each["id"], each["reviewId"], each["reviewText"].strip()) for each in reviews]
    labels = {text: each for (*_, text), each in zip(shown, reviews, strict=True)}
    yes = {text: ["no", "yes"][r["scoreSentiment"] == "POSITIVE"] for text, r in labels.items()}
    scores = {text: str(score_of(review)) for text, review in labels.items()}
    critic, table = Critic(yes, scores=Simulated(scores)), io.StringIO()
    csv.writer(table).writerows([("id", "reviewId", "reviewText"), *shown])
    gold = duckdb.connect()
    gold.execute("CREATE TABLE reviews (id TEXT, reviewId BIGINT, reviewText TEXT)")
    gold.executemany("INSERT INTO reviews VALUES (?, ?, ?)", shown)
    gold.create_function("ai_if", lambda text, _: yes[text] == "yes", ["TEXT"] * 2, "BOOLEAN")
    gold.create_function(
        "ai_score",
        lambda text, _a, _b, _c: int(scores[text]),
        ["TEXT", "TEXT", "INT", "INT"],
        "INT",
    )
    total = 0
    for number, query, best in QUERIES:
        with tempfile.TemporaryDirectory() as data, Workspace(data, provider="simulated") as ws:
            ws.runtime.registry.add(
                Component("providers", "simulated", "benchmark", lambda: critic)
            )
            ws.load("reviews", table.getvalue())
            reply = ws.sql(query, limit=10**6)
        rows, usage = sorted(tuple(row.values()) for row in reply["rows"]), reply["usage"]
        exact = reply["status"] == "completed" and rows == sorted(gold.execute(query).fetchall())
        tokens = usage["input_tokens"] + usage["output_tokens"]
        total += tokens * (number != 7)
        print(
            f"Query {number}: exact {exact}, {usage['calls']} calls, {tokens:,} tokens (best {best:,})"
        )
    print(f"All but query 7: {total:,} tokens")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
