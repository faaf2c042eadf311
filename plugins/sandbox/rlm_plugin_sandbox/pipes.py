"""The host's ends of a CPython worker's pipes. Nothing here waits past its deadline."""

import codecs
import fcntl
import json
import os
import select
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from .worker.protocol import BLOCK, HEADER, MAX_BYTES


class BrokenWorkerError(Exception):
    """The worker ended or broke the protocol. The message continues "The worker ..."."""


class Pipes:
    """Messages both ways, and the worker's output.

    `worker_ends` has the worker's ends: requests, replies, standard output and standard error.
    """

    def __init__(self, printed: Callable[[str, str], None]) -> None:
        requests, self._out = os.pipe()
        (self._in, replies), (out, stdout), (err, stderr) = os.pipe(), os.pipe(), os.pipe()
        self.worker_ends = (requests, replies, stdout, stderr)
        self._host_ends = (self._out, self._in, out, err)
        decoder = codecs.getincrementaldecoder("utf-8")
        self._streams = {out: ("stdout", decoder("replace")), err: ("stderr", decoder("replace"))}
        self._printed = printed
        self._unsent = memoryview(b"")
        self._received = bytearray()
        for descriptor in self._host_ends:
            os.set_blocking(descriptor, False)
        if sys.platform == "linux":
            with suppress(PermissionError):  # Past the user's quota, it is only slower.
                fcntl.fcntl(self._out, fcntl.F_SETPIPE_SZ, BLOCK)

    def send(self, data: bytes | memoryview) -> None:
        """Queue bytes, which go out during `receive`."""
        if self._unsent:
            raise BrokenWorkerError("did not read what it was sent")
        self._unsent = memoryview(data)

    def receive(self, deadline: float) -> list[Any] | None:
        """The next message, or None once the deadline has passed."""
        while (body := self._body()) is None:
            if (left := deadline - time.monotonic()) <= 0:
                return None
            self._write()
            poll = select.poll()
            for descriptor in (self._in, *self._streams):
                poll.register(descriptor, select.POLLIN)
            if self._unsent:
                poll.register(self._out, select.POLLOUT)
            for descriptor, _ in poll.poll(min(left, 60) * 1000):
                if descriptor == self._in:
                    self._read()
                elif descriptor in self._streams:
                    self._print(descriptor)
        return _parsed(body)

    def drain(self) -> None:
        """Take the output that is still in the pipes, each of which holds less than a block."""
        for descriptor in list(self._streams):
            with suppress(BlockingIOError):
                self._print(descriptor)

    def close(self) -> None:
        """Close the host's ends."""
        self._unsent.release()
        for descriptor in self._host_ends:
            os.close(descriptor)

    def _write(self) -> None:
        try:
            if self._unsent:
                sent = os.write(self._out, self._unsent[:BLOCK])
                self._unsent = self._unsent[sent:] or memoryview(b"")  # Lets go of the corpus.
        except BlockingIOError:
            return
        except BrokenPipeError:
            raise BrokenWorkerError("ended") from None

    def _read(self) -> None:
        if not (data := os.read(self._in, 1 << 16)):
            raise BrokenWorkerError("ended")
        self._received += data

    def _print(self, descriptor: int) -> None:
        name, decoder = self._streams[descriptor]
        if data := os.read(descriptor, BLOCK):
            self._printed(name, decoder.decode(data))
        else:
            del self._streams[descriptor]

    def _body(self) -> bytearray | None:
        if len(self._received) < HEADER:
            return None
        size = int.from_bytes(self._received[:HEADER])
        if size > MAX_BYTES:
            raise BrokenWorkerError("sent a message that is too large")
        if len(self._received) < HEADER + size:
            return None
        body, self._received = self._received, self._received[HEADER + size :]
        return body[HEADER : HEADER + size]


def _parsed(body: bytearray) -> list[Any]:
    try:
        message = from_json(body)  # Unlike `json.loads`, it limits depth and refuses surrogates.
        json.dumps(message, allow_nan=False)  # Even 1e999 is read as infinity.
    except ValueError:
        raise BrokenWorkerError("sent a message that is not plain JSON") from None
    if not isinstance(message, list):
        raise BrokenWorkerError("sent an unknown kind of message")
    return message
