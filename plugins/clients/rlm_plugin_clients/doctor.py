"""What `rlm doctor` says of the clients."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import get_args

from rlm_core import Finding, InputError, SetupError, System

from .client_specs import CLIENTS, Scope, expand_path
from .file_edits import FileContent, file_errors, mentions_rlm
from .hook import SCRIPT, command_words, installed_hooks
from .install_steps import Target, no_folders_message
from .server_entry import ALLOWED, PROJECT


def findings(system: System) -> Iterator[Finding]:
    """The clients that have rlm, for the user and for this project, and what is wrong there."""
    found: list[Finding] = []
    for client, scope in product(CLIENTS, get_args(Scope)):
        try:
            target = Target(system, client, scope)
        except InputError:
            continue
        paths = target.paths
        checks = [(_check_server, path) for path in paths.configs]
        for check, path in checks + ([(_check_hook, paths.settings)] if paths.settings else []):
            try:
                found += [] if target.is_outside(path) else check(target, path)
            except SetupError as error:
                found.append(Finding(f"{target.client.title}: {error}", ok=False))
    yield from found or [Finding("No client has rlm. Add it with `rlm install CLIENT`.")]


def _check_server(target: Target, path: Path) -> Iterator[Finding]:
    entry = target.entry(path)
    if not entry.is_ours:
        return
    problems = []
    if _program_missing(target, entry.words[0]):
        problems.append(f"Its command {entry.words[0]} cannot be run. Run `{target.command}`.")
    allowed = list(filter(None, str(entry.env.get(ALLOWED, "")).split(target.separator)))
    for folder in allowed:
        if _path_missing(target, folder):
            fix = f"Restore it, take it out of {ALLOWED} there, or run `{target.command} --allow DIR`."
            problems.append(f"The allowed folder {folder} is gone. {fix}")
    project = str(entry.env.get(PROJECT, ""))
    if project and _path_missing(target, project):
        problems.append(f"Its project {project} is gone. Correct {PROJECT} there.")
    if target.client.project == "none" and not (allowed or project):
        problems.append(no_folders_message(target))
    yield from _report(f"{target.client.title} has rlm in {path}", problems)


def _check_hook(target: Target, path: Path) -> Iterator[Finding]:
    if not mentions_rlm(path):
        return
    with file_errors(path):
        commands = list(map(command_words, installed_hooks(FileContent.of(path).text).values()))
    fix = f"Run `{target.command} --hook`."
    for words in commands:
        gone = [word for word in words[:1] if _program_missing(target, word)]
        gone += [w for w in words if w.endswith(SCRIPT.name) and _path_missing(target, w)]
        problems = [f"It needs {word}, which is gone. {fix}" for word in gone[:1]]
        yield from _report(f"{target.client.title} has the hook in {path}", problems)


def _report(fact: str, problems: list[str]) -> list[Finding]:
    return [Finding(f"{fact}. {problem}", ok=False) for problem in problems] or [Finding(fact)]


def _program_missing(target: Target, program: str) -> bool:
    return not _has_placeholder(program) and not target.system.which(program)


def _path_missing(target: Target, path: str) -> bool:
    return not _has_placeholder(path) and not expand_path(target.system, path).exists()


def _has_placeholder(value: str) -> bool:
    """Only the client knows what such a value stands for."""
    return "${" in value or "{env:" in value
