"""Ranked search by passages, and several queries at once."""

from itertools import pairwise

import pytest
from hypothesis import given, strategies as st
from support.office import pdf

from rlm_core import Corpus, Ranking, Span, fuse, header_of, main_type, section_of

PASSAGES = {"unit": "passages"}
TURNS = [f"Ann: Turn {n} opens. {'It goes on. ' * (n * 7 % 100)}It ends." for n in range(30)]
CHAT = "# Diary\n\n## 8 May\n\n{}\n\n## 9 June\n\nBob: I sold the kayak.\n".format("\n".join(TURNS))


def ranked(ws, query, **arguments):
    return ws.search("t", query, filter="bm25", limit=1000, **arguments)["matches"]


def load(ws, project, name, text):
    (project / name).write_text(text, encoding="utf-8")
    ws.load("t", path=name)


def test_prose_is_ranked_by_passages_under_their_headings(ws, project, rlm):
    load(ws, project, "a.md", CHAT)
    may = sorted(ranked(ws, "May"), key=lambda match: match["line"])
    assert [line for m in may for line in m["text"].split("\n")] == ["## 8 May", "", *TURNS]
    assert {match["section"] for match in may} == {"Diary > 8 May"}
    assert len(ranked(ws, "diary")) == len(may) + 1
    assert "[Diary > 9 June]\na.md:" in rlm("search", "t", "kayak", "--filter", "bm25").stdout
    found = ws.exec("result = search('kayak', 'bm25')['matches']", "t")["result"]
    assert found == ranked(ws, "kayak")


def test_filters_and_counts_stay_by_lines(ws, project):
    load(ws, project, "a.md", CHAT)
    assert ws.search("t", "opens", filter="bm25", count_by="section")["total"] == len(TURNS)
    assert ws.filter("t", "f", "kayak", filter="bm25")["filtered_lines"] == 1
    assert ws.filter("t", "f", "kayak", filter="bm25", options=PASSAGES)["filtered_lines"] == 3


def test_a_filtered_text_claims_no_heading_that_may_be_wrong(ws, project):
    load(ws, project, "a.md", CHAT)
    ws.filter("t", "t", "May|kayak")
    assert "section" not in ranked(ws, "kayak", options={"unit": "lines"})[0]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.log", "ERROR yak\nINFO up\n"),
        ("a.toml", "yak = 1\nb = 2\n"),
        ("a.jsonl", '["yak"]\n[1]'),
    ],
)
def test_other_types_are_ranked_by_lines_unless_told(ws, project, name, text):
    load(ws, project, name, text)
    (match,) = ranked(ws, "yak")
    assert (match["text"], match.keys() & {"section", "header"}) == (text.split("\n")[0], set())
    assert ranked(ws, "yak", options=PASSAGES)[0]["text"] == text.strip()


@pytest.mark.parametrize(
    ("name", "head", "row"),
    [("a.csv", "city,rain\n", "town{},5\n"), ("a.md", "|city|rain|\n|-|-|\n", "|town{}|5|\n")],
)
def test_rows_carry_their_header(ws, project, name, head, row):
    load(ws, project, name, head + "".join(map(row.format, range(300))))
    assert ranked(ws, "town250")[0]["header"] == head.split("\n")[0]
    (match,) = ranked(ws, "town250 rain", options=PASSAGES | {"all_words": True})
    assert "town250" in match["text"]
    assert "header" not in ranked(ws, "town0", options=PASSAGES)[0]


def test_a_passage_keeps_to_its_page(ws, project):
    (project / "a.pdf").write_bytes(pdf("A yak here.", "A yak there."))
    ws.load("t", path="a.pdf")
    found = {match["page"]: match["text"] for match in ranked(ws, "yak")}
    assert found == {1: "A yak here.", 2: "A yak there."}


