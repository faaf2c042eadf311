"""A local classifier that saves model calls in a map with `accuracy`."""

from importlib import import_module

try:
    from rlm_core import Components, Guesses, Labelling, hookimpl
except ImportError as error:
    raise ImportError(
        "This plugin needs rlm-framework in the same environment, from the same release or a newer "
        f"one. That is not on PyPI: run `pip install .` in its clone. The cause: {error}"
    ) from error


async def cascade(labelling: Labelling, /) -> Guesses:
    """Train a local classifier on the model's labels, and use it once it passes a random audit.

    Whatever the data, the chance that a run returns guesses and overstates their agreement with the
    model is at most 5%. The bound is for all records together, so a rare label's count can be far
    off, and the classifier learns the model's mistakes too. If the texts are few or the labels
    cannot be learned, every record is asked about.
    """
    import asyncio  # noqa: PLC0415

    # Importing scikit-learn takes a second, during which the server must keep replying.
    await asyncio.to_thread(import_module, ".active_learning", __name__)
    from .active_learning import ActiveLearner  # noqa: PLC0415

    return await ActiveLearner(labelling).run()


@hookimpl
def rlm_labellers() -> Components:
    """Declare the cascade."""
    return {"cascade": cascade}
