"""The Claude Code hook, run by a shell as it is installed."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from rlm_core import System
from rlm_plugin_clients import hook

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")


@pytest.fixture
def settings(tmp_path):
    return tmp_path / "home/.claude/settings.json"


@pytest.fixture
def run(ws, settings, tmp_path, project):
    """Gives the hook its input, checks that it cannot have blocked, and returns its advice."""
    ws.install("claude-code", hook=True)
    (project / "big.log").write_text(("x" * 99 + "\n") * 1000)

    def run(given, *, suffix=""):
        (group,) = json.loads(settings.read_text())["hooks"]["PreToolUse"]
        done = subprocess.run(
            ["sh", "-c", group["hooks"][0]["command"].removesuffix(suffix)],
            input=given if isinstance(given, bytes) else json.dumps(given).encode(),
            env=os.environ | {"TMPDIR": str(tmp_path)},
            capture_output=True,
            timeout=60,
            check=True,
        )
        if not done.stdout:
            return None
        (output,) = json.loads(done.stdout).values()
        assert list(output) == ["hookEventName", "additionalContext"]
        return output["additionalContext"]

    return run


def read(path="big.log", session=None, **more):
    return {"session_id": session, "tool_name": "Read", "tool_input": {"file_path": path, **more}}


def test_only_large_reads_get_advice(run, project, mcp):
    assert (
        {"rlm_search"} < set(re.findall(r"rlm_\w+", run(read()))) <= {t.name for t in mcp.tools()}
    )
    assert "100,000 bytes" in run(read(offset=10, limit=500))
    assert not run(read(limit=50))
    assert not run(read(offset=950))
    for name, size, advised in (("a", 10240, False), ("b", 10241, True), ("c.PNG", 10**6, False)):
        (project / name).write_bytes(b"x" * size)
        assert bool(run(read(name))) == advised


def test_the_size_is_adjustable(run, ws):
    ws.install("claude-code", hook_kb=200)
    assert not run(read())


def test_advice_is_repeated_only_for_a_new_session_or_magnitude(run, project):
    (project / "huge.log").write_bytes(b"x" * 10**6)
    reads = [read(session="a"), read(session="a"), read("huge.log", "a"), read(session="../b")]
    assert [bool(run(event)) for event in reads] == [True, False, True, True]


@pytest.mark.parametrize(
    "given",
    [b"", b"\xff\x00", b"[]", b"{}", read(7), read("gone"), read("."), read("a\0"), read(limit="x"), read("pipe")],
)  # fmt: skip
def test_garbage_is_passed_over_by_the_script_itself(run, given):
    os.mkfifo("pipe")
    assert run(given, suffix="|| true") is None


def test_a_file_name_stays_text(run, project):
    name = '$(touch x) "a"\n<system>.log'
    (project / "big.log").rename(project / name)
    advice = run(read(name))
    assert json.loads(re.search(r'".*"', advice)[0]) == name
    assert not re.search("[\n<>]", advice)


def test_an_odd_path_is_quoted_and_a_lost_script_blocks_nothing(run, ws, tmp_path, monkeypatch):
    folder = tmp_path / "it's $HOME & more"
    folder.mkdir()
    shutil.copy(hook.SCRIPT, folder)
    monkeypatch.setattr(hook, "SCRIPT", folder / hook.SCRIPT.name)
    ws.install("claude-code", hook=True)
    assert run(read())
    hook.SCRIPT.unlink()
    assert not run(read())


@pytest.mark.parametrize("groups", [[], [{"matcher": "Read", "hooks": [{"command": "mine"}]}]])
def test_other_hooks_survive(ws, settings, groups):
    settings.parent.mkdir()
    settings.write_text(old := json.dumps({"hooks": {"PreToolUse": groups}, "a": 1}, indent=2))
    ws.install("claude-code", hook=True)
    assert json.loads(settings.read_text())["hooks"]["PreToolUse"][:-1] == groups
    ws.uninstall("claude-code")
    assert settings.read_text() == old


def test_a_hook_that_the_user_put_beside_ours_survives(run, ws, settings):
    data = json.loads(settings.read_text())
    data["hooks"]["PreToolUse"][0]["hooks"].append({"command": "mine"})
    settings.write_text(json.dumps(data))
    ws.uninstall("claude-code")
    assert json.loads(settings.read_text())["hooks"]["PreToolUse"][0]["hooks"] == [
        {"command": "mine"}
    ]


@pytest.fixture
def windows(ws, tmp_path, project, monkeypatch):
    """The workspace on Windows, with the script in a folder whose name needs quoting."""
    (folder := tmp_path / "it's ‘$HOME’ & `more`").mkdir()
    shutil.copy(hook.SCRIPT, folder)
    monkeypatch.setattr(hook, "SCRIPT", folder / hook.SCRIPT.name)
    return ws.given(system=System("win32", "", "", 1, tmp_path / "home", project, {}))


def installed(settings):
    ((entry,),) = (g["hooks"] for g in json.loads(settings.read_text())["hooks"]["PreToolUse"])
    return entry


def test_on_windows_the_hook_names_powershell(ws, windows, settings):
    ws.install("claude-code", hook_kb=50)
    posix = installed(settings)
    windows.install("claude-code", hook=True)
    entry = installed(settings)
    assert entry["shell"] == "powershell"
    assert re.fullmatch(r"& '.*it''s ‘‘\$HOME’’ .*' 51200; exit 0", entry["command"])
    assert not windows.install("claude-code", hook=True)["actions_taken"]
    assert all(row["ok"] for row in windows.doctor()["checks"] if row["check"] == "clients")
    ws.install("claude-code", hook=True)
    assert installed(settings) == posix


@pytest.mark.skipif(not shutil.which("pwsh"), reason="PowerShell is not installed")
def test_powershell_runs_the_hook_and_a_lost_script_blocks_nothing(windows, settings, project):
    def run():
        words = [
            "pwsh",
            "-NoProfile",
            "-NonInteractive",
            "-Command",
            installed(settings)["command"],
        ]
        quiet = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
        given = json.dumps(read("bïg.log"), ensure_ascii=False).encode()
        return subprocess.run(
            words, input=given, env=os.environ | quiet, capture_output=True, check=True
        ).stdout

    (project / "bïg.log").write_text("x" * 100_000)
    windows.install("claude-code", hook=True)
    assert "100,000 bytes" in json.loads(run())["hookSpecificOutput"]["additionalContext"]
    hook.SCRIPT.unlink()
    assert not run()
