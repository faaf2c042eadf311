"""The process in which untrusted patterns and queries run. It imports nothing from rlm."""

import faulthandler
import marshal
import re
import sys
import time
from functools import cache, lru_cache
from importlib.util import module_from_spec, spec_from_file_location
from re import _compiler, _constants as op, _parser  # type: ignore[attr-defined]
from typing import Any

_REARM_SECONDS = 0.02  # Setting the watchdog starts a thread, so quick calls share one.
# Once glibc has freed a block of this size, it reuses smaller ones instead of asking the kernel each time.
bytes(8 << 20)


@lru_cache(maxsize=16)
def compile_pattern(text: str, flags: int) -> Any:
    """As `re.compile`, but also right before Python 3.11.5."""
    tree = _parser.parse(text, flags)
    _make_possessive_bodies_atomic(tree)
    return _compiler.compile(tree, flags)


def _make_possessive_bodies_atomic(node: Any) -> None:
    """Make each group under a possessive quantifier atomic. It means the same, and 3.11.2 needs it."""
    for child in node:
        if isinstance(child, tuple | list | _parser.SubPattern):
            _make_possessive_bodies_atomic(child)
    if node and node[0] is op.POSSESSIVE_REPEAT and not _compiler._simple(body := node[1][2]):
        body.data = [(op.ATOMIC_GROUP, _parser.SubPattern(body.state, body.data))]


@cache
def _load(path: str) -> Any:
    """A module, without the packages above it."""
    spec: Any = spec_from_file_location(re.sub(r"\W", "_", path), path)
    sys.modules[spec.name] = module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _perform(
    path: str, name: str, pattern: tuple[str, int] | None, left: float, calls: Any
) -> list[Any]:
    function, first = getattr(_load(path), name), [compile_pattern(*pattern)] if pattern else []
    deadline, results, armed_at, armed_for = time.monotonic() + left, [], 0.0, 0.0
    for seconds, arguments in calls:
        if (now := time.monotonic()) - armed_at > _REARM_SECONDS or seconds != armed_for:
            # This watchdog needs no GIL, so it ends the process even inside `re`, and even if the
            # parent is gone.
            faulthandler.dump_traceback_later(max(min(seconds, deadline - now), 1e-3), exit=True)
            armed_at, armed_for = now, seconds
        results.append(function(*first, *arguments))
    return results


if __name__ == "__main__":
    sys.path += sys.argv[1:]
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        try:
            reply: Any = _perform(*marshal.loads(marshal.load(sys.stdin.buffer)))
        except Exception as error:
            reply = f"{type(error).__name__}: {error}"
        faulthandler.cancel_dump_traceback_later()
        marshal.dump(marshal.dumps(reply), sys.stdout.buffer)
        sys.stdout.buffer.flush()
