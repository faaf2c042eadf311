"""Claude Code's settings for the hook that advises on large reads."""

import re
import shlex
import sys
from pathlib import Path
from typing import Any

from . import jsonc
from .file_edits import Edit
from .server_entry import table_at

SCRIPT = Path(__file__).with_name("rlm_read_advice.py")
_KEYS = ("hooks", "PreToolUse")
_SECONDS, _DEFAULT_BYTES = 5, 10 * 1024


def installed_hooks(text: str) -> dict[tuple[int, int], str]:
    """The command of each hook of ours, by the index of its group and its index there."""
    return {
        (outer, inner): command
        for outer, group in enumerate(_groups(text))
        for inner, hook in enumerate(_tables(group, "hooks"))
        if SCRIPT.name in (command := str(hook.get("command")))
    }


def read_hook(path: Path, kilobytes: int | None = None) -> Edit:
    """The edit for a hook that advises on reads over that size. None keeps the size it has."""
    # Python ends with status 2 if its script is gone, and that status would block every read.
    # Windows runs hooks in Git Bash, which takes forward slashes.
    words = [Path(sys.executable).as_posix(), "-I", "-S", SCRIPT.as_posix()]

    def add(text: str) -> str:
        ours = installed_hooks(text)
        kept = re.search(r" (\d+) \|\| true", " ".join(ours.values()))
        over = int(kept[1]) if kept else _DEFAULT_BYTES
        if kilobytes is not None:
            over = kilobytes * 1024
        command = f"{shlex.join(words)} {over} || true"
        if not ours:
            hooks = [{"type": "command", "command": command, "timeout": _SECONDS}]
            return jsonc.put(
                text, (*_KEYS, len(_groups(text))), {"matcher": "Read", "hooks": hooks}
            )
        for (outer, inner), old in ours.items():
            if old != command:
                text = jsonc.put(text, (*_KEYS, outer, "hooks", inner, "command"), command)
        return text

    return Edit(path, "the hook on large reads", add, _remove)


def _remove(text: str) -> str:
    for outer, inner in reversed(installed_hooks(text)):
        alone = len(_groups(text)[outer]["hooks"]) == 1
        text = jsonc.drop(text, (*_KEYS, outer) if alone else (*_KEYS, outer, "hooks", inner))
    return text


def _groups(text: str) -> list[dict[str, Any]]:
    return _tables(table_at(jsonc.load(text), _KEYS[0]), _KEYS[1])


def _tables(holder: dict[str, Any], key: str) -> list[dict[str, Any]]:
    found = holder.get(key, [])
    if not (isinstance(found, list) and all(isinstance(item, dict) for item in found)):
        raise ValueError(f"{key} should be a list of objects")
    return found
