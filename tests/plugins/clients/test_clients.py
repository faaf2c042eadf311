"""Installing rlm in each client: where, with what, and what the doctor says of it."""

import asyncio
import json
import os
import re
import sys
import tomllib
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from rlm_core import InputError, NotFoundError, SetupError, System

CLIENTS = ["claude-code", "claude-desktop", "codex", "opencode", "cursor", "vscode"]
SITES = [
    (c, s) for c in CLIENTS for s in ("user", "project") if (c, s) != ("claude-desktop", "project")
]
EXTRAS = {"skill": True, "instructions": True, "hook": True}
SUPPORT = "home/Library/Application Support"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in ("APPDATA", "LOCALAPPDATA", "CODEX_HOME"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "home"


@pytest.fixture
def on(ws, home, project):
    """The workspace, on a made-up system."""
    return lambda platform="linux", **variables: ws.given(
        system=System(platform, "arm64", "", 2**34, home, project, variables)
    )


def files(root):
    found = (p for p in root.rglob("*") if p.is_file())
    return {p.relative_to(root).as_posix(): p.read_bytes() for p in found if "store" not in p.parts}


def entry_of(path):
    data = (tomllib if path.suffix == ".toml" else json).loads(path.read_text("utf-8"))
    return [*data.values()][-1]["rlm"]


def problems(workspace):
    rows = [row for row in workspace.doctor()["checks"] if row["check"] == "clients"]
    assert rows
    return [row["detail"] for row in rows if not row["ok"]]


@pytest.mark.parametrize(
    ("client", "scope", "platform", "variable", "path"),
    [
        ("claude-code", "user", "linux", None, "home/.claude.json"),
        ("claude-code", "user", "darwin", "CLAUDE_CONFIG_DIR", "moved/.claude.json"),
        ("claude-code", "project", "win32", "CLAUDE_CONFIG_DIR", "project/.mcp.json"),
        ("claude-desktop", "user", "darwin", "XDG_CONFIG_HOME", f"{SUPPORT}/Claude/claude_desktop_config.json"),
        ("claude-desktop", "user", "win32", "APPDATA", "moved/Claude/claude_desktop_config.json"),
        ("claude-desktop", "user", "linux", None, "home/.config/Claude/claude_desktop_config.json"),
        ("codex", "user", "win32", None, "home/.codex/config.toml"),
        ("codex", "user", "linux", "CODEX_HOME", "moved/config.toml"),
        ("codex", "project", "linux", None, "project/.codex/config.toml"),
        ("opencode", "user", "win32", "APPDATA", "home/.config/opencode/opencode.json"),
        ("opencode", "user", "darwin", "XDG_CONFIG_HOME", "moved/opencode/opencode.json"),
        ("opencode", "project", "linux", None, "project/opencode.json"),
        ("cursor", "user", "linux", "XDG_CONFIG_HOME", "home/.cursor/mcp.json"),
        ("cursor", "project", "linux", None, "project/.cursor/mcp.json"),
        ("vscode", "user", "linux", "XDG_CONFIG_HOME", "moved/Code/User/mcp.json"),
        ("vscode", "user", "darwin", None, f"{SUPPORT}/Code/User/mcp.json"),
        ("vscode", "user", "win32", None, "home/AppData/Roaming/Code/User/mcp.json"),
        ("vscode", "project", "linux", None, "project/.vscode/mcp.json"),
    ],
)  # fmt: skip
def test_each_client_gets_one_file(on, tmp_path, client, scope, platform, variable, path):
    moved = {variable: str(tmp_path / "moved")} if variable else {}
    assert on(platform, OPENAI_API_KEY="sk-secret", **moved).install(client, scope)["success"]
    assert list(files(tmp_path)) == [path]
    assert "sk-secret" not in str(entry_of(tmp_path / path))


def test_the_packaged_windows_app_has_its_own_file(on, home):
    path = home / "AppData/Local/Packages/Claude_x1/LocalCache/Roaming/Claude"
    path.mkdir(parents=True)
    (path / "claude_desktop_config.json").write_text("{}")
    on("win32").install("claude-desktop", allow=["~", "."])
    assert entry_of(path / "claude_desktop_config.json")["env"] == {
        "RLM_ALLOWED_DIRS": f"{home};{Path.cwd()}"
    }


@pytest.mark.parametrize(("client", "scope"), SITES)
def test_twice_changes_nothing_and_uninstall_leaves_nothing(on, tmp_path, client, scope):
    planned = on().install(client, scope, dry_run=True, **EXTRAS)["plan"]
    assert not files(tmp_path)
    assert on().install(client, scope, **EXTRAS)["actions_taken"] == planned
    once = files(tmp_path)
    assert len(once) == len(planned)
    assert not on().install(client, scope, **EXTRAS)["actions_taken"]
    assert not on().install(client, scope)["actions_taken"]
    assert len(on().uninstall(client, scope, dry_run=True)["plan"]) == len(once)
    assert files(tmp_path) == once
    assert on().uninstall(client, scope)["success"]
    assert not files(tmp_path)
    assert not on().uninstall(client, scope)["actions_taken"]


@pytest.mark.parametrize(
    ("client", "scope", "path"),
    [
        ("codex", "project", "project/.codex/config.toml"),
        ("opencode", "project", "project/opencode.json"),
        ("cursor", "user", "home/.cursor/mcp.json"),
    ],
)
def test_an_entry_starts_the_server(rlm, tmp_path, home, project, client, scope, path):
    logs = tmp_path / "my lögs"
    logs.mkdir()
    for folder in (logs, project, home):
        (folder / "a.txt").write_text("hello\n")
    assert "done" in rlm("install", client, "--scope", scope, "--allow", "../my lögs").stdout
    entry = entry_of(tmp_path / path)
    command, *args = [entry["command"], *entry["args"]] if "args" in entry else entry["command"]
    env = entry.get("env") or entry["environment"]
    env = {name: value.replace("${workspaceFolder}", str(project)) for name, value in env.items()}
    assert Path(command).is_absolute()

    async def refused():
        store = {"RLM_DATA_DIR": str(tmp_path / "store"), "PATH": ""}
        server = StdioServerParameters(command=command, args=args, env=env | store, cwd=home)
        async with Client(server) as session:
            calls = [{"name": "a", "path": str(f / "a.txt")} for f in (logs, project, home)]
            return [bool((await session.call_tool("rlm_load_context", c)).is_error) for c in calls]

    assert asyncio.run(refused()) == [False, False, True]


def test_without_a_script_the_interpreter_is_the_command(on, home, monkeypatch):
    monkeypatch.setattr("rlm_plugin_clients.server_entry.distributions", lambda name: [])
    on().install("cursor")
    entry = entry_of(home / ".cursor/mcp.json")
    assert [entry["command"], *entry["args"]] == [
        sys.executable,
        "-P",
        "-m",
        "rlm_core",
        "serve",
        "--replies",
        "text",
    ]
    assert on().uninstall("cursor")["actions_taken"]


def test_time_outs_outlast_a_tools_wait(on, home):
    on().install("codex")
    on().install("opencode")
    codex = entry_of(home / ".codex/config.toml")
    assert min(codex["startup_timeout_sec"], codex["tool_timeout_sec"]) > 45
    assert entry_of(home / ".config/opencode/opencode.json")["timeout"] > 45_000


def test_codex_asks_only_before_deleting_or_installing(on, home, mcp):
    on().install("codex")
    approved = entry_of(home / ".codex/config.toml")["tools"].keys()
    writing = {t.name: t.annotations for t in mcp.tools() if not t.annotations.read_only_hint}
    asked = {n for n, a in writing.items() if a.destructive_hint or a.open_world_hint is not False}
    assert asked ^ approved == {"rlm_delete_context", "rlm_setup_ollama", "rlm_setup_ollama_direct"}
    assert not any(writing[name].destructive_hint for name in approved)


def test_a_client_with_no_project_asks_for_allow(rlm, on, project):
    assert "rlm install claude-desktop --allow DIR" in rlm("install", "claude-desktop").stdout
    workspace = on(sys.platform, **os.environ)
    assert "--allow DIR" in problems(workspace)[0]
    workspace.install("claude-desktop", allow=[str(project)])
    assert "--allow" not in rlm("install", "claude-desktop").stdout
    assert not problems(workspace)


def test_bad_arguments_change_nothing(on, ws, tmp_path, home):
    (tmp_path / "a;b").mkdir()
    with pytest.raises(InputError, match="claude-code"):
        on().install("claude")
    with pytest.raises(InputError, match="Leave out --scope"):
        on().install("claude-desktop", "project")
    with pytest.raises(NotFoundError, match="nowhere"):
        on().install("cursor", allow=["nowhere"])
    with pytest.raises(InputError, match="parent"):
        on("win32").install("cursor", allow=["../a;b"])
    with pytest.raises(InputError, match="not a project"):
        ws.given(system=System("linux", "", "", 1, home, home, {})).install("cursor", "project")
    assert not files(tmp_path)


def test_the_guides_name_only_real_tools_and_parameters(on, mcp, home):
    on().install("claude-code", skill=True, instructions=True)
    tools = {tool.name: tool.input_schema["properties"] for tool in mcp.tools()}
    known = {*tools, *(name for names in tools.values() for name in names), "coverage", "stale"}
    for name in ("skills/rlm/SKILL.md", "rules/rlm.md"):
        text = (home / ".claude" / name).read_text()
        assert {"rlm_search", "rlm_ask"} < set(re.findall(r"`(\w+)`", text)) <= known
        assert len(text.split()) < 350
    skill = (home / ".claude/skills/rlm/SKILL.md").read_text()
    assert re.match(r"---\nname: rlm\ndescription: [^:#\n]+\n---\n", skill)


def test_instructions_are_replaced_in_place_and_shared(on, project):
    path = project / "AGENTS.md"
    path.write_text("# Mine\n\n<!-- rlm:begin codex -->\nOld\n<!-- rlm:end -->\n\nMore\n")
    on().install("opencode", "project", instructions=True)
    assert re.fullmatch(r"# Mine\n\n<!--.*rlm_ask.*-->\n\nMore\n", path.read_text(), re.DOTALL)
    assert "Old" not in path.read_text()
    on().uninstall("codex", "project")
    assert path.read_text().count("rlm:begin") == 1
    on().uninstall("opencode", "project")
    assert path.read_text() == "# Mine\n\nMore\n"


def test_someone_elses_skill_is_kept(on, home, tmp_path):
    path = home / ".claude/skills/rlm/SKILL.md"
    path.parent.mkdir(parents=True)
    path.write_text("---\nname: rlm\n---\nMine\n")
    before = files(tmp_path)
    with pytest.raises(SetupError, match="did not write"):
        on().install("claude-code", skill=True)
    on().uninstall("claude-code")
    assert files(tmp_path) == before


def test_what_a_client_lacks_is_said(on):
    skipped = on().install("claude-desktop", allow=["."], **EXTRAS)["actions_skipped"]
    assert [line.partition(":")[0] for line in skipped] == [
        "The skill",
        "The instructions",
        "The hook",
    ]


def test_the_doctor_finds_each_problem_and_its_fix_works(on, home, tmp_path):
    assert not problems(on())
    (tmp_path / "logs").mkdir()
    on().install("claude-code", hook=True)
    on().install("cursor", allow=["../logs"])
    assert not problems(on())
    (tmp_path / "logs").rmdir()
    for path, old in (
        (home / ".claude.json", json.dumps(entry_of(home / ".claude.json")["command"])[1:-1]),
        (home / ".claude/settings.json", Path(sys.executable).as_posix()),
    ):
        path.write_text(path.read_text("utf-8").replace(old, "/gone/rlm"), "utf-8")
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text("[oops")
    command, hook, unreadable, folder = problems(on())
    assert re.search(r"/gone/rlm cannot be run.*`rlm install claude-code`", command)
    assert re.search(r"/gone/rlm, which is gone.*--hook", hook)
    assert re.search(r"config.toml.*Fix the file", unreadable)
    assert re.search(r"logs is gone.*--allow", folder)
    on().install("claude-code", hook=True)
    on().install("cursor", allow=["."])
    assert problems(on()) == [unreadable]
