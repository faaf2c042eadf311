import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.interfaces import Mcp

import rlm_core
from rlm_core import InputError, PluginError, Workspace

ROOT = Path(__file__).parents[2]
SCENES = (ROOT / "examples" / "scenes" / "rlm_plugin_scenes.py").read_text()
PLAY = "Prologue é\nSCENE 1 😀\nline\nSCENE 2\nend"


def plugin(kind, body, name="mine"):
    return f"from rlm_core import *\n{body}\n@hookimpl\ndef rlm_{kind}():\n    return {{{name!r}: f}}\n"


def test_the_example_works_from_all_three_interfaces(install, rlm):
    install("scenes", SCENES)
    with Workspace() as ws:
        ws.load("play", PLAY)
        assert ws.chunk("play", "scenes")["chunk_count"] == 3
        assert ws.get_chunk("play", 1) == "SCENE 1 😀\nline\n"
    assert (
        rlm.json("chunk", "play", "--strategy", "scenes", "-o", "marker=line")["chunk_count"] == 2
    )
    with Mcp() as mcp:
        assert mcp("chunk_context", name="play", strategy="scenes")["chunk_count"] == 3
        assert (
            "marker"
            in mcp.error("chunk_context", name="play", strategy="scenes", size=2)["message"]
        )
    assert "scenes: One chunk per scene. Options: marker='SCENE'" in rlm("plugins").stdout


def test_bad_plugins_are_named_and_break_nothing(install, rlm, monkeypatch):
    broken = {
        "raises": ("raise RuntimeError('boom')", "boom"),
        "exits": ("import sys; sys.exit(3)", "SystemExit"),
        "hangs": (
            "import time\nwhile True: print('late', flush=True); time.sleep(.5)",
            "still importing",
        ),
        "half": (SCENES + "@hookimpl\ndef rlm_filters():\n    raise KeyError('half')", "half"),
        "typo": (plugin("chunkerz", "f = len"), "unknown hook"),
        "clash": (plugin("chunkers", "def f(d): yield d.whole", "lines"), "taken by 'chunkers'"),
        "unmarked": ("def rlm_chunkers(): return {}", "hookimpl"),
        "filters": ("import nothing_of_the_kind", "ModuleNotFoundError"),
    }
    for name, (source, _) in broken.items():
        install(name, source)
    noisy = "import os; print('noise'); os.write(1, b'noise')\ndef f(d):\n    print('noise'); yield d.whole"
    install("noisy", plugin("chunkers", noisy))
    monkeypatch.setenv("RLM_PLUGIN_TIMEOUT", "1.5")
    report = {p["name"]: p for p in rlm.json("plugins")["plugins"] if p["version"] == "1.2"}
    for name, (_, reason) in broken.items():
        assert (report[name]["status"], report[name]["provides"]) == ("failed", {})
        assert reason in report[name]["error"]
    with Mcp() as mcp:
        mcp("load_context", name="t", content="a\nb")
        assert mcp("chunk_context", name="t", size=1)["chunk_count"] == 2
        assert mcp("chunk_context", name="t", strategy="mine")["chunk_count"] == 1
        assert mcp("search", name="t", query="b")["total"] == 1
        assert "half" in mcp.error("chunk_context", name="t", strategy="scenes")["message"]


def test_a_plugin_that_is_left_behind_can_finish_its_print(install, monkeypatch):
    install(
        "slow",
        "from __main__ import loaded, printed\n"
        "class Slow:\n    def __str__(self): loaded.wait(); return 'very'\n"
        "print(Slow(), 'late', flush=True); printed.set()",
    )
    monkeypatch.setenv("RLM_PLUGIN_TIMEOUT", "1.5")
    monkeypatch.setenv("PYTHONMALLOC", "debug")  # Any use of freed memory then crashes.
    program = (
        "from threading import Event; from rlm_core import Workspace\n"
        "loaded, printed = Event(), Event()\n"
        "with Workspace() as ws: ws.plugins(); loaded.set(); assert printed.wait(60)"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stdout) == (0, "")
    assert "very late" in done.stderr


def test_an_installed_plugin_replaces_its_bundled_copy(install):
    install("chunkers", SCENES)
    with Workspace() as ws:
        origins = {
            (p["origin"], p["replaces_bundled"])
            for p in ws.plugins()["plugins"]
            if p["name"] == "chunkers"
        }
    assert origins == {("installed", True)}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("yield d.span(0, 3)", "left out text"),
        ("yield d.whole; yield d.span(5, 9); yield d.span(2, 4)", "out of order"),
        ("yield d.span(0, 999)", "IndexError"),
        ("yield Span(d.corpus, 0, 10); yield d.whole", "through a character"),
        ("yield d.text", "not a span"),
        ("raise SystemExit", "SystemExit"),
    ],
)
def test_a_chunker_is_held_to_its_contract(install, body, message):
    install("bad", plugin("chunkers", f"def f(d, /): {body}"))
    with Workspace() as ws:
        ws.load("play", PLAY)
        with pytest.raises(PluginError, match=f"'mine' of plugin 'bad' .*{message}"):
            ws.chunk("play", "mine")


