"""The plans that install rlm in a client, and take it out."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from rlm_core import Action, InputError, NotFoundError, SetupError, System

from . import codex
from .client_specs import Client, Scope, expand_path
from .file_edits import Edit, FileContent, edit_action, file_errors, mentions_rlm
from .hook import read_hook
from .instructions import INSTRUCTIONS, SKILL, SKILL_HEADER, marked_block
from .server_entry import ALLOWED, PROJECT, ConfigFile, ServerEntry, launch_command


class Target:
    """One client, in one scope, on one system. Raises `InputError` if there is no such place."""

    def __init__(self, system: System, client: Client, scope: Scope) -> None:
        self.system, self.client, self.scope = system, client, scope
        self._root = system.project.resolve()
        if scope not in (by_scope := client.paths(system)):
            raise InputError(f"{client.title} has no settings for a project. Leave out --scope.")
        if scope == "project" and system.home.resolve().is_relative_to(self._root):
            raise InputError(f"{self._root} is not a project. Go to one, or leave out --scope.")
        self.paths = by_scope[scope]
        self.separator = ";" if system.platform == "win32" else ":"  # Between allowed folders.
        flag = " --scope project" if scope == "project" else ""
        self.command = f"rlm install {client.name}{flag}"

    def is_outside(self, path: Path) -> bool:
        """Whether a project's file leads out of the project, or into git's own files."""
        real = Path(os.path.realpath(path))
        inside = real.is_relative_to(self._root) and not real.is_relative_to(self._root / ".git")
        return self.scope == "project" and not inside

    def entry(self, path: Path) -> ServerEntry:
        """What one of the client's files says of rlm."""
        with file_errors(path):
            return ConfigFile(self.client, path).entry(FileContent.of(path).text)

    def choose(self, paths: Iterable[Path]) -> Path:
        """The file to write to: one that has rlm, else one that exists, else the first."""
        return max(paths, key=lambda p: (not self.is_outside(p) and mentions_rlm(p), p.exists()))

    def require_inside(self, path: Path) -> None:
        """Refuse a file that is outside the project."""
        if self.is_outside(path):
            raise SetupError(
                f"{path} leads out of the project through a symbolic link, which is not followed. "
                "Remove the link, or leave out --scope."
            )

    def extras(self, hook_kb: int | None = None) -> dict[str, dict[Path, Edit]]:
        """The edit for the skill, the instructions and the hook, by each file that could hold it."""
        paths, client = self.paths, self.client.name
        skills = [paths.skills / "rlm/SKILL.md"] if paths.skills else []
        return {
            "skill": {p: marked_block(p, "the skill", SKILL, client, SKILL_HEADER) for p in skills},
            "instructions": {
                p: marked_block(p, "the instructions", INSTRUCTIONS, client, paths.header)
                for p in paths.instructions
            },
            "hook": {p: read_hook(p, self.system.platform, hook_kb) for p in [paths.settings] if p},
        }

    def former_instructions(self) -> list[Action]:
        """The steps that take the instructions out of the files in which they no longer belong."""
        paths = [p for p in self.paths.former if not self.is_outside(p) and mentions_rlm(p)]
        edits = (marked_block(p, "the instructions", INSTRUCTIONS, self.client.name) for p in paths)
        steps = (edit_action(self.system, edit, remove=True) for edit in edits)
        return [step for step in steps if step.run]


def install_steps(
    target: Target, allow: Sequence[str], extras: Sequence[str], hook_kb: int | None
) -> Iterator[Action]:
    """The server's entry, and the extras that are asked for."""
    paths, title = target.paths, target.client.title
    path, command = target.choose(paths.configs), launch_command()
    target.require_inside(path)
    entry = target.entry(path)
    env = _environment(target, entry, allow)
    allowed = env.get(ALLOWED) or entry.env.get(ALLOWED)
    what = f"the server (allowing {allowed})" if allowed else "the server"
    what += codex.additions(entry.fields) if target.client.name == "codex" else ""
    available, moved = target.extras(hook_kb), target.former_instructions()
    extras = list(dict.fromkeys([*extras, "instructions"] if moved else extras))
    edits = [ConfigFile(target.client, path).edit(what, command, env)]
    edits += [files[target.choose(files)] for extra in extras if (files := available[extra])]
    for edit in edits:
        target.require_inside(edit.path)
        yield edit_action(target.system, edit, remove=False)
    yield from moved
    for extra in extras:
        if not available[extra]:
            yield Action(f"The {extra}: {title} has no file for that in the {target.scope} scope")
    hidden = paths.fallback
    creating = "instructions" in extras and not any(map(Path.exists, paths.instructions))
    if creating and hidden and hidden.exists():
        yield Action(f"Copying {hidden}: {title} stops reading that once it has an AGENTS.md.")
    yield from map(Action, _warnings(target, entry, command, allowed=bool(allowed)))


def uninstall_steps(target: Target) -> Iterator[Action]:
    """Everything that `install_steps` can add."""
    extras = [edit for files in target.extras().values() for edit in files.values()]
    configs = [ConfigFile(target.client, path).edit("the server") for path in target.paths.configs]
    steps = target.former_instructions()
    for edit in (*configs, *extras):
        if target.is_outside(edit.path):
            yield Action(f"{edit.path} leads out of the project, and is not followed")
        elif edit in configs or mentions_rlm(edit.path):
            steps.append(edit_action(target.system, edit, remove=True))
    nothing = Action(f"{target.client.title} does not have rlm in the {target.scope} scope")
    yield from [step for step in steps if step.run] or [nothing]


def no_folders_message(target: Target) -> str:
    """What to tell the user of a client that has neither a project nor allowed folders."""
    return (
        f"{target.client.title} has no project folder, so rlm can read no file there until you run "
        f"`{target.command} --allow DIR`."
    )


def _environment(target: Target, entry: ServerEntry, allow: Sequence[str]) -> dict[str, str]:
    env = {}
    if target.client.project == "placeholder" and PROJECT not in entry.env:
        env[PROJECT] = "${workspaceFolder}"
    elif target.client.project == "directory" and target.scope == "project":
        env[PROJECT] = str(target.system.project)
    if allow:
        env[ALLOWED] = target.separator.join(
            dict.fromkeys(_folder(target, given) for given in allow)
        )
    return env


def _folder(target: Target, given: str) -> str:
    if not given or not os.path.isdir(path := expand_path(target.system, given)):  # noqa: PTH112
        raise NotFoundError(f"--allow takes a folder that exists, and '{given}' is not one.")
    if target.separator in (real := str(path.resolve())):
        raise InputError(
            f"{real} cannot be allowed, as '{target.separator}' separates folders. Allow its parent."
        )
    return real


def _warnings(
    target: Target, entry: ServerEntry, command: list[str], *, allowed: bool
) -> Iterator[str]:
    name = target.client.name
    if target.client.project == "none" and not (allowed or entry.env.get(PROJECT)):
        yield f"Allowing folders: {no_folders_message(target)}"
    if name == "vscode" and target.scope == "user":
        yield "Empty windows: VS Code can start the server only where a folder is open."
    if name == "codex" and target.scope == "project":
        yield "Trusting the project: Codex reads this file only once you have done that."
    if name == "cursor" and entry.other_servers:
        yield "Other servers: Cursor may offer only 40 tools in all, and rlm has nearly 30."
    if "archive-v0" in Path(command[0]).parts:
        yield "A permanent command: this one is in uv's cache. Run `uv tool install .` in the clone first."
