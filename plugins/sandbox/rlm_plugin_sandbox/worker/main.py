"""A worker's life: confine itself, prove it, then run cells until the host goes."""

import importlib
import os
import resource
import sys

from . import importer, selftest
from .cells import Cells
from .host_pipes import HostPipes

if sys.platform == "darwin":
    from . import macos as system
else:
    from . import linux as system

_OVERHEAD = 16 << 20


def main() -> None:
    """Serve the host on the two descriptors that end the command line."""
    host = HostPipes(*map(int, sys.argv[-2:]))
    settings, parent = host.receive(), os.getppid()
    sys.path.pop()
    sys.argv[:] = [""]
    os.environ.clear()
    size, length = settings["size"], settings["length"]
    try:
        compiled = importer.prepare(host.module)
        allowance = system.address_space_used() + _OVERHEAD + settings["memory"]
        # A text that is not ASCII may be held at two and at four bytes a character at once.
        _limit(resource.RLIMIT_AS, allowance + (size if size == length else 6 * length))
        _limit(resource.RLIMIT_NOFILE, 64)
        _limit(resource.RLIMIT_CORE, 0)
        system.confine(compiled)
        if leaks := selftest.leaks(settings["canary"], parent):
            raise OSError(f"in its self-test the worker could still {', '.join(leaks)}")
        importlib.import_module("csv")  # The library must still be within reach.
    except (OSError, ValueError, ImportError) as error:
        host.send(["unsafe", f"Python cannot be confined here: {error}."])
        return

    def context() -> str:
        text = host.text(size)
        _limit(resource.RLIMIT_AS, allowance + sys.getsizeof(text))
        return text

    cells = Cells(host, settings["functions"], context)
    host.send(["ready"])
    while True:
        cells.run(host.receive()["code"])


def _limit(kind: int, limit: int) -> None:
    _, ceiling = resource.getrlimit(kind)
    limit = limit if ceiling == resource.RLIM_INFINITY else min(limit, ceiling)
    resource.setrlimit(kind, (limit, limit))
