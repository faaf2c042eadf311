"""Whatever happens to files, a path and a followed context read as a fresh load does."""

import os
import random
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest
from hypothesis import settings, strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from support.stress import times

from rlm_core import Workspace
from rlm_core.loading import appends
from rlm_core.store import block_hashes

NAMES = st.sampled_from(["a.log", "b.py", "sub/c.txt", "sub/deep/d.log", "z.log", ".gitignore"])
PIECES = [b"otter\n", b"ott", b"er two\n", b"\n", "Grüße\n".encode(), b"\xc3", b"\r\n", b"*.py\n"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=6).map(b"".join)
# It dies at the call with that number, of those that change a file.
DYING = """
import os, signal, sys
from rlm_core import Workspace
from rlm_core.loading import appends
from rlm_core.store import block_hashes
appends._WORTH_IT, block_hashes.BLOCK, left = 1, 8, int(sys.argv[1])
CHANGES = "FileIO.write FileIO.truncate rename replace link".split()

def count(frame, event, function):
    global left
    if event == "c_call" and function.__qualname__ in CHANGES and frame.f_code.co_name != "link_files":
        if (left := left - 1) < 0:
            os.kill(os.getpid(), signal.SIGKILL)

with Workspace() as ws:
    sys.setprofile(count)
    ws.slice(**eval(sys.argv[2]))
    sys.setprofile(None)
"""


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(appends, "_WORTH_IT", 1)
    monkeypatch.setattr(block_hashes, "BLOCK", 8)


def seen(ws, **where):
    ranked = ws.search(query="otter", filter="bm25", limit=999, options={"unit": "lines"}, **where)
    found, facts = ws.search(query=".", limit=999, **where), ws.inspect(**where)
    assert "stale" not in found
    return (
        found["matches"],
        sorted((match["source"], match["line"], match["text"]) for match in ranked["matches"]),
        ws.slice(**where)["text"],
        [facts[key] for key in ("length", "lines", "documents")],
    )


def fresh(tmp_path):
    with Workspace(tmp_path / "fresh") as ws:
        ws.load("t", path=".")
        expected = seen(ws, name="t")
    shutil.rmtree(tmp_path / "fresh")
    return expected


def die(calls, where):
    command = [sys.executable, "-c", DYING, str(calls), repr(where)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode in (0, -signal.SIGKILL), done.stderr
    return done.returncode != 0


def test_edits_appends_renames_rotations_and_kills(project, store, tmp_path):  # noqa: C901
    class Files(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            for folder in (store, *(path for path in project.iterdir() if path.is_dir())):
                shutil.rmtree(folder, ignore_errors=True)
            for path in project.iterdir():
                path.unlink()
            (project / "keep").write_text("An otter\n")
            self.stack, self.held = ExitStack(), ExitStack()
            self.ws = self.stack.enter_context(Workspace())
            self.ws.load("t", path=".", follow=True)

        def teardown(self):
            self.held.close()
            self.stack.close()

        @rule(name=NAMES, text=TEXTS, mode=st.sampled_from(["wb", "ab", "ab"]))
        def write(self, name, text, mode):
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            with (project / name).open(mode) as file:
                file.write(text)

        @rule(name=NAMES, text=TEXTS)
        def edit_in_place_and_append(self, name, text):
            if (path := project / name).exists():
                old = path.stat()
                path.write_bytes(path.read_bytes().swapcase() + text)
                os.utime(path, ns=(old.st_atime_ns, old.st_mtime_ns))

        @rule(name=NAMES, target_name=NAMES)
        def rename(self, name, target_name):
            if (project / name).exists():
                (project / target_name).parent.mkdir(parents=True, exist_ok=True)
                (project / name).replace(project / target_name)

        @rule(name=NAMES, text=TEXTS, copy=st.booleans())
        def rotate(self, name, text, copy):
            if (path := project / name).exists():
                (shutil.copy if copy else os.replace)(path, f"{path}.1")
                path.write_bytes(text)

        @rule(name=NAMES)
        def remove(self, name):
            (project / name).unlink(missing_ok=True)

        @rule()
        def hold_open(self):
            context = self.held.enter_context(self.ws.store.contexts.open("t"))
            before = bytes(context.corpus.data)

            def is_whole():
                assert context.corpus.path.read_bytes() == before

            self.held.callback(is_whole)

        @rule(
            text=TEXTS,
            calls=st.integers(0, 7),
            where=st.sampled_from([{"name": "t"}, {"path": "."}]),
        )
        def append_and_kill(self, text, calls, where):
            self.held.close()
            self.write("z.log", text, "ab")
            die(calls, where)

        @invariant()
        def agrees_with_a_fresh_load(self):
            expected = fresh(tmp_path)
            assert seen(self.ws, path=".") == expected
            assert seen(self.ws, name="t") == expected

    how = settings(max_examples=times(5, 150), stateful_step_count=15)
    run_state_machine_as_test(Files, settings=how)


@pytest.mark.parametrize("where", [{"name": "t"}, {"path": "."}], ids=["followed", "path"])
def test_a_kill_at_any_step_of_an_append_loses_nothing(ws, project, store, tmp_path, where):
    (project / "a.log").write_text("first\n")
    (log := project / "z.log").write_text("An otter, and a line that is not yet fin")
    ws.load("t", path=".", follow=True)
    for calls in range(20):
        before = seen(ws, **where)[2]
        with log.open("a") as file:
            file.write("ished\nand one more otter")
        died = die(calls, where)
        expected = fresh(tmp_path)
        if "name" in where:
            with ws.store.contexts.open("t") as context:  # Without following.
                assert context.corpus.whole.text in (before, expected[2])
        assert seen(ws, **where) == expected
        if not died:
            break
    assert 4 < calls < 19
    assert len(list((store / "texts").iterdir())) == 1 + ("path" in where)


def test_an_index_that_is_updated_finds_what_a_fresh_one_does(ws, project, tmp_path):
    """It has enough files that a change does not make the index start afresh."""
    draw, suffixes = random.Random(1), [".log", ".md", ".json", ".py"]
    for number in range(60):
        lines = draw.choices(["# José\n", '"Jos\\u00e9"\n', "An otter\n", "\n"], k=3)
        (project / f"{number}{draw.choice(suffixes)}").write_text("".join(lines))

    def found(workspace, unit):
        reply = workspace.search(None, "José", "bm25", path=".", limit=999, options={"unit": unit})
        return sorted((match["source"], match["line"], match["text"]) for match in reply["matches"])

    changes = [
        lambda path: path.unlink(),
        lambda path: path.rename(path.with_suffix(draw.choice(suffixes))),
        lambda path: shutil.copy(path, path.with_stem(f"{path.stem}-copy")),
        lambda path: path.write_text(path.read_text() + "José\n"),
    ]
    for step, change in enumerate(changes * times(2, 20)):
        change(draw.choice(sorted(project.iterdir())))
        with Workspace(tmp_path / f"fresh-{step}") as other:
            for unit in ("lines", "passages"):
                assert found(ws, unit) == found(other, unit) != []
