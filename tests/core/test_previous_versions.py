"""Writing to a name again loses no only copy, keeps nothing else, and stays within bounds."""

import io
import time

import pytest
from support.fakes import text_of
from support.stress import debris, named_texts
from support.tickets import ASK, LABELS, labeller, tickets, truth

from rlm_core import NotFoundError, StoreError, Workspace
from rlm_core.store import versions

KEPT = "t.replaced-1"


def kept(ws):
    return [row["version"] for row in ws.restore()["versions"]]


def text(ws, name):
    return ws.slice(name)["text"]


def values(ws, name):
    return [row["result"] for row in ws.get_results(name)["results"]]


@pytest.mark.parametrize(
    "replace",
    [
        lambda ws: ws.load("t", "other"),
        lambda ws: ws.load("t", path="a.txt"),
        lambda ws: ws.filter("t", "t", "b"),
        lambda ws: ws.filter("t", "t", "no line has this"),
        lambda ws: ws.transform("t", "t", "sort"),
        lambda ws: ws.sql("SELECT 1 AS n", "t"),
        lambda ws: ws.auto_analyze("t", "other"),
    ],
    ids=["content", "path", "filter", "empty", "transform", "sql", "auto_analyze"],
)
def test_inline_text_survives_whatever_takes_its_name(ws, project, ollama, replace):
    (project / "a.txt").write_text("a file")
    assert "previous_version" not in ws.load("t", "b\na\n")
    ws.chunk("t", size=1)
    assert replace(ws)["previous_version"] == KEPT
    assert text(ws, KEPT) == "b\na\n" != ws.inspect("t")["preview"]
    assert ws.inspect("t")["previous_versions"] == [KEPT]
    assert [row["name"] for row in ws.list()["contexts"]] == ["t"]
    ws.restore(KEPT)
    assert (text(ws, "t"), ws.get_chunk("t", 1)) == ("b\na\n", "a\n")
    with pytest.raises(NotFoundError, match="no previous version"):
        ws.restore(KEPT)


def test_restoring_keeps_what_it_replaces(ws):
    ws.load("t", "one")
    ws.load("t", "two")
    assert text(ws, ws.restore(KEPT)["previous_version"]) == "two"


def test_piped_text_survives(ws):
    with Workspace(stdin=io.BytesIO(b"piped\n")) as piped:
        piped.load("t", path="-")
    assert text(ws, ws.load("t", "other")["previous_version"]) == "piped\n"


@pytest.mark.parametrize("change", ["edited", "cut", "removed"])
def test_a_snapshot_of_files_that_have_changed_survives(ws, project, change):
    for name in "ab":
        (project / name).write_text(f"{name} one\n{name} two\n")
    ws.load("t", path=".")
    before = text(ws, "t")
    if change == "removed":
        (project / "a").unlink()
    else:
        (project / "a").write_text("a one\n" if change == "cut" else "a 111\na two\na three\n")
    assert ws.load("t")["previous_version"] == KEPT
    assert text(ws, KEPT) == before


@pytest.mark.parametrize("lines", [1, 300_000])
def test_nothing_is_kept_of_files_that_grew_or_are_still_there(ws, project, lines):
    (log := project / "a.log").write_text("a line\n" * lines + "unfinished")
    replies = [ws.load("t", path="."), ws.load("t")]
    with log.open("a") as file:
        file.write(" line\nmore\n")
    (project / "b.log").write_text("new")
    replies += [ws.load("t")]
    log.rename(project / "a.log.1")
    replies += [
        ws.load("t"),
        ws.load("t", path="b.log"),
        ws.load("t", "same"),
        ws.load("t", "same"),
    ]
    assert not any("previous_version" in reply for reply in replies)
    assert kept(ws) == []


def test_a_derived_context_is_kept_only_once_its_source_is_gone(ws):
    ws.load("source", "a\nb\nc\n")
    ws.filter("source", "t", "a")
    assert "previous_version" not in ws.filter("source", "t", "b")
    ws.delete("source")
    assert text(ws, ws.load("t", "other")["previous_version"]) == "b\n"


def test_following_keeps_nothing_and_a_previous_version_does_not_follow(ws, project):
    (file := project / "a").write_text("one")
    ws.load("t", path="a", follow=True)
    file.write_text("second")
    assert (text(ws, "t"), kept(ws)) == ("second", [])
    file.write_text("the third")
    ws.load("t", "other")
    assert text(ws, KEPT) == "second"
    ws.restore(KEPT)
    assert text(ws, "t") == "second"


