import csv
import io
import json
from dataclasses import replace

import pytest
from hypothesis import given, strategies as st
from support.texts import NAMES, document

from rlm_core import Corpus, InputError, content_type, language, records, table_of
from rlm_core.kit.outline import outline

HEADER = ["id", "name", "note"]
ROWS = [["1", "Ann", 'said "hi", left'], ["2", "Bo; Cy", "two\nlines"], ["3", "Dü", ""]] * 2
LOG = "".join(f"2024-05-01 10:00:0{n},123 INFO worker {n} has started\n" for n in range(6))
TRACE = 'Traceback (most recent call last):\n  File "a.py", line 1\nValueError: no\n\nthe end'
ODD = st.lists(
    st.sampled_from(
        [*',;\t|"\n[]{}:#\\ aü1', "sep=", "```", "\n\n", "2024-05-01 10:00:00 ", "\u00a0", "\x00"]
    ),
    max_size=40,
).map("".join)
VALUES = st.recursive(
    st.none() | st.integers() | st.text('a"\\[]{},/\nü', max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('k"]'), inner, max_size=3),
)


def texts(text, name="text"):
    return [record.text for record in records(document(text, name))]


def read(text, name="a.csv"):
    table = table_of(document(text, name))
    return table.columns, [cells for _, cells in table.rows()]


def saved(rows, delimiter=",", **how):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, lineterminator="\n", **how).writerows(rows)
    return file.getvalue()


def filtered(text, name, origins):
    lines = text.split("\n")
    corpus = Corpus.of("".join(f"{lines[n - 1]}\n" for n in origins), name)
    return next(replace(corpus, origins=origins).documents())


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("data/A.CSV.gz", "table"),
        ("app.log.1", "log"),
        ("app.log-20240501.gz", "log"),
        ("app.log.2024-05-01", "log"),
        ("x.zip/events.ndjson.zst", "jsonl"),
        ("src/Makefile", "code"),
        ("a.csv/notes", "text"),
    ],
)
def test_the_name_is_seen_through_compression_and_rotation(name, kind):
    assert content_type(document("words\n", name)) == kind


def test_a_stated_type_wins():
    given = document("a,b\n1,2\n", "a.csv")
    assert content_type(replace(given, entry=given.entry._replace(kind="text"))) == "text"


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("", "text"),
        ("a,b\n1,2\n", "table"),
        ("name, age\nAnn, 3\nBo, 4\n", "table"),
        ("time,level,text\n" + LOG.replace(",123 INFO ", ",INFO,"), "table"),
        ("2024-05-01 10:00:00,1.5,2\n2024-05-01 10:00:01,1.7,3\n" * 3, "table"),
        ("Well, he came.\nThen, she left.\nSo, it ended.\nOh, dear.\n", "text"),
        ("Dear Ann,\nThanks,\nYours,\nBo\n", "text"),
        ("We met at 10:30:00 on the dot.\nThen we all left at 11:00:00.\n", "text"),
        ("\tone\n\ttwo\n\tthree\n", "text"),
        ("[1] A note.\n[2] Another [sic]\n", "text"),
        (LOG, "log"),
        (LOG.replace(" INFO ", "|INFO|"), "log"),
        ("[2024-05-01 10:00:00,123] up\n[2024-05-01 10:00:01,456] down\n" * 3, "log"),
        ('10.0.0.1 - - [01/May/2024:10:00:00 +0000] "GET / HTTP/1.1" 200 5\n' * 3, "log"),
        ("INFO:root:up\nERROR:root:down\n", "log"),
        ('{"a": 1}\n\n{"a": 2}\n', "jsonl"),
        ('[\n{"a": 1},\n{"a": 2}\n]', "json"),
        ("[1, 2]", "json"),
        ("# Title\n\nWords.\n", "markdown"),
        ("| a | b |\n|---|---|\n| 1 | 2 |\n| 3 | 4 |\n", "markdown"),
        ("# A comment\nimport os\n\ndef f():\n    pass\n", "code"),
        ("<!DOCTYPE html>\n<p>Hi", "html"),
    ],
)
def test_text_without_a_telling_name_is_judged_by_content(text, kind):
    assert content_type(document(text)) == content_type(document(text, "a.txt")) == kind


def test_language():
    assert language(document("", "a.tsx")) == "typescript"
    assert language(document("#!/usr/bin/env python3\n", "bin/tool")) == "python"
    assert language(document("import os\nimport re\n", "a.md")) is None


