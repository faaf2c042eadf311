import re
import sys
import warnings

import psutil
import pytest
from hypothesis import assume, example, given, strategies as st
from support.interfaces import Mcp

from rlm_core import InputError, NotFoundError, TimeLimitError, UserPattern
from rlm_plugin_filters.scanner.multiline import needs_line_break

ASCII = "abABks01_ .-\t\r\x0b\x1c\x00"
WIDE = "éÉßſ\u212aİıσςΣя٣²\u0301\xa0\x85\u2028中😀\U00020000"
ATOMS = st.one_of(
    st.sampled_from(ASCII + WIDE + "\n").map(re.escape),
    st.sampled_from(
        r". \w \W \d \D \s \S [ab] [^ab] [^a] [a-z] [A-Z0-9] [^\W\d] [\s\d] [а-я] [^é] [é-ÿ] [\x00-\U0010ffff] "
        r"a b k s i [\w.-] [^\s] [一-\U0002ffff]".split()
    ),
)
ANCHORS = st.sampled_from(r"^ $ \A \Z \b \B \1".split())
REPEATS = st.sampled_from("* + ? *? +? {2} {0} {1,3} {,2} {2,} *+ ++ ?+ {1,3000}".split())
GROUPS = st.sampled_from("( (?: (?i: (?-i: (?a: (?s: (?> (?= (?! (?<= (?<! (?(1)".split())
PATTERNS = st.tuples(
    st.sampled_from(["", "", "", "(?i)", "(?a)", "(?ai)", "(?m)", "(?s)"]),
    st.recursive(
        st.one_of(ATOMS, ATOMS, ANCHORS, st.tuples(ATOMS, REPEATS).map("".join)),
        lambda inner: st.one_of(
            st.lists(inner, min_size=2, max_size=4).map("".join),
            st.lists(inner | st.just(""), min_size=2, max_size=3).map("|".join),
            st.tuples(GROUPS, inner, st.just(")"), REPEATS | st.just("")).map("".join),
        ),
        max_leaves=8,
    ),
).map("".join)
LINES = st.one_of(
    st.lists(st.text(alphabet, max_size=7), min_size=1, max_size=30)
    for alphabet in ("ab ", ASCII, ASCII + WIDE, "aé я")
)

BY_LINES = {"filter": "bm25", "options": {"unit": "lines"}}


def lines_found(ws, query, name="t", **arguments):
    reply = ws.search(name, query, limit=10**6, **arguments)
    assert reply["total"] == len(reply["matches"])
    return [match["line"] for match in reply["matches"]]


@given(st.lists(PATTERNS, min_size=1, max_size=6), LINES, st.booleans())
@example([r"^$", r"\B", r"", r"a$|^b", r"(?=.*a)(?=.*b)", r"a\sb"], ["", "a", "b", "ab", ""], False)
@example(["k", "s", "i", "σ", r"\bé\b", r"^.$", r"^\w+$"], [*WIDE, "e\u0301", "aéa"], True)
def test_regex_agrees_with_re_on_each_line(ws, patterns, lines, ignore_case):
    assume(not any(line.endswith("\r") for line in lines))
    ws.load("t", "\n".join(lines) + "\n")
    for pattern in patterns:
        if sys.version_info < (3, 11, 5) and re.search(r"\)[*+?]\+", pattern):
            continue  # There `re` itself gets a possessive group wrong.
        try:
            with warnings.catch_warnings(action="ignore"):
                search = re.compile(pattern, re.IGNORECASE if ignore_case else 0).search
            expected = [n for n, line in enumerate(lines, 1) if search(line)]
        except (re.error, SystemError):
            continue
        if needs_line_break(UserPattern(pattern, timeout=1).parsed):
            assert expected == [] or "|" in pattern, pattern
        else:
            assert lines_found(ws, pattern, ignore_case=ignore_case) == expected, pattern


@pytest.mark.parametrize("pattern", [r"7 é$", r"\b99\d\d\b", r"(\d)\1\1\1", r"(?<!1)234 ", "e"])
def test_blocks_and_workers_lose_no_line(ws, pattern):
    lines = [f"line {n} {'é' if n > 110_000 else 'x' * 50}" for n in range(140_000)]
    ws.load("t", "\n".join(lines))
    expected = [n for n, line in enumerate(lines, 1) if re.search(pattern, line)]
    reply = ws.search("t", pattern, limit=300)
    assert reply["total"] == len(expected)
    assert [m["line"] for m in reply["matches"]] == expected[:300]
    ws.filter("t", "kept", pattern)
    assert ws.slice("kept")["text"].splitlines() == [lines[n - 1] for n in expected]