def test_a_long_line_gives_whole_sentences_and_its_neighbours(ws):
    ws.load("t", f"above\n{'Some words here. ' * 200}A yak. {'More words there. ' * 200}\nbelow")
    (match,) = ranked(ws, "yak", around=1)
    assert 500 < len(match["text"]) <= 900
    assert match["text"].endswith(".")
    assert (match["before"], match["after"], match.get("cut")) == (["above"], ["below"], None)


def test_neighbouring_characters_rank_first_in_a_script_without_spaces(ws, project):
    load(ws, project, "a.md", "# 一\n京都の東\n# 二\n東京の都\n")
    assert [ranked(ws, query)[0]["section"] for query in ("京都", "東京")] == ["一", "二"]


def test_stop_words_count_only_alone_or_with_all_words(ws, project):
    load(ws, project, "a.md", "# 1\nthe cat\n# 2\nyaks\n# 3\nthe yaks\n")
    assert [len(ranked(ws, query)) for query in ("the yak", "the")] == [2, 2]
    for unit in ("lines", "passages"):
        (match,) = ranked(ws, "the yak", options={"unit": unit, "all_words": True})
        assert match["section"] == "3"


@given(st.lists(st.sampled_from(["\n", "\n\n", " ", "\n## h\n", "yak ", "é. " * 200, "b," * 700])))
def test_every_word_is_in_exactly_one_passage(ws, project, parts):
    load(ws, project, "a.md", text := "".join(["yak ", *parts]))
    assert sum(match["text"].count("yak") for match in ranked(ws, "yak")) == text.count("yak")


def test_several_queries_are_fused(ws, project, rlm, mcp):
    load(ws, project, "a.md", "# 1\nyak yak\n# 2\nyak emu\n# 3\nemu emu\n# 4\ncat\n")
    sections = [match["section"] for match in ranked(ws, ["yak", "emu"])]
    assert sections == ["2", "1", "3"]
    reply = rlm.json("search", "t", "yak", "emu", "--filter", "bm25")
    assert [match.pop("page") for match in reply["matches"]] == [None] * 3
    assert reply == mcp("search", name="t", query=["yak", "emu"], filter="bm25")
    assert (reply["total"], reply["unit"]) == (3, "passages")


def test_a_fusion_says_when_it_leaves_matches_out(ws, project):
    load(ws, project, "a.log", "INFO yak\n" * 1500 + "INFO emu\n")
    assert "count_by" in ws.search("t", ["yak", "emu"], filter="bm25")["note"]
    assert ws.search("t", ["yak", "emu"], filter="bm25", count_by="source")["total"] == 1501


def test_several_patterns_give_each_matching_line_once(ws):
    ws.load("t", f"emu\nyak emu\ncat\n{'x ' * 900}yak\n")
    reply = ws.search("t", ["yak", "emu", "(?i)none"])
    assert [match["line"] for match in reply["matches"]] == [1, 2, 4]
    assert reply["matches"][2]["text"].endswith("yak")


@given(st.lists(st.lists(st.tuples(st.integers(0, 30), st.integers(1, 9))), min_size=2))
def test_fused_spans_never_overlap(lists):
    corpus = Corpus.of("x" * 40)
    scored = [[(1.0, Span(corpus, at, at + size)) for at, size in each] for each in lists]
    fused = fuse([Ranking(len(each), lambda n, each=each: each[:n]) for each in scored])
    spans = sorted(span[1:] for _, span in fused.best(fused.total))
    assert all(a[1] <= b[0] for a, b in pairwise(spans))
    assert bool(spans) == any(lists)


def test_the_place_of_a_span_in_memory():
    corpus = Corpus.of("x\n\nTop\n===\nSub\n---\n|a|\n|-|\n|1|\n\nend\n", "a.md")
    first, *_, row, _, last = corpus.whole.lines()
    assert [section_of(line) for line in (first, row)] == ["", "Top > Sub"]
    assert [header_of(line) for line in (first, row, last)] == ["", "|a|", ""]
    assert main_type(corpus) == "markdown"
