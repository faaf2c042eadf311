"""Making many model calls at once, and accounting for every one of them."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import length_hint
from typing import Any, TypeVar

from ..errors import BudgetError, ModelError, ProviderError, RLMError, TooLongError
from ..text.corpus import Span
from ..text.tokens import cut_before, pack
from .deferred import RepliesPending
from .gateway import Gateway
from .prompts import Prompt, render
from .provider import Request
from .replies import Completion

Piece = Sequence[Span]
Label = dict[str, Any]

_T = TypeVar("_T")
_SMALLEST_PIECE = 200


async def fan_out(
    gateway: Gateway,
    items: Iterable[_T],
    ask: Callable[[_T], Awaitable[object]],
    on_error: Callable[[_T, ModelError], object],
) -> None:
    """Await `ask` for each item, as many at once as the model can use; see `Run.fan_out`."""
    queue, cancellation = iter(items), gateway.cancellation
    waiting, spent = False, None

    async def work() -> None:
        nonlocal waiting, spent
        for item in queue:
            if cancellation.reason:
                return
            try:
                await ask(item)
            except RepliesPending:
                waiting = True
            except RLMError as error:
                if isinstance(error, ModelError) and not isinstance(error, ProviderError):
                    on_error(item, error)
                elif isinstance(error, BudgetError) and gateway.model.deferred:
                    spent = error  # Later items may have replies that are paid for.
                else:  # Every other call would fail in the same way.
                    cancellation.cancel(error)
            await asyncio.sleep(0)  # Cached replies never wait, and must not starve other tasks.

    most = 2 * gateway.sender.throttle.most
    await asyncio.gather(*(work() for _ in range(min(length_hint(queue, most), most))))
    if waiting and not cancellation.reason:
        raise RepliesPending
    if spent:
        cancellation.cancel(spent)


@dataclass(frozen=True)
class Reading:
    """What came of showing some spans to the model. With neither field set, they were skipped."""

    spans: Piece
    completion: Completion | None = None
    error: RLMError | None = None


@dataclass(frozen=True)
class PieceReader:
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
        """The readings of each piece. Once the run has been stopped, the rest are skipped."""
        readings = [[Reading(piece)] for piece in pieces]

        def finish(number: int, outcome: list[Reading]) -> None:
            readings[number] = outcome
            if any(reading.completion or reading.error for reading in outcome):
                on_done()

        async def ask(number: int) -> None:
            finish(number, await self._read(pieces[number], label(number)))

        def on_error(number: int, error: ModelError) -> None:
            finish(number, [Reading(pieces[number], error=error)])

        await fan_out(self.gateway, range(len(pieces)), ask, on_error)
        return readings

    async def _read(self, piece: Piece, label: Label) -> list[Reading]:
        small = _size(piece) <= _SMALLEST_PIECE
        try:
            if request := self._about(piece) if small else self._request(piece):
                reply = await self.gateway.complete(request, label | read_ranges(piece))
                return [Reading(piece, reply)]
        except TooLongError as error:
            if small:  # If not even this fits, no other piece will.
                self.gateway.cancellation.cancel(error)
                raise
        nested = await self.read(self._parts(piece), lambda _: label, lambda: None)
        return [reading for readings in nested for reading in readings]

    def _about(self, piece: Piece) -> Request:
        return self.prompt.about(render(piece, show=self.prompt.show))

    def _request(self, piece: Piece) -> Request | None:
        if _size(piece) > self.gateway.window * 16:
            return None
        request = self._about(piece)
        return request if self.gateway.fits(request) else None

    def _parts(self, piece: Piece) -> Sequence[Piece]:
        if (parts := list(pack(piece, self.prompt.room(self.gateway.window))))[1:]:
            return parts
        spans = [part for span in piece for part in span.parts()]
        if spans[1:]:
            return [spans[: len(spans) // 2], spans[len(spans) // 2 :]]
        head = cut_before(spans[0], spans[0].size * 3 // 5)
        return [[head], [spans[0].cut(head.end, spans[0].end)]]


def read_ranges(spans: Piece) -> Label:
    """What a trace keeps of the stored text that a call read: its byte ranges."""
    return {"read": [span[1:] for span in spans if span.corpus.path]} if spans else {}


def _size(piece: Piece) -> int:
    return sum(span.size for span in piece)
