"""A client's files belong to the user: all but our part survives."""

import json
import os
import stat
import sys
import tomllib

import pytest
from hypothesis import given, strategies as st

from rlm_core import SetupError
from rlm_plugin_clients import jsonc

PATHS = {"vscode": ".vscode/mcp.json", "codex": ".codex/config.toml", "opencode": "opencode.jsonc"}
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs modes and symbolic links")

JSON = [
    "", "\n", "{}", "{ }\n", "{\n}\n", "// nothing yet", '{"servers":{}}', '{\n  "servers": {\n  }\n}\n',
    '{"servers":{"a":{"url":"http://x/*y*/","n":1e+21}},"inputs":[]}',
    '{\n\t// Top\n\t"servers": {\n\t\t"a": {"args": ["\\u00e9", "é",],}, // Mine, too\n\t},\n}\n',
    '{\n    "inputs": [] // Last\n}', '/* a */ {\n  "servers": { /* none, } */ }\n} // b',
    '{\n  "servers": {\n    "a": {}\n    // "rlm": {}\n  }\n}\n', '{\r\n  "a": 1,\n  "b": 2\r\n}\n',
]  # fmt: skip
TOML = [
    "", "\n", "a = 1", "a = nan\n# End\n\n", "[mcp_servers]\n", "mcp_servers = {}\n",
    '[mcp_servers.a]\ncommand = "a"\n\n# About p\n[p]\nq = 1\n[mcp_servers.b]\ncommand = "b"',
    'mcp_servers = {a = {command = "a"}} # Mine\n', 'mcp_servers.a.command = "a"\nz = 1\n',
    '[mcp_servers.rlm2]\ncommand = "a"\n', 'a = """\n[mcp_servers.rlm]\nb = 1\n"""\n', "a = 1\r\nb = 2\nc = 3\r\n",
]  # fmt: skip


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def in_order(old, new):
    rest = iter(new)
    return all(byte in rest for byte in old)


@pytest.mark.parametrize("windows", [False, True])
@pytest.mark.parametrize(
    ("client", "text"), [*(("vscode", t) for t in JSON), *(("codex", t) for t in TOML)]
)
def test_install_only_adds_and_uninstall_gives_the_bytes_back(ws, project, client, text, windows):
    old = ("\ufeff" + text.replace("\r", "").replace("\n", "\r\n") if windows else text).encode()
    path = write(project / PATHS[client], old)
    ws.install(client, "project")
    ws.install(client, "project", allow=["."])
    new = path.read_bytes()
    assert in_order(old, new)
    assert not (windows and "\n" in text) or new.count(b"\n") == new.count(b"\r\n")
    data = (tomllib.loads if client == "codex" else jsonc.load)(new.decode("utf-8-sig"))
    entry = data["mcp_servers" if client == "codex" else "servers"]["rlm"]
    assert entry["env"]["RLM_ALLOWED_DIRS"] == str(project)
    assert not ws.install(client, "project", allow=["."])["actions_taken"]
    assert ws.uninstall(client, "project")["success"]
    assert path.read_bytes() == old


@pytest.mark.parametrize(
    "old", [b"", b"\n", b"# Mine", b"# Caf\xe9\r\n\r\n", b"\xef\xbb\xbfa\r\nb\n"]
)
def test_instructions_leave_no_trace(ws, project, old):
    path = write(project / "AGENTS.md", old)
    ws.install("codex", "project", instructions=True)
    assert b"rlm_ask" in path.read_bytes()
    ws.uninstall("codex", "project")
    assert path.read_bytes() == old


BLOCK = "<!-- rlm:begin claude-code -->\nOld\n<!-- rlm:end -->\n"


def test_claude_codes_instructions_do_not_hide_agents_md(ws, project):
    agents = write(project / "AGENTS.md", "Mine\n")
    ws.install("claude-code", "project", instructions=True)
    assert "rlm_ask" in (project / ".claude/rules/rlm.md").read_text()
    assert (list(project.rglob("CLAUDE.md")), agents.read_text()) == ([], "Mine\n")


