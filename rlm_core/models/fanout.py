"""Putting one prompt to many pieces of text, and accounting for every one of them."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import RLMError, TooLongError
from ..text.corpus import Corpus, Span
from ..text.tokens import cut_before, pack
from .gateway import Gateway
from .prompts import Prompt, render
from .provider import Request
from .replies import Completion

Piece = Sequence[Span]
Label = dict[str, Any]

_SMALLEST_PIECE = 200


@dataclass(frozen=True)
class Reading:
    """What came of showing some spans to the model. With neither field set, they were skipped."""

    spans: Piece
    completion: Completion | None = None
    error: RLMError | None = None


@dataclass(frozen=True)
class Reader:
    """One prompt on its way through the gateway. A piece that does not fit is read in parts."""

    gateway: Gateway
    prompt: Prompt

    def requests(self, piece: Piece) -> Iterator[Request]:
        """What reading a piece would send, unless the provider finds some of it too long."""
        if request := self._request(piece):
            yield request
        elif _size(piece) > _SMALLEST_PIECE:
            for part in self._parts(piece):
                yield from self.requests(part)

    async def read(
        self, pieces: Sequence[Piece], label: Callable[[int], Label], on_done: Callable[[], None]
    ) -> list[list[Reading]]:
        """The readings of each piece. A failure that all would meet stops the run; the rest are skipped."""
        readings = [[Reading(piece)] for piece in pieces]
        queue, brake = iter(enumerate(pieces)), self.gateway.brake

        async def work() -> None:
            for number, piece in queue:
                if brake.reason:
                    return
                readings[number] = await self._read(piece, label(number))
                if any(reading.completion or reading.error for reading in readings[number]):
                    on_done()
                await asyncio.sleep(
                    0
                )  # Cached replies never wait, and must not starve the heartbeat.

        workers = min(len(pieces), 2 * self.gateway.line.throttle.most)
        await asyncio.gather(*(work() for _ in range(workers)))
        return readings

    async def _read(self, piece: Piece, label: Label) -> list[Reading]:
        small = _size(piece) <= _SMALLEST_PIECE
        try:
            if request := self.prompt.about(render(piece)) if small else self._request(piece):
                return [Reading(piece, await self.gateway.complete(request, label | marks(piece)))]
        except TooLongError as error:
            if small:
                self.gateway.brake.pull(error)
                return [Reading(piece, error=error)]
        except RLMError as error:
            if self.gateway.brake.pull_if_fatal(error):
                return [Reading(piece)]
            return [Reading(piece, error=error)]
        nested = await self.read(self._parts(piece), lambda _: label, lambda: None)
        return [reading for readings in nested for reading in readings]

    def _request(self, piece: Piece) -> Request | None:
        if _size(piece) > self.gateway.window * 16:
            return None
        request = self.prompt.about(render(piece))
        return request if self.gateway.fits(request) else None

    def _parts(self, piece: Piece) -> Sequence[Piece]:
        if (parts := list(pack(piece, self.prompt.room(self.gateway.window))))[1:]:
            return parts
        spans = [part for span in piece for part in span.parts()]
        if spans[1:]:
            return [spans[: len(spans) // 2], spans[len(spans) // 2 :]]
        head = cut_before(spans[0], spans[0].size * 3 // 5)
        return [[head], [spans[0].cut(head.end, spans[0].end)]]


def marks(spans: Piece) -> Label:
    """What a trace keeps of the stored text that a call read: its byte ranges."""
    return {"read": [span[1:] for span in spans if span.corpus.path]} if spans else {}


def _size(piece: Piece) -> int:
    return sum(span.size for span in piece)


def coverage(total: int, read: int, failed: int, unit: str) -> dict[str, Any]:
    """The account that every model-backed result carries."""
    skipped = total - read - failed
    return {"total": total, "read": read, "failed": failed, "skipped": skipped, "unit": unit}


def chunk_coverage(pieces: Sequence[Sequence[Reading]]) -> dict[str, Any]:
    """A chunk counts as read only if all of its parts were."""
    read = sum(all(reading.completion for reading in readings) for readings in pieces)
    failed = sum(any(reading.error for reading in readings) for readings in pieces)
    return coverage(len(pieces), read, failed, "chunks")


def character_coverage(corpus: Corpus, readings: Sequence[Reading]) -> dict[str, Any]:
    """How much of a corpus the model read. Text that was read twice counts once."""
    own = [r for r in readings if r.spans and r.spans[0].corpus.data is corpus.data]
    read = _characters(s for r in own if r.completion for s in r.spans)
    tried = _characters(s for r in own if r.completion or r.error for s in r.spans)
    return coverage(_characters([corpus.whole]), read, tried - read, "characters")


def _characters(spans: Iterable[Span]) -> int:
    total = done = 0
    for span in sorted(spans, key=lambda span: span.start):
        total += sum(part.length for part in span.cut(done, span.end).parts())
        done = max(done, span.end)
    return total
