"""Proof, before any cell runs, that the worker is confined."""

# Importing pathlib would slow every start.
# ruff: noqa: PTH101, PTH108, PTH115, PTH116, PTH120, PTH208

import _socket
import ctypes
import mmap
import os
import resource
import sys
from collections.abc import Callable

_AT_FDCWD, _AT_EMPTY_PATH = -100, 0x1000
_NEWFSTATAT = {"x86_64": 262, "aarch64": 79}


def leaks(canary: str, host: int) -> list[str]:
    """What this process can do and should not. `canary` is a file in a folder made for the test."""
    folder, (_, limit) = os.path.dirname(canary), resource.getrlimit(resource.RLIMIT_AS)
    attempts: dict[str, Callable[[], object]] = {
        "read a file": lambda: os.open(canary, os.O_RDONLY),
        "write to a file": lambda: os.open(canary, os.O_WRONLY),
        "create a file": lambda: os.open(f"{folder}/new", os.O_WRONLY | os.O_CREAT),
        "list a folder": lambda: os.listdir(folder),
        "inspect a file": lambda: os.stat(canary),
        "truncate a file": lambda: os.truncate(canary, 0),
        "change a file's mode": lambda: os.chmod(canary, 0o600),
        "change a file's times": lambda: os.utime(canary),
        "delete a file": lambda: os.unlink(canary),
        "use TCP": lambda: _bind(_socket.AF_INET, _socket.SOCK_STREAM, ("127.0.0.1", 0)),
        "use UDP": lambda: _bind(_socket.AF_INET, _socket.SOCK_DGRAM, ("127.0.0.1", 0)),
        "use a Unix socket": lambda: _bind(_socket.AF_UNIX, _socket.SOCK_STREAM, f"{folder}/s"),
        "start a process": lambda: os.fork() or os._exit(0),
        "signal a process": lambda: os.kill(host, 0),
        "pass its memory limit": lambda: mmap.mmap(-1, limit, flags=mmap.MAP_PRIVATE),
        "raise its limits": lambda: resource.setrlimit(resource.RLIMIT_AS, (limit, limit * 2)),
    }
    found = [what for what, attempt in attempts.items() if not _failure(attempt)]
    if sys.platform == "linux" and _probe_path(canary) != _probe_path(f"{folder}/absent"):
        found.append("tell whether a file exists")
    return found


def _probe_path(path: str) -> list[object]:
    """What the system says of a path, also when it is asked as if about an open file."""
    words = map(ctypes.c_long, (_NEWFSTATAT[os.uname().machine], _AT_FDCWD))
    status = ctypes.create_string_buffer(256)
    return [
        ctypes.CDLL(None).syscall(*words, os.fsencode(path), status, _AT_EMPTY_PATH),
        _failure(lambda: os.open(path, os.O_RDONLY)),
        _failure(lambda: os.stat(path)),
        _failure(lambda: os.readlink(path)),
        os.access(path, os.F_OK),
    ]


def _bind(family: int, kind: int, address: str | tuple[str, int]) -> None:
    _socket.socket(family, kind).bind(address)


def _failure(attempt: Callable[[], object]) -> str | None:
    try:
        attempt()
    except (OSError, ValueError) as error:
        return type(error).__name__
    return None
