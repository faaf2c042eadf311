"""A local classifier that saves model calls in a map with `accuracy`."""

import asyncio
from collections.abc import Callable
from importlib import import_module

from rlm_core import Guesses, Labelling, hookimpl


async def cascade(labelling: Labelling, /) -> Guesses:
    """Learn from the model's labels, and guess the rest once a random audit allows it."""
    # Importing scikit-learn takes a second, during which the server must keep replying.
    await asyncio.to_thread(import_module, ".rounds", __name__)
    from .rounds import Rounds  # noqa: PLC0415

    return await Rounds(labelling).run()


@hookimpl
def rlm_labellers() -> dict[str, Callable[..., object]]:
    """Declare the cascade."""
    return {"cascade": cascade}
