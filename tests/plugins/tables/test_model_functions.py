import json
import random

import duckdb
import pytest
from support.reviews import MOODS, TRUE_FUNCTIONS, Reviewer, tables, value_for

from rlm_core import BudgetError, InputError, LimitError, NotFoundError

GLAD, LONG = "ai_if(body, 'glad')", "ai_if(body, 'long')"
MOOD, STARS = f"ai_label(body, 'Mood?', {MOODS})", "ai_score(body, 'Stars?', 1, 5)"
WHO = "ai_extract(body, 'Who?')"
ALL, ONE_FILM, HORROR = 180, 20, 50


@pytest.fixture
def model(ws, ollama):
    ollama.window, ollama.respond = 32_768, Reviewer()
    for name, text in tables().items():
        ws.load(name, text)
    return ollama.respond


@pytest.fixture(scope="module")
def truth(tmp_path_factory):
    with duckdb.connect() as db:
        db.execute(TRUE_FUNCTIONS)
        for name, text in tables().items():
            (path := tmp_path_factory.mktemp("truth") / "t.csv").write_text(text)
            db.execute(f"CREATE TABLE {name} AS FROM read_csv('{path}', header = true)")
        yield lambda query: bag(db.execute(query).fetchall())


def bag(rows):
    def plain(value):
        return round(float(value), 6) if isinstance(value, int | float) else value

    return sorted(repr([plain(value) for value in row]) for row in rows)


def rows_of(reply):
    assert reply["status"] == "completed"
    return bag(row.values() for row in reply["rows"])


