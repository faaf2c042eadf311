"""What the caller asked to load, and the files that this comes to."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from ..errors import NotFoundError
from ..store.staleness import companion_stamp, link_stamp
from ..text.globs import alternatives, glob_matcher
from .allowed_paths import AllowedPaths
from .directory_walk import WILDCARD, DirectoryWalk, FoundFile, printable

STDIN = "-"


@dataclass(frozen=True)
class Sources:
    """`documents` as (source, text), or `paths`: files, folders, globs or "-"."""

    documents: Sequence[tuple[str, str]] = ()
    paths: Sequence[str] = ()
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    encoding: str | None = None
    raw: bool = False
    gitignore: bool = True

    @classmethod
    def of(cls, name: str, content: str | None, path: str | list[str] | None, **how: Any) -> Self:
        """From an operation's `content` and `path`. A glob in `how` may be one string or several."""
        how |= {key: _as_list(how[key]) for key in how.keys() & {"include", "exclude"}}
        return cls([] if content is None else [(name, content)], _as_list(path), **how)

    @cached_property
    def included(self) -> Callable[[str], bool]:
        """Whether `include` admits a source."""
        return glob_matcher(self.include) if self.include else lambda _: True

    @cached_property
    def excluded(self) -> Callable[[str], bool]:
        """Whether `exclude` rules a source out."""
        return glob_matcher(self.exclude) if self.exclude else lambda _: False

    @property
    def has_options(self) -> bool:
        """Whether it says how to read, and not only what."""
        return any([self.include, self.exclude, self.encoding, self.raw, not self.gitignore])

    def has_pipe(self, access: AllowedPaths) -> bool:
        """Whether one of the paths can be read only once."""
        paths = map(access.absolute, self.paths if access.allowed is None else ())
        existing = filter(os.path.exists, paths)
        is_piped = bool(access.stdin and STDIN in self.paths)
        return is_piped or not all(path.is_file() or path.is_dir() for path in existing)

    def find(
        self, access: AllowedPaths, store: Path, watched: dict[str, str]
    ) -> Iterator[FoundFile]:
        """Every file that the paths come to, and everything that they leave out.

        `watched` gets the folders and links that decide this.
        """
        walk = DirectoryWalk(self.included, self.excluded, self.gitignore, store, watched)
        for given in self.paths:
            if given == STDIN and access.stdin:
                yield FoundFile("stdin", STDIN, named=True)
                continue
            literal = os.path.lexists(access.absolute(given))
            paths = [given] if literal else alternatives(given)
            found = (
                item for path in paths for item in self._under(access.absolute(path), access, walk)
            )
            if (first := next(found, None)) is None:
                if literal or WILDCARD.search(given):
                    raise NotFoundError(
                        f"No file matches {given}{' and `include`' * bool(self.include)}."
                    )
                hint = " Text itself goes in `content`." * (len(given.split()) > 2)
                raise NotFoundError(f"There is no file {access.absolute(given)}.{hint}")
            yield first
            yield from found

    def _under(self, given: Path, access: AllowedPaths, walk: DirectoryWalk) -> Iterator[FoundFile]:
        path, glob = _split(given)
        allowed, source = access.check(path), _source(path, access)
        if not os.path.exists(allowed):  # noqa: PTH110 - Unlike Path's, it takes any name.
            walk.watched[str(allowed)] = companion_stamp(str(allowed))
            return
        # A pipe, such as /dev/fd/63, has no real path.
        real = allowed.resolve() if allowed.is_dir() or allowed.is_file() else allowed
        walk.watched[f"{path}{os.sep}."] = link_stamp(str(path))
        if real.is_dir():
            # A lone folder outside the project is the root of its files' names.
            lone = len(self.paths) == 1 and "{" not in self.paths[0] and Path(source).is_absolute()
            prefix = "" if lone or source == "." else f"{source.rstrip('/')}/"
            yield from walk.files(real, prefix, glob or ("**",))
        elif not glob:
            excluded = len(self.paths) > 1 and self.excluded(
                path.name if Path(source).is_absolute() else source
            )
            yield FoundFile(source, str(real), "excluded" if excluded else None, named=True)


def _as_list(value: str | Sequence[str] | None) -> Sequence[str]:
    """An argument that may be one string or several."""
    return [value] if isinstance(value, str) else value or []


def _split(path: Path) -> tuple[Path, tuple[str, ...]]:
    """A path as its fixed start, and the components of a glob. A name that exists is no glob."""
    for number, part in enumerate(path.parts):
        if WILDCARD.search(part) and not os.path.lexists(Path(*path.parts[: number + 1])):
            return Path(*path.parts[:number]), path.parts[number:]
    return path, ()


def _source(path: Path, access: AllowedPaths) -> str:
    """How results name a path: from the project or working folder, if it is inside."""
    plain, base = Path(os.path.normpath(path)), access.base or Path.cwd()
    return printable((plain.relative_to(base) if plain.is_relative_to(base) else plain).as_posix())
