import json
import random

import pytest
from hypothesis import given, strategies as st
from support.texts import NAMES, chunks_of, document

from rlm_core import Chunk, InputError, count_tokens
from rlm_plugin_chunkers import rlm_chunkers

PIECES = [
    *' ,;"\n[]{}aA1ü😀',
    "\n\n",
    "# ",
    "```\n",
    "===\n",
    "def f():\n  ",
    "word ",
    ". ",
    "a,b\n",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=120).map("".join)
EVENT = "2024-05-01 10:00:00,123 ERROR job {} failed\n  at a.b(C.java:1)\nCaused by: x\n"
# What comes first, a definition with what leads it, and what comes last.
SOURCES = {
    "a.py": ("", "# About {n}.\n@cached\ndef f{n}(x):\n    y = x\n\n    return y\n", ""),
    "b.py": (
        "class A:\n",
        "    # About {n}.\n    @cached\n    def f{n}(x):\n        return x\n",
        "",
    ),
    "a.js": ("", "/** About {n}. */\nexport function f{n}(x) {{\n  return x;\n}}\n", ""),
    "a.ts": ("class A {\n", "  // About {n}.\n  @on()\n  f{n}(x: T) {{\n    go();\n  }}\n", "}\n"),
    "a.tsx": ("", "// About {n}.\nconst F{n} = () => (\n  <p>x</p>\n);\n", ""),
    "a.go": ("package a\n", "// About {n}.\nfunc f{n}() {{\n\tg()\n}}\n", ""),
    "a.rs": (
        "impl A {\n",
        "  /// About {n}.\n  #[inline]\n  fn f{n}() {{\n    g();\n  }}\n",
        "}\n",
    ),
    "A.java": (
        "class A {\n",
        "  // About {n}.\n  @Test\n  void f{n}() {{\n    g();\n  }}\n",
        "}\n",
    ),
    "a.c": ("", "/* About {n}. */\nstatic int\nf{n}(void)\n{{\n  return 1;\n}}\n", ""),
    "a.cpp": (
        "namespace a {\n",
        "// About {n}.\ntemplate <class T>\nT f{n}() {{\n  g();\n}}\n",
        "}\n",
    ),
    "a.cs": (
        "class A\n{\n",
        "  // About {n}.\n  [Fact]\n  void F{n}()\n  {{\n    G();\n  }}\n",
        "}\n",
    ),
    "a.rb": ("class A\n", "  # About {n}.\n  def f{n}\n    g\n  end\n", "end\n"),
    "a.php": ("<?php\n", "// About {n}.\nfunction f{n}() {{\n  return 1;\n}}\n", ""),
    "a.sh": ("", "# About {n}.\nf{n}() {{\n  echo hi\n}}\n", ""),
}


def cut(strategy, text, name="text", **options):
    found = rlm_chunkers()[strategy](document(text, name), **options)
    return [chunk if isinstance(chunk, Chunk) else Chunk(chunk) for chunk in found]


def pieces(strategy, text, name="text", **options):
    return [chunk.span.text for chunk in cut(strategy, text, name, **options)]


def prose(paragraphs):
    pick = random.Random(1).choices
    words = ["the", "horse", "ran", "über", "a", "prince", "said", "nothing", "again"]
    lines = (" ".join(pick(words, k=12)) + ".\n" for _ in range(paragraphs * 3))
    return "".join(line + "\n" * (n % 3 == 2) for n, line in enumerate(lines))


@pytest.mark.parametrize("strategy", ["tokens", "markdown", "code", "stable", "auto"])
@given(TEXTS, NAMES, st.integers(8, 60))
def test_chunks_tile_the_document_and_fit(strategy, text, name, size):
    chunks = cut(strategy, text, name, size=size)
    assert "".join(chunk.span.text for chunk in chunks) == text
    for chunk in chunks:
        assert count_tokens("\n".join(span.text for span in chunk.spans)) <= size


@given(TEXTS, NAMES, st.integers(1, 5))
def test_records_tile_the_document_or_name_the_broken_line(text, name, size):
    try:
        found = "".join(pieces("records", text, name, size=size))
    except InputError as error:
        found = text if ", line " in str(error) else None
    assert found == text


@given(TEXTS, st.integers(1, 20), st.integers(5, 40))
def test_overlapping_chunks_fit_and_leave_no_gap(text, overlap, step):
    start = end = 0
    for span, _ in cut("tokens", text, size=step + overlap, overlap=overlap):
        assert start <= span.start <= end <= span.end
        assert count_tokens(span.text) <= step + overlap
        assert count_tokens(span.cut(span.start, end).text) <= overlap
        start, end = span[1:]
    assert end == len(text.encode())


def test_tokens_end_at_paragraphs_and_overlap(ws):
    assert all(c.endswith("\n\n") for c in chunks_of(ws, prose(50), "tokens", 300))
    first, second, *_ = chunks_of(ws, prose(50), "tokens", 300, overlap=40)
    assert second[:50] in first[-200:]