@pytest.mark.parametrize("command", ["install", "uninstall"])
@pytest.mark.parametrize(
    ("scope", "name", "old", "left"),
    [
        ("project", "project/CLAUDE.md", BLOCK, None),
        ("project", "project/.claude/CLAUDE.md", f"Mine\n\n{BLOCK}", "Mine\n"),
        ("project", "project/CLAUDE.md", BLOCK.replace("code", "code codex"), "<!-- rlm:begin codex -->\n"),
        ("user", "home/.claude/CLAUDE.md", f"Mine\n\n{BLOCK}\nMore\n", "Mine\n\nMore\n"),
    ],
)  # fmt: skip
def test_instructions_in_claude_md_are_moved_or_removed(
    ws, tmp_path, command, scope, name, old, left
):
    path = write(tmp_path / name, old)
    assert getattr(ws, command)("claude-code", scope)["success"]
    if left and "codex" in left:  # It is shared, as through a link to AGENTS.md.
        assert path.read_text().startswith(left)
        assert "rlm_ask" in path.read_text()
    else:
        assert (path.read_text() if path.exists() else None) == left
    rule = tmp_path / name.partition("/")[0] / ".claude/rules/rlm.md"
    assert rule.exists() == (command == "install")


@pytest.mark.parametrize(
    ("own", "modes"),
    [
        ("", {"rlm_sql": "approve", "rlm_map": "approve"}),
        ('default_tools_approval_mode = "prompt"\n', {"rlm_sql": None, "rlm_map": None}),
        ('tools.rlm_map.approval_mode = "prompt"\n', {"rlm_sql": "approve", "rlm_map": "prompt"}),
        ('tools = {rlm_map = {approval_mode = "prompt"}}\n', {"rlm_sql": "approve", "rlm_map": "prompt"}),
        ('[mcp_servers.rlm.tools.rlm_map]\napproval_mode = "prompt"\n\n[z]\n', {"rlm_sql": "approve", "rlm_map": "prompt"}),
    ],
)  # fmt: skip
def test_codex_gets_approvals_where_the_user_has_not_chosen(ws, project, own, modes):
    entry = '[mcp_servers.rlm]\ncommand = "/old/rlm"\nargs = ["serve"]\n'
    path = write(project / PATHS["codex"], entry + own)
    ws.install("codex", "project")
    tools = tomllib.loads(path.read_text())["mcp_servers"]["rlm"].get("tools", {})
    assert {name: tools.get(name, {}).get("approval_mode") for name in modes} == modes
    assert not ws.install("codex", "project")["actions_taken"]
    ws.uninstall("codex", "project")
    assert not path.exists() or "rlm" not in path.read_text()


@pytest.mark.parametrize(
    ("old", "wait"),
    [("#:schema a.json\n[z]\n", 20_000), ("mcp_optional_startup_grace_ms = 5\n", 5)],
)
def test_codex_waits_for_the_server_without_requiring_it(ws, project, old, wait):
    path = write(project / PATHS["codex"], old)
    ws.install("codex", "project")
    settings = tomllib.loads(path.read_text())
    assert settings["mcp_optional_startup_grace_ms"] == wait
    assert "required" not in settings["mcp_servers"]["rlm"]
    assert path.read_text().splitlines()[0] == old.splitlines()[0]
    ws.uninstall("codex", "project")
    assert path.read_text() == old


GAPS = st.sampled_from(["", " ", "\n", "\n\t", ' // "c", }\n', "/* , ] */"])
NAMES = st.text('a/*",}\\é', max_size=3)


@st.composite
def objects(draw, depth=2):
    """An object as people write it, and its value."""
    pairs, value = [], {}
    for name in draw(st.lists(NAMES | st.just("servers"), unique=True, max_size=3)):
        nest = name == "servers" or (depth > 0 and draw(st.booleans()))
        text, value[name] = draw(objects(depth - 1)) if nest and depth > 0 else ("{}", {})
        pairs.append(f"{draw(GAPS)}{json.dumps(name)}{draw(GAPS)}:{draw(GAPS)}{text}{draw(GAPS)}")
    last = draw(st.sampled_from(["", ","])) if pairs else ""
    return f"{{{','.join(pairs)}{last}{draw(GAPS)}}}", value