LABELLED = f"WITH l AS (SELECT *, {MOOD} AS mood FROM reviews)"
# Each query, with the most values that it may ask for.
QUERIES = [
    (f"SELECT count(*) FROM reviews WHERE {GLAD}", ALL),
    (f"SELECT id FROM reviews WHERE {GLAD} AND film = 'f1'", ONE_FILM),
    (f"SELECT id FROM reviews WHERE NOT {GLAD} AND regexp_matches(film, '1$')", ONE_FILM),
    (f"SELECT id FROM reviews WHERE {GLAD} OR film <> 'f1'", ONE_FILM),
    (f"SELECT id FROM reviews WHERE {GLAD} IS NULL AND film = 'f9'", ONE_FILM),
    (f"SELECT id FROM reviews WHERE {GLAD} AND {LONG}", ALL * 3 // 2),
    (f"SELECT id, {MOOD} AS m FROM reviews WHERE m = 'sad' AND film = 'f1'", ONE_FILM),
    (f"SELECT {MOOD} AS film FROM reviews WHERE film = 'f1'", ONE_FILM),
    (f"SELECT CASE WHEN film = 'f1' THEN {STARS} ELSE 0 END FROM reviews", ONE_FILM),
    (f"SELECT if(film <> 'f1', 0, {STARS}) FROM reviews", ONE_FILM),
    (f"SELECT coalesce(nullif(film, 'f1'), {WHO}) FROM reviews", ONE_FILM),
    (f"SELECT avg({STARS}) FILTER (WHERE film = 'f1') FROM reviews", ONE_FILM),
    (f"SELECT film, avg({STARS}) FROM reviews GROUP BY film", ALL),
    (f"SELECT {MOOD}, count(*) FROM reviews WHERE film = 'f1' GROUP BY {MOOD}", ONE_FILM),
    (f"SELECT {MOOD} AS m, count(*) FROM reviews GROUP BY m HAVING m <> 'sad'", ALL),
    (f"SELECT {MOOD}, count(*) FROM reviews GROUP BY 1", ALL),
    (f"SELECT {MOOD}, count(*) FROM reviews GROUP BY ALL", ALL),
    (f"SELECT body, {MOOD} FROM reviews GROUP BY body HAVING count(*) = 2", 10),
    ("SELECT film FROM reviews GROUP BY 1 HAVING ai_if(max(body), 'glad') AND film < 'f3'", 3),
    (f"SELECT id, rank() OVER (ORDER BY {STARS}) FROM reviews WHERE film = 'f1'", ONE_FILM),
    (
        f"SELECT {WHO} FROM reviews QUALIFY row_number() OVER (PARTITION BY film ORDER BY id) = 1",
        10,
    ),
    (f"SELECT id FROM reviews WHERE ai_if({WHO}, 'ann')", ALL + 3),
    (f"SELECT id, unnest(string_split({WHO}, 'n')) FROM reviews WHERE film = 'f1'", ONE_FILM),
    (
        f"SELECT id, w FROM reviews, unnest(string_split({WHO}, 'n')) t(w) WHERE film = 'f1'",
        ONE_FILM,
    ),
    (f"SELECT id FROM reviews JOIN films USING (film) WHERE {GLAD} AND genre = 'horror'", HORROR),
    (
        f"SELECT id FROM reviews r, films f WHERE {GLAD} AND r.film = f.film AND genre = 'horror'",
        HORROR,
    ),
    (
        f"SELECT id FROM reviews r JOIN films f ON {GLAD} AND r.film = f.film AND genre = 'horror'",
        HORROR,
    ),
    (
        f"SELECT f.film, count(id) FROM films f LEFT JOIN reviews r ON r.film = f.film AND {GLAD} "
        "WHERE genre = 'horror' GROUP BY 1",
        HORROR,
    ),
    (
        f"SELECT f.film FROM films f LEFT JOIN (FROM reviews WHERE {GLAD} AND likes > 70) r "
        "USING (film) WHERE id IS NULL",
        ALL // 3,
    ),
    (f"SELECT f.film, id FROM films f FULL JOIN reviews r ON r.film = f.film AND {GLAD}", ALL),
    (f"SELECT f.film FROM films f ANTI JOIN reviews r ON r.film = f.film AND {STARS} > likes", ALL),
    (
        f"SELECT id, f.film FROM reviews r JOIN films f ON {WHO} = director WHERE r.film = 'f1'",
        ONE_FILM,
    ),
    ("SELECT id, f.film FROM reviews r, films f WHERE ai_if(body, director) AND r.film = 'f1'", 60),
    (f"SELECT id FROM (FROM reviews WHERE {GLAD}) WHERE film = 'f1'", ONE_FILM),
    (f"{LABELLED} SELECT mood, count(*) FROM l WHERE film = 'f1' GROUP BY 1", ONE_FILM),
    (
        f"{LABELLED} SELECT a.id, b.id FROM l a JOIN l b ON a.film = b.film AND a.mood <> b.mood "
        "WHERE a.film = 'f1'",
        ONE_FILM,
    ),
    (
        f"{LABELLED} SELECT count(*) FROM l a, l b WHERE a.mood = b.mood AND a.film = 'f1' AND b.film = 'f2'",
        40,
    ),
    (f"{LABELLED} SELECT count(*) FROM l a JOIN l b USING (mood)", ALL),
    (f"{LABELLED}, m AS (FROM l a JOIN l b USING (id)) SELECT id FROM m WHERE mood_1 = 'sad'", ALL),
    (f"{LABELLED} SELECT id FROM l WHERE l::TEXT LIKE '%mood_: calm%'", ALL),
    (f"WITH l(a, b) AS (SELECT id, {MOOD} FROM reviews) SELECT a FROM l WHERE b = 'sad'", ALL),
    (f"SELECT id FROM (SELECT * REPLACE ({MOOD} AS body) FROM reviews) WHERE body = 'sad'", ALL),
    (
        f"SELECT film FROM films WHERE genre = 'horror' AND film IN (SELECT film FROM reviews WHERE {GLAD})",
        HORROR,
    ),
    (
        f"SELECT film FROM films WHERE director NOT IN (SELECT {WHO} FROM reviews WHERE body LIKE '%@%')",
        ALL,
    ),
    (
        "SELECT film FROM films f WHERE genre = 'horror' AND "
        f"EXISTS (FROM reviews r WHERE r.film = f.film AND {GLAD})",
        HORROR,
    ),
    (
        f"SELECT (SELECT avg({STARS}) FROM reviews r WHERE r.film = f.film) FROM films f "
        "WHERE genre = 'horror'",
        HORROR,
    ),
    (
        f"SELECT f.film, id FROM films f, (SELECT id FROM reviews r WHERE r.film = f.film AND {GLAD} "
        "ORDER BY id LIMIT 2) WHERE genre = 'horror'",
        HORROR,
    ),
    (f"SELECT id FROM reviews WHERE {GLAD} EXCEPT SELECT id FROM reviews WHERE {LONG}", 2 * ALL),
    ("SELECT ai_if('so glad', 'glad'), ai_if(NULL, 'glad'), ai_if(' ', 'glad')", 1),
    ("FROM (VALUES (ai_if('so glad', 'glad')), (ai_if('sad', 'glad')))", 2),
    (
        "WITH RECURSIVE n AS (SELECT 1 AS k UNION ALL SELECT k + 1 FROM n WHERE k < 2) "
        f"SELECT id FROM reviews JOIN n ON film = 'f' || k WHERE {GLAD}",
        40,
    ),
    (f"SELECT id, {MOOD} FROM reviews ORDER BY likes, id LIMIT 5", 5),
    (f"SELECT id, {MOOD} FROM reviews WHERE {GLAD} ORDER BY id LIMIT 5 OFFSET 2", 50),
    (f"SELECT id, {WHO} FROM reviews ORDER BY {STARS} DESC, id LIMIT 3", ALL + 3),
    (f"SELECT id, {STARS} AS likes FROM reviews ORDER BY likes DESC, 1 LIMIT 3", ALL),
    (f"SELECT DISTINCT {MOOD} FROM reviews WHERE body IS NOT NULL LIMIT 3", ALL),
    (f"SELECT DISTINCT ON ({MOOD}) id FROM reviews ORDER BY {MOOD}, id LIMIT 2", ALL),
    (f"{LABELLED} SELECT id FROM l WHERE mood = 'sad' ORDER BY id LIMIT 3", 40),
    (f"SELECT {WHO} FROM (FROM reviews WHERE {GLAD} ORDER BY id LIMIT 4)", 40),
    (f"SELECT body, {MOOD}, count(*) FROM reviews GROUP BY body ORDER BY 3 DESC, 1 LIMIT 4", 4),
    (f"SELECT id FROM reviews WHERE {GLAD} LIMIT 0", 0),
    (f"SELECT id, {MOOD} FROM reviews WHERE film = 'f1' ORDER BY random()", ONE_FILM),
    (  # DuckDB's own hash is the same for many of these texts.
        "SELECT t, ai_if(t, 'a') FROM (SELECT printf('Ticket %s level %s is closed', chr(97 + x::INT), "
        "chr(97 + y::INT)) t FROM range(20) a(x), range(20) b(y))",
        400,
    ),
    (f"SELECT {MOOD}, grouping({MOOD}), count(*) FROM reviews GROUP BY ROLLUP ({MOOD})", ALL),
    (f"SELECT {MOOD} AS m, count(*) AS n, n / 200 FROM reviews GROUP BY m", ALL),
    (f"SELECT ai_if(r.body, 'glad'), count(*) FROM reviews r GROUP BY {GLAD}", ALL),
    (f"SELECT {GLAD} FROM reviews GROUP BY body, film = 'f1' AND {GLAD}", ALL),
    ("SELECT ai_if(id, 'r1') FROM reviews WHERE film = 'f1' GROUP BY id, ai_if(id, 'R1')", 40),
    ("SELECT ai_if(coalesce(id, 'all'), 'all') FROM reviews, films GROUP BY ROLLUP (id)", 201),
    ("SELECT ai_if(COLUMNS('body|id'), '1') FROM reviews WHERE film = 'f1'", 40),
    ("SELECT ai_if(body || now(), 'glad') FROM reviews WHERE film = 'f1'", ONE_FILM),
    (f"{LABELLED} SELECT ai_if(l::TEXT, 'glad') FROM l", ALL + 200),
    (f"{LABELLED} SELECT ai_if(concat(*COLUMNS(*)), 'glad') FROM l", ALL + 200),
    (f"{LABELLED} SELECT id FROM l WHERE mood.upper() = 'SAD' AND body.ai_if('long')", 2 * ALL),
    (f"FROM (SELECT s.* FROM (SELECT {{'m': {MOOD}}} s FROM reviews)) WHERE m = 'sad'", ALL),
    (f"SELECT id, {MOOD} FROM reviews ORDER BY 2 COLLATE nocase, 1 LIMIT 3", ALL),
    (
        "SELECT f.film, count(id) FROM films f LEFT JOIN reviews r ON r.film = f.film AND "
        f"id IN (SELECT id FROM reviews WHERE {GLAD}) GROUP BY 1",
        ALL,
    ),
    (
        "SELECT id FROM films f JOIN reviews r ON r.film = f.film AND EXISTS (FROM reviews s "
        "WHERE s.id = r.id AND ai_if(s.body, 'glad')) WHERE genre = 'horror'",
        HORROR,
    ),
]


@pytest.mark.parametrize(("query", "most"), QUERIES)
def test_a_query_is_exact_and_asks_only_about_the_rows_that_matter(ws, model, truth, query, most):
    assert rows_of(ws.sql(query, limit=10_000)) == truth(query)
    assert len(model.asked) <= most


def random_query(dice):
    def condition(columns, depth=2):
        if depth and dice.random() < 0.6:
            one, other = condition(columns, depth - 1), condition(columns, depth - 1)
            forms = ["({} AND {})", "({} OR {})", "({} OR NOT {})", "coalesce({}, {})"]
            return dice.choice([*forms, "if({}, {}, likes > 40)", "({} IS NULL OR {})"]).format(
                one, other
            )
        plain = ["likes > 30", "film < 'f4'", "body LIKE '%short%'", "nullif(likes % 3, 0) = 1"]
        return dice.choice([*plain, GLAD, LONG, f"{STARS} > 2", f"{WHO} = 'ann'", *columns * 2])

    source, columns = "reviews", []
    for level in range(dice.randint(0, 2)):
        inner = f"SELECT *, {condition(columns, 1)} AS c{level} FROM {source} WHERE {condition(columns, 1)}"
        source = f"({inner}{dice.choice(['', '', ' ORDER BY id LIMIT 60'])})"
        columns.append(f"c{level}")
    if kind := dice.choice(["", "", "INNER", "LEFT", "RIGHT", "FULL"]):
        films = "(SELECT film AS f, genre FROM films)"
        sides = dice.sample([source, films], 2)
        source = f"{sides[0]} {kind} JOIN {sides[1]} ON film = f AND {condition(columns, 1)}"
        columns += ["genre = 'horror'", "id IS NULL"]
    rows, item = f"FROM {source} WHERE {condition(columns)}", condition(columns, 1)
    return dice.choice(
        [
            f"SELECT id, {item} {rows}",
            f"SELECT {item}, count(*) {rows} GROUP BY 1",
            f"SELECT film, count(*) FILTER (WHERE {item}) {rows} GROUP BY 1",
            f"SELECT id, {item} {rows} ORDER BY id LIMIT 7",
            f"SELECT id {rows} ORDER BY {item}, id LIMIT 7",
        ]
    )


@pytest.mark.parametrize("seed", range(4))
def test_random_queries_agree_with_plain_functions(ws, model, truth, seed):
    dice = random.Random(seed)
    for query in (random_query(dice) for _ in range(10)):
        assert rows_of(ws.sql(query, limit=10_000)) == truth(query), query


def test_limit_stops_early_and_no_value_is_asked_twice(ws, model, mcp):
    reply = mcp("sql", query=f"SELECT body FROM reviews WHERE {GLAD} LIMIT 5")
    assert ["glad" in row["body"] for row in reply["rows"]] == [True] * 5
    assert len(model.asked) == reply["coverage"]["read"] < 40
    ws.sql(f"SELECT count(*) FROM reviews WHERE {GLAD}")
    assert len(model.asked) == len(set(model.asked)) == ALL
    assert ws.sql(f"SELECT film, count({GLAD}) FROM reviews GROUP BY 1")["usage"]["calls"] == 0


@pytest.mark.parametrize(
    "rows",
    [
        "reviews USING SAMPLE 10",
        "reviews TABLESAMPLE 10 ROWS",
        "reviews ORDER BY random() LIMIT 10",
        "(FROM reviews ORDER BY random() LIMIT 10)",
        "(FROM reviews JOIN films USING (film) LIMIT 10)",
        "(FROM reviews WHERE random() < 0.5) LIMIT 10",
    ],
)
def test_the_rows_of_a_sample_are_the_ones_that_were_asked_about(ws, model, rows):
    found = ws.sql(f"SELECT body, {GLAD} AS glad FROM {rows}")["rows"]
    assert [row["glad"] for row in found] == [
        row["body"] and "glad" in row["body"] for row in found
    ]
    assert len(model.asked) <= len(found) == 10


def test_a_random_order_does_not_favour_rows_that_need_no_value(ws, model):
    query = (
        "SELECT ai_if(nullif(film, 'f1') || id, 'r') AS v FROM reviews ORDER BY random() LIMIT 20"
    )
    assert sum(row["v"] is None for row in ws.sql(query)["rows"]) < 6


def test_a_missing_value_makes_the_result_partial_and_is_not_false(ws, model):
    model.fails_on = "R3 "
    query = f"SELECT count(*) FILTER ({GLAD}) + count(*) FILTER (NOT {GLAD}) AS n FROM reviews"
    reply = ws.sql(query, "counted")
    assert (reply["status"], reply["rows"], reply["coverage"]["failed"]) == (
        "partial",
        [{"n": 189}],
        1,
    )
    assert "neither true nor false" in reply["caveat"]
    assert ws.sql("FROM counted")["status"] == "partial"
    model.fails_on, model.asked[:] = "\0", []
    assert (ws.sql(query, refresh=False)["rows"], len(model.asked)) == ([{"n": 190}], 1)


def test_a_dry_run_counts_every_function_and_does_nothing(ws, model, project):
    query = f"SELECT {STARS} FROM reviews WHERE {GLAD} OR {LONG}"
    quote = ws.sql(query, "kept", export="out.csv", dry_run=True)
    assert (quote["status"], quote["calls"], model.asked) == ("dry_run", 6, [])
    assert (len(ws.list()["contexts"]), list(project.iterdir())) == (2, [])
    assert ws.sql(query)["usage"]["input_tokens"] <= quote["input_tokens"]
    assert ws.sql(query, dry_run=True)["calls"] == 0
    assert ws.sql("FROM films", "kept", dry_run=True)["calls"] == 0


@pytest.mark.parametrize(
    "query",
    [
        f"SELECT {MOOD} FROM (FROM reviews WHERE NOT {GLAD} LIMIT 150)",
        f"{LABELLED} SELECT ai_if(max(body), 'long') FROM l WHERE mood = 'sad' GROUP BY id",
        f"FROM (SELECT avg({WHO}::INT) FROM (SELECT '@' || likes AS body FROM reviews))",
        f"SELECT strptime({WHO}, '%Y%m%d') FROM (SELECT '@20240301' AS body)",
    ],
)
def test_stand_in_values_neither_lower_an_estimate_nor_fail(ws, model, query):
    estimate = ws.sql(query, dry_run=True)
    assert estimate["input_tokens"] >= ws.sql(query)["usage"]["input_tokens"] > 0


def test_the_estimate_of_a_tally_counts_the_judging(ws, model):
    estimate = ws.ask("How many are glad?", "reviews", strategy="tally", dry_run=True)
    assert estimate["input_tokens"] > ws.sql(f"SELECT {GLAD} FROM reviews")["usage"]["input_tokens"]


def test_the_budget_refuses_a_query_but_not_its_first_rows(ws, model):
    with pytest.raises(BudgetError, match="was not started"):
        ws.sql(f"SELECT id FROM reviews WHERE {GLAD}", budget={"tokens": 1500})
    with pytest.raises(BudgetError, match="was not started"):
        ws.sql("SELECT id FROM reviews, films WHERE ai_if(body, director)", budget={"calls": 4})
    with pytest.raises(BudgetError, match="6 calls"):
        ws.sql(f"SELECT {GLAD}, {MOOD}, {STARS} FROM reviews", budget={"calls": 5})
    assert not model.asked
    assert (
        ws.sql(f"SELECT id FROM reviews WHERE {GLAD} LIMIT 2", budget={"tokens": 1500})["total"]
        == 2
    )


def test_a_join_of_all_pairs_is_estimated_before_anything_is_asked(ws, model):
    ws.load("many", "\n".join(f"The text number {n}." for n in range(3000)))
    query = "SELECT count(*) FROM many a, many b WHERE ai_if(a.text || b.text, 'glad')"
    assert ws.sql(query, dry_run=True)["calls"] == 90_000
    with pytest.raises(BudgetError, match="90,000 calls"):
        ws.sql(query, budget={"calls": 1000})
    with pytest.raises(LimitError, match="about 9,000,000 values"):
        ws.sql(query)
    assert not model.asked


def test_agents_give_the_values(ws, model, truth):
    query = f"SELECT {MOOD}, avg({STARS}) FROM reviews WHERE {GLAD} AND film < 'f3' GROUP BY 1"
    job = ws.sql(query, provider="agent")["job_id"]
    state = ws.map_claim(job)
    assert state["items"][0]["text"].startswith("R0 ")
    while state.get("items"):
        asked = state["instruction"].replace("instructions.\n", "record:\n")
        values = {item["id"]: value_for(item["text"], asked) for item in state["items"]}
        state = ws.map_complete(job, state["batch_id"], values, claim_next=True)
    assert (rows_of(state), model.asked) == (truth(query), [])


def test_logs_and_code_have_the_functions_too(ws, model, rlm):
    lines = (
        f"2024-03-01 10:00:00 ERROR {'glad' if n % 4 else 'sad'} client {n}" for n in range(400)
    )
    ws.load("log", "\n".join(lines))
    assert "300" in rlm("sql", "SELECT count(*) FROM log WHERE ai_if(template, 'glad')").stdout
    assert len(model.asked) <= 2
    code = f"result = sql({f'SELECT count(*) AS n FROM context WHERE {GLAD}'!r})[0]['n']"
    expected = sum("glad" in line for line in tables()["reviews"].splitlines())
    assert ws.exec(code, "reviews")["result"] == expected


def test_deleting_the_context_forgets_its_values(ws, model):
    for _ in range(2):
        ws.load("reviews", tables()["reviews"])
        assert ws.sql(f"SELECT {GLAD} FROM reviews")["usage"]["calls"] == 2
        ws.delete("reviews")


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("SELECT ai_if(body) FROM reviews", "question"),
        ("SELECT ai_if(review, 'glad') FROM reviews", "reviews has: "),
        ("SELECT ai_if(body, ' ') FROM reviews", "question"),
        ("SELECT ai_label(body, 'Mood?', ['glad']) FROM reviews", "two different"),
        ("SELECT ai_score(body, 'Stars?', 5, 1) FROM reviews", "below `high`"),
        (f"SELECT id FROM reviews WHERE random() < 0.1 AND {GLAD}", "in a subquery first"),
        ("SELECT list_filter([body], lambda body: ai_if(body, 'glad')) FROM reviews", "lambda"),
        ("SELECT (SELECT ai_if(genre, 'a')) FROM films GROUP BY ROLLUP (genre)", "subquery first"),
        (f"SELECT sum(nothing) FROM reviews WHERE {GLAD}", "nothing"),
    ],
)
def test_a_mistake_is_named_before_the_model_is_asked(ws, model, query, cause):
    with pytest.raises(InputError, match=cause):
        ws.sql(query)
    assert not model.asked


def test_a_text_of_only_white_space_has_no_value(ws, model):
    assert rows_of(ws.sql("SELECT ai_if(chr(160) || chr(12288), 'glad')")) == ["[None]"]
    assert not model.asked


def test_scores_on_a_wide_scale_are_numbers_and_arguments_may_be_named(ws, model):
    query = "SELECT ai_score('It has *3.', 'Stars?', high := 100, low := 0) AS s"
    assert json.dumps(ws.sql(query)["rows"]) == '[{"s": 3}]'


def test_a_query_on_a_path_pays_once_even_if_its_copy_is_dropped(ws, model, project):
    (file := project / "notes.csv").write_text(tables()["reviews"])
    query = f"SELECT count(*) AS n FROM notes WHERE {GLAD}"
    first = ws.sql(query, path="notes.csv")
    file.unlink()
    with pytest.raises(NotFoundError):
        ws.sql(query, path="notes.csv")
    file.write_text(tables()["reviews"])
    again = ws.sql(query, path="notes.csv")
    assert (again["rows"], again["usage"]["calls"], len(model.asked)) == (first["rows"], 0, ALL)
