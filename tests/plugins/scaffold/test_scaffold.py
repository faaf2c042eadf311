import errno
import os
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from rlm_core import InputError, SetupError

KINDS = ["chunker", "filter", "transform", "provider", "installer"]


def run(*words, folder):
    command = [sys.executable, "-m", *map(str, words)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def written(ws):
    """One of each kind. Some have the name of something that their own code uses."""
    names = ["my-sections", "re", "str", "a" * 40, "x_1"]
    return [Path(ws.plugins_new(*pair)["path"]) for pair in zip(KINDS, names, strict=True)]


def test_each_kind_passes_its_own_tests(written):
    for folder in written:
        assert " passed" in run("pytest", "-q", folder, folder=folder.parent)


def test_each_kind_passes_ruff_and_mypy(written, project):
    for folder in written:
        run("ruff", "check", folder=folder)
        run("ruff", "format", "--check", folder=folder)
    run(
        "mypy",
        "--strict",
        *project.glob("*/rlm_*"),
        *project.glob("*/tests/test_*.py"),
        folder=project,
    )


def test_nothing_of_ours_is_asked_of_a_registry(written):
    for folder in written:
        project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        assert "rlm" not in repr([project["dependencies"], project["optional-dependencies"]])
        (module,) = project["entry-points"]["rlm.plugins"].values()
        assert (folder / module / "__init__.py").exists()


def test_its_tests_say_where_a_missing_core_comes_from(written):
    command = [sys.executable, "-I", "-S", written[0] / "tests" / "conftest.py"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert "It is not on PyPI" in done.stderr


def test_the_command_says_what_to_do_next(rlm, project):
    shown = rlm("plugins", "new", "filter", "my_words", "--folder", "a b/c").stdout
    folder = project / "a b" / "c" / "rlm-plugin-my-words"
    install, test, _ = map(shlex.split, shown.partition("Next:\n")[2].splitlines())
    assert (install[-1], test[-1]) == (f"{folder}[test]", str(folder))
    assert sys.executable in install
    assert (folder / "tests" / "test_my_words.py").exists()
    assert "chunker" in rlm("plugins", "new", "chunkers", "x", status=2).stderr


def test_it_is_no_tool(mcp):
    assert not [tool.name for tool in mcp.tools() if "plugins" in tool.name]


def test_users_of_uv_tool_are_told_how_to_keep_it(ws, tmp_path, monkeypatch):
    assert "note" not in ws.plugins_new("chunker", "one")
    (tmp_path / "uv-receipt.toml").touch()
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    assert "--with-editable" in ws.plugins_new("chunker", "two")["note"]


@pytest.mark.parametrize(
    ("kind", "name", "message"),
    [
        *(
            ("chunker", name, "cannot name a plugin")
            for name in ("", "../up", "a.b", "My", "1st", "a b", "a--b", "a-", "é", "a\n", "a" * 41)
        ),
        ("chunker", "class", "reserved"),
        ("provider", "auto", "reserved"),
        ("chunker", "rlm_plugin_mine", "Leave out 'rlm_plugin_'"),
        ("chunker", "lines", "chunker of the plugin 'chunkers'"),
        ("transform", "strip-markup", "transform of the plugin 'transforms'"),
        ("filter", "openai", "would replace"),
        ("filter", "ollama-setup", "would replace"),
        ("filter", "stray", "module rlm_plugin_stray"),
    ],
)
def test_a_name_that_would_not_work_is_refused(
    ws, project, tmp_path, monkeypatch, kind, name, message
):
    (tmp_path / "rlm_plugin_stray.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match=message):
        ws.plugins_new(kind, name)
    assert list(project.iterdir()) == []


def test_nothing_is_overwritten(ws):
    edited = Path(ws.plugins_new("chunker", "my-own")["path"], "pyproject.toml")
    edited.write_text("mine")
    with pytest.raises(InputError, match="exists"):
        ws.plugins_new("filter", "my_own")
    with pytest.raises(SetupError, match="--folder"):
        ws.plugins_new("filter", "other", folder=edited)
    assert edited.read_text() == "mine"


def test_a_full_disk_leaves_no_half_of_a_plugin(ws, project, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_text", full)
    with pytest.raises(SetupError, match="space"):
        ws.plugins_new("chunker", "mine")
    assert list(project.iterdir()) == []