@pytest.mark.parametrize(
    "pattern",
    [
        "INFO",
        r"^(\w+ ?)+$",
        r"(?<!7 )INFO",
        r"rare|99 I|seldom \d",
        r"(?i)RARE \d+5\b",
        r"(?:(rare) )+\d*(?=0)",
    ],
)
def test_a_page_and_its_total_hold_where_matches_are_dense_and_where_they_are_rare(ws, pattern):
    kinds = ["INFO all is well", "INFO all is well with this rather long line too!", "WARN rare"]
    lines = [f"{n} {kinds[2 if n % 997 == 0 else n > 150_000]} {n}" for n in range(200_000)]
    ws.load("t", "\n".join(lines))
    search = re.compile(pattern.replace(r"(\w+ ?)+", r"\w(?:\w| (?! ))*")).search
    expected = [n for n, line in enumerate(lines, 1) if search(line)]
    for limit in (0, 3, 3, 100):  # The engine is chosen by how the earlier blocks went.
        reply = ws.search("t", pattern, limit=limit)
        assert reply["total"] == len(expected) > 0
        assert [match["line"] for match in reply["matches"]] == expected[:limit]


@given(st.lists(st.text("abcé \n", max_size=3).map(re.escape), min_size=4, max_size=4), st.data())
def test_the_strings_that_a_pattern_needs_lose_no_line(ws, words, data):
    shapes = "{}({}|{}){} {}(?:{})?{}(?!{}) (?<={}){}(?i:{})+{} (?i){}(?-i:{}){}|{} (?={}{})|{}.{}"
    lines = data.draw(st.lists(st.text("abcAéÉ ", max_size=9), min_size=1, max_size=12))
    ws.load("t", "\n".join(lines) + "\n")
    for pattern in (shape.format(*words) for shape in shapes.split()):
        if not needs_line_break(UserPattern(pattern, timeout=1).parsed):
            expected = [n for n, line in enumerate(lines, 1) if re.search(pattern, line)]
            assert lines_found(ws, pattern) == expected, pattern


def test_a_server_starts_its_workers_during_a_long_load(project):
    (project / "big.log").write_text("a line of a large log\n" * 5_000_000)
    before = set(psutil.Process().children(recursive=True))
    with Mcp() as mcp:
        mcp("load_context", name="t", path="big.log")
        started = set(psutil.Process().children(recursive=True)) - before
        assert any("worker_process" in " ".join(child.cmdline()) for child in started)
        assert mcp("search", name="t", query="large")["total"] == 5_000_000


def test_dollar_matches_on_crlf_text_before_and_after_a_restart(ws, project, rlm):
    (project / "a.log").write_bytes(b"one ERROR\r\nERROR two\r\nlast ERROR")
    ws.load("t", path="a.log")
    assert lines_found(ws, "ERROR$") == [1, 3]
    assert [m["line"] for m in rlm.json("search", "t", "ERROR$")["matches"]] == [1, 3]


def test_only_a_line_feed_ends_a_line(ws):
    assert ws.load("t", "a\rb\x0cc\u2028d\ne")["lines"] == 2
    assert lines_found(ws, "^[de]") == [2]


def test_substring_takes_the_query_as_written(ws):
    ws.load("t", "a.c (x\nabc\nA.C (X\n")
    assert lines_found(ws, "a.c (", filter="substring") == [1]
    assert lines_found(ws, "a.c (", filter="substring", ignore_case=True) == [1, 3]


def test_a_catastrophic_pattern_is_answered_or_times_out_while_the_server_replies(mcp):
    mcp(
        "load_context", name="t", content="a rather long sentence that has quite a few words in it!"
    )
    assert mcp("search", name="t", query=r"^(\w+\s?)+$")["total"] == 0
    slow = mcp.start(
        "search", name="t", query=r"^(\w+\s?)+(?=\?)\1|^(\w+\s?)+(?<!t)!", options={"timeout": 16}
    )
    assert mcp("list_contexts")["total"] == 1
    assert not slow.done()
    assert '"error":"timeout"' in slow.result().content[0].text
    assert mcp("search", name="t", query="words")["total"] == 1


def test_a_time_out_leaves_the_output_context_alone(ws):
    ws.load("t", "a" * 60 + "!")
    ws.load("out", "precious")
    with pytest.raises(TimeLimitError, match="simplify"):
        ws.filter("t", "out", r"^(a+)+(?!!|a)", options={"timeout": 1})
    assert ws.slice("out")["text"] == "precious"


@pytest.mark.parametrize(
    ("query", "arguments", "message"),
    [
        ("(", {}, "substring"),
        ("[[:digit:]]+", {}, "POSIX"),
        ("a", {"filter": "nope"}, "bm25.*regex.*substring"),
        ("a", {"limit": -1}, "greater than or equal to 0"),
        ("a", {"cursor": "junk"}, "cursor"),
        ("a", {"options": {"speed": 1}}, "valid names: ignore_case, multiline, timeout"),
        ("\ud800", {}, "query"),
        ([], {}, "query"),
        ("!!", {"filter": "bm25"}, "no words"),
    ],
)
def test_bad_searches_name_the_fix(ws, query, arguments, message):
    ws.load("t", "a")
    with pytest.raises(InputError, match=message):
        ws.search("t", query, **arguments)


@pytest.mark.parametrize("how", [{}, BY_LINES])
def test_a_long_line_is_shown_around_its_match(ws, how):
    ws.load("t", "é " * 50_000 + "needle" + " y" * 50_000)
    (match,) = ws.search("t", "needle", **how)["matches"]
    assert match["cut"]
    assert len(match["text"]) <= 500
    assert match["column"] + match["text"].index("needle") == 100_001


