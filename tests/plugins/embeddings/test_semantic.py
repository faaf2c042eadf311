import sqlite3
from contextlib import closing

import pytest
from support.embeddings import notes, write_model
from support.fakes import asker, finder
from support.tickets import ASK, LABELS, labeller, tickets

from rlm_core import InputError, LimitError, StoppedError
from rlm_core.operations.call import _active
from rlm_core.testing import check_filter
from rlm_plugin_embeddings import search, tools
from rlm_plugin_embeddings.local_model import LocalModel

NOTES = notes(n7="A puppy barked.", n31="The sedan stalled.", n40="Ticket zq17 was closed.")


@pytest.fixture(autouse=True)
def embedded(tmp_path, monkeypatch):
    """Sets the model up, and lists the texts that it has finished."""
    write_model(tmp_path / "model")
    monkeypatch.setenv("RLM_EMBEDDING_MODEL", str(tmp_path / "model"))
    texts, real = [], LocalModel.embed

    def embed(self, given, prefix, keep):
        real(self, given, prefix, lambda batch, made: (texts.extend(batch), keep(batch, made)))

    monkeypatch.setattr(LocalModel, "embed", embed)
    return texts


def sections(reply):
    return [match["section"] for match in reply["matches"]]


def vectors_in(store):
    with closing(sqlite3.connect(store / "catalog.sqlite")) as db:
        (rows,) = db.execute("SELECT count(*) FROM replies").fetchone()
    return rows + len([*store.rglob("vectors")])


def test_the_filter_keeps_the_contract(ws, monkeypatch):
    monkeypatch.setattr(ws.store.contexts, "holders", lambda _: [("sample", None)])

    def inside_a_call(corpus, query, /):
        with _active(ws._call):
            return search.semantic(corpus, query)

    check_filter(inside_a_call, examples=15)


def test_words_and_meaning_are_both_found(mcp):
    mcp("load_context", name="notes", content=NOTES)
    assert mcp("search", name="notes", query="dog", filter="bm25")["total"] == 0
    how = {"name": "notes", "filter": "semantic", "limit": 2}
    assert sections(mcp("search", query="dog", **how))[0] == "Note 7"
    assert {*sections(mcp("search", query="dog zq17", **how))} == {"Note 7", "Note 40"}
    assert {*sections(mcp("search", query=["dog", "car"], **how | {"limit": 7}))} >= {
        "Note 7",
        "Note 31",
    }


def test_filtering_keeps_the_best_of_each_query_and_says_so(ws):
    ws.load("notes", content=NOTES)
    reply = ws.filter("notes", "few", ["dog", "car"], filter="semantic", options={"top": 1})
    assert "best 1 passages" in reply["note"]
    kept = [match["text"] for match in ws.search("few", r"^\w")["matches"]]
    assert kept == ["A puppy barked.", "The sedan stalled."]


def test_the_rows_of_a_table_are_ranked_one_by_one(rlm, project):
    rows = [f"{n},{'drizzle' if n == 20 else 'nothing'}\n" for n in range(50)]
    (project / "t.csv").write_text("".join(["id,note\n", *rows]))
    found = rlm.json("search", "--path", "t.csv", "rain", "--filter", "semantic", "-o", "top=3")
    assert (found["total"], found["matches"][0]["line"]) == (3, 22)


def test_a_glob_limits_the_documents(ws, project):
    for name, text in {"a.md": "A puppy.", "b.md": "", "c.md": "A sedan."}.items():
        (project / name).write_text(text)
    ws.load("all", path=".")
    found = ws.search("all", "dog", "semantic", glob="c.md")["matches"]
    assert [match["text"] for match in found] == ["A sedan."]


def test_an_edit_embeds_only_what_changed(ws, project, embedded):
    (file := project / "notes.md").write_text(NOTES)
    ws.search(path="notes.md", query="rain", filter="semantic")
    embedded.clear()
    file.write_text("## Extra\n\nSome drizzle fell.\n\n" + NOTES)
    assert sections(ws.search(path="notes.md", query="rain", filter="semantic"))[0] == "Extra"
    assert embedded == ["Extra\n## Extra\n\nSome drizzle fell."]


