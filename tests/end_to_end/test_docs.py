"""The manual's commands parse, its Python names exist, and its links lead somewhere."""

import ast
import builtins
import re
import shlex
import symtable
from importlib import import_module
from itertools import groupby, takewhile
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from rlm_core import InputError
from rlm_core.cli.arguments import parse_arguments
from rlm_core.cli.serve import _parser as serve_parser

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/*.md"))]
# Packages that a page has its reader write.
THE_READERS_OWN = {"rlm_plugin_releases"}


def parsed(text):
    return MarkdownIt().enable("table").parse(text)


def blocks(*languages):
    return [
        pytest.param(token.content, id=f"{page.relative_to(ROOT).as_posix()}:{token.map[0] + 1}")
        for page in PAGES
        for token in parsed(page.read_text("utf-8"))
        if token.type == "fence" and token.info.partition(" ")[0] in languages
    ]


def commands(block):
    """The words after `rlm` in each command, also in a pipe, after dev.py or as Docker's image."""
    typed = "".join(re.findall(r"(?m)^[$>] .*\n", block)) or block  # Without a console's output.
    for line in typed.replace("\\\n", " ").replace("\n> ", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        for _, group in groupby(lexer, lambda word: word in ("|", "&&", "||", ";")):
            words = list(takewhile(lambda word: word not in ("<", ">", ">>"), group))
            if "rlm" in words[:-1] and words[:2] != ["docker", "build"]:
                yield words[words.index("rlm") + 1 :]


def check_command(ws, words):
    if words[0] == "serve":
        serve_parser(None).parse_args(words[1:])
        return
    known = {declared.command: declared for declared in ws.operations.values()}
    length = 2 if " ".join(words[:2]) in known else 1
    if not (declared := known.get(" ".join(words[:length]))):
        raise InputError(f"There is no command {words[0]}.")
    given = parse_arguments(declared, words[length:], SimpleNamespace(describe=str))
    given.pop("json")
    declared.arguments.validate(given)


def missing_names(code):
    """What a block imports that does not exist, and what it uses without having it."""
    compile(code, "block", "exec")
    missing = set()
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            for alias in node.names:
                import_module(alias.name)
        elif isinstance(node, ast.ImportFrom) and node.module not in THE_READERS_OWN:
            module = import_module(node.module)
            public = getattr(module, "__all__", dir(module))
            missing |= {alias.name for alias in node.names if alias.name not in public}
    top = symtable.symtable(code, "block", "exec")
    bound = {s.get_name() for s in top.get_symbols() if s.is_assigned() or s.is_imported()}
    scopes = [top]
    while scopes:
        scope = scopes.pop()
        scopes += scope.get_children()
        used = {s.get_name() for s in scope.get_symbols() if s.is_global() and s.is_referenced()}
        missing |= {name for name in used - bound - set(dir(builtins)) if name[:2] != "__"}
    return missing


def anchors(page):
    """The ids that GitHub gives to a page's headings."""
    tokens, found = parsed(page.read_text("utf-8")), []
    for place, token in enumerate(tokens):
        if token.type == "heading_open":
            title = "".join(child.content for child in tokens[place + 1].children)
            found.append(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-"))
    return {f"{name}-{n}" if n else name for name in found for n in range(found.count(name))}


def broken_links(page):
    for token in parsed(page.read_text("utf-8")):
        for child in token.children or ():
            address = child.attrs.get("href") or child.attrs.get("src")
            if address and not (parts := urlsplit(address)).scheme:
                target = page.parent / unquote(parts.path) if parts.path else page
                if not target.exists() or (
                    parts.fragment and parts.fragment not in anchors(target)
                ):
                    yield address


def test_every_command_parses(ws):
    found = [(b.id, words) for b in blocks("sh", "console") for words in commands(b.values[0])]
    wrong = []
    for place, words in found:
        try:
            check_command(ws, words)
        except InputError as error:
            wrong.append(f"{place}: rlm {shlex.join(words)}: {error}")
    assert wrong == []
    assert len(found) > 50


@pytest.mark.parametrize("code", blocks("python"))
def test_a_python_block_uses_only_names_that_exist(code):
    assert missing_names(code) == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_every_link_resolves(page):
    assert list(broken_links(page)) == []


def test_the_manual_stays_short():
    pages = {ROOT / "README.md", *ROOT.glob("docs/*.md")}
    written = [page for page in pages if page.stem not in ("reference", "benchmarks")]
    assert sum(len(page.read_text("utf-8").split()) for page in written) <= 14_000


@pytest.mark.parametrize(
    "line",
    [
        "rlm serch app x",
        "cat a | rlm export app",
        "$ rlm list && rlm search app x --limt 3",
        "python3 dev.py rlm install emacs",
        "docker run --rm rlm serve \\\n --htp",
    ],
)
def test_a_wrong_command_is_noticed(ws, line):
    with pytest.raises(InputError):
        check_command(ws, list(commands(line))[-1])


def test_wrong_names_and_links_are_noticed(project):
    code = "from rlm_core import Span, Spam\ndef f(a):\n    return Span(a, b)"
    assert missing_names(code) == {"Spam", "b"}
    page = project / "a.md"
    page.write_text("# The `x`: y\n[a](#the-x-y) [b](a.md#the-z) ![c](c.svg) `[d](d.md)`")
    assert list(broken_links(page)) == ["a.md#the-z", "c.svg"]
