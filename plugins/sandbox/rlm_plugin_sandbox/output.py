"""What a cell prints, in bounded memory."""

from typing import Any

from rlm_core import Execution

from .worker.protocol import TIMED_OUT

KILLED = f"TimeoutError: {TIMED_OUT} It had to be killed, so its variables are gone.\n"
_GAP = "\n…\n"


class _Stream:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._head = self._tail = ""
        self._count = 0

    def write(self, text: str) -> None:
        self._count += len(text)
        room = self._limit // 2 - len(self._head)
        self._head += text[:room]
        tail, keep = self._tail + text[room:], self._limit - self._limit // 2
        self._tail = tail[max(len(tail) - keep, 0) :]

    def kept(self) -> tuple[str, int]:
        if self._count <= self._limit:
            return self._head + self._tail, 0
        gap = _GAP if len(self._tail) > len(_GAP) else ""
        tail = self._tail[len(gap) :]
        return self._head + gap + tail, self._count - len(self._head) - len(tail)


class Output:
    """The start and the end of `stdout` and of `stderr`: at most `limit` characters of each."""

    def __init__(self, limit: int) -> None:
        self._streams = {"stdout": _Stream(limit), "stderr": _Stream(limit)}

    def write(self, stream: str, text: str) -> None:
        """Add to one of the two."""
        self._streams[stream].write(text)

    def to_execution(
        self, result: Any = None, error: str = "", *, timed_out: bool = False, lost: bool = False
    ) -> Execution:
        """The cell's outcome. It failed if there is an `error`, which then ends `stderr`."""
        if timed_out and not error:  # The code caught the interruption.
            error = f"TimeoutError: {TIMED_OUT}\n"
        self.write("stderr", error)
        (stdout, cut), (stderr, also) = (stream.kept() for stream in self._streams.values())
        return Execution(result, stdout, stderr, bool(error), timed_out, lost, cut + also)