def test_vectors_last_as_long_as_a_context_that_uses_them(ws, store, embedded):
    for name in "ab":
        ws.load(name, content=NOTES + f"## Only\n\n{name}\n")
        ws.search(name, "dog", "semantic")
    assert len(embedded) == len({*embedded}) == 63
    ws.delete("a")
    assert vectors_in(store) == 62 + 1
    ws.prune("0s")
    assert vectors_in(store) == 0


def test_a_stopped_search_goes_on_where_it_was(ws, embedded):
    ws.load("notes", content=notes(400, n399="A puppy."))
    seen = []

    def give_up(progress):
        seen.append(progress)
        raise StoppedError("Enough.")

    arguments = {"name": "notes", "query": "dog", "filter": "semantic"}
    with pytest.raises(StoppedError):
        ws.call("search", arguments, on_progress=give_up)
    assert 0 < seen[0]["done"] == len(embedded) < seen[0]["total"] == 400
    assert sections(ws.call("search", arguments))[0] == "Note 399"
    assert len(embedded) == 401


def test_a_large_text_needs_embed_first(ws, monkeypatch, embedded):
    monkeypatch.setattr(search, "MOST_IN_A_SEARCH", 1000)
    ws.load("notes", content=NOTES)
    with pytest.raises(LimitError, match="rlm embed NAME --unit passages"):
        ws.search("notes", "dog", "semantic")
    assert "60 passages" in ws.embed("notes", dry_run=True)["scope"]
    with pytest.raises(InputError, match="RLM_EMBEDDING_PROVIDER"):
        ws.embed("notes", provider="ollama")
    assert embedded == []
    assert ws.embed("notes")["status"] == "completed"
    assert sections(ws.search("notes", "dog", "semantic"))[0] == "Note 7"


def test_ask_ranks_by_meaning_if_the_text_is_small_or_indexed(ws, monkeypatch, embedded):
    def evidence(name):
        return str(ws.ask("Which dog?", name, strategy="evidence")["citations"])

    ws.load("small", content=NOTES)
    assert "A puppy barked." in evidence("small")
    monkeypatch.setattr(tools, "_MOST_IN_AN_ASK", 1000)
    ws.load("large", content=NOTES.replace("Nothing", "Little"))
    embedded.clear()
    assert ("puppy" in evidence("large"), embedded) == (False, [])
    ws.embed("large")
    assert "A puppy barked." in evidence("large")


def test_the_models_own_queries_are_ranked_by_meaning(ws, ollama):
    ollama.respond = asker(finder("stalled"), queries=["car"])
    ws.load("notes", content=NOTES)
    reply = ws.ask("What broke?", "notes", strategy="search", options={"passages": 5})
    assert reply["answer"] == "The sedan stalled."


def test_the_loop_is_not_told_of_the_helpers(ws, ollama):
    ollama.script("```python\nsubmit('x')\n```")
    ws.load("notes", content=NOTES)
    ws.ask("What?", "notes", strategy="repl")
    assert "sql(query)" in str(ollama.requests[0])
    assert "embed" not in str(ollama.requests[0])


def test_a_map_with_accuracy_embeds_its_records_once(ws, ollama, embedded, store):
    ollama.window, ollama.respond = 32_768, labeller()
    ws.load("t", "\n".join(lines := tickets(1000)))
    for output in ("first", "second"):
        assert ws.map(ASK, "t", output, LABELS, accuracy=0.9)["agreement"] >= 0.9
    assert sorted(embedded) == sorted({*lines})
    ws.delete("t")
    assert vectors_in(store) == 0


def test_the_bench_keeps_rankings_apart(ws, project):
    (project / "notes.md").write_text(NOTES)
    line = (
        '{"question": "dog", "answer": "x", "corpus": "notes.md", "evidence": ["A puppy barked."]}'
    )
    (project / "set.jsonl").write_text(line)
    how = {"strategy": "evidence", "out": "rows.out"}
    replies = [ws.bench_questions("set.jsonl", filter=f, **how) for f in ("semantic", "bm25")]
    assert [reply["summary"][0]["evidence_shown"] for reply in replies] == [1, 0]