@pytest.mark.parametrize("how", [{}, BY_LINES])
def test_matches_name_their_file_and_stay_inside_it(ws, project, how):
    for name, text in {"a.py": "x\nhit", "empty.py": "", "b.md": "hit\ny\n"}.items():
        (project / name).write_text(text)
    ws.load("t", path=["a.py", "empty.py", "b.md"])
    matches = ws.search("t", "hit", around=2, **how)["matches"]
    assert sorted((m["source"], m["line"], m["before"], m["after"]) for m in matches) == [
        ("a.py", 2, ["x"], []),
        ("b.md", 1, [], ["y"]),
    ]
    assert lines_found(ws, "hit", glob="*.md", **how) == [1]
    assert lines_found(ws, "hit", glob="!*.{md,txt}", **how) == [2]
    with pytest.raises(NotFoundError, match=r"a\.py"):
        ws.search("t", "hit", glob="*.rs")


def test_bm25_ranks_rare_words_first(ws):
    ws.load("t", "the cat sat\n" * 30 + "the zebra sat\nthe zebra and the yak\nnothing\n")
    assert lines_found(ws, "the zebras yak", **BY_LINES)[:2] == [32, 31]
    assert ws.search("t", "the zebra", **BY_LINES, limit=1)["total"] == 32
    assert (
        ws.filter("t", "best", "the yak", filter="bm25", options={"top": 1})["filtered_lines"] == 1
    )


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("Natásha", "NATASHA"),
        ("natasha", "Natásha"),
        ("cafe\u0301 noir", "café"),
        ("Straße", "STRASSE"),
        ("Łódź", "lodz"),
        ("Ελλάδα", "ΕΛΛΑΔΑ"),
        ("北京是中国的首都", "首都"),
        ("title:(x AND", "title:(x AND"),
    ],
)
def test_bm25_is_blind_to_case_and_accents(ws, text, query):
    ws.load("t", f"other\n{text}\nmore\n")
    assert lines_found(ws, query, **BY_LINES) == [2]


def test_filters_keep_the_original_file_and_line(ws, project):
    (project / "a").write_text("no\nerr 1\nno\nerr 2")
    (project / "b").write_text("no\n")
    (project / "c").write_text("err 3\nerr 4 x\n")
    ws.load("t", path=["a", "b", "c"])
    made = ws.filter("t", "errors", "err")
    assert (made["original_lines"], made["filtered_lines"]) == (7, 4)
    ws.filter("errors", "late", "[13]", mode="remove")
    ws.delete("t")
    ws.delete("errors")
    found = [(m["source"], m["line"], m["text"]) for m in ws.search("late", "")["matches"]]
    assert found == [("a", 4, "err 2"), ("c", 2, "err 4 x")]
    assert ws.slice("late", 2, 9, source="a")["text"] == "err 2"
    assert ws.slice("late", 2, 2)["text"] == "err 4 x\n"


@pytest.mark.parametrize(
    "pattern",
    [
        r"\b(\w+) \1\b",
        r"(?<!é )\bend$",
        r"^first\b",
        r"^é",
        r"é$",
        r"(?<!x)a.*(?<=n)d$",
        r"\B$",
        r"\bnone\b",
        "x*",
        "^$",
        "$",
    ],
)
def test_an_enormous_line_gives_what_re_gives(ws, pattern):
    middle = "one, two, é, " * 400_000
    lines = ["short", f"first {middle}word word, {middle}an end", "last last"]
    ws.load("t", "\n".join(lines))
    expected = [
        (n, found) for n, line in enumerate(lines, 1) if (found := re.search(pattern, line))
    ]
    matches = ws.search("t", pattern)["matches"]
    assert [match["line"] for match in matches] == [n for n, _ in expected]
    for match, (_, found) in zip(matches, expected, strict=True):
        assert 0 <= found.start() - match.get("column", 1) + 1 <= len(match["text"])


def test_ranked_search_counts_an_enormous_line_once_and_shows_its_best_part(ws):
    middle = "harbour,quay," * 200_000
    ws.load("t", f"a lone lighthouse\n{middle}the lighthouse keeper,{middle}\nnothing\n")
    reply = ws.search("t", "lighthouse keeper harbour", **BY_LINES)
    assert reply["total"] == 2
    found = {match["line"]: match["text"] for match in reply["matches"]}
    assert found[1] == "a lone lighthouse"
    assert "lighthouse keeper" in found[2]


def test_a_list_of_thousands_of_words_is_searched(ws):
    words = [f"{n * 7919:012x}é" for n in range(3000)]
    ws.load("t", f"café\n{words[2999]}\n")
    assert lines_found(ws, "|".join(words)) == [2]
    assert lines_found(ws, rf"\b(?:{'|'.join(words[2000:])})\b", ignore_case=True) == [2]


def test_a_long_line_after_many_candidates_is_still_sieved(ws):
    ws.load("t", "a=b\n" * 300_000 + "abcdef" * 70_000 + "\nx=x\n")
    assert lines_found(ws, r"(\w+)=\1") == [300_002]
