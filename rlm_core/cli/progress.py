"""What the command line shows while it works."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from typing import Any

from ..jobs.engine import ProgressCallback
from .output import Output


@contextmanager
def progress_bar(output: Output) -> Iterator[ProgressCallback]:
    """An installer's plan, and on a terminal a bar once the work has taken a second."""
    started = time.monotonic()
    bars: list[Any] = []

    def watch(progress: dict[str, Any]) -> None:
        if "plan" in progress:
            steps = (f"  {n}. {title}" for n, title in enumerate(progress["plan"], 1))
            output.note("\n".join(["Plan:", *steps]))
        if "done" not in progress or time.monotonic() - started < 1 or not sys.stderr.isatty():
            return
        if not bars:
            bars.append(stack.enter_context(_bar()))
            bars[0].add_task("")
        bars[0].update(
            bars[0].task_ids[0],
            completed=progress["done"],
            total=progress["total"] or None,
            description=progress.get("doing") or _spending(progress),
        )

    with ExitStack() as stack:
        yield watch


def _spending(progress: dict[str, Any]) -> str:
    from ..models.ledger import dollars  # noqa: PLC0415

    usage, left = progress["usage"], progress.get("seconds_left")
    facts = [f"{progress['done']:,} of {progress['total']:,}"]
    facts += [f"{usage['input_tokens'] + usage['output_tokens']:,} tokens"]
    facts += ["cost unknown" if usage["cost"] is None else dollars(usage["cost"])]
    return " · ".join(facts + ([] if left is None else [f"{timedelta(seconds=left)} left"]))


def _bar() -> Any:
    from rich import console, progress  # noqa: PLC0415

    return progress.Progress(
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TextColumn("{task.description}", markup=False),
        console=console.Console(stderr=True),
        transient=True,
    )
