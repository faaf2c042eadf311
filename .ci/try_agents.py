"""Have the real Codex and OpenCode use rlm after `rlm install`. They and `rlm` are on the PATH.

Each gets a temporary home, a scripted model on loopback, and no standard input to approve anything with.
"""

import fcntl
import json
import os
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scripted_agent import ScriptedAgent

TICKETS = "id,plan,amount\nticket1,free,0\nticket2,pro,20\nticket3,pro,30\n"
MAP = {"instruction": "Paid?", "context_name": "t", "output_name": "paid", "labels": ["yes", "no"]}
EXTRACT = {
    "name": "t",
    "output_name": "e",
    "transform": "extract",
    "options": {"pattern": "ticket."},
}
# Each tool and its arguments, then a part of its reply.
STEPS = [
    ("rlm_load_context", {"name": "t", "content": "an only copy"}, "lines: 1"),
    ("rlm_load_context", {"name": "t", "path": "t.csv"}, "previous_version: t.replaced-1"),
    ("rlm_slice", {"name": "t.replaced-1"}, "an only copy"),
    ("rlm_search", {"name": "t", "query": "pro"}, "total: 2"),
    ("rlm_sql", {"query": "SELECT 'sum ' || sum(amount) FROM t"}, "sum 50"),
    ("rlm_chunk_context", {"name": "t", "size": 2}, "chunk_count: 2"),
    ("rlm_filter_context", {"name": "t", "output_name": "f", "pattern": "pro"}, "filtered_lines: 2"),
    ("rlm_transform", EXTRACT, "lines: 3"),
    ("rlm_map", MAP, "yes:3"),
    ("rlm_reduce", {"name": "t", "where": {"plan": "free"}}, "total: 1"),
    ("rlm_job", {}, "map"),
]  # fmt: skip
DELETE = "rlm_delete_context", {"name": "t"}
# On a busy machine, a tool may take so long that it replies with a job instead.
PATIENT = {"rlm_sql", "rlm_map", "rlm_reduce"}

RLM_SETTINGS = """
provider = "openai"
model = "scripted"
allow_network = false
[providers.openai]
url = "{url}/rlm/v1"
window = 8192
"""
CODEX_SETTINGS = """\
model = "scripted"
model_provider = "loopback"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"

[features]
api_key_model_discovery = false
apps = false
daemon_auto_start = false
daemon_updates = false
model_catalog_lookup = false
plugins = false
remote_plugin = false
shell_snapshot = false

[model_providers.loopback]
name = "loopback"
base_url = "{url}/agent"
"""
OPENCODE_OFF = "AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "CLAUDE_CODE"


class Home:
    """A user's home, with a project in it."""

    def __init__(self, folder, agent):
        self.folder, self.agent = folder, agent
        self.env = {"HOME": str(folder), "PATH": os.environ["PATH"]}
        self.write("project/t.csv", TICKETS)
        self.write(".config/rlm/config.toml", RLM_SETTINGS.format(url=agent.url))

    def write(self, name, text):
        """Make a file in it."""
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def run(self, *words):
        """Run a program in the project, which must succeed. Gives its output."""
        how = {"cwd": self.folder / "project", "env": self.env, "stdin": subprocess.DEVNULL}
        done = subprocess.run(
            words, **how, capture_output=True, text=True, timeout=600, check=False
        )
        assert done.returncode == 0, (words, done.stdout, done.stderr)
        return done.stdout

    def check_steps(self):
        """Every step gave its reply, and the model was told that objects may have any key."""
        tools, outputs = self.agent.tools, self.agent.outputs
        assert tools, "The first request had no tool of rlm's."
        assert len(outputs) == len(self.agent.calls), outputs
        for (tool, _, expected), output in zip(STEPS, outputs, strict=False):
            assert expected in output, (tool, output)
        for tool, name in ("rlm_map", "schema"), ("rlm_reduce", "where"), ("rlm_search", "options"):
            assert tools[tool]["properties"][name]["additionalProperties"] is True, tools[tool]


def codex(home):
    """Codex waits for a slow server, asks only before deleting, and starts even if rlm is gone."""
    path = home.write(".codex/config.toml", before := CODEX_SETTINGS.format(url=home.agent.url))
    home.run("rlm", "install", "codex")
    installed, rlm = path.read_text(), os.path.realpath(shutil.which("rlm"))
    assert rlm in installed, installed
    slow = home.write("slow/rlm", f'#!/bin/sh\nsleep 2\nexec "{rlm}" "$@"\n')
    slow.chmod(0o700)
    path.write_text(installed.replace(rlm, str(slow)))
    home.agent.calls.append(DELETE)
    ask = "codex", "exec", "--strict-config", "--skip-git-repo-check", "Count the tickets."
    home.run(*ask)
    home.check_steps()
    assert "status: deleted" not in home.agent.outputs[-1], home.agent.outputs[-1]
    assert "ticket1" in home.run("rlm", "slice", "t")

    slow.unlink()
    home.agent.calls, home.agent.tools = [], None
    assert "Done." in home.run(*ask)
    assert home.agent.tools == {}
    home.run("rlm", "uninstall", "codex")
    assert path.read_text() == before, path.read_text()


def opencode(home):
    """OpenCode runs every step."""
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{home.agent.url}/agent"},
        "models": {"scripted": {}},
    }
    settings = {
        "model": "loopback/scripted",
        "provider": {"loopback": provider},
        "enabled_providers": ["loopback"],
        "autoupdate": False,
        "share": "disabled",
    }
    home.write(".config/opencode/opencode.json", json.dumps(settings))
    # It also installs its package for plugins in the background, unless npm is offline.
    home.env |= {f"OPENCODE_DISABLE_{name}": "1" for name in OPENCODE_OFF}
    home.env |= {"npm_config_offline": "true", "npm_config_registry": home.agent.url}
    home.run("rlm", "install", "opencode")
    home.run("opencode", "run", "--pure", "--title", "Tickets", "Count the tickets.")
    home.check_steps()


def try_client(client):
    """Run one client's checks in a home of its own."""
    calls = [(tool, given | ({"wait": 280} if tool in PATIENT else {})) for tool, given, _ in STEPS]
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        ScriptedAgent(calls) as agent,
    ):
        client(Home(Path(folder).resolve(), agent))


def isolate():
    """Start again in a network namespace that has only loopback, if one can be made. Tells whether."""
    if "--isolated" in sys.argv:
        with socket.socket() as control:  # SIOCSIFFLAGS with IFF_UP: its loopback starts down.
            fcntl.ioctl(control, 0x8914, struct.pack("16sH22x", b"lo", 1))
        if "--probe" in sys.argv:
            sys.exit()
        return True
    if unshare := shutil.which("unshare", path=os.defpath):
        inside = [unshare, "--map-root-user", "--net", sys.executable, __file__, "--isolated"]
        if subprocess.run([*inside, "--probe"], capture_output=True, check=False).returncode == 0:
            os.execv(unshare, inside)
    return False


is_isolated = isolate()
with ThreadPoolExecutor() as pool:
    list(pool.map(try_client, [codex, opencode]))
where = "with only loopback" if is_isolated else "without a network namespace"
sys.stdout.write(f"Codex and OpenCode each made {len(STEPS)} calls with no approval, {where}.\n")
