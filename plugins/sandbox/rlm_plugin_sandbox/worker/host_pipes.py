"""The worker's way to the host, and the host's way to interrupt a cell."""

import codecs
import json
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .protocol import BLOCK, HEADER, MAX_BYTES, TIMED_OUT, TOO_LARGE, framed

# Named for tracebacks. It is no `Exception`, so that the code's own handlers let it through.
OutOfTime: type[BaseException] = type("TimeoutError", (BaseException,), {"__module__": "builtins"})


class HostPipes:
    """The two pipes. A signal raises `OutOfTime` while `interruptible`, but never in a message."""

    def __init__(self, requests: int, replies: int) -> None:
        self._requests = os.fdopen(requests, "rb")
        self._replies = os.fdopen(replies, "wb")
        self.interruptible = False

    def listen(self) -> None:
        """Take the host's signal from now on, whatever an earlier cell did with it."""
        signal.signal(signal.SIGALRM, self._interrupt)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])

    def send(self, message: list[Any]) -> None:
        """Send plain data. `ValueError` if it is too large."""
        data = framed(message)
        if len(data) > HEADER + MAX_BYTES:
            raise ValueError(TOO_LARGE)
        with self._exchange():
            self._replies.write(data)
            self._replies.flush()

    def receive(self) -> Any:
        """The next message."""
        with self._exchange():
            body = self._body()
        return json.loads(body)

    def module(self, name: str) -> bytes:
        """What the host has of a module of the standard library."""
        with self._exchange():
            self.send(["module", name[:100]])
            return self._body()

    def call(self, name: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
        """Have the host carry out one of its functions."""
        try:
            self.interruptible = False
            self.send(["call", name, args, kwargs])
            reply = self.receive()
        finally:
            self.interruptible = True
        if "value" in reply:
            return reply["value"]
        raise RuntimeError(reply["error"]) if reply else OutOfTime(TIMED_OUT)

    def text(self, size: int) -> str:
        """The context, which is `size` bytes long."""
        text, decoder = "", codecs.getincrementaldecoder("utf-8")()
        with self._exchange():
            self.send(["context"])
            for start in range(0, size, BLOCK):  # It grows in place, so there is one copy.
                text += decoder.decode(self._read(min(BLOCK, size - start)))
        return text

    @contextmanager
    def _exchange(self) -> Iterator[None]:
        before, self.interruptible = self.interruptible, False
        try:
            yield
        except MemoryError:  # Half a message cannot be taken back.
            os.write(2, b"MemoryError\n")
            os._exit(1)
        self.interruptible = before

    def _body(self) -> bytes:
        return self._read(int.from_bytes(self._read(HEADER)))

    def _read(self, size: int) -> bytes:
        data = self._requests.read(size)
        if len(data) < size:
            os._exit(0)
        return data

    def _interrupt(self, *_: object) -> None:
        if self.interruptible:
            raise OutOfTime(TIMED_OUT)
