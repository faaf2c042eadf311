"""From a folder or a glob to its files, with the reason for each thing left out."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..project import repository_of
from ..store.staleness import companion_stamp, folder_stamp
from . import default_exclusions

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

WILDCARD = re.compile(r"[*?]|\[.+\]")
IGNORED = "in .gitignore; set `gitignore` to false to load it"

# The rules of one .gitignore, with the length of its folder's path.
Rules = list[tuple[int, "GitIgnoreSpec"]]


@dataclass(frozen=True)
class FoundFile:
    """A file to read, or with a `reason`, something left out."""

    source: str
    path: str
    reason: str | None = None
    named: bool = False


@dataclass(frozen=True)
class DirectoryWalk:
    """How folders are read. `included` is asked about files; `excluded` about folders too."""

    included: Callable[[str], bool]
    excluded: Callable[[str], bool]
    gitignore: bool
    store: Path
    watched: dict[str, str]

    def files(
        self, folder: Path, prefix: str, glob: tuple[str, ...] = ("**",)
    ) -> Iterator[FoundFile]:
        """What `glob` selects under a folder, in order of name. No symbolic link is followed."""
        # As in a shell, a glob without ** names its files, ignored or not.
        rules = _inherited(folder, self.watched) if self.gitignore and "**" in glob else None
        included, excluded = (_below(prefix, matches) for matches in (self.included, self.excluded))
        walk = replace(self, included=included, excluded=excluded)
        return walk._walk(str(folder), prefix, {glob}, rules)

    def _walk(
        self, folder: str, prefix: str, globs: set[tuple[str, ...]], rules: Rules | None
    ) -> Iterator[FoundFile]:
        try:
            with os.scandir(folder) as scan:
                items = sorted(scan, key=lambda item: item.name)
        except OSError as error:
            self.watched[folder] = companion_stamp(folder)
            yield FoundFile(prefix or "./", folder, f"unreadable: {error.strerror}")
            return
        self.watched[folder] = folder_stamp(items)
        if rules is not None and any(item.name == ".gitignore" for item in items):
            rules = rules + _rules_in(Path(folder), ".gitignore", self.watched)
        for item in items:
            is_folder = os.path.isdir(item) if item.is_symlink() else item.is_dir()  # noqa: PTH112
            rest = _advance(globs, item.name)
            source = prefix + printable(item.name) + "/" * is_folder
            wanted = rest - {()} if is_folder else rest & {(), ("**",)} and self.included(source)
            if not wanted:
                continue
            reason = self._reason(item, source, rules)
            if is_folder and not reason:
                yield from self._walk(item.path, source, rest, rules)
            else:
                yield FoundFile(source, item.path, reason)

    def _reason(self, item: os.DirEntry[str], source: str, rules: Rules | None) -> str | None:
        path, is_folder = item.path.replace(os.sep, "/"), source.endswith("/")
        if item.name in default_exclusions.VERSION_CONTROL:
            return "version control"
        if self.excluded(source):
            return "excluded"
        if rules and _ignored(rules, path + "/" * is_folder):
            return IGNORED
        if item.is_symlink():
            return "a symbolic link; name it outright to follow it"
        if is_folder:
            compiled = default_exclusions.BINARY if item.name == "__pycache__" else None
            return "rlm's own store" if Path(item.path) == self.store else compiled
        return default_exclusions.by_name(path) if item.is_file() else "not a regular file"


def printable(name: str) -> str:
    """A file's name as one line of valid text."""
    if name.isprintable():
        return name
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in name)


def _below(prefix: str, matches: Callable[[str], bool]) -> Callable[[str], bool]:
    """A test for sources that the folder's own name cannot satisfy: the user chose that folder."""
    whole = bool(prefix) and not matches(prefix)
    return lambda source: matches(source.removeprefix(prefix)) or (whole and matches(source))


def _advance(globs: set[tuple[str, ...]], name: str) -> set[tuple[str, ...]]:
    """What is left of each glob after one more component of a path."""
    rest = set()
    for glob in filter(None, globs):
        if glob[0] == "**":
            rest |= {glob} | (_advance({glob[1:]}, name) if glob[1:] else set())
        elif fnmatchcase(name, glob[0]):
            rest.add(glob[1:])
    return rest


def _rules_in(folder: Path, name: str, watched: dict[str, str]) -> Rules:
    watched[str(file := folder / name)] = companion_stamp(str(folder / name))
    if file.is_symlink() or not file.is_file() or not os.access(file, os.R_OK):
        return []
    from pathspec import GitIgnoreSpec  # noqa: PLC0415

    patterns: list[Any] = []
    for line in file.read_text("utf-8-sig", "replace").splitlines():
        try:
            patterns += GitIgnoreSpec.from_lines([line]).patterns
        except (ValueError, re.error):  # Git, too, passes over a malformed line.
            continue
    return [(len(folder.as_posix().rstrip("/")) + 1, GitIgnoreSpec(patterns))]


def _inherited(folder: Path, watched: dict[str, str]) -> Rules:
    """The rules from above a folder, up to its repository's root. Naming an ignored folder lifts them."""
    chain = [folder, *folder.parents]
    if (root := repository_of(folder)) is None:
        return []
    shared = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git", "ignore")
    rules = _rules_in(root, os.path.realpath(shared), watched)
    rules += _rules_in(root, ".git/info/exclude", watched)
    for above in reversed(chain[1 : chain.index(root) + 1]):
        rules += _rules_in(above, ".gitignore", watched)
    return [] if _ignored(rules, f"{folder.as_posix()}/") else rules


def _ignored(rules: Rules, path: str) -> bool:
    for length, spec in reversed(rules):
        if path[length:] and (verdict := spec.check_file(path[length:]).include) is not None:
            return verdict
    return False
