"""Having a model combine notes into one, as a tree, so that no prompt outgrows the window."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol, TypeVar

from ..errors import RLMError, TooLongError
from ..jobs.run import Run
from ..models.deferred import RepliesPending
from ..models.prompts import Prompt
from ..models.replies import Completion
from ..text.tokens import count_tokens
from .size_limited_groups import grouped

_MOST_TOKENS = 16_000


class _Note(Protocol):
    @property
    def text(self) -> str: ...


_N = TypeVar("_N", bound=_Note)
_T = TypeVar("_T")


async def gather(*work: Awaitable[_T]) -> list[_T]:
    """As `asyncio.gather`, but every part gets to queue its requests before the job waits."""
    tasks = [asyncio.ensure_future(part) for part in work]
    try:
        return await asyncio.gather(*tasks)
    except RepliesPending:
        await asyncio.wait(tasks)
        raise


async def combine(
    run: Run, prompt: Prompt, notes: Sequence[_N], note_of: Callable[[Sequence[_N], Completion], _N]
) -> _N:
    """One note from several, each with a `text`. `note_of` makes one from a group and its reply.

    Where the model fails, the reply is the group's texts as they stand, and the run is partial.
    """

    async def merge(group: Sequence[_N]) -> _N:
        if len(group) == 1:
            return group[0]
        listed = "\n\n".join(f"Note {number}: {note.text}" for number, note in enumerate(group, 1))
        try:
            return note_of(group, await run.complete(prompt.about(listed), "combine"))
        except RLMError as error:
            if not isinstance(error, TooLongError) or len(group) == 2:
                run.mark_partial(error)
                return note_of(group, Completion("\n\n".join(note.text for note in group)))
        middle = len(group) // 2
        return await merge(await gather(merge(group[:middle]), merge(group[middle:])))

    room = min(run.room(prompt), _MOST_TOKENS)
    while len(notes) > 1:
        groups = list(grouped(notes, room, lambda n: count_tokens(n.text) + 6, lambda n: n.text))
        if len(groups) == len(notes):  # Every level must be smaller than the last.
            groups = [list(notes[n : n + 2]) for n in range(0, len(notes), 2)]
        notes = await gather(*map(merge, groups))
    return notes[0]
