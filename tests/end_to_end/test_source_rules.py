"""Rules for our own source that no linter has."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SOURCE_FOLDERS = ["rlm_*", "plugins", "examples", "benchmarks", "packaging"]
# An escape, a character class, or a bracket of a group with any possessive quantifier after it.
REGEX_TOKEN = re.compile(
    r"(?s)\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|(?P<open>\((?:\?>)?)"
    r"|(?P<close>\))(?P<possessive>(?:[*+?]|\{[^{}]*\})\+)?"
)


def nodes(*folders):
    """Each syntax node of the Python files in some folders, and where it is."""
    paths = [path for folder in folders for path in ROOT.glob(f"{folder}/**/*.py")]
    assert paths
    for path in paths:
        for node in ast.walk(ast.parse(path.read_bytes())):
            yield f"{path.relative_to(ROOT)}:{getattr(node, 'lineno', 0)}", node


def strings(node):
    """The strings directly under a node. An f-string is one string, with 0 for each field."""
    if isinstance(node, ast.JoinedStr):
        return
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.JoinedStr):
            yield "".join(p.value if isinstance(p, ast.Constant) else "0" for p in child.values)
        elif isinstance(child, ast.Constant) and isinstance(child.value, str | bytes):
            yield child.value if isinstance(child.value, str) else child.value.decode("latin-1")


def repeats_a_plain_group_possessively(pattern):
    opened = []
    for token in REGEX_TOKEN.finditer(pattern):
        if token["open"]:
            opened.append(token["open"])
        elif token["close"]:
            atomic = bool(opened) and opened.pop() == "(?>"
            if token["possessive"] and not atomic:
                return True
    return False


def test_only_atomic_groups_are_repeated_possessively():
    # Before Python 3.11.5, `re` resumes from the wrong place after a failed last try of
    # (?:...)*+ or (...)++. Debian 12 has 3.11.2. Write (?>...)*+, which is right there too.
    found = [
        (place, text)
        for place, node in nodes(*SOURCE_FOLDERS)
        for text in strings(node)
        if repeats_a_plain_group_possessively(text)
    ]
    assert found == []


@pytest.mark.parametrize(
    ("source", "faulty"),
    [
        ("'(?:ab)*+'", True),
        ("b'(ab)++'", True),
        ("'(?>(?:ab)?+)c'", True),
        ("'(?:(?>a)b){1,3}+'", True),
        ("f'(?:{a}){{0,{n}}}+'", True),
        ("start + 'b)*+'", True),
        ("f'(?>{a}(b))*+'", False),
        ("'(?>[(]a)++(?:b)*c*+'", False),
        (r"r'\(a\)*+[)*+]'", False),
    ],
)
def test_a_possessive_group_is_recognised(source, faulty):
    texts = [text for node in ast.walk(ast.parse(source)) for text in strings(node)]
    assert any(map(repeats_a_plain_group_possessively, texts)) == faulty


def test_no_test_file_is_imported():
    found = [
        place
        for place, node in nodes("tests")
        if isinstance(node, ast.Import | ast.ImportFrom)
        and re.search(r"\b(test_|conftest\b)", ast.unparse(node))
    ]
    assert found == [], "Move what tests share to tests/support."
