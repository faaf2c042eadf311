"""The entry that makes a client start the server."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path, PureWindowsPath
from typing import Any

from . import codex, jsonc, toml
from .client_specs import Client
from .file_edits import Edit

NAME = "rlm"
ALLOWED, PROJECT = "RLM_ALLOWED_DIRS", "RLM_PROJECT_DIR"


def launch_command() -> list[str]:
    """The words that run this installation, whatever the PATH and however it was started."""
    for distribution in distributions(name="rlm-framework"):
        for file in distribution.files or ():
            if file.name in ("rlm", "rlm.exe") and os.access(script := str(file.locate()), os.X_OK):
                return [os.path.realpath(script)]
    # The link is not resolved, since it is what selects a virtual environment.
    return [sys.executable, "-P", "-m", "rlm_core"]


def table_at(data: Any, *keys: str) -> dict[str, Any]:
    """The table that keys lead to, empty if it is missing. Raises `ValueError` if it is no table."""
    if not isinstance(data, dict):
        raise ValueError("its content should be an object or a table")
    table: dict[str, Any] = data
    for depth, key in enumerate(keys, 1):
        if not isinstance(table := table.get(key, {}), dict):
            raise ValueError(f"{'.'.join(keys[:depth])} should be an object or a table")
    return table


@dataclass(frozen=True)
class ServerEntry:
    """A client's entry named rlm, which `keys` lead to. `words` are its command and arguments."""

    keys: tuple[str, ...]
    fields: Mapping[str, Any]
    words: list[str]
    env: Mapping[str, Any]
    other_servers: int

    @property
    def is_ours(self) -> bool:
        """Whether it starts this program. Other servers, and wrappers such as Docker, are left alone."""
        if "serve" not in self.words:
            return False
        program, *flags = self.words[: self.words.index("serve")] or [""]
        name = PureWindowsPath(program).stem.lower()
        return (name == "rlm" and not flags) or ("python" in name and flags[-1:] == ["rlm_core"])


class ConfigFile:
    """The file that holds one client's list of servers."""

    def __init__(self, client: Client, path: Path) -> None:
        self.client, self.path = client, path
        self._syntax: Any = toml if path.suffix == ".toml" else jsonc

    def entry(self, text: str) -> ServerEntry:
        """What the text says of rlm; `fields` is empty if nothing."""
        data, table = self._syntax.load(text), self.client.table
        keys: tuple[str, ...] = (table, NAME)
        # OpenCode 2 reads the form that is written here, but may have moved it a level down.
        if self.client.name == "opencode" and NAME in table_at(data, table, "servers"):
            keys = (table, "servers", NAME)
        fields = table_at(data, *keys)
        command, args = fields.get("command", []), fields.get("args", [])
        if not isinstance(args, list):
            raise ValueError(f"{'.'.join(keys)}.args should be a list")
        words = [*(command if isinstance(command, list) else [command]), *args]
        env = table_at(data, *keys, self.client.env)
        other_servers = len(table_at(data, table).keys() - {NAME})
        return ServerEntry(keys, fields, list(map(str, words)), env, other_servers)

    def edit(self, what: str, command: Sequence[str] = (), env: Mapping[str, str] = {}) -> Edit:
        """The edit that sets the command and some variables, and keeps all else in the entry."""
        if self.client.name != "codex":
            return Edit(self.path, what, lambda text: self._add(text, command, env), self._remove)
        return Edit(
            self.path,
            what,
            lambda text: codex.with_grace(self._add(text, command, env)),
            lambda text: self._remove(codex.without_grace(text)),
        )

    def _add(self, text: str, command: Sequence[str], env: Mapping[str, str]) -> str:
        client, entry = self.client, self.entry(text)
        keys, put = entry.keys, self._syntax.put
        if entry.fields and not entry.is_ours:
            raise ValueError(
                f"another server is called '{NAME}' there, or rlm behind a wrapper. Rename it first"
            )
        serve = entry.words[entry.words.index("serve") :] if entry.fields else ["serve"]
        has_chosen = any(word.startswith("--replies") for word in serve)
        words = [*command, *serve, *([] if has_chosen else ["--replies", "text"])]
        start = {"command": words[0], "args": words[1:]} if client.has_args else {"command": words}
        defaults = dict(client.defaults) if keys == (client.table, NAME) else {}
        defaults |= codex.approvals(entry.fields) if client.name == "codex" else {}
        wanted = start | ({client.env: dict(env)} if env else {})
        if not entry.fields:
            return str(put(text, keys, start | defaults | wanted))
        for inner, value in (
            *_changes(entry.fields, defaults, overwrite=False),
            *_changes(entry.fields, wanted, overwrite=True),
        ):
            text = put(text, (*keys, *inner), value)
        return text

    def _remove(self, text: str) -> str:
        entry = self.entry(text)
        return self._syntax.drop(text, entry.keys) if entry.is_ours else text


def _changes(
    table: Mapping[str, Any], wanted: Mapping[str, Any], *, overwrite: bool
) -> Iterator[tuple[tuple[str, ...], Any]]:
    """The keys and values to set so that a table has what is wanted, and keeps all else."""
    for key, value in wanted.items():
        if isinstance(value, dict) and isinstance(table.get(key), dict):
            for inner, each in _changes(table[key], value, overwrite=overwrite):
                yield (key, *inner), each
        elif key not in table or (overwrite and table[key] != value):
            yield (key,), value
