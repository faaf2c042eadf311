"""A driver for each ordinary tool that does a step's job."""

import asyncio
import os
import re
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from rlm_core import RLMError, most_workers

from .drivers import Driver, Perform, run_command
from .inputs import files_of
from .steps import BY_GROUP, NAME, Step

_ON_A_TABLE = f"WITH {NAME} AS (FROM read_csv($1)) {BY_GROUP}"
# What one would write for `BY_MINUTE`, without a reader of logs.
_ON_LOGS = r"""
SELECT regexp_extract(line, '\d{4}-\d\d-\d\d.\d\d:\d\d'), count(*)
FROM read_csv($1, columns={line: 'TEXT'}, delim=chr(1), quote='', escape='', auto_detect=false)
WHERE contains(line, ' ERROR ') GROUP BY 1
"""


def installed_rivals() -> dict[str, Driver]:
    """Those that this machine has, by the name of their column."""
    rivals: list[tuple[str, Driver, object]] = [
        ("ripgrep", ripgrep, shutil.which("rg")),
        ("DuckDB", plain_duckdb, find_spec("duckdb")),
        ("sort", merging_sort, os.name == "posix" and shutil.which("sort")),
        ("pdftotext", pdftotext, shutil.which("pdftotext")),
    ]
    return {name: driver for name, driver, installed in rivals if installed}


@asynccontextmanager
async def ripgrep(home: Path, source: Path) -> AsyncIterator[Perform]:
    """Counting lines, with PCRE2 where its own engine cannot. A symbol is a whole word to it."""

    async def perform(step: Step, given: dict[str, Any]) -> int:
        how = "--engine=auto" if step.patterns else "--word-regexp"
        command = ["rg", "--count", "--no-filename", how, given["query"], str(source)]
        return sum(map(int, (await run_command(command, home, source, fine=(0, 1))).split()))

    yield perform


@asynccontextmanager
async def plain_duckdb(_home: Path, source: Path) -> AsyncIterator[Perform]:
    """DuckDB in this process, already imported, reading the files for each query."""
    import duckdb  # noqa: PLC0415

    async def perform(_step: Step, given: dict[str, Any]) -> int | None:
        is_table = given["query"] == BY_GROUP
        try:
            rows = database.execute(_ON_A_TABLE if is_table else _ON_LOGS, [files]).fetchall()
        except duckdb.Error as error:
            raise RLMError(str(error)) from None
        return len(rows) if is_table else None  # It knows only one way to write an error's level.

    files = list(map(str, files_of(source)))
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        yield perform


@asynccontextmanager
async def merging_sort(home: Path, source: Path) -> AsyncIterator[Perform]:
    """`sort -m`, which compares lines as text, and so does not keep a stack trace with its event."""

    async def perform(_step: Step, _given: dict[str, Any]) -> None:
        await run_command(["sort", "-m", "-o", str(home / "merged"), *files], home, source)

    files = list(map(str, files_of(source)))
    yield perform


@asynccontextmanager
async def pdftotext(home: Path, source: Path) -> AsyncIterator[Perform]:
    """`pdftotext -layout`, on one file for each core at a time."""

    async def convert(file: Path) -> None:
        async with cores:
            await run_command(["pdftotext", "-layout", str(file), "-"], home, source)

    async def perform(_step: Step, _given: dict[str, Any]) -> None:
        await asyncio.gather(*map(convert, files_of(source)))

    cores = asyncio.Semaphore(most_workers())
    yield perform


@asynccontextmanager
async def line_by_line(_home: Path, source: Path) -> AsyncIterator[Perform]:
    """`re.search` on each line, which defines the right result."""

    async def perform(_step: Step, given: dict[str, Any]) -> int:
        search, total = re.compile(given["query"]).search, 0
        for path in files:
            with path.open(encoding="utf-8-sig", newline="\n") as lines:
                total += sum(1 for line in lines if search(line))
        return total

    files = files_of(source)
    yield perform
