import pytest
from support.reviews import Reviewer, tables

from rlm_core import InputError

MOODS = ["glad", "sad", "calm"]


@pytest.fixture
def model(ws, ollama):
    ollama.window, ollama.respond = 32_768, Reviewer()
    for name, text in tables().items():
        ws.load(name, text)
    return ollama.respond


def ids(ws, table, where="true"):
    return [row["id"] for row in ws.sql(f"SELECT id FROM {table} WHERE {where}")["rows"]]


@pytest.mark.parametrize(
    "where",
    ["film = 'f3'", "reviews.film IN (SELECT film FROM films WHERE film = 'f3')", {"Film": "F3"}],
)
def test_where_chooses_the_rows(ws, model, where):
    reply = ws.map("Mood?", "reviews", "moods", MOODS, where=where)
    assert (reply["status"], reply["coverage"]["total"], len(model.asked)) == ("completed", 20, 20)
    assert ids(ws, "moods") == ids(ws, "reviews", "film = 'f3'")


def test_where_works_on_logs_and_lines_and_from_the_command_line(ws, model, rlm):
    events = (f"2024-03-01 10:00:{n:02} {'ERROR' if n % 3 else 'INFO'} sad {n}" for n in range(30))
    ws.load("log", "\n\tat a.b(C.java:1)\n".join(events))
    reply = rlm.json(
        "map", "Mood?", "log", "out", "--labels", "glad,sad", "--where", "level = 'info'"
    )
    assert reply["counts"] == {"sad": 10, "glad": 0}
    reply = ws.map("Mood?", "reviews", "out", MOODS, unit="lines", where="line BETWEEN 2 AND 4")
    assert [row["line"] for row in ws.sql("FROM out")["rows"]] == [2, 3, 4]


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ({"where": "film = 'none'"}, "No row meets"),
        ({"where": {"film": "none"}}, "there are: f0"),
        ({"where": "flim = 'f1'"}, "film"),
        ({"where": "true", "unit": "documents"}, "records or lines"),
    ],
)
def test_a_condition_that_cannot_hold_asks_nothing(ws, model, how, cause):
    with pytest.raises(InputError, match=cause):
        ws.map("Mood?", "reviews", "moods", MOODS, **how)
    assert not model.asked


@pytest.mark.parametrize(
    ("files", "where", "count"),
    [
        ({"a.json": '[{"rowid": 2, "t": "glad"}, {"rowid": 1, "t": "sad"}]'}, "rowid = 2", 1),
        ({"a.csv": "n,t\n1,glad\n2,sad\n", "b.csv": "n,t\n2,sad\n1,glad\n"}, "n = 1", 2),
        ({"a.json": '{"n": 1, "t": "glad"}', "b.json": '{"n": 2, "t": "sad"}'}, {"n": 1}, 1),
        ({"a.json": '{"new": [{"t": "glad"}, {"t": "sad"}], "old": [{"t": "glad too"}]}'}, "t > 'g' AND t < 'h'", 2),
        ({"a.json": '{"new": [{"n": 1, "t": "sad"}], "old": [{"n": 2, "t": "glad"}]}'}, {"n": 2}, 1),
        ({"a.txt": "so glad\n\nso sad\n\nglad again"}, "text NOT LIKE '%sad%' -- or blank", 2),
    ],
)  # fmt: skip
def test_where_finds_the_same_records_as_the_map(ws, model, project, files, where, count):
    for name, text in files.items():
        (project / name).write_text(text)
    ws.load("files", path=str(project))
    reply = ws.map("Mood?", "files", "moods", MOODS, where=where)
    assert reply["counts"] == {"glad": count, "sad": 0, "calm": 0}


def test_an_estimate_that_ends_in_where_says_so(ws, model):
    how = {"where": "ai_if(body, 'long')", "dry_run": True}
    assert "on top" in ws.map("Mood?", "reviews", "moods", MOODS, **how)["scope"]
    ws.sql("SELECT ai_if(body, 'long') FROM reviews")
    assert "scope" not in ws.map("Mood?", "reviews", "moods", MOODS, **how)


def test_a_querys_source_and_line_are_shown_if_they_are_data(ws, model):
    ws.sql("SELECT 'late' AS t, 'web' AS source, 'sad' AS line", "trains")
    ws.sql("SELECT 'late' AS t, 'sad.py' AS source, 3 AS line", "faults")
    assert ws.map("Mood?", "trains", "moods", MOODS)["counts"]["sad"] == 1
    assert ws.map("Mood?", "faults", "moods", MOODS, columns=["source"])["counts"]["sad"] == 1


def test_a_maps_output_is_mapped_and_keeps_its_places(ws, model):
    ws.map("Mood?", "reviews", "moods", MOODS)
    model.asked.clear()
    reply = ws.map("long", "moods", "long", ["yes", "no"], columns=["body"], where="value = 'sad'")
    sad = ids(ws, "reviews", "body LIKE '%sad%'")
    assert (reply["status"], ids(ws, "long")) == ("completed", sad)
    assert all(text.startswith('{"body": "R') and "sad" in text for text in model.asked)
    joined = "SELECT count(*) n FROM long JOIN reviews USING (id, source, line) WHERE field_value = 'sad'"
    assert ws.sql(joined)["rows"] == [{"n": len(sad)}]
    assert ids(ws, "long", "value = 'yes'") == ids(ws, "reviews", "body LIKE '%sad long%'")


def test_a_querys_rows_are_mapped_at_their_own_lines(ws, model):
    ws.sql("SELECT body, source, line FROM reviews WHERE film = 'f8' ORDER BY line DESC", "chosen")
    ws.map("Mood?", "chosen", "moods", MOODS, where="line > 100")
    rows = ws.sql("SELECT source, line FROM moods")["rows"]
    assert rows == [{"source": "reviews", "line": line} for line in range(200, 100, -10)]
    assert len(model.asked) == 5


def test_findings_that_were_stored_one_by_one_are_mapped(ws, model):
    for finding in ("so glad", '{"note": "so sad"}'):
        ws.store_result("notes", finding)
    assert ws.map("Mood?", "notes", "moods", MOODS)["counts"] == {"glad": 1, "sad": 1, "calm": 0}


def test_a_map_of_a_partial_map_is_partial(ws, model):
    model.fails_on = "R3 "
    assert ws.map("Mood?", "reviews", "moods", MOODS)["status"] == "partial"
    model.fails_on = "\0"
    reply = ws.map("long", "moods", "long", ["yes", "no"])
    assert (reply["status"], ws.sql("FROM long")["status"]) == ("partial", "partial")
    assert "'moods' is itself partial" in reply["caveat"]


def test_agents_map_results_and_are_told_when_those_change(ws, model):
    ws.map("Mood?", "reviews", "moods", MOODS)
    job_id = ws.map("long", "moods", "long", ["yes", "no"], provider="agent")["job_id"]
    assert ws.map_claim(job_id)["items"]
    ws.map("Mood?", "reviews", "moods", MOODS, where="film = 'f1'")
    reply = ws.map_claim(job_id)
    assert (reply["items"], "Make the call again" in reply["failure"]["message"]) == ([], True)
