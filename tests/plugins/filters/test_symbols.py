import json

import pytest
from support.source_files import SOURCES

from rlm_core import InputError
from rlm_core.testing import check_filter
from rlm_plugin_filters.symbol_search import symbol as symbol_filter

USES = "uses_by_name"
SHAPES = """class Disc:
    def area(self):
        return 3

class Square:
    def area(self):
        return 4

def total(shapes):
    return sum(shape.area() for shape in shapes)
"""


def load(ws, project, files):
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text, "utf-8")
    ws.load("t", path=".")


def definitions(reply):
    return [(match["line"], match.get("section")) for match in reply["matches"]]


def symbol(ws, query, **arguments):
    return ws.search("t", query, filter="symbol", **arguments)


@pytest.mark.parametrize("name", SOURCES)
def test_definitions_and_uses_in_each_language(ws, project, name):
    text, defined, users = SOURCES[name]
    load(ws, project, {name: text})
    marked = {
        mark: [n for n, line in enumerate(text.split("\n"), 1) if mark in line]
        for mark in ("DEF", "USE")
    }
    reply = symbol(ws, "target")
    found = reply[USES][name]
    section = defined if "." in defined else None
    assert definitions(reply) == [(line, section) for line in marked["DEF"]]
    assert list(found) == users
    assert sorted(n for lines in found.values() for n in lines) == marked["USE"]
    assert reply["total"] == 1 + len(marked["USE"])
    assert "note" not in reply


@pytest.mark.parametrize("query", ["Square.area", "Square::area", "shapes.Square.area()"])
def test_a_method_is_chosen_by_its_class(ws, project, query):
    load(ws, project, {"shapes.py": SHAPES})
    reply = symbol(ws, query)
    assert (definitions(reply), reply[USES]) == (
        [(6, "Square.area")],
        {"shapes.py": {"total": [10]}},
    )


def test_an_owner_without_that_definition_gives_only_what_is_written_so(ws, project):
    load(ws, project, {"shapes.py": SHAPES + "geo.area(1)\n"})
    reply = symbol(ws, "geo.area")
    assert reply[USES] == {"shapes.py": {"(top)": [11]}}
    assert "No definition" in reply["note"]
    with pytest.raises(InputError, match="takes one name"):
        symbol(ws, "def area")


@pytest.mark.parametrize(
    "broken", ["def bad(:\n    x = 1\n", "x = = 1\n", "<<<<<<< HEAD\n", "print 'a'\n", "y = (1,\n"]
)
def test_a_syntax_error_hides_nothing_around_it(ws, project, broken):
    load(ws, project, {"a.py": f"def first():\n    last()\n\n{broken}\ndef last():\n    first()\n"})
    for name in ("first", "last"):
        reply = symbol(ws, name)
        assert (reply["total"], len(reply["matches"])) == (2, 1)


def test_a_language_without_a_grammar_is_matched_by_word_and_named(ws, project):
    files = {"a.kt": "fun area() = 1\nval areas = 2\n", "b.py": "area()\n", "c.md": "area\n"}
    load(ws, project, files)
    reply = symbol(ws, "area")
    assert (reply["total"], list(reply[USES])) == (2, ["a.kt", "b.py"])
    others = symbol(ws, "area", count_by="source"), symbol(ws, ["area", "areas"])
    for each in (reply, *others, ws.filter("t", "f", "area", filter="symbol")):
        assert "Could not parse a.kt," in each["note"]
        assert "not code: c.md." in each["note"]


def test_pages_give_definitions_first_and_each_line_once(ws, project, mcp):
    callers = {f"a{n}.py": "def f():\n" + "    hub(hub)\n" * 150 for n in range(3)}
    load(ws, project, callers | {"z.py": "def hub(): ...\n"})
    pages = mcp.pages("search", name="t", query="hub", filter="symbol")
    assert pages[0]["matches"] == [{"source": "z.py", "line": 1}]
    lines = [
        (source, line)
        for page in pages
        for source, places in page[USES].items()
        for line in places.get("f", ())
    ]
    assert lines == [(source, line) for source in callers for line in range(2, 152)]
    assert (len(pages), {page["total"] for page in pages}) == (3, {451})
    as_grep = "".join(f"{source}:{line}:    hub(hub)\n" for source, line in lines)
    assert len(json.dumps(pages)) < len(as_grep)


def test_symbols_are_counted_filtered_and_shown(ws, project, rlm):
    load(ws, project, {"shapes.py": SHAPES})
    counts = symbol(ws, "area", count_by="section")["counts"]
    assert [row["section"] for row in counts] == ["Disc.area", "Square.area", "total"]
    assert ws.filter("t", "f", "Disc.area", filter="symbol")["filtered_lines"] == 2
    rows = symbol(ws, "Disc.area", around=1)["matches"]
    assert [(row["kind"], row["line"]) for row in rows] == [("definition", 2), ("use", 10)]
    assert symbol(ws, "area", limit=0) == {"total": 3, "matches": [], USES: {}}
    assert "  total: 10\n" in rlm("search", "t", "area", "--filter", "symbol").stdout


def test_an_enormous_source_file_is_read_in_pieces(ws, project):
    body = f'    """{"words " * 2000}"""\n    hub()\n\n'
    load(ws, project, {"a.py": "".join(f"def f{n}():\n{body}" for n in range(400))})
    found = symbol(ws, "hub", limit=1000)[USES]["a.py"]
    assert found == {f"f{n}": [4 * n + 3] for n in range(400)}
    assert len(ws.search("t", "hub", count_by="section", limit=1000)["counts"]) == 400


@pytest.mark.parametrize(
    "query", ["parse header", "parseHTTPHeader", "parse_http_header", "parsehttpheader"]
)
def test_ranked_search_splits_names_and_gives_whole_functions(ws, project, query):
    steps = "    step();\n\n" * 150
    function = (
        f"  // Reads one.\n  parseHTTPHeader(line) {{\n    function inner() {{}}\n{steps}  }}"
    )
    load(ws, project, {"a.js": f"class Reader {{\n{function}\n  other() {{}}\n}}\n"})
    (match,) = ws.search("t", query, filter="bm25")["matches"]
    assert (match["text"], match["section"]) == (function, "Reader.parseHTTPHeader")


def test_methods_keep_their_class_after_an_unclosed_bracket(ws, project):
    load(ws, project, {"a.py": SHAPES.replace("return 3", "return max(3,")})
    assert definitions(symbol(ws, "area")) == [(2, "Disc.area"), (6, "Square.area")]


def test_a_search_by_path_sees_an_edit(ws, project):
    for name in ("Disc", "Ring"):
        (project / "shapes.py").write_text(SHAPES.replace("Disc", name))
        found = ws.search(query="area", filter="symbol", path=".")
        assert definitions(found)[0] == (2, f"{name}.area")


def test_the_filter_keeps_its_contract():
    check_filter(symbol_filter, queries=["area"], texts=[f"import os\n{SHAPES}"], examples=20)
