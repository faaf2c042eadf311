import pytest
from support.embeddings import FakeEmbeddings, embed, notes
from support.fakes import asker, finder
from support.interfaces import until
from support.reviews import Reviewer
from support.tickets import ASK, LABELS, labeller, tickets

from rlm_core import BudgetError, ConsentError, InputError, ProviderError, Workspace
from rlm_core.testing import DROP, Raw
from rlm_plugin_embeddings import search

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
    assert "by their words alone" in reply["warning"]


@pytest.mark.parametrize(
    ("failures", "model", "cause"),
    [
        ([Raw(402, {"error": "no credit"})] * 9, "embedder", "no credit"),
        ([None] * 3 + [Raw(401, {"error": "bad key"})], "embedder", "bad key"),
        ([], "absent", "ollama pull absent"),
    ],
)
def test_ask_goes_by_words_if_the_embeddings_fail_and_says_so(server, failures, model, cause):
    server.respond, server.failures = asker(finder("stalled")), list(failures)
    with Workspace(embedding_model=model) as ws:
        ws.load("notes", content=NOTES)
        reply = ws.ask("Which sedan?", "notes", strategy="search")
    assert (reply["answer"], "failure" in reply) == ("The sedan stalled.", False)
    assert ("by their words alone" in reply["warning"], cause in reply["warning"]) == (True, True)


def test_cancelling_a_job_stops_its_embeddings(ws, server, monkeypatch):
    ws.load("notes", content=NOTES)
    route = server.route

    def stall(path, body):
        return server.closing.wait() and DROP if "embed" in path else route(path, body)

    monkeypatch.setattr(server, "route", stall)
    job_id = ws.ask("Which sedan?", "notes", strategy="search", wait=0)["job_id"]
    until(lambda: ws.job(job_id, "trace")["calls"])
    assert ws.job(job_id, "cancel", wait=60)["status"] == "cancelled"


SIMILAR = "SELECT line FROM tickets WHERE similarity(text, 'dog') < 2"
WITH_EMBEDDINGS = {
    "sql": ("sql", {"query": SIMILAR}),
    "sql twice": ("sql", {"query": f"{SIMILAR} AND similarity(text || '!', 'car') > 0"}),
    "sql and a model": ("sql", {"query": f"{SIMILAR} AND ai_if(text, 'login')"}),
    "cascade": ("map", {"instruction": ASK, "context_name": "tickets", "output_name": "out", "labels": LABELS, "accuracy": 0.9}),
    "search": ("ask", {"question": "Which sedan?", "context_name": "notes", "strategy": "search"}),
    "auto": ("ask", {"question": "Which sedan?", "context_name": "notes"}),
}  # fmt: skip


@pytest.mark.parametrize("case", WITH_EMBEDDINGS)
def test_a_dry_run_counts_the_embeddings_beside_the_models_calls(server, case):
    operation, arguments = WITH_EMBEDDINGS[case]
    is_ask = operation == "ask"
    server.respond = {"ask": asker(finder("stalled")), "map": labeller()}.get(operation, Reviewer())
    with Workspace(**PRICED) as ws:
        ws.load("notes", content=NOTES)
        ws.load("tickets", content="\n".join(tickets(500)))
        estimate = ws.call(operation, arguments | {"dry_run": True})
        assert (estimate["status"], server.batches, server.prompts) == ("dry_run", [], [])
        cost = ws.call(operation, arguments)["usage"]["cost"]  # Only the embeddings have a price.
        assert 0 < cost <= estimate["cost"] < 3 * cost
        assert is_ask or estimate["calls"] >= len(server.batches) + len(server.prompts)
        assert (estimate["output_tokens"] > 0) == bool(server.prompts)
        assert ws.call(operation, arguments | {"dry_run": True})["cost"] == 0


@pytest.mark.parametrize("tier", ["flex", "batch"])
def test_embeddings_have_no_other_tier(ws, server, tier):
    ws.load("notes", content=NOTES)
    with pytest.raises(InputError, match="only at the standard tier"):
        ws.embed("notes", tier=tier)
    assert (server.batches, ws.job()["jobs"]) == ([], [])


def test_confined_code_cannot_start_a_job_with_a_new_budget(ws, server):
    ws.load("notes", content=NOTES)
    assert "bm25" in ws.exec("search('dog', filter='semantic')", "notes")["stderr"]
    assert server.batches == []


def test_a_followed_file_that_grows_during_a_search_is_searched_as_it_was(ws, project, monkeypatch):
    (file := project / "notes.md").write_text(NOTES)
    ws.load("notes", path="notes.md", follow=True)
    embedded = search._embedded

    def growing(*arguments):
        file.write_text(f"{NOTES}One more line.")
        return embedded(*arguments)

    monkeypatch.setattr(search, "_embedded", growing)
    assert ws.search("notes", "dog", "semantic")["matches"][0]["section"] == "Note 7"
