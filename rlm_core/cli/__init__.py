"""The `rlm` command."""

import os
from collections.abc import Sequence

from .startup import gc_paused


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and give its exit status."""
    # Or pydantic would look through every installed package for observers of what it validates.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # Or importing numpy would leave a thread spinning on each other core, for 2**28 cycles.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    with gc_paused():
        from .commands import run  # noqa: PLC0415 - This import is most of a command's start.
    return run(argv)