@given(objects(), st.data())
def test_edits_mean_what_they_say_whatever_the_layout(written, data):
    text, value = written
    assert jsonc.load(text) == value
    new = jsonc.put(text, ("servers", "rlm"), {"a": [1]})
    assert jsonc.load(new) == value | {"servers": value.get("servers", {}) | {"rlm": {"a": [1]}}}
    assert in_order(text, new)
    assert not value.get("servers") or jsonc.drop(new, ("servers", "rlm")) == text
    if value:
        name = data.draw(st.sampled_from(list(value)))
        assert jsonc.load(jsonc.drop(text, (name,))) == {
            k: v for k, v in value.items() if k != name
        }


def test_the_files_indentation_is_used(ws, project):
    path = write(project / PATHS["vscode"], json.dumps({"servers": {"a": {"b": 1}}}, indent="\t"))
    ws.install("vscode", "project")
    assert path.read_text("utf-8") == json.dumps(json.loads(path.read_text("utf-8")), indent="\t")


@pytest.mark.parametrize(
    ("client", "text"),
    [
        ("vscode", '{"servers": {"rlm": {"command": "/old/rlm", "args": ["serve", "--mine"], // Note\n'
         '"env": {"MINE": "1", "RLM_ALLOWED_DIRS": "/kept"}, "dev": 7}, "z": {}}}'),
        ("opencode", '{"mcp": {"servers": {"rlm": {"command": ["/old/rlm", "serve", "--mine"], // Note\n'
         '"environment": {"MINE": "1", "RLM_ALLOWED_DIRS": "/kept"}, "dev": 7}, "z": {}}}}'),
        ("codex", '[mcp_servers."rlm"]\ncommand = "/old/rlm" # Note\nargs = [\n  "serve",\n  "--mine",\n]\n'
         'tool_timeout_sec = 7\n\n[mcp_servers.rlm.env]\nMINE = "1"\nRLM_ALLOWED_DIRS = "/kept"\n\n# On z\n[z]\n'),
    ],
)  # fmt: skip
def test_the_users_additions_survive_an_update(ws, project, client, text):
    path = write(project / PATHS[client], text)
    ws.install(client, "project")
    new = path.read_text("utf-8")
    assert all(kept in new for kept in ("--mine", "Note", "MINE", "/kept", " 7", "RLM_PROJECT_DIR"))
    assert "/old/rlm" not in new
    assert new.count('"serve"') == 1
    ws.uninstall(client, "project")
    assert "rlm" not in path.read_text("utf-8").lower()
    assert '"z"' in path.read_text("utf-8") or path.read_text("utf-8") == "# On z\n[z]\n"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (".mcp.json", '{\n"a": }', "line 2"),
        (".mcp.json", "[]", "an object or a table"),
        (".mcp.json", '{"mcpServers": []}', "mcpServers should"),
        (".mcp.json", '{"mcpServers": {"rlm": {"env": 1}}}', "rlm.env should"),
        (".mcp.json", '{"mcpServers": {}, "mcpServers": {}}', "twice"),
        (".mcp.json", '{"mcpServers": {"rlm": {"command": "massive-context-mcp"}}}', "another server"),
        (".mcp.json", "{}".encode("utf-16"), "UTF-8"),
        pytest.param(".mcp.json", "[" * 200_000, "Cannot use", id="deep"),
        (".claude/settings.json", '{"hooks": {"PreToolUse": {}}}', "list of objects"),
        (".claude", "a file", "not a folder"),
        ("CLAUDE.md", "<!-- rlm:begin codex -->\nMine\n", "rlm:end"),
    ],
)  # fmt: skip
def test_one_bad_file_stops_everything(ws, project, name, content, cause):
    path = write(project / name, content)
    old = path.read_bytes()
    with pytest.raises(SetupError, match=cause):
        ws.install("claude-code", "project", skill=True, instructions=True, hook=True)
    assert [p for p in project.rglob("*") if p.is_file()] == [path]
    assert path.read_bytes() == old


