"""The commands that put a new plugin into the environment that rlm runs in."""

import os
import shlex
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path


def next_commands(folder: Path) -> list[str]:
    """Install, test and look. A bare `pip` could be another environment's, and uv's have none."""
    python = sys.executable
    pip = [python, "-m", "pip", "install"]
    install = pip if find_spec("pip") else ["uv", "pip", "install", "--python", python]
    commands = [
        [*install, "--editable", f"{folder}[test]"],
        [python, "-m", "pytest", str(folder)],
        ["rlm", "plugins"],
    ]
    return list(map(_shell_line, commands))


def uv_tool_note(folder: Path) -> str | None:
    """What a user of `uv tool` must know: uv keeps only the packages that it was told of."""
    if not Path(sys.prefix, "uv-receipt.toml").exists():
        return None
    return (
        "uv drops the plugin when it next installs or upgrades rlm. To keep it, repeat your "
        f"`uv tool install` command with: {_shell_line(['--no-sources', '--with-editable', str(folder)])}"
    )


def _shell_line(words: list[str]) -> str:
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