@pytest.mark.parametrize("name", ["a.csv", "text"])
@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize(
    "above",
    ["", "\n\n", "sep=,\n", "Report\n", "Report,,\n,,\n", "# By us, today\n# v2\n", "Date:,May\n"],
)
def test_a_table_reads_the_same_however_it_is_saved(name, delimiter, quoting, above):
    rows = [HEADER, *ROWS[:2], [], ["", "", ""], *ROWS[2:], ["", "", ""]]
    text = above.replace(",", delimiter) + saved(rows, delimiter, quoting=quoting)
    assert read(text, name) == (HEADER, ROWS)
    assert len(texts(text, name)) == len(ROWS)


@given(
    st.lists(st.lists(st.text('a ,;\t|"\nü', max_size=6), min_size=2, max_size=2), min_size=1),
    st.sampled_from(",;|"),
)
def test_what_the_csv_module_writes_is_read_back(cells, delimiter):
    rows = [[str(n), *row] for n, row in enumerate(cells)]
    assert read(saved([HEADER, *rows], delimiter)) == (HEADER, rows)


@pytest.mark.parametrize(
    ("text", "columns", "rows"),
    [
        ("1,Ann\n2,Bo\n", ["column1", "column2"], [["1", "Ann"], ["2", "Bo"]]),
        ("Ann,\nBo,4\nCy,5\n", ["column1", "column2"], [["Ann", ""], ["Bo", "4"], ["Cy", "5"]]),
        ("1,5;2,5\n3,5;4,5\n", ["column1", "column2"], [["1,5", "2,5"], ["3,5", "4,5"]]),
        ("land,2023,2024\nUK,5,6\n", ["land", "2023", "2024"], [["UK", "5", "6"]]),
        (",n\n0,5\n1,6\n", ["column1", "n"], [["0", "5"], ["1", "6"]]),
        ("#id,n\n1,5\n", ["#id", "n"], [["1", "5"]]),
        ("a,b\n", ["a", "b"], []),
        ("a,b,\n1,2,\n", ["a", "b"], [["1", "2"]]),
        ("a,b,c\n1\n2,3,4,5\n", ["a", "b", "c"], [["1", "", ""], ["2", "3", "4", "5"]]),
        ("a,b,c,d\n1,2,3,4\nx,y,z,w\n", list("abcd"), [list("1234"), list("xyzw")]),
        ('a, b\n1, "x, y"\n2, z\n', ["a", "b"], [["1", "x, y"], ["2", "z"]]),
        ('a,b\n5" nail,1\n"Go" now,2\n', ["a", "b"], [['5" nail', "1"], ['"Go" now', "2"]]),
        ('a\tb\n1\t"x\n2\ty"\n', ["a", "b"], [["1", '"x'], ["2", 'y"']]),
        ('note\nwell, no\n"x\ny"\nok\n', ["note"], [["well, no"], ["x\ny"], ["ok"]]),
        ("Our list\n\nname\nAnn\nBo\n", ["name"], [["Ann"], ["Bo"]]),
        ("1\n2\n", ["column1"], [["1"], ["2"]]),
        ("a, b\nx,y\nz,w\n", ["a", "b"], [["x", "y"], ["z", "w"]]),
        ("id,n\n\n1,unknown\n2,5\n", ["id", "n"], [["1", "unknown"], ["2", "5"]]),
        ("", [], []),
        ("May 5, 2024\ntext,label\nhi,x\nho,y\n", ["text", "label"], [["hi", "x"], ["ho", "y"]]),
    ],
)
def test_awkward_tables(text, columns, rows):
    assert read(text) == (columns, rows)


def test_a_huge_cell():
    rows = [["1", "x", "a, b\n" * 400_000], ["2", "y", "z"]]
    assert read(saved([HEADER, *rows])) == (HEADER, rows)


@pytest.mark.parametrize("later", ["3,z\n", '3,"z"\n'])
def test_an_unclosed_quote_is_refused_with_its_line(later):
    with pytest.raises(InputError, match="line 3: a quote opens a cell"):
        texts(f'a,b\n1,x\n2,"y\n{later}', "a.csv")


def test_mixed_line_ends_are_refused():
    with pytest.raises(InputError, match="line 1: rows end in a bare carriage return"):
        read('a,b\r1,"x\ny"\r2,z\r')


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
@pytest.mark.parametrize("form", ["A\nA\n", "[A, A]", "// Ours\nA\nA", "```json\nA\nA\n```"])
def test_json_is_read_under_either_name(name, form):
    assert texts(form.replace("A", '{"a": 1}'), name) == ['{"a": 1}'] * 2


def test_a_filter_may_have_dropped_the_header():
    text = "text,label\nhi,x\nho,y\nha,z\n"
    assert table_of(filtered(text, "a.csv", [1, 3])).columns == ["text", "label"]
    assert [r.text for r in records(filtered(text, "a.csv", [2, 4]))] == ["hi,x", "ha,z"]


