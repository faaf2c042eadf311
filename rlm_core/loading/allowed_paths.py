"""Which paths a caller may read and write."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

from ..cancellation import refuse_change_if_cancelled
from ..errors import AccessError, InputError, StoreError
from ..project import is_too_wide
from ..settings import Settings


@dataclass(frozen=True)
class AllowedPaths:
    """Relative paths start at `base`. With `allowed` as None, every path may be read."""

    base: Path | None = None
    allowed: tuple[Path, ...] | None = None
    stdin: IO[bytes] | None = None

    @classmethod
    def confined(cls, settings: Settings, project: Path) -> Self:
        """For a caller other than the user: the project's folder, and those that the user named."""
        implied = () if is_too_wide(project) else (project,)
        return cls(project, (*implied, *settings.allowed_dirs))

    @property
    def piped(self) -> bool:
        """Whether standard input is the caller's, and not a terminal."""
        return self.stdin is not None and not self.stdin.isatty()

    def absolute(self, given: str) -> Path:
        """A caller's path, made absolute, with its symbolic links still in it."""
        if not given or "\0" in given:
            raise InputError("A path must not be empty or hold a NUL character.")
        return (self.base or Path.cwd()) / os.path.expanduser(given)  # noqa: PTH111

    def check(self, path: Path) -> Path:
        """The path to open, once it is known to lead to an allowed place."""
        if self.allowed is None:
            return path
        real = Path(os.path.realpath(path))
        if any(real.is_relative_to(folder) for folder in self.allowed):
            return real
        link = " through a symbolic link" if real != Path(os.path.normpath(path)) else ""
        folders = (
            ", ".join(map(str, self.allowed)) or "none; / and the home folder never are by default"
        )
        raise AccessError(
            f"{path} leads outside the allowed folders{link} (allowed: {folders}). To allow one, "
            f"the user adds it to RLM_ALLOWED_DIRS (separated by '{os.pathsep}') in the server's "
            "environment and restarts the server."
        )

    @contextmanager
    def creating(self, given: str) -> Iterator[IO[bytes]]:
        """A new file for the caller, which appears whole or not at all. Nothing is ever overwritten."""
        target = self.check(self.absolute(given))
        if given.endswith(("/", os.sep)) or not os.path.isdir(target.parent):  # noqa: PTH112
            raise InputError(f"{given} must name a file in a folder that exists.")
        inside = [target.relative_to(f) for f in self.allowed or () if target.is_relative_to(f)]
        if inside and all(any(part.startswith(".") for part in rest.parts) for rest in inside):
            raise AccessError(
                f"{given} is hidden, or in a hidden folder, where settings and hooks live. Choose another."
            )
        try:
            if os.path.lexists(target):
                raise FileExistsError
            with tempfile.TemporaryDirectory(prefix=".rlm-", dir=target.parent) as folder:
                with Path(folder, "new").open("wb") as file:
                    yield file
                refuse_change_if_cancelled()
                target.touch(exist_ok=False)
                Path(folder, "new").replace(target)
        except FileExistsError:
            raise InputError(
                f"{given} exists, and is never overwritten. Choose another path."
            ) from None
        except OSError as error:
            raise StoreError(f"Cannot write {given}: {error.strerror}.") from None
