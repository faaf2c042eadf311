"""Having DuckDB's process do a task, within limits."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from rlm_core import InputError, LimitError, StoreError, process_for, run_in_process

from . import duckdb_tasks

SECONDS = 30
_BYTES_A_SECOND, _BYTES_FOR_A_THREAD = 2_000_000, 150_000_000
_ADVICE = "Simplify the query or filter its tables first. The setting `sandbox_memory` allows more memory."


class OutOfMemoryError(LimitError):
    """DuckDB has reached its own limit."""


def settings_for(scratch: Path | None, memory: int, size: int) -> dict[str, Any]:
    """DuckDB's settings for work on so many bytes. Past a share of `memory`, it spills to any `scratch`."""
    budget = memory * 3 // 10
    return {
        "memory_limit": f"{budget}B",
        "threads": max(min(os.cpu_count() or 1, budget // _BYTES_FOR_A_THREAD), 1),
        "temp_directory": str(scratch / "spill") if scratch else "",
        "max_temp_directory_size": f"{10**9 + 20 * size}B",
    }


@contextmanager
def one_process() -> Iterator[Callable[..., Any]]:
    """A `perform` whose tasks all go to one process, so that each sees what the others left."""
    with process_for(duckdb_tasks.__file__) as process:
        yield partial(perform, process=process)


def perform(
    task: Callable[..., Any], *arguments: object, memory: int, size: int = 0, process: Any = None
) -> Any:
    """The result of one of `duckdb_tasks`, which works on `size` bytes."""
    seconds = SECONDS + size / _BYTES_A_SECOND
    result, error = run_in_process(
        task, *arguments, seconds=seconds, memory=memory, advice=_ADVICE, process=process
    )
    if not error:
        return result
    kind, _, message = error.partition(" Error: ")
    message = " ".join(
        re.split(r"\n\s*(?:LINE \d|Candidate functions|At:|Possible solutions)", message)[0].split()
    )
    if kind == "Out of Memory":
        raise OutOfMemoryError(f"The query needs too much memory. {_ADVICE}")
    if kind == "IO" and "space" in message:
        raise StoreError(
            "The disk has no room for the query's files. Free some, or run `rlm prune`."
        )
    raise InputError(f"SQL: {message[:600].rstrip('.')}.")
