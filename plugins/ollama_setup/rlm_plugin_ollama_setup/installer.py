"""The installer that `rlm setup ollama` runs."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from rlm_core import Action, System

Method = Literal["auto", "homebrew", "direct"]


def ollama(  # noqa: PLR0913
    system: System,
    /,
    *,
    method: Method = "auto",
    model: Annotated[str, Field(pattern=r"^\S+$", max_length=500)] | None = None,
    install: bool = True,
    start_service: bool = True,
    pull_model: bool = True,
) -> Iterator[Action]:
    """Install Ollama, start it, and pull a model that fits the memory."""
    from .planner import Planner  # noqa: PLC0415

    planner = Planner(system)
    with_brew = method == "homebrew" or (method == "auto" and bool(planner.host.brew))
    installing = False
    if install:
        yield (action := planner.install(with_brew=with_brew))
        installing = bool(action.run)
    if start_service:
        yield planner.start(with_brew=with_brew, installing=installing)
    if pull_model:
        yield planner.pull(model, starting=start_service)
