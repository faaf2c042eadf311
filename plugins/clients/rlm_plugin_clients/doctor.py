"""What `rlm doctor` says of the clients."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from rlm_core import Finding, SetupError, System

from .client_specs import CLIENTS, Scope, expanded
from .file_edits import Content, blamed, mentions_rlm
from .hook import SCRIPT, installed
from .install_steps import Site, no_folders
from .server_entry import ALLOWED, PROJECT


def findings(system: System) -> Iterator[Finding]:
    """The clients that have rlm, for the user and for this project, and what is wrong there."""
    found: list[Finding] = []
    for site in (Site(system, client, scope) for client in CLIENTS for scope in get_args(Scope)):
        if site.obstacle:
            continue
        places = site.places
        checks = [(_server, path) for path in places.configs]
        for check, path in checks + ([(_hook, places.settings)] if places.settings else []):
            try:
                found += [] if site.escapes(path) else check(site, path)
            except SetupError as error:
                found.append(Finding(f"{site.client.title}: {error}", ok=False))
    yield from found or [Finding("none has rlm; `rlm install CLIENT` adds it")]


def _server(site: Site, path: Path) -> Iterator[Finding]:
    entry = site.entry(path)
    if not entry.is_ours:
        return
    problems = []
    if _is_gone(site, entry.words[0]):
        problems.append(f"Its command {entry.words[0]} cannot be run. Run `{site.command}`.")
    allowed = list(filter(None, str(entry.env.get(ALLOWED, "")).split(site.separator)))
    for folder in allowed:
        if _is_missing(site, folder):
            fix = (
                f"Restore it, take it out of {ALLOWED} there, or run `{site.command} --allow DIR`."
            )
            problems.append(f"The allowed folder {folder} is gone. {fix}")
    project = str(entry.env.get(PROJECT, ""))
    if project and _is_missing(site, project):
        problems.append(f"Its project {project} is gone. Correct {PROJECT} there.")
    if site.client.project == "none" and not (allowed or project):
        problems.append(no_folders(site))
    yield from _report(f"{site.client.title} has rlm in {path}", problems)


def _hook(site: Site, path: Path) -> Iterator[Finding]:
    if not mentions_rlm(path):
        return
    with blamed(path):
        commands = [shlex.split(command) for command in installed(Content.of(path).text).values()]
    for words in commands:
        gone = [word for word in words[:1] if _is_gone(site, word)]
        gone += [word for word in words if word.endswith(SCRIPT.name) and _is_missing(site, word)]
        problems = [
            f"It needs {word}, which is gone. Run `{site.command} --hook`." for word in gone
        ]
        yield from _report(f"{site.client.title} has the hook in {path}", problems[:1])


def _report(fact: str, problems: list[str]) -> list[Finding]:
    return [Finding(f"{fact}. {problem}", ok=False) for problem in problems] or [Finding(fact)]


def _is_gone(site: Site, program: str) -> bool:
    return not _has_placeholder(program) and not site.system.which(program)


def _is_missing(site: Site, path: str) -> bool:
    return not _has_placeholder(path) and not expanded(site.system, path).exists()


def _has_placeholder(value: str) -> bool:
    """Only the client knows what such a value stands for."""
    return "${" in value or "{env:" in value
