import pytest
from support.embeddings import write_model
from support.reviews import Reviewer

from rlm_core import InputError, Workspace

NOTES = "id,kind,body\n1,a,dog\n2,a,sedan\n3,b,puppy\n4,b,rain glad\n5,b,\n6,c,drizzle\n"


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    write_model(tmp_path / "model")
    monkeypatch.setenv("RLM_EMBEDDING_MODEL", str(tmp_path / "model"))


def test_nearest_and_near_duplicate_records_need_no_chat_model(ws):
    ws.load("notes", NOTES)
    reply = ws.sql("SELECT id, similarity(body, 'car') AS near FROM notes ORDER BY 2 DESC LIMIT 1")
    assert (reply["status"], reply["rows"]) == (
        "completed",
        [{"id": 2, "near": pytest.approx(1, 0.01)}],
    )
    pairs = "SELECT a.id, b.id AS twin FROM notes a, notes b WHERE a.id < b.id"
    reply = ws.sql(f"{pairs} AND similarity(a.body, b.body) > 0.95 ORDER BY 1")
    assert reply["rows"] == [{"id": 1, "twin": 3}, {"id": 4, "twin": 6}]
    assert ws.sql("SELECT similarity(body, 'car') AS s FROM notes WHERE id = 5")["rows"] == [
        {"s": None}
    ]


def test_only_the_chosen_rows_are_embedded(ws):
    ws.load("notes", NOTES)
    reply = ws.sql("SELECT similarity(body, 'car') FROM notes WHERE kind = 'a'")
    assert reply["coverage"]["read"] == 3


def test_it_goes_before_the_model_that_costs_more(ws, ollama):
    ollama.respond = Reviewer()
    ws.load("notes", NOTES)
    query = "SELECT id FROM notes WHERE ai_if(body, 'glad') AND similarity(body, 'rain') > 0.95"
    assert ws.sql(query, dry_run=True)["calls"] == 1
    assert ws.sql(query)["rows"] == [{"id": 4}]
    assert sorted(ollama.respond.asked) == ["drizzle", "rain glad"]


def test_without_the_plugin_the_error_says_how_to_get_it():
    with (
        Workspace(disable_plugins=["embeddings"]) as ws,
        pytest.raises(InputError, match="pip install"),
    ):
        ws.sql("SELECT similarity('a', 'b')")