def test_another_server_of_our_name_is_not_removed(ws, project):
    old = '{"mcpServers": {"rlm": {"command": "uvx", "args": ["rlm-mcp", "serve"]}}}'
    path = write(project / ".mcp.json", old)
    assert not ws.uninstall("claude-code", "project")["actions_taken"]
    assert path.read_text("utf-8") == old


def test_a_change_after_the_plan_is_kept(ws, project):
    path = write(project / ".mcp.json", '{"a": 1}')
    ws.call(
        "install",
        {"client": "claude-code", "scope": "project"},
        on_progress=lambda _: path.write_text('{"b": 2}'),
    )
    assert list(json.loads(path.read_text("utf-8"))) == ["b", "mcpServers"]


def test_a_change_during_the_write_is_kept(ws, project, monkeypatch):
    path, changes = write(project / ".mcp.json", '{"a": 1}'), ['{"b": 2}']
    monkeypatch.setattr(os, "fsync", lambda _: changes and path.write_text(changes.pop()))
    ws.install("claude-code", "project")
    assert list(json.loads(path.read_text("utf-8"))) == ["b", "mcpServers"]


def test_a_full_disk_leaves_the_old_file(ws, project, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path = write(project / ".mcp.json", '{"a": 1}')
    monkeypatch.setattr(os, "fsync", full)
    assert "No space" in ws.install("claude-code", "project")["errors"][0]
    assert list(project.iterdir()) == [path]
    assert path.read_text("utf-8") == '{"a": 1}'


@posix
def test_links_and_modes_survive(ws, tmp_path):
    real, link = write(tmp_path / "dotfiles/claude.json", "{}"), tmp_path / "home/.claude.json"
    real.chmod(0o640)
    link.symlink_to(real)
    ws.install("claude-code")
    assert "rlm" in json.loads(real.read_text("utf-8"))["mcpServers"]
    ws.uninstall("claude-code")
    assert (link.is_symlink(), stat.S_IMODE(real.stat().st_mode), real.read_text("utf-8")) == (
        True,
        0o640,
        "{}",
    )
    real.chmod(0o444)
    with pytest.raises(SetupError, match="read-only"):
        ws.install("claude-code")


@posix
@pytest.mark.parametrize("name", [".mcp.json", ".claude"])
def test_a_link_out_of_the_project_is_not_followed(ws, project, tmp_path, name):
    (project / name).symlink_to(tmp_path / "outside")
    with pytest.raises(SetupError, match="out of the project"):
        ws.install("claude-code", "project", skill=True, instructions=True)
    assert "not followed" in ws.uninstall("claude-code", "project")["actions_skipped"][0]
    assert not (tmp_path / "outside").exists()
    assert [path.name for path in project.iterdir()] == [name]


@posix
def test_a_claude_md_that_leads_out_of_the_project_is_left_alone(ws, project, tmp_path):
    (project / "CLAUDE.md").symlink_to(outside := write(tmp_path / "outside", BLOCK))
    ws.install("claude-code", "project", instructions=True)
    ws.uninstall("claude-code", "project")
    assert outside.read_text() == BLOCK


@pytest.mark.parametrize("words", [["docker", "run", "-i", "rlm"], ["ssh", "box", "rlm"]])
def test_an_entry_that_wraps_rlm_is_left_alone(ws, project, words):
    text = json.dumps({"mcpServers": {"rlm": {"command": words[0], "args": [*words[1:], "serve"]}}})
    path = write(project / ".cursor/mcp.json", text)
    with pytest.raises(SetupError, match="behind a wrapper"):
        ws.install("cursor", "project")
    assert path.read_text("utf-8") == text


def test_a_chosen_project_and_hook_size_survive_an_update(ws, project):
    entry = {"command": "/old/rlm", "args": ["serve"], "env": {"RLM_PROJECT_DIR": "/data"}}
    path = write(project / ".cursor/mcp.json", json.dumps({"mcpServers": {"rlm": entry}}))
    ws.install("cursor", "project")
    assert json.loads(path.read_text("utf-8"))["mcpServers"]["rlm"]["env"] == entry["env"]
    ws.install("claude-code", "project", hook_kb=50)
    assert ws.install("claude-code", "project", hook=True)["actions_taken"] == []
