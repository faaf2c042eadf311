"""Confinement on macOS, by Seatbelt."""

import ctypes
import json
import os
import struct

_SYSTEM = ctypes.CDLL(None)
_TASK_INFO, _TASK_INFO_SIZE = 4, 96
_PROFILE = """
(version 1)
(deny default)
(deny process-info*)
(allow process-info-pidinfo (target self))
(allow sysctl-read (sysctl-name-prefix "hw."))
(allow file-read* file-map-executable {paths})
"""


def address_space_used() -> int:
    """The bytes of address space in use."""
    info = ctypes.create_string_buffer(_TASK_INFO_SIZE)
    if _SYSTEM.proc_pidinfo(os.getpid(), _TASK_INFO, ctypes.c_uint64(0), info, len(info)) <= 0:
        raise OSError("the size of the process is not available")
    return int(struct.unpack_from("Q", info)[0])


def confine(readable: list[str]) -> None:
    """Leave this process only the right to read those paths. `OSError` if the system cannot."""
    quoted = (json.dumps(os.path.realpath(path), ensure_ascii=False) for path in readable)
    profile = _PROFILE.format(paths=" ".join(f"(subpath {path})" for path in quoted))
    reason = ctypes.c_char_p()
    if _SYSTEM.sandbox_init(profile.encode(), ctypes.c_uint64(0), ctypes.byref(reason)):
        raise OSError(f"Seatbelt is not available ({(reason.value or b'').decode()})")
