"""The `rlm` command."""

from collections.abc import Sequence

from .startup import gc_paused


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and give its exit status."""
    with gc_paused():
        from .commands import run  # noqa: PLC0415 - This import is most of a command's start.
    return run(argv)
