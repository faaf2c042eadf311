"""Rules for our own source that no linter has."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SOURCE_FOLDERS = ["rlm_*", "plugins", "examples", "packaging"]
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


@pytest.mark.parametrize(
    ("code", "refused"),
    [("self.run.cache.calls.keep(1)", True), ("call.runtime.store.contexts.open(name)", False)],
)
def test_lint_refuses_a_plugin_that_reaches_inside(project, code, refused):
    (project / "plugins").mkdir()
    (project / "plugins" / "mine.py").write_text(code)
    command = [sys.executable, ROOT / ".ci" / "check_plugin_api.py"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (bool(done.returncode), "reaches inside" in done.stderr) == (refused, refused)


def test_the_core_starts_without_the_kit():
    code = "import sys, rlm_core.cli, rlm_core.server; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "rlm_core.workspace" in modules
    assert [name for name in modules if name.startswith("rlm_core.kit")] == []


def test_the_core_names_no_tool_of_a_plugin(ws):
    tools = {declared.tool for declared in ws.operations.values()} - {"rlm_job"}
    paths = (ROOT / "rlm_core").rglob("*.py")
    texts = (path.read_text("utf-8") for path in paths if not {"kit", "testing"} & {*path.parts})
    assert tools & set(re.findall(r"rlm_\w+", "".join(texts))) == set()
