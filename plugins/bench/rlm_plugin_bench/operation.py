"""The command `rlm bench`."""

import re
from contextlib import nullcontext
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from rlm_core import Call, Count, InputError, about, operation

from .arguments import WholeBudget, check_names, listed, shown_by

_SIZE = re.compile(r"(\d+(?:\.\d+)?)([km]?)")
_SMALLEST, _LARGEST = 1000, 100_000_000
_Names = str | list[str]


@operation(effect="add", local=True, show=shown_by(__package__))
def bench(  # noqa: PLR0913
    call: Call,
    /,
    tasks: Annotated[_Names, about("Run needle, oolong, pairs, hops, code or all")] = "needle",
    sizes: Annotated[str | list[str | int], about("Sizes in tokens, such as 8k,1M")] = "8k,128k",
    strategies: Annotated[_Names, about("Strategies to compare with a plain prompt")] = "auto",
    seeds: Annotated[Count, about("The number of cases for each task and size")] = 2,
    data: Annotated[str | None, about("A file or folder to use in place of generated text")] = None,
    provider: Annotated[str, about("auto picks a local model; simulated needs no model")] = "auto",
    model: Annotated[str | None, about("The provider's name for the model")] = None,
    sub_model: Annotated[str | None, about("The model that does the bulk reading")] = None,
    window: Annotated[int | None, Field(ge=2048), about("Simulated window size, in tokens")] = None,
    concurrency: Annotated[int | None, Field(ge=1, le=1024), about("Calls to run at once")] = None,
    budget: WholeBudget = None,
    dry_run: Annotated[bool, about("Estimate calls and cost without running")] = False,
    out: Annotated[str | None, about("The results file; an existing one is resumed")] = None,
    plot: Annotated[str | None, about("Write a plot to this SVG file")] = None,
) -> dict[str, Any]:
    """Compare strategies with a plain, truncated prompt as the input grows.

    The tasks are in the style of the RLM paper's; they are not the official sets.
    """
    from . import baseline, case_runner, report, simulated, trial_runner  # noqa: PLC0415
    from .questions.question_sets import holds_questions  # noqa: PLC0415
    from .results_file import ResultsFile, results_path, resumable  # noqa: PLC0415
    from .shared_budget import SharedBudget  # noqa: PLC0415
    from .tasks import FAMILIES  # noqa: PLC0415

    if data and holds_questions(call.runtime.access.absolute(data)):
        raise InputError(f"{data} holds questions. Run them with `rlm bench questions {data}`.")
    named = check_names("task", FAMILIES if tasks in ("all", ["all"]) else listed(tasks), FAMILIES)
    known = [baseline.PLAIN, *call.runtime.registry.all("strategies").keys() - {"evidence"}]
    compared = check_names("strategy", [baseline.PLAIN, *listed(strategies)], sorted(known))
    cases = list(product(sorted(set(map(_parse_size, listed(sizes)))), range(seeds), named))
    if window and provider != simulated.NAME:
        raise InputError("`window` is only for the simulated reader. Use the provider's options.")
    plot_path = _plot_path(plot) if plot else None
    how: dict[str, Any] = {"provider": provider, "model": model, "sub_model": sub_model}
    how |= {"concurrency": concurrency, "dry_run": dry_run}
    reader = None
    if provider == simulated.NAME:
        reader = simulated.SimulatedModel(simulated.Reader({}), window or 32_768)
    runner = trial_runner.TrialRunner(call.runtime, SharedBudget(budget, call.runtime), how, reader)
    setup, rows = runner.model() | {"sub_model": sub_model, "data": data}, list[dict[str, Any]]()
    with runner.load(data) if data else nullcontext() as corpus:
        families = {name: FAMILIES[name](corpus) for name in named}
        path = results_path(out)
        results = None if dry_run else ResultsFile(path)
        with resumable(results):
            for size, seed, task in cases:
                if call.watch:
                    doing = f"{task}, {size:,} tokens, seed {seed}"
                    total = len(cases) * len(compared)
                    call.watch({"done": len(rows), "total": total, "doing": doing})
                case = {"task": task, "size": size, "seed": seed}
                trials = [case | {"strategy": strategy} | setup for strategy in compared]
                rows += case_runner.run_case(runner, families[task], trials, results)
    reply = report.reply(rows, setup | {"seeds": seeds}, dry_run=dry_run)
    if plot_path and results:
        from .plot import draw  # noqa: PLC0415

        draw(reply, plot_path)
    return reply | ({"out": str(path), "plot": plot} if results else {})


def _plot_path(plot: str) -> Path:
    """Refuse a plot that could not be made, before anything is spent."""
    path = Path(plot).expanduser()
    if path.suffix.lower() != ".svg" or not path.parent.is_dir() or path.is_dir():
        raise InputError(f"`plot` must be a .svg file in a folder that exists, not {path}.")
    if not find_spec("matplotlib"):
        raise InputError("`plot` needs matplotlib. Install it with `pip install matplotlib`.")
    return path


def _parse_size(word: str) -> int:
    found = _SIZE.fullmatch(word.lower())
    size = round(float(found[1]) * {"": 1, "k": 1000, "m": 10**6}[found[2]]) if found else 0
    if not _SMALLEST <= size <= _LARGEST:
        raise InputError(f"'{word}' is not a size. Give 1k to 100M tokens, such as 8k,1M.")
    return size
