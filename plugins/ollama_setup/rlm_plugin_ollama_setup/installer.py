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
    """Install Ollama, start it, and pull a model that fits the memory.

    It uses Homebrew on a Mac that has it, and otherwise unpacks a checked download under
    `~/.local/share/rlm-ollama`, without sudo. On Windows, install Ollama yourself first. It pulls
    `gemma3:12b` with 16 GB of memory and `gemma3:4b` with less, unless a chat model is there.

    A server that it starts listens on loopback, and must be started again after a reboot. To
    upgrade, stop the server and delete the folder `release` first. RLM_OLLAMA_RELEASES names a
    mirror. The checksum comes from the same place as the archive, so it catches only damage. The
    add-on for AMD GPUs is not installed.
    """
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
