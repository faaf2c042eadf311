"""Everyday plugins are imported when needed, and the result is as if all had been imported at once."""

import os
import random
import subprocess
import sys

import pytest
from support.interfaces import Mcp

from rlm_core import PluginError, Workspace
from rlm_core.cli.commands import _find_command

CHUNKER = "from rlm_core import hookimpl\ndef f(d, /): yield d.whole\n"
HOOK = "@hookimpl\ndef rlm_{}():\n    return {{{!r}: f}}\n"


def imported_by(*words, stdin=""):
    code = "import sys; from rlm_core.cli import main; assert not main(sys.argv[1:]); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code, *words],
        input=stdin,
        capture_output=True,
        text=True,
        check=True,
    )
    return set(done.stderr.split())


@pytest.mark.parametrize("words", [["list"], ["search", "t", "b"], ["slice", "t", "1", "1"]])
def test_a_small_command_imports_neither_the_gateway_nor_unrelated_plugins(ws, words):
    ws.load("t", "a\nb\n")
    unused = {"rlm_core.models.gateway", "mcp", "rlm_plugin_tables", "rlm_plugin_chunkers"}
    assert {"rlm_plugin_contexts", *unused} & imported_by(*words) == {"rlm_plugin_contexts"}


@pytest.mark.parametrize("words", [["--help"], ["serve"]])
def test_the_overview_and_the_handshake_import_only_plugins_with_operations(words):
    unused = {"rlm_plugin_chunkers", "rlm_plugin_transforms", "rlm_plugin_claude", "numpy"}
    assert {"rlm_plugin_tables", *unused} & imported_by(*words) == {"rlm_plugin_tables"}


def test_every_command_is_found_first_thing(ws):
    for name, declared in ws.operations.items():
        first, *rest = declared.command.split()
        with Workspace() as fresh:
            component, left = _find_command(fresh, first, [*rest, "x"])
        assert (component.name, left) == (name, ["x"])


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_lookups_changes_nothing(install, seed):
    install("early", CHUNKER + HOOK.format("chunkers", "new") + HOOK.format("filters", "time"))
    install("late", CHUNKER + HOOK.format("chunkers", "new") + HOOK.format("loaders", "mine"))
    with Workspace() as whole, Workspace() as lazy:
        plugins, registry = whole.runtime.registry.plugins, lazy.runtime.registry
        assert [p.entry.name for p in plugins if p.status == "failed"] == ["early"]
        components = [c for plugin in plugins for c in plugin.components]
        for wanted in random.Random(seed).sample(components, len(components)):
            assert registry.get(wanted.kind, wanted.name).plugin == wanted.plugin
        for kind in {c.kind for c in components} - {"operations"}:
            assert list(registry.all(kind)) == [c.name for c in components if c.kind == kind]
        assert [(p.entry, p.status) for p in registry.plugins] == [
            (p.entry, p.status) for p in plugins
        ]


def test_each_kind_is_whole_when_it_is_the_first_asked_for(ws):
    plugins = ws.runtime.registry.plugins
    components = [c for plugin in plugins for c in plugin.components]
    for kind in {c.kind for c in components}:
        with Workspace() as fresh:
            assert set(fresh.runtime.registry.all(kind)) >= {
                c.name for c in components if c.kind == kind
            }
    with Workspace() as fresh:
        assert fresh.runtime.registry.guidance == [g for plugin in plugins for g in plugin.guidance]


def test_another_plugin_may_make_its_hooks_in_any_way_and_extend_a_command(install, rlm):
    source = """
import rlm_core
@rlm_core.operation(effect="read", command="search all")
def everywhere(call, /): return {"found": "all"}
globals()["rlm_" + "operations"] = rlm_core.hookimpl(lambda: {"everywhere": everywhere})
"""
    install("wider", source)
    assert rlm.json("search", "all") == {"found": "all"}
    assert "rlm_plugin_tables" not in imported_by("list")


def test_an_edit_to_an_everyday_plugin_shows_at_once(project, monkeypatch, rlm):
    monkeypatch.setenv("PYTHONPATH", str(project), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    fork = project / "rlm_plugin_command.py"
    rlm("load", "t", "--content", "a\nb\n")
    fork.write_text(CHUNKER + HOOK.format("providers", "mine"))
    assert "no chunker 'mine'" in rlm("chunk", "t", "--strategy", "mine", status=2).stderr
    fork.write_text(CHUNKER + HOOK.format("chunkers", "mine"))
    assert rlm.json("chunk", "t", "--strategy", "mine")["chunk_count"] == 1
    fork.write_text("not Python")  # The bundled copy takes its place.
    rlm("load", "t", "--content", "a\n")
    assert rlm.json("sub-query", "Well?", "t", "--provider", "mock")["provider"] == "mock"


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_a_plugin_imported_after_the_handshake_stays_off_the_protocol(project, monkeypatch, mode):
    noise = "import os; print('noise'); os.write(1, b'noise')\n"
    (project / "rlm_plugin_chunkers.py").write_text(
        noise + CHUNKER + HOOK.format("chunkers", "mine")
    )
    monkeypatch.setenv("PYTHONPATH", str(project), prepend=os.pathsep)
    with Mcp(mode) as mcp:
        assert "rlm_digest" in mcp.client.instructions
        assert "mine" in {tool.name: tool for tool in mcp.tools()}["rlm_chunk_context"].description
        mcp("load_context", name="t", content="a\nb\n")
        assert mcp("chunk_context", name="t", strategy="mine")["chunk_count"] == 1


def test_a_bad_setting_stops_the_server_before_the_handshake(rlm, monkeypatch):
    monkeypatch.setenv("RLM_MAX_COST", "lots")
    done = rlm("serve", status=2)
    assert (done.stdout, "max_cost" in done.stderr) == ("", True)


def test_a_plugin_that_needs_a_newer_core_says_so(install):
    install("new", "from rlm_core import NotYetWritten")
    late = "from rlm_core import hookimpl\ndef f(d, /):\n    from rlm_core import NotYetWritten\n"
    install("later", late + HOOK.format("chunkers", "mine"))
    with Workspace() as ws:
        (row,) = (row for row in ws.plugins()["plugins"] if row["name"] == "new")
        assert "may need a newer rlm-framework" in row["error"]
        ws.load("t", "a\n")
        with pytest.raises(PluginError, match=r"NotYetWritten.*may need a newer rlm-framework"):
            ws.chunk("t", "mine")
