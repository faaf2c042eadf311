"""Work from a clone with nothing but Python: this sets up `.venv`, then runs a command in it.

python3 dev.py rlm ARGUMENTS     the rlm command, or any other program in .venv
python3 dev.py test [ARGUMENTS]  the tests
python3 dev.py lint              format, lint, types and import rules

RLM_DEV_VENV names another folder to use in place of `.venv`.
"""

from __future__ import annotations  # An old Python must get as far as its message.

import os
import re
import signal
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = Path(os.environ.get("RLM_DEV_VENV") or ROOT / ".venv").resolve()
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
LINTERS = [
    "ruff format --check --quiet",
    "ruff check --quiet",
    "mypy",
    "lint-imports",
    "python .ci/check_plugin_api.py",
]


def check_python() -> None:
    """Stop with advice unless this Python is one that pyproject.toml allows."""
    text = (ROOT / "pyproject.toml").read_text("utf-8")
    oldest, too_new = map(int, re.findall(r'requires-python = ">=3\.(\d+),<3\.(\d+)"', text)[0])
    if not oldest <= (minor := sys.version_info[1]) < too_new:
        newest = f"3.{too_new - 1}"
        reason = ", for which some dependencies have no wheels" * (minor >= too_new)
        sys.exit(
            f"rlm needs Python 3.{oldest} to {newest}, and this is 3.{minor}{reason}.\n"
            f"Start your command with `python{newest} dev.py` (on Windows, `py -{newest} dev.py`),\n"
            f"or with `uv run --no-project --python {newest} dev.py`, which fetches that Python."
        )


def set_up() -> None:
    """Install the workspace, unless that was done since a pyproject.toml last changed."""
    done = ENVIRONMENT / "synced"
    patterns = ["pyproject.toml", "rlm_plugin_*/pyproject.toml", "plugins/*/pyproject.toml"]
    changed = max(file.stat().st_mtime for pattern in patterns for file in ROOT.glob(pattern))
    if done.exists() and done.stat().st_mtime > changed:
        return
    if is_new := not any(PROGRAMS.glob("uv*")):
        check_python()
    sys.stderr.write(f"Setting up {ENVIRONMENT.name}\n")
    if is_new:
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
        subprocess.run([PROGRAMS / "python", "-m", "pip", "install", "-q", "uv"], check=True)
    sync = "sync --all-packages --inexact --compile-bytecode --quiet --system-certs"
    variables = os.environ | {"UV_PROJECT_ENVIRONMENT": str(ENVIRONMENT)}
    variables.pop("VIRTUAL_ENV", None)
    command = [str(PROGRAMS / "uv"), *sync.split(), "--python", str(PROGRAMS / "python")]
    subprocess.run(command, cwd=ROOT, env=variables, check=True)
    done.touch()


def run(words: list[str], folder: Path | None = None) -> int:
    """Run a program from the environment. Ctrl-C is left to it."""
    signal.signal(signal.SIGINT, lambda *_: None)
    return subprocess.call([str(PROGRAMS / words[0]), *words[1:]], cwd=folder)


def main(words: list[str]) -> int:
    """Set up, and run one command."""
    if not words:
        sys.exit(__doc__)
    set_up()
    if words[0] == "test":
        return run(
            ["pytest", "-n", "auto", "--maxprocesses", "4", "--dist", "loadgroup", *words[1:]], ROOT
        )
    if words[0] == "lint":
        return max(run(linter.split(), ROOT) for linter in LINTERS)
    return run(words)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
