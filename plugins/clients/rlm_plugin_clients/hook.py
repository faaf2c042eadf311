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
_POWERSHELL = "powershell"
_QUOTES = "'\u2018\u2019\u201a\u201b"  # PowerShell takes each of them for a single quote.


def installed_hooks(text: str) -> dict[tuple[int, int], str]:
    """The command of each hook of ours, by the index of its group and its index there."""
    return {
        (outer, inner): command
        for outer, group in enumerate(_groups(text))
        for inner, hook in enumerate(_tables(group, "hooks"))
        if SCRIPT.name in (command := str(hook.get("command")))
    }


def read_hook(path: Path, platform: str, kilobytes: int | None = None) -> Edit:
    """The edit for a hook that advises on reads over that size. None keeps the size it has."""

    def add(text: str) -> str:
        ours = installed_hooks(text)
        kept = re.search(r" (\d+)(?: \|\| true|; exit 0)", " ".join(ours.values()))
        over = int(kept[1]) if kept else _DEFAULT_BYTES
        fields = _invocation(platform, over if kilobytes is None else kilobytes * 1024)
        if not ours:
            hooks = [{"type": "command", **fields, "timeout": _SECONDS}]
            return jsonc.put(
                text, (*_KEYS, len(_groups(text))), {"matcher": "Read", "hooks": hooks}
            )
        for outer, inner in ours:
            keys, old = (*_KEYS, outer, "hooks", inner), _groups(text)[outer]["hooks"][inner]
            for key, value in fields.items():
                if old.get(key) != value:
                    text = jsonc.put(text, (*keys, key), value)
            if old.get("shell") == _POWERSHELL and "shell" not in fields:
                text = jsonc.drop(text, (*keys, "shell"))
        return text

    return Edit(path, "the hook on large reads", add, _remove)


def command_words(command: str) -> list[str]:
    """The words of a hook's command, in either shell."""
    if not command.startswith("& "):
        return shlex.split(command)
    quoted = re.findall(f"'((?:[^{_QUOTES}]|[{_QUOTES}]{{2}})*)'", command)
    return [re.sub(f"([{_QUOTES}]).", r"\1", word) for word in quoted]


def _invocation(platform: str, over: int) -> dict[str, str]:
    """Python ends with status 2 if its script is gone, and that status would block every read.

    On Windows, a hook that names no shell gets Git Bash if that is installed, and else PowerShell.
    """
    words = [Path(sys.executable).as_posix(), "-I", "-S", SCRIPT.as_posix()]
    if platform != "win32":
        return {"command": f"{shlex.join(words)} {over} || true"}
    quoted = ("'" + re.sub(f"[{_QUOTES}]", r"\g<0>\g<0>", word) + "'" for word in words)
    return {"command": f"& {' '.join(quoted)} {over}; exit 0", "shell": _POWERSHELL}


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
