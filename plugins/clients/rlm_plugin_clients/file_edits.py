"""Changing a file that belongs to someone else: all or nothing, and only our part of it."""

import codecs
import hashlib
import json
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from rlm_core import Action, SetupError, System

from .client_specs import env_folder

_TRIES = 5


@dataclass(frozen=True)
class Edit:
    """Our part of a file. `add` and `remove` map its text, and raise `ValueError` to refuse it.

    `remove` gives "" for a file that held nothing else.
    """

    path: Path
    what: str
    add: Callable[[str], str]
    remove: Callable[[str], str]


@dataclass(frozen=True)
class FileContent:
    """A file's bytes, or None if there is no file. Its text has no BOM, and LF for uniform CRLF."""

    data: bytes | None

    @classmethod
    def of(cls, path: Path) -> "FileContent":
        """Read a file."""
        if not path.exists():
            return cls(None)
        if not path.is_file():
            raise ValueError("it is not a regular file")
        return cls(path.read_bytes())

    @property
    def text(self) -> str:
        """Bytes that are not UTF-8 pass through unchanged."""
        text = (self.data or b"").decode("utf-8-sig", "surrogateescape")
        if "\0" in text:
            raise ValueError("it is UTF-16 or binary, and must be saved as UTF-8")
        return text.replace("\r\n", "\n") if self._crlf else text

    def with_text(self, text: str) -> "FileContent":
        """Another text, saved in the same way."""
        bom = codecs.BOM_UTF8 if (self.data or b"").startswith(codecs.BOM_UTF8) else b""
        text = text.replace("\n", "\r\n") if self._crlf else text
        return FileContent(bom + text.encode("utf-8", "surrogateescape"))

    @property
    def _crlf(self) -> bool:
        data = self.data or b""
        return 0 < data.count(b"\r\n") == data.count(b"\n")


@contextmanager
def file_errors(path: Path) -> Iterator[None]:
    """Report a file that cannot be read or understood, by its name."""
    try:
        yield
    except (OSError, ValueError, RecursionError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise SetupError(f"Cannot use {path}: {cause}. Fix the file, then try again.") from None


def mentions_rlm(path: Path) -> bool:
    """Whether a file could hold anything of ours."""
    with file_errors(path):
        return path.is_file() and b"rlm" in path.read_bytes()


def edit_action(system: System, edit: Edit, *, remove: bool) -> Action:
    """The step that makes an edit. It starts from the file as it is by then."""
    receipts = env_folder(system, "XDG_STATE_HOME", ".local/state") / "rlm/clients"
    change = _Change(edit, remove, receipts / f"{_digest(os.path.realpath(edit.path))}.json")
    before, after = change.before_and_after()
    if before == after:
        return Action(f"{edit.path} {'does not have' if remove else 'already has'} {edit.what}")
    with file_errors(edit.path):
        _check_writable(edit.path)
    title = f"Remove {edit.what} from" if remove else f"Write {edit.what} to"
    return Action(f"{title} {edit.path}", lambda _: change.apply())


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogateescape")).hexdigest()[:32]


def _common_prefix_length(one: str, other: str) -> int:
    """The length of the start that two texts have in common."""
    return len(os.path.commonprefix([one, other]))  # noqa: RUF071 - These are not paths.


def _check_writable(path: Path) -> None:
    target = Path(os.path.realpath(path))
    if target.is_symlink():
        raise ValueError("its symbolic links form a loop")
    if target.exists() and not target.stat().st_mode & stat.S_IWUSR:
        raise ValueError("it is read-only")
    parent = next(parent for parent in target.parents if parent.exists())
    if not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise ValueError(f"{parent} is not a folder that can be written to")


@dataclass(frozen=True)
class _Change:
    """An edit in one direction.

    Removing our part also removes the tables, or the file, that this empties. Where those were
    there before and already empty, a receipt keeps the few characters that put them back.
    """

    edit: Edit
    remove: bool
    receipt: Path

    def before_and_after(self) -> tuple[FileContent, FileContent]:
        with file_errors(self.edit.path):
            before = FileContent.of(self.edit.path)
            old = before.text
            new = self.edit.remove(old) if self.remove else self.edit.add(old)
        if new == old:
            return before, before
        if self.remove and (restored := self._restored(new)) is not None:
            return before, before.with_text(restored)
        if not new and not self.edit.path.is_symlink():
            return before, FileContent(None)
        empty = "{}\n" if ".json" in self.edit.path.suffix else ""
        return before, before.with_text(new or empty)

    def apply(self) -> None:
        for _ in range(_TRIES):
            before, after = self.before_and_after()
            if before == after:
                return
            if not self.remove:
                self._save_receipt(before, after)
            if _replace(Path(os.path.realpath(self.edit.path)), before, after):
                if self.remove:
                    self.receipt.unlink(missing_ok=True)
                return
        raise SetupError("The file keeps changing. Close the client, then try again.")

    def _save_receipt(self, before: FileContent, after: FileContent) -> None:
        old = before.text
        if self.edit.remove(old) != old:  # An update: the first receipt still holds.
            return
        self.receipt.unlink(missing_ok=True)
        left = self.edit.remove(after.text)
        if before.data is not None and (left != old or not left):
            head = _common_prefix_length(old, left)
            tail = _common_prefix_length(old[head:][::-1], left[head:][::-1])
            patch = [_digest(left), head, len(left) - tail, old[head : len(old) - tail]]
            _replace(self.receipt, FileContent(None), FileContent(json.dumps(patch).encode()))

    def _restored(self, left: str) -> str | None:
        with suppress(OSError, ValueError):
            digest, start, end, fragment = json.loads(self.receipt.read_bytes())
            if digest == _digest(left):
                return f"{left[:start]}{fragment}{left[end:]}"
        return None


def _replace(target: Path, before: FileContent, after: FileContent) -> bool:
    """Put `after` in place, unless the file has stopped holding `before`."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".rlm-", dir=target.parent) as scratch:
        new = Path(scratch, "new")
        with new.open("wb") as file:
            file.write(after.data or b"")
            file.flush()
            os.fsync(file.fileno())
        if before.data is not None:
            shutil.copymode(target, new)
            with suppress(AttributeError, PermissionError):  # Windows has no chown.
                os.chown(new, target.stat().st_uid, target.stat().st_gid)
        elif target.suffix in (".json", ".toml"):  # Clients go on to keep keys in these.
            new.chmod(0o600)
        if FileContent.of(target) != before:
            return False
        if after.data is not None:
            new.replace(target)
            return True
    target.unlink()
    if target.parent.name == "rlm":  # A skill's own folder.
        with suppress(OSError):
            target.parent.rmdir()
    return True
