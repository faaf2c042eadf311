"""The command `rlm bench`."""

import re
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from rlm_core import Call, Corpus, Count, InputError, about, choices, operation

if TYPE_CHECKING:
    from .trials import Trials

_SIZE = re.compile(r"(\d+(?:\.\d+)?)([km]?)")
_SMALLEST, _LARGEST = 1000, 100_000_000


def _show(reply: dict[str, Any]) -> str:
    from .table import show  # noqa: PLC0415

    return show(reply)


@operation(effect="add", local=True, show=_show)
def bench(  # noqa: PLR0913
    call: Call,
    /,
    tasks: Annotated[
        str | list[str], about("needle, oolong, pairs, hops, code, or all")
    ] = "needle",
    sizes: Annotated[str | list[str | int], about("Tokens of input, such as 8k,1M")] = "8k,128k",
    strategies: Annotated[str | list[str], about("What to compare with the plain prompt")] = "auto",
    seeds: Annotated[Count, about("Cases for each task and size")] = 2,
    data: Annotated[str | None, about("A file or folder to use in place of generated text")] = None,
    provider: Annotated[str, about("auto takes a local model; simulated needs none")] = "auto",
    model: Annotated[str | None, about("The provider's name for the model")] = None,
    sub_model: Annotated[str | None, about("The model that reads in bulk")] = None,
    window: Annotated[
        int | None, Field(ge=2048, description="The simulated reader's window, in tokens")
    ] = None,
    concurrency: Annotated[int | None, Field(ge=1, le=1024, description="Calls at once")] = None,
    budget: Annotated[
        float | dict[str, Any] | None, about("As for `ask`, but for the whole benchmark")
    ] = None,
    dry_run: Annotated[bool, about("Only give the quote")] = False,
    out: Annotated[str | None, about("The file of rows; one that exists is carried on")] = None,
    plot: Annotated[str | None, about("An SVG file to write")] = None,
) -> dict[str, Any]:
    """Compare strategies with a plain, truncated prompt as the input grows.

    The tasks are in the style of the RLM paper's; they are not the official sets.
    """
    from . import (  # noqa: PLC0415
        allowance,
        journal,
        plain,
        plot as plotting,
        report,
        simulated,
        sweep,
        trials,
    )
    from .tasks import FAMILIES  # noqa: PLC0415

    named = _names("task", FAMILIES if tasks in ("all", ["all"]) else listed(tasks), FAMILIES)
    known = [plain.PLAIN, *call.runtime.registry.all("strategies").keys() - {"evidence"}]
    compared = _names("strategy", [plain.PLAIN, *listed(strategies)], sorted(known))
    lengths = sorted(set(map(_size, listed(sizes))))
    if window and provider != simulated.NAME:
        raise InputError("`window` is the simulated reader's. Set a provider's in its options.")
    if plot:
        plotting.check(Path(plot).expanduser())
    how: dict[str, Any] = {"provider": provider, "model": model, "sub_model": sub_model}
    how |= {"concurrency": concurrency, "dry_run": dry_run}
    reader = simulated.Reader({}, window or 32_768) if provider == simulated.NAME else None
    runner = trials.Trials(call.runtime, allowance.Allowance.of(budget, call.runtime), how, reader)
    with ExitStack() as stack:
        who = runner.model() | {"sub_model": sub_model, "data": data}
        corpus = _loaded(data, runner, stack) if data else None
        families = {name: FAMILIES[name](corpus) for name in named}
        path = Path(out or time.strftime("rlm-bench-%Y%m%d-%H%M%S.jsonl")).expanduser()
        kept = None if dry_run else journal.Journal(path)
        try:
            rows = sweep.Sweep(families, lengths, seeds, compared, who).run(
                runner, kept, call.watch or (lambda _: None)
            )
        except KeyboardInterrupt as interruption:  # Its note is of a job that is gone.
            interruption.__notes__ = [f"To carry on, add `--out {path}`."] if kept else []
            raise
    reply = report.reply(rows, who | {"seeds": seeds}, dry_run=dry_run)
    if plot and kept:
        plotting.draw(reply, Path(plot).expanduser())
    return reply | ({"out": str(path), "plot": plot} if kept else {})


def listed(given: str | Sequence[str | int]) -> list[str]:
    """The items of a list, or of text with commas."""
    text = given if isinstance(given, str) else ",".join(map(str, given))
    if not (words := text.replace(",", " ").split()):
        raise InputError("`tasks`, `sizes` and `strategies` each need at least one value.")
    return words


def _names(what: str, given: Iterable[str], valid: Iterable[str]) -> list[str]:
    for name in given:
        if name not in valid:
            raise InputError(f"There is no {what} '{name}'. Valid: {choices(name, valid)}.")
    return list(dict.fromkeys(given))


def _size(word: str) -> int:
    found = _SIZE.fullmatch(word.lower())
    size = round(float(found[1]) * {"": 1, "k": 1000, "m": 10**6}[found[2]]) if found else 0
    if not _SMALLEST <= size <= _LARGEST:
        raise InputError(f"'{word}' is not a size. Give tokens from 1k to 100M, such as 8k,1M.")
    return size


def _loaded(data: str, runner: "Trials", stack: ExitStack) -> Corpus:
    """The user's data as `load` reads it, whatever its encoding or format."""
    workspace = stack.enter_context(runner.workspace())
    workspace.load("data", path=data)
    corpus = stack.enter_context(workspace.runtime.store.contexts.open("data")).corpus
    if corpus.whole.blank:
        raise InputError(f"There is no text in {data}. Give other `data`.")
    return corpus
