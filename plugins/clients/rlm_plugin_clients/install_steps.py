"""The plans that install rlm in a client, and take it out."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from rlm_core import Action, InputError, NotFoundError, SetupError, System

from .client_specs import Client, Places, Scope, expanded
from .file_edits import Content, Edit, action, blamed, mentions_rlm
from .hook import read_hook
from .instructions import INSTRUCTIONS, SKILL, SKILL_FRONT, guide
from .server_entry import ALLOWED, PROJECT, Config, Entry, launcher


@dataclass(frozen=True)
class Site:
    """One client, in one scope, on one system."""

    system: System
    client: Client
    scope: Scope

    @property
    def obstacle(self) -> str | None:
        """Why there is no such place, if there is none."""
        if self.scope not in self.client.places(self.system):
            return f"{self.client.title} has no settings for a project. Leave out --scope."
        if self.scope == "project" and self.system.home.resolve().is_relative_to(self._root):
            return f"{self._root} is not a project. Run this in one, or leave out --scope."
        return None

    @property
    def places(self) -> Places:
        """The client's files."""
        if self.obstacle:
            raise InputError(self.obstacle)
        return self.client.places(self.system)[self.scope]

    @property
    def command(self) -> str:
        """What the user types to install here."""
        flag = " --scope project" if self.scope == "project" else ""
        return f"rlm install {self.client.name}{flag}"

    @property
    def separator(self) -> str:
        """What parts the allowed folders."""
        return ";" if self.system.platform == "win32" else ":"

    @property
    def _root(self) -> Path:
        return self.system.project.resolve()

    def escapes(self, path: Path) -> bool:
        """Whether a project's file leads out of the project, or into git's own files."""
        real = Path(os.path.realpath(path))
        inside = real.is_relative_to(self._root) and not real.is_relative_to(self._root / ".git")
        return self.scope == "project" and not inside

    def entry(self, path: Path) -> Entry:
        """What one of the client's files says of rlm."""
        with blamed(path):
            return Config(self.client, path).entry(Content.of(path).text)

    def choose(self, paths: Sequence[Path]) -> Path:
        """The file to write to: one that has rlm, else one that exists, else the first."""
        return max(paths, key=lambda p: (not self.escapes(p) and mentions_rlm(p), p.exists()))

    def require_inside(self, path: Path) -> None:
        """Refuse a file that `escapes`."""
        if self.escapes(path):
            raise SetupError(
                f"{path} leads out of the project through a symbolic link, which is not followed. "
                "Remove the link, or leave out --scope."
            )

    def skill(self, skills: Path) -> Edit:
        """The skill, in a folder of skills."""
        return guide(skills / "rlm/SKILL.md", "the skill", SKILL, self.client.name, SKILL_FRONT)

    def instructions(self, path: Path) -> Edit:
        """The instructions, in a file of them."""
        return guide(path, "the instructions", INSTRUCTIONS, self.client.name, self.places.front)


def installation(  # noqa: PLR0913
    site: Site,
    allow: Sequence[str],
    *,
    skill: bool,
    instructions: bool,
    hook: bool,
    hook_kb: int | None,
) -> Iterator[Action]:
    """The server's entry, and the extras that are asked for."""
    places, title = site.places, site.client.title
    path, command = site.choose(places.configs), launcher()
    site.require_inside(path)
    entry = site.entry(path)
    env = _environment(site, entry, allow)
    allowed = env.get(ALLOWED) or entry.env.get(ALLOWED)
    what = f"the server (allowing {allowed})" if allowed else "the server"
    edits, lacking = [Config(site.client, path).edit(what, command, env)], []
    if skill and places.skills:
        edits.append(site.skill(places.skills))
    elif skill:
        lacking.append("The skill")
    if instructions and places.instructions:
        edits.append(site.instructions(site.choose(places.instructions)))
    elif instructions:
        lacking.append("The instructions")
    if hook and places.settings:
        edits.append(read_hook(places.settings, hook_kb))
    elif hook:
        lacking.append("The hook")
    for edit in edits:
        site.require_inside(edit.path)
        yield action(site.system, edit, remove=False)
    for extra in lacking:
        yield Action(f"{extra}: {title} has no file for that in the {site.scope} scope")
    hidden = places.fallback
    if instructions and hidden and hidden.exists() and not places.instructions[0].exists():
        yield Action(f"Copying {hidden}: {title} stops reading that once it has an AGENTS.md.")
    yield from map(Action, _cautions(site, entry, command, allowed=bool(allowed)))


def removal(site: Site) -> Iterator[Action]:
    """Everything that `installation` can add."""
    places = site.places
    extras = [site.instructions(path) for path in places.instructions]
    extras += [site.skill(places.skills)] if places.skills else []
    extras += [read_hook(places.settings)] if places.settings else []
    configs = [Config(site.client, path).edit("the server") for path in places.configs]
    steps = []
    for edit in (*configs, *extras):
        if site.escapes(edit.path):
            yield Action(f"{edit.path} leads out of the project, and is not followed")
        elif edit in configs or mentions_rlm(edit.path):
            steps.append(action(site.system, edit, remove=True))
    nothing = Action(f"{site.client.title} does not have rlm in the {site.scope} scope")
    yield from [step for step in steps if step.run] or [nothing]


def no_folders(site: Site) -> str:
    """What to tell the user of a client that has neither a project nor allowed folders."""
    return (
        f"{site.client.title} has no project folder, so rlm can read no file there until you run "
        f"`{site.command} --allow DIR`."
    )


def _environment(site: Site, entry: Entry, allow: Sequence[str]) -> dict[str, str]:
    env = {}
    if site.client.project == "placeholder" and PROJECT not in entry.env:
        env[PROJECT] = "${workspaceFolder}"
    elif site.client.project == "directory" and site.scope == "project":
        env[PROJECT] = str(site.system.project)
    if allow:
        env[ALLOWED] = site.separator.join(dict.fromkeys(_folder(site, given) for given in allow))
    return env


def _folder(site: Site, given: str) -> str:
    if not given or not os.path.isdir(path := expanded(site.system, given)):  # noqa: PTH112
        raise NotFoundError(f"--allow takes a folder that exists, and '{given}' is none.")
    if site.separator in (real := str(path.resolve())):
        raise InputError(
            f"{real} cannot be allowed, as '{site.separator}' parts the folders. Allow its parent."
        )
    return real


def _cautions(site: Site, entry: Entry, command: list[str], *, allowed: bool) -> Iterator[str]:
    name = site.client.name
    if site.client.project == "none" and not (allowed or entry.env.get(PROJECT)):
        yield f"Allowing folders: {no_folders(site)}"
    if name == "vscode" and site.scope == "user":
        yield "Empty windows: VS Code can start the server only where a folder is open."
    if name == "codex" and site.scope == "project":
        yield "Trusting the project: Codex reads this file only once you have done that."
    if name == "cursor" and entry.neighbours:
        yield "Other servers: Cursor may offer only 40 tools in all, and rlm has nearly 30."
    if "archive-v0" in Path(command[0]).parts:
        yield "A lasting command: this one is in uv's cache. Use `uv tool install`, then run this again."
