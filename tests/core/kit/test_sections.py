import pytest
from hypothesis import given, strategies as st
from support.source_files import SOURCES

from rlm_core import Corpus, outline, section_of, sections

CODE = """import os

class Box:
    size = 1

    # Opens it.
    @cached
    def open(self):
        def inner():
            pass
        return inner
    lid = 2

TABLE = [
    1,
]
main()
"""
GIT_LOG = """commit 0123456789abcdef0123456789abcdef01234567 (HEAD -> main)
Author: A <a@example.org>
Date:   Mon Jan 1 10:00:00 2024 +0000

    Add a yak

    commit 1111111 was wrong.

diff --git a/my b/farm.py b/my b/farm.py
--- a/my b/farm.py
+++ b/my b/farm.py
@@ -1 +1,2 @@
+def yak(): ...
+commit 2222222

commit fedcba9876543210fedcba9876543210fedcba98
Author: A <a@example.org>
Date:   Mon Jan 1 09:00:00 2024 +0000

    Rename

diff --git a/old.txt b/new.txt
-yak
"""


def sections_found(ws, query):
    return [match.get("section") for match in ws.search("t", query)["matches"]]


def test_each_match_has_the_definition_around_it(ws, project):
    (project / "a.py").write_text(CODE)
    ws.load("t", path="a.py")
    method = ["Box.open"] * 3 + ["Box.open.inner"] * 2 + ["Box.open"]
    assert sections_found(ws, ".") == [None, "Box", "Box", *method, "Box", *["TABLE"] * 3, None]
    for by, expected in (
        ("section", {"": 2, "Box": 3, "Box.open": 4, "Box.open.inner": 2, "TABLE": 3}),
        ("part", {"": 2, "Box": 9, "TABLE": 3}),
    ):
        counts = ws.search("t", ".", count_by=by)["counts"]
        assert [(row["section"], row["count"]) for row in counts] == list(expected.items())


def test_sections_follow_an_edit_and_are_not_guessed_after_a_filter(ws, project):
    for name in ("Box", "Bag"):
        (project / "a.py").write_text(CODE.replace("Box", name))
        ws.load("t", path="a.py")
        assert sections_found(ws, "lid") == [name]
    ws.filter("t", "t", "class", mode="remove")
    assert sections_found(ws, "pass") == [None]


def test_a_match_in_minified_code_has_its_own_function(ws, project):
    (project / "a.js").write_text("".join(f"function f{n}(){{g{n}()}}" for n in range(99)))
    ws.load("t", path="a.js")
    assert sections_found(ws, "g50") == ["f50"]


@pytest.mark.parametrize("name", ["history", "history.log", "history.txt"])
def test_a_match_in_a_git_log_has_its_commit_and_file(ws, project, name):
    (project / name).write_text(GIT_LOG)
    ws.load("t", path=name)
    first = "0123456 Add a yak"
    assert sections_found(ws, "yak") == [
        first,
        f"{first} > my b/farm.py",
        "fedcba9 Rename > new.txt",
    ]
    assert [row["count"] for row in ws.search("t", "yak", count_by="part")["counts"]] == [2, 1]


def test_an_enormous_text_is_read_back_only_a_little_for_headings(ws, project):
    filler = "Some words in a line.\n" * 250_000
    (project / "a.md").write_text(f"# Far\n\n{filler}\n{filler}\n## Near\n\nA yak.\n")
    ws.load("t", path="a.md")
    assert sections_found(ws, "yak") == ["Near"]
    assert ws.search("t", "yak", count_by="section")["counts"][0]["section"] == "Far > Near"


def test_an_outline_says_when_a_language_has_no_grammar():
    assert "cannot be parsed" in outline(Corpus.of("fun f() = 1\n", "a.kt"))["outline"]["note"]


@given(st.sampled_from(list(SOURCES)), st.data())
def test_damaged_code_has_ordered_sections(name, data):
    lines = SOURCES[name][0].splitlines(keepends=True)
    corpus = Corpus.of(
        "".join(data.draw(st.lists(st.sampled_from([*lines, "é(", "{", '"'])))), name
    )
    found = sections(next(corpus.documents()))
    assert [start for start, _ in found] == sorted({start for start, _ in found})
    for start, titles in found:
        assert section_of(corpus.whole.cut(start, start)) == ".".join(titles)


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("# A\n\n- ```\n  code\n  ```\n\n# B\n", [("A",), ("B",)]),
        ("# A\n1. ```sh\n   # a comment\n   ```\n## B", [("A",), ("A", "B")]),
        ("---\ntitle: x\n# a comment\n...\n# A\n", [("A",)]),
        ("A\n  ===\n\nB\n ---\n\n#\n", [("A",), ("A", "B")]),
    ],
)
def test_headings_around_fences_in_lists_and_front_matter(text, paths):
    found = sections(next(Corpus.of(text, "a.md").documents()))
    assert [path for _, path in found] == paths
