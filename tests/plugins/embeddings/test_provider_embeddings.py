import pytest
from support.embeddings import FakeEmbeddings, embed, notes
from support.fakes import asker, finder

from rlm_core import BudgetError, ConsentError, InputError, ProviderError, Workspace
from rlm_core.testing import DROP, Raw

NOTES = notes(300, n7="A puppy barked.", n231="The sedan stalled.")
PRICED = {"prices": {name: {"input": 100, "output": 0} for name in ("embedder", "embedder:latest")}}
both = pytest.mark.parametrize("server", ["ollama", "openai"], indirect=True)


@pytest.fixture(autouse=True)
def server(request, monkeypatch):
    with FakeEmbeddings() as fake:
        monkeypatch.setenv("OLLAMA_URL", fake.url)
        monkeypatch.setenv("OPENAI_BASE_URL", f"{fake.url}/v1")
        monkeypatch.setenv("RLM_EMBEDDING_PROVIDER", getattr(request, "param", "ollama"))
        monkeypatch.setenv("RLM_EMBEDDING_MODEL", "embedder")
        yield fake


def best(query, **settings):
    with Workspace(**settings) as ws:
        ws.load("notes", content=NOTES)
        return ws.search("notes", query, "semantic")["matches"][0]["section"]


@both
def test_no_text_is_sent_twice(server):
    assert [best("dog"), best("car"), best("dog")] == ["Note 7", "Note 231", "Note 7"]
    assert len(server.texts) == 302
    assert len(server.batches) == 5


def test_search_by_path_over_mcp(mcp, project):
    (project / "notes.md").write_text(NOTES)
    found = mcp("search", path="notes.md", query=["dog", "car"], filter="semantic", limit=7)
    assert {match["section"] for match in found["matches"]} >= {"Note 7", "Note 231"}


@both
def test_the_estimate_and_the_budget_come_before_any_call(server):
    with pytest.raises(BudgetError, match="not started"):
        best("dog", max_cost=0.01, **PRICED)
    with Workspace(**PRICED) as ws:
        estimate = ws.embed("notes", dry_run=True)
        assert server.batches == []
        usage = ws.embed("notes")["usage"]
        assert estimate["calls"] == usage["calls"] == len(server.batches) == 3
        assert usage["cost"] == pytest.approx(usage["input_tokens"] / 10_000)
        assert usage["cost"] <= estimate["cost"] < 3 * usage["cost"]
        assert ws.embed("notes", dry_run=True)["calls"] == 0


def test_nothing_leaves_the_machine_without_consent(server):
    server.models[-1]["remote_host"] = "https://cloud.invalid"
    with pytest.raises(ConsentError):
        best("dog", allow_network=False)
    assert server.batches == []


@both
def test_passing_failures_and_bad_vectors_are_tried_again(server):
    bad = {"embeddings": [[0, 0]], "data": [{"index": 5, "embedding": [1]}]}
    server.failures += [Raw(429, {}), Raw(503, {}), DROP, Raw(200, bad)]
    assert best("car") == "Note 231"


def test_what_was_paid_for_outlasts_a_failure(ws, server):
    ws.load("notes", content=NOTES)
    server.failures += [None, Raw(402, {"error": "no credit"})]
    with pytest.raises(ProviderError, match="no credit"):
        ws.embed("notes", concurrency=1)
    assert len(server.batches) == 1
    ws.embed("notes")
    assert len(server.texts) == 300


@both
def test_a_long_text_is_sent_whole_in_parts(ws, server):
    server.longest = 100
    words = [f"w{n}" for n in range(400)]
    long, dog, _ = embed(ws, [" ".join([*words, "puppy"]), "dog", ""])
    assert sorted(" ".join(server.texts).split()) == sorted([*words, "puppy", "dog", "(empty)"])
    assert long[1] > 0 == long[2] == dog[2]


@pytest.mark.parametrize("server", ["openai"], indirect=True)
def test_a_server_that_may_cut_gets_only_what_surely_fits(ws, server):
    embed(ws, ["é " * 1000])
    assert max(len(text.encode()) for text in server.texts) < 256


def test_a_models_prefixes_are_used_and_a_new_revision_starts_afresh(server):
    server.models[-1]["name"] = "nomic-embed-text:latest"
    best("dog", embedding_model="nomic-embed-text")
    assert server.texts[-1] == "search_query: dog"
    assert all(text.startswith("search_document: ") for text in server.texts[:-1])
    server.models[-1]["digest"] = "e2"
    best("dog", embedding_model="nomic-embed-text")
    assert len(server.texts) == 602


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"embedding_model": "gemma3:4b"}, "makes no embeddings"),
        ({"embedding_model": "absent"}, "ollama pull absent"),
        ({"embedding_provider": "claude"}, "makes no embeddings"),
    ],
)
def test_a_wrong_choice_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        best("dog", **settings)


def test_ask_counts_embeddings_in_its_own_budget(ws, server):
    server.respond = asker(finder("stalled"))
    ws.load("notes", content=NOTES)
    ws.ask("Which car?", "notes", strategy="search", dry_run=True)
    assert server.batches == []
    reply = ws.ask("Which car?", "notes", strategy="search")
    assert (reply["answer"], reply["model"]) == ("The sedan stalled.", "gemma3:4b")
    assert reply["usage"]["calls"] == len(server.batches) + len(server.prompts)


def test_ask_goes_by_words_if_embeddings_would_pass_its_budget(server):
    server.respond = asker(finder("stalled"))
    with Workspace(**PRICED) as ws:
        ws.load("notes", content=NOTES)
        reply = ws.ask("Which sedan?", "notes", strategy="search", budget=0.01)
    assert (reply["answer"], server.batches) == ("The sedan stalled.", [])


def test_confined_code_cannot_start_a_job_with_a_new_budget(ws, server):
    ws.load("notes", content=NOTES)
    assert "bm25" in ws.exec("search('dog', filter='semantic')", "notes")["stderr"]
    assert server.batches == []
