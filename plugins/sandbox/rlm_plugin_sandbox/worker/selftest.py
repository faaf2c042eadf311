"""Proof, before any cell runs, that the worker is confined."""

# Importing pathlib would slow every start.
# ruff: noqa: PTH101, PTH108, PTH116, PTH120, PTH208

import _socket
import mmap
import os
import resource
from collections.abc import Callable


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
    return [what for what, attempt in attempts.items() if _succeeds(attempt)]


def _bind(family: int, kind: int, address: str | tuple[str, int]) -> None:
    _socket.socket(family, kind).bind(address)


def _succeeds(attempt: Callable[[], object]) -> bool:
    try:
        attempt()
    except (OSError, ValueError):
        return False
    return True