@given(
    st.lists(VALUES),
    st.sampled_from([None, 2]),
    st.sampled_from([[], ["data"], ["hits", "hits"]]),
)
def test_json_items(items, indent, wrappers):
    value = items
    for key in wrappers:
        value = {key: value}
    assert list(map(json.loads, texts(json.dumps(value, indent=indent), "a.json"))) == items


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"n": 1, "meta": {"v": 1}, "rows": [{"a": 1}]}', ['{"a": 1}']),
        ('{"train": [{"a": 1}, {"a": 2}], "test": [{"a": 3}]}', [f'{{"a": {n}}}' for n in "123"]),
        ('{"name": "a long name", "tags": [1]}', ['{"name": "a long name", "tags": [1]}']),
        ('{\n"a": 1\n}\n{\n"a": 2\n}', ['{\n"a": 1\n}', '{\n"a": 2\n}']),
        ("[1, 2]\n[3, 4]\n", ["[1, 2]", "[3, 4]"]),
        ('[ // "first\n1, 2,\n]', ["1", "2"]),
        ("[" * 500 + "]" * 500, ["[" * 499 + "]" * 499]),
    ],
)
def test_json_shapes(text, expected):
    assert texts(text, "a.json") == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [('[\n1,\n{"a": 2', "line 3.*not closed"), ("[\n1\n2]", "line 3.*comma is missing")],
)
def test_broken_json_is_refused_with_its_line(text, message):
    with pytest.raises(InputError, match=message):
        texts(text, "a.json")


def test_a_log_event_holds_its_stack_trace():
    lines = LOG.splitlines()
    error = f"2024-05-01 10:00:09,123 ERROR no\n{TRACE}"
    assert texts(f"{LOG}{error}\n\n{LOG}") == [*lines, error, *lines]
    assert texts(f"{LOG}{TRACE}\n") == [*lines, TRACE]  # A crash is no part of an ordinary event.
    assert texts("up\nfailed\n  at a\ndown\n", "a.log") == ["up", "failed\n  at a", "down"]


def test_a_filter_does_not_join_one_event_to_the_trace_of_another():
    found = records(filtered(LOG + TRACE, "a.log", [1, 2, 7, 8]))
    assert [(record.line, record.line_count) for record in found] == [(1, 1), (2, 1), (7, 2)]


def test_other_text_is_its_non_blank_lines():
    assert texts("one\n \n\u00a0\n  two") == ["one", "  two"]


@pytest.mark.parametrize(
    ("text", "name", "key", "expected"),
    [
        ("# A\n```\n# no\n```\nB\n--\n", "a.md", "headings", [[1, "# A"], [5, "B"]]),
        (
            "BOOK ONE\n\nChapter 2\nPart of it.\n",
            "a",
            "headings",
            [[1, "BOOK ONE"], [3, "Chapter 2"]],
        ),
        (
            "class A:\n  def f(): 1\ndef g(): 1",
            "a.py",
            "definitions",
            [[1, "class A"], [3, "def g"]],
        ),
        ("a;b\n1;2\n", "a.csv", "columns", ["a", "b"]),
        ('{"a": 1}\n{"b": 2}\n', "a", "keys", ["a", "b"]),
        ('{"rows": [{"a": 1}]}', "a", "item_keys", ["a"]),
    ],
)
def test_outline_of_one_document(text, name, key, expected):
    found = outline(Corpus.of(text, name))["outline"]
    assert found[key] == {"total": len(expected), "first": expected}


def test_outline_of_a_log_has_its_time_span():
    span = ["2024-05-01 10:00:00.123000", "2024-05-01 10:00:05.123000"]
    assert outline(Corpus.of(LOG)) == {"type": "log", "outline": {"time_span": span}}


def test_outline_of_a_folder_is_short_and_has_true_totals(ws, project):
    for n in range(40):
        (project / f"part{n}").mkdir()
        (project / f"part{n}/a.md").write_text("# A heading\n" * 100)
        (project / f"part{n}/b.csv").write_text("a,b\n" + "1,2\n" * 250)
    ws.load("t", path=".")
    found = ws.inspect("t")
    files = found["outline"]["files"]
    assert (found["type"], files["total"], files["folders"]["total"]) == ("mixed", 80, 40)
    assert files["suffixes"]["first"] == [[".md", 40], [".csv", 40]]
    assert files["largest"][0]["headings"]["total"] == 100
    assert len(json.dumps(found["outline"])) <= 2500


@given(ODD, NAMES)
def test_odd_content_gives_ordered_records_or_a_clear_error(text, name):
    assert len(json.dumps(outline(Corpus.of(text, name))["outline"])) <= 2500
    try:
        edges = [edge for record in records(document(text, name)) for edge in record[1:]]
    except InputError as error:
        edges = [] if ", line " in str(error) else None
    assert edges == sorted(edges)