def test_a_filter_may_yield_any_spans(install):
    body = "def f(corpus, query, /):\n  for d in corpus.documents(): yield d.span(d.text.find(query), len(d.text))"
    install("rest", plugin("filters", body))
    with Workspace() as ws:
        ws.load("play", PLAY)
        assert [m["line"] for m in ws.search("play", "ine", filter="mine")["matches"]] == [3, 4, 5]
        assert ws.filter("play", "out", "ine", filter="mine", mode="remove")["filtered_lines"] == 2


def test_a_plugin_can_add_an_operation(install, rlm):
    body = '@operation(effect="read")\ndef f(call, /, n: int, twice: bool = False):\n  return {"n": n * (1 + twice)}'
    install("op", plugin("operations", body, "f"))
    with Workspace() as ws, Mcp(in_process=True) as mcp:
        assert ws.f(2, twice=True) == mcp("f", n=4) == rlm.json("f", 2, "--twice") == {"n": 4}


def test_the_docs_show_every_public_name():
    docs = "".join(path.read_text("utf-8") for path in (ROOT / "docs").glob("*.md"))
    assert [name for name in rlm_core.__all__ if not re.search(rf"\b{name}\b", docs)] == []


def test_every_first_party_plugin_loads_from_the_checkout(ws):
    assert {(plugin["origin"], plugin["error"]) for plugin in ws.plugins()["plugins"]} == {
        ("installed", None)
    }


def test_workspaces_opened_at_once_leave_standard_output_alone(install, capsys):
    hook = "def f(document, /): ...\n@hookimpl\ndef rlm_checks():\n    print('from the plugin')\n    time.sleep(0.05)\n    return {}"
    install("noisy", "import time\n" + plugin("chunkers", hook))
    before = sys.stdout
    with ThreadPoolExecutor(8) as threads:
        opening = [threads.submit(lambda: Workspace().close()) for _ in range(8)]
        printed = 0
        while not all(future.done() for future in opening):
            print("from the host")
            printed += 1
            time.sleep(0.005)
    assert sys.stdout is before
    out, err = capsys.readouterr()
    assert (out.count("from the host"), out.count("from the plugin")) == (printed, 0)
    assert err.count("from the plugin") == 8


def test_a_missing_requirement_is_reported_and_ask_does_without(ollama, rlm, monkeypatch):
    monkeypatch.setenv("RLM_DISABLE_PLUGINS", "filters")
    needs = "The strategy 'search' of plugin 'strategies' needs the filter 'bm25'"
    assert needs in rlm("plugins").stdout
    assert needs in rlm("doctor", status=1).stdout
    ollama.respond = lambda prompt: "It is 4417." if "4417" in prompt else "NOT IN TEXT"
    with Workspace() as ws:
        ws.load("t", "Nothing happens here.\n" * 9000 + "The door code is 4417.\n")
        with pytest.raises(InputError, match=rf"{needs}.*filters \(disabled\)"):
            ws.ask("What is the door code?", "t", strategy="search")
        assert not ollama.prompts
        assert "4417" in ws.ask("What is the door code?", "t")["answer"]


def test_tool_descriptions_and_help_name_what_is_installed(install, rlm):
    install("a", plugin("chunkers", "def f(document, /): ...", "my_chunker"))
    install("b", plugin("filters", "def f(corpus, query, /): ...", "my_filter"))
    install("c", plugin("providers", "def f(): ...", "my_provider"))
    with Mcp(in_process=True) as mcp:
        described = {tool.name: tool.description for tool in mcp.tools()}
    assert "my_chunker" in described["rlm_chunk_context"]
    assert "my_filter" in described["rlm_search"]
    assert "my_provider" in described["rlm_ask"]
    assert "my_filter" in rlm("search", "--help").stdout


def test_a_plugin_brings_its_own_guidance(install, monkeypatch):
    source = """
from rlm_core import *
@hookimpl
def rlm_guidance():
    steps = Workflow("Count a word", {"word": "Any"}, "Call rlm_search for {word}.")
    return Guidance({21: "Search twice with rlm_search.", 99: "Try rlm_absent."}, {"count": steps})
"""
    install("advice", source)
    monkeypatch.setenv("RLM_DISABLE_PLUGINS", "logs")
    with Mcp(in_process=True) as mcp:
        text = mcp.client.instructions
        prompts = {prompt.name for prompt in mcp.portal.call(mcp.client.list_prompts).prompts}
    assert "the wording.\nSearch twice with rlm_search.\nrlm_slice" in text
    assert "rlm_absent" not in text
    assert "rlm_digest" not in text
    assert "count" in prompts
    assert "find_cause" not in prompts
