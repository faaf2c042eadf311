"""Putting one prompt to many pieces of text, and accounting for every one of them."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import ModelError, ProviderError, RLMError, TooLongError
from ..text.corpus import Corpus, Span
from ..text.tokens import cut_before, pack
from .gateway import Brake, Gateway
from .prompts import Prompt, render
from .replies import Completion

_SMALLEST_PIECE = 200


@dataclass(frozen=True)
class Reading:
    """What came of showing some spans to the model. With neither field set, they were skipped."""

    spans: Sequence[Span]
    completion: Completion | None = None
    error: ModelError | None = None


async def read_pieces(
    gateway: Gateway,
    brake: Brake,
    prompt: Prompt,
    pieces: Sequence[Sequence[Span]],
    on_done: Callable[[int, list[Reading]], None],
) -> list[list[Reading]]:
    """The readings of each piece: one, or several if it had to be split to fit.

    A failure that would repeat on every piece pulls the brake, and the rest are skipped.
    """
    readings = [[Reading(piece)] for piece in pieces]
    queue = iter(enumerate(pieces))

    async def work() -> None:
        for number, piece in queue:
            if brake.reason:
                return
            readings[number] = await _read(gateway, brake, prompt, piece)
            on_done(number, readings[number])

    await asyncio.gather(*(work() for _ in range(min(len(pieces), 2 * gateway.throttle.most))))
    return readings


async def _read(
    gateway: Gateway, brake: Brake, prompt: Prompt, spans: Sequence[Span]
) -> list[Reading]:
    size, room = sum(span.size for span in spans), prompt.room(gateway.model.window)
    if size > room * 16 and len(parts := list(pack(spans, room))) > 1:
        return await _read_parts(gateway, brake, prompt, parts)
    try:
        return [Reading(spans, await gateway.complete(prompt.about(render(spans))))]
    except TooLongError as error:
        if size <= _SMALLEST_PIECE:
            brake.pull(error)
            return [Reading(spans, error=error)]
        parts = list(pack(spans, room))
        return await _read_parts(gateway, brake, prompt, parts if parts[1:] else _halves(spans))
    except RLMError as error:
        if isinstance(error, ProviderError) or not isinstance(error, ModelError):
            brake.pull(error)
            return [Reading(spans)]
        return [Reading(spans, error=error)]


async def _read_parts(
    gateway: Gateway, brake: Brake, prompt: Prompt, parts: Sequence[Sequence[Span]]
) -> list[Reading]:
    nested = await read_pieces(gateway, brake, prompt, parts, lambda *_: None)
    return [reading for readings in nested for reading in readings]


def _halves(spans: Sequence[Span]) -> list[list[Span]]:
    if len(spans) > 1:
        return [list(spans[: len(spans) // 2]), list(spans[len(spans) // 2 :])]
    (span,) = spans
    head = cut_before(span, span.size * 3 // 5)
    return [[head], [span.cut(head.end, span.end)]]


def coverage(total: int, read: int, failed: int, unit: str) -> dict[str, Any]:
    """The account that every model-backed result carries."""
    skipped = total - read - failed
    return {"total": total, "read": read, "failed": failed, "skipped": skipped, "unit": unit}


def character_coverage(corpus: Corpus, readings: Sequence[Reading]) -> dict[str, Any]:
    """How much of a corpus the model read. Text that was read twice counts once."""
    read = _characters(s for r in readings if r.completion for s in r.spans)
    tried = _characters(s for r in readings if r.completion or r.error for s in r.spans)
    return coverage(_characters([corpus.whole]), read, tried - read, "characters")


def _characters(spans: Iterable[Span]) -> int:
    total = done = 0
    for span in sorted(spans, key=lambda span: span.start):
        total += sum(part.length for part in span.cut(done, span.end).parts())
        done = max(done, span.end)
    return total
