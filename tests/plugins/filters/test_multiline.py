import json

import pytest

from rlm_core import InputError

CODE = "try:\n    größe()\nexcept Exception:\n    pass\n\ntry:\n    b()\nexcept:\n\n    pass\n"


@pytest.fixture
def code(ws, project):
    (project / "a.py").write_text(CODE)
    (project / "b.py").write_text("x = 1\nexcept:")
    (project / "c.py").write_text("  pass\nexcept OSError:\n  pass")
    ws.load("t", path=".")
    return ws


def test_a_match_has_all_of_its_lines_and_stays_in_its_file(code):
    reply = code.search("t", r"^except.*:\s+pass$", multiline=True)
    assert [(m["source"], m["line"], m["text"]) for m in reply["matches"]] == [
        ("a.py", 3, "except Exception:\n    pass"),
        ("a.py", 8, "except:\n\n    pass"),
        ("c.py", 2, "except OSError:\n  pass"),
    ]
    assert (reply["total"], reply["unit"]) == (3, "matches")
    assert code.search("t", "GRÖßE()\nexcept", "substring", True, multiline=True)["total"] == 1
    code.filter("t", "u", r"try:\n.*", options={"multiline": True})
    assert code.slice("u")["text"] == "try:\n    größe()\ntry:\n    b()\n"


@pytest.mark.parametrize("pattern", [r":\n\s+pass", ":\n", r"a|b\nc", r"(?=\r?\n)", r"x[\r\n]+y"])
def test_a_pattern_that_needs_a_line_break_says_so(code, pattern):
    with pytest.raises(InputError, match="`multiline`"):
        code.search("t", pattern)


@pytest.mark.parametrize("pattern", [r"pass(\n|$)", r"pass\n?", r"[^\n]*pass", r"pass(?!\n)"])
def test_a_pattern_that_only_allows_one_is_searched(code, pattern):
    assert code.search("t", pattern)["total"] == 4


def test_a_line_break_inside_a_json_string_counts(ws):
    ws.load("t", json.dumps({"a": 1}) + "\n" + json.dumps({"text": "Größe:\nPostgres"}))
    assert [m["line"] for m in ws.search("t", r"ße:\nPost", multiline=True)["matches"]] == [2]


def test_white_space_is_the_same_as_within_a_line(ws):
    ws.load("t", "a\x1cb\n")
    assert [ws.search("t", r"a\sb", multiline=on)["total"] for on in (False, True)] == [1, 1]