def test_a_maps_table_survives_another(ws, ollama):
    ollama.respond = labeller()
    ws.load("in", "\n".join(tickets(6)))
    ws.map(ASK, "in", "t", LABELS)
    assert "previous_version" not in ws.map(ASK, "in", "t", LABELS)
    ollama.respond = labeller(lambda _: "no")
    assert ws.map("Urgent?", "in", "t", ["yes", "no"])["previous_version"] == KEPT
    assert values(ws, KEPT) == list(map(truth, tickets(6)))
    assert ws.sql(f'SELECT count(*) AS n FROM "{KEPT}"')["rows"] == [{"n": 6}]
    assert values(ws, ws.restore(KEPT)["previous_version"]) == ["no"] * 6
    assert ws.reduce("t", group_by="value")["rows"][0]["value"] in LABELS
    assert kept(ws) == ["t.replaced-2"]


def test_a_table_that_only_gains_values_is_not_kept(ws):
    for second in (None, "b"):
        ws.store.results.replace("t", [("a", {"line": 1}), (second, {"line": 2})], {})
    assert (values(ws, "t"), kept(ws)) == (["a", "b"], [])


def test_deleting_takes_every_version_off_the_disk(ws, store, ollama):
    ollama.respond = text_of
    for n in range(3):
        ws.load("t", f"hidden text {n}")
        ws.store.results.replace("t", [(f"hidden value {n}", {})], {})
    first, second, *tables = kept(ws)
    ws.sub_query("What?", second)
    ws.delete(first)
    assert (kept(ws), text(ws, "t")) == ([second, *tables], "hidden text 2")
    ws.delete("t")
    assert kept(ws) == tables
    ws.delete("t", results=True)
    assert (kept(ws), ws.job()["jobs"]) == ([], [])
    assert not [
        path for path in store.rglob("*") if path.is_file() and b"hidden " in path.read_bytes()
    ]


def test_a_loop_keeps_the_first_and_the_latest_versions(ws, store):
    for n in range(30):
        ws.load("t", f"text {n}.")
    assert [text(ws, name) for name in kept(ws)] == [f"text {n}." for n in (0, *range(20, 29))]
    assert len(named_texts(store)) == 11
    assert debris(store, named_texts(store)) == []


def test_beyond_the_limit_the_largest_goes_but_never_a_names_latest(ws, monkeypatch):
    monkeypatch.setattr(versions, "KEPT_BYTES", 100)
    for content in ("small", "a" * 200, "b" * 200, "now"):
        ws.load("t", content)
    assert [text(ws, name) for name in kept(ws)] == ["small", "b" * 200]


def test_versions_expire_after_a_week_unless_a_job_waits_on_them(ws):
    for name in "tu":
        ws.load(name, "old")
        ws.load(name, "new")
    ws.map(ASK, KEPT, "out", LABELS, provider="agent")
    ws.store._catalog.query("UPDATE versions SET replaced = replaced - 8 * 86400")
    ws.load("other", "text")
    assert kept(ws) == [KEPT]


def test_a_name_of_the_users_is_never_taken_or_deleted(ws):
    ws.load(KEPT, "mine")
    ws.load("t", "one")
    assert ws.load("t", "two")["previous_version"] == "t.replaced-2"
    assert text(ws, ws.load("t.replaced-2", "mine too")["previous_version"]) == "one"
    ws.delete("t")
    assert [text(ws, row["name"]) for row in ws.list()["contexts"]] == ["mine", "mine too"]
    assert kept(ws) == []


def test_the_longest_names_have_versions_of_their_own(ws):
    for name in ("n" * 499 + "a", "n" * 499 + "b"):
        ws.load(name, name[-1])
        assert text(ws, ws.load(name, "new")["previous_version"]) == name[-1]


def test_pruning_keeps_a_name_while_its_version_is_in_use(ws):
    ws.load("t", "one")
    ws.load("t", "two")
    ws.store._catalog.query(
        "UPDATE contexts SET created = ? WHERE name = ?", time.time() + 60, KEPT
    )
    time.sleep(0.02)
    assert ws.prune("0.001s")["stores"][0]["removed"] == []
    ws.store._catalog.query("UPDATE contexts SET created = 0")
    assert len(ws.prune("0.001s")["stores"][0]["removed"]) == 2
    assert kept(ws) == []


def test_the_command_line_names_the_version_beside_a_table(ws, rlm):
    ws.load("t", "a,b\n1,2\n")
    assert KEPT in rlm("sql", "SELECT a FROM t", "--output-name", "t").stderr
    assert rlm("restore", KEPT).returncode == 0
    assert text(ws, "t") == "a,b\n1,2\n"


def test_results_that_are_replaced_while_they_are_read_give_an_error_and_no_mixture(ws):
    results = ws.store.results
    results.replace("out", [("old", {})] * 600, {})
    rows = results.read("out")
    assert next(rows)["result"] == "old"
    assert list(results.read("out", skip=600)) == []
    results.replace("out", [("new", {})] * 600, {})
    with pytest.raises(StoreError, match="changed during this call"):
        list(rows)
