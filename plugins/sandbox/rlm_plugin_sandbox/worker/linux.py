"""Confinement on Linux: no privileges, no system call that takes a path, and Landlock behind that."""

# Importing pathlib would slow every start.
# ruff: noqa: PTH123

import ctypes
import os
import struct
import sys

from . import seccomp

_LIBC = ctypes.CDLL(None, use_errno=True)
_CREATE_RULESET, _RESTRICT_SELF = 444, 446
_FILE_RIGHTS = {1: 13, 2: 14, 3: 15, 4: 15}  # How many each version of Landlock has; later, 16.
_SET_DUMPABLE, _SET_SECCOMP, _NO_NEW_PRIVS = 4, 22, 38


def address_space_used() -> int:
    """The bytes of address space in use."""
    with open("/proc/self/statm", "rb") as sizes:
        return int(sizes.read().split()[0]) * os.sysconf("SC_PAGE_SIZE")


def confine(_compiled: list[str], /) -> None:
    """Leave this process only its memory and its pipes. `OSError` if the kernel cannot."""
    machine = os.uname().machine
    if machine not in seccomp.MACHINES or sys.maxsize < 1 << 32:
        raise OSError(
            f"only 64-bit Python on x86_64 and aarch64 is supported, and this is {machine}"
        )
    _call("prctl", "prctl", _NO_NEW_PRIVS, 1, 0, 0, 0)
    _call("prctl", "prctl", _SET_DUMPABLE, 0, 0, 0, 0)  # A crash must not put the text on disk.
    _landlock()
    _call("dropping capabilities", "capset", struct.pack("Ii", 0x20080522, 0), bytes(24))
    program = seccomp.program(machine)
    code = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(code))
    _call("seccomp", "prctl", _SET_SECCOMP, 2, header, 0, 0)


def _landlock() -> None:
    version = _call("Landlock (Linux 5.13 or later)", "syscall", _CREATE_RULESET, 0, 0, 1)
    handled = struct.pack("Q", (1 << _FILE_RIGHTS.get(version, 16)) - 1)
    rules = _call("Landlock", "syscall", _CREATE_RULESET, handled, len(handled), 0)
    _call("Landlock", "syscall", _RESTRICT_SELF, rules, 0)
    os.close(rules)


def _call(purpose: str, function: str, *arguments: int | bytes) -> int:
    words = (ctypes.c_long(a) if isinstance(a, int) else a for a in arguments)
    outcome: int = getattr(_LIBC, function)(*words)
    if outcome < 0:
        raise OSError(f"{purpose} is not available ({os.strerror(ctypes.get_errno())})")
    return outcome