@pytest.mark.parametrize("strategy", ["tokens", "markdown", "code", "stable", "auto"])
def test_the_smallest_size_still_loses_nothing(ws, strategy):
    assert "".join(chunks_of(ws, "# ü😀\n\na,b\n", strategy, 1)) == "# ü😀\n\na,b\n"


def test_markdown_is_cut_at_headings_outside_fences(ws):
    sections = [
        "---\ntitle: T\n---\n",
        "# One\n\n## Deeper\n````sh\n# no\n```\nno\n---\n````\n#hashtag\n\n---\n\n",
        "Two\n===\n~~~\n# no\n~~~\n- item\n---\n",
        "## Three\n```\n# never closed\n",
    ]
    text = "".join(sections)
    assert chunks_of(ws, text, "markdown") == sections
    assert chunks_of(ws, text, "markdown", level=1) == [*sections[:2], "".join(sections[2:])]
    assert chunks_of(ws, text, "markdown", pack=True) == [text]


def test_a_long_section_keeps_its_fences_whole():
    fence = "```\na = 1\n\nb = 2\n\nc = 3\n```\n"
    chunks = pieces("markdown", "# T\n\n" + f"Some words.\n\n{fence}" * 20, size=50)
    assert sum(chunk.count(fence) for chunk in chunks) == 20


@pytest.mark.parametrize("strategy", ["code", "auto"])
@pytest.mark.parametrize("name", SOURCES)
def test_code_keeps_definitions_whole_with_what_leads_them(strategy, name):
    first, template, last = SOURCES[name]
    definitions = [template.format(n=n) for n in range(30)]
    for size in range(60, 130, 7):
        chunks = pieces(strategy, first + "\n".join(definitions) + last, name, size=size)
        assert all(any(definition in chunk for chunk in chunks) for definition in definitions)
        assert chunks[0].startswith(first + definitions[0])
    assert 1 < len(chunks) <= 15


def test_documents_are_one_chunk_each_unless_merged(ws, project):
    for name in "abc":
        (project / f"{name}.txt").write_text(name * 5)
    ws.load("t", path=".")
    assert [c["preview"] for c in ws.chunk("t", "documents")["chunks"]] == [n * 5 for n in "abc"]
    assert ws.chunk("t", "auto")["chunk_count"] == 3
    assert ws.chunk("t", "auto", merge=100)["chunk_count"] == 1


def test_each_chunk_of_a_table_has_its_header(ws):
    text = 'Report\n\nid,note\n1,"a\nb"\n2,c\n\n3,d\n'
    assert chunks_of(ws, text, "records", 2) == [text.removesuffix("3,d\n"), "id,note\n3,d\n"]


@pytest.mark.parametrize("strategy", ["stable", "auto"])
@pytest.mark.parametrize(
    ("first", "template", "last"),
    [
        ("id,note\n", '{},"a\nb\n\nc"\n', ""),
        ("", EVENT, ""),
        ("[", '{{"id":{},"a":[1, 2]}},', "0]"),
    ],
)
def test_records_stay_whole(ws, strategy, first, template, last):
    units = [template.format(n) for n in range(300)]
    chunks = chunks_of(ws, first + "".join(units) + last, strategy, 250)
    assert len(chunks) > 10
    assert all(any(unit in chunk for chunk in chunks) for unit in units)
    assert all(count_tokens(chunk) <= 250 for chunk in chunks)
    assert first != "id,note\n" or all(chunk.startswith(first) for chunk in chunks)


@pytest.mark.parametrize("strategy", ["stable", "auto"])
def test_a_broken_file_is_still_covered(strategy):
    text = json.dumps([{"id": n} for n in range(99)], indent=1)[:-9]
    assert "".join(pieces(strategy, text, "a.json", size=50)) == text


@pytest.mark.parametrize(
    "make",
    [
        lambda: prose(6000),
        lambda: prose(6000).replace("\n", " "),
        lambda: "".join(map(EVENT.format, range(15_000))),
        lambda: "".join(f"line {n} of the file\n" for n in range(60_000)),
        lambda: "".join(random.Random(1).choices(["up\n", "down\n", "left\n", "on\n"], k=200_000)),
    ],
    ids=["prose", "one line", "log", "numbered", "few distinct lines"],
)
def test_an_edit_changes_only_its_neighbours(make):
    text = make()
    before = pieces("stable", text, size=2000)
    assert count_tokens(text) / len(before) > 1300
    for place in (0, 500, 9000, 70_000):
        at = text.find("\n", place) + 1 or place
        after = pieces("stable", f"{text[:at]}A new line.\n{text[at:]}", size=2000)
        assert 1 <= len(set(after) - set(before)) <= 4


def test_stable_prefers_paragraphs_and_definitions():
    assert all(chunk.endswith("\n\n") for chunk in pieces("stable", prose(200), size=400))
    source = "\n".join(SOURCES["a.py"][1].format(n=n) for n in range(200))
    assert all(chunk.startswith("# About") for chunk in pieces("stable", source, "a.py", size=300))
