"""Keeping calls to llama-server within the memory that its slots may share."""

from typing import Any, NamedTuple

from rlm_core import Endpoint, Response

from .discovery import ServedModel

_OVERFLOW = "Context size has been exceeded"


class _Call(NamedTuple):
    """A call in flight, with the slot and the room that it was sent under, if any."""

    tokens: int
    slot: int | None
    room: int | None


class LlamaSlots:
    """Sends calls to fewer slots, once the server has shown that it lacks the room for them all.

    By default the slots share one KV cache, yet each reports all of it as its window, just as slots
    with a cache each do. Calls that together overflow it all fail, and the gateway tries them again.
    From then on, a call names one of the first few slots: as many as such calls fit in. The server
    queues the calls for a busy slot, whichever job or process they come from.
    """

    def __init__(self, served: ServedModel) -> None:
        self._count, self._window = served.slots or 1, served.window or 0
        # The server caps a slot's window at the model's. One below that is the whole cache.
        self._size_is_known = self._window < (served.trained_window or 0)
        self._room: int | None = None
        self._running: list[_Call] = []

    async def send(self, api: Endpoint, path: str, body: dict[str, Any], tokens: int) -> Response:
        """Send a call whose prompt and reply may take so many tokens."""
        largest = max([tokens, *(call.tokens for call in self._running)])
        room, slot = self._room, None
        if room is not None:
            usable = max(1, min(self._count, room // largest))
            slot = min(range(usable), key=[call.slot for call in self._running].count)
        # Beside calls from before the last change, an overflow says nothing of the present room.
        tests_room = all(call.room == room for call in self._running)
        self._running.append(call := _Call(tokens, slot, room))
        try:
            response = await api.send(path, body if slot is None else body | {"id_slot": slot})
        finally:
            self._running.remove(call)
        overflowed = response.status == 500 and _OVERFLOW in response.text
        if overflowed and tests_room and room == self._room:
            self._room = self._less_room(largest)
        return response

    def _less_room(self, largest: int) -> int:
        """What to allow after an overflow. Our count of tokens may be low, or others may be calling."""
        if self._room is not None:
            return self._room // 2
        # A little over half, so that slightly larger calls still get half of the slots.
        return max(self._window, 0 if self._size_is_known else largest * self._count * 5 // 8)
