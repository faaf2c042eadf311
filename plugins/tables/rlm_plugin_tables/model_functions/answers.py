"""Getting the values that a query's rows wait for, and giving them to its database."""

import asyncio
import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from rlm_core import (
    Component,
    Coverage,
    LimitError,
    RepliesPending,
    Request,
    Result,
    RLMError,
    Run,
)

from ..query_tree import Node
from .database import Database
from .pending import VECTOR
from .signatures import value_type

# A value's id, the function with its other arguments as JSON, and the text.
Wanted = Sequence[str]
_ID = "rlm_id(p.task, p.text)::VARCHAR"

_SAMPLE, _MOST_ROWS_COUNTED, _MOST_VALUES = 20_000, 3_000_000, 1_000_000
_FEWEST_IN_A_TURN, _FEWEST_IF_DEFERRED = 4, 50
_GUESSES: dict[type, Any] = {bool: True, int: 1, float: 1}


@dataclass
class Answers:
    """The planner calls it from a thread, and the model is asked on the run's `loop`.

    A dry run collects its `requests`, and is `guessing` from the first value that is not cached.
    """

    run: Run
    loop: asyncio.AbstractEventLoop
    database: Database
    functions: Mapping[str, Component]
    guessing: bool = False
    requests: list[Request] = field(default_factory=list)
    _counts: Counter[str] = field(default_factory=Counter)

    def for_all_rows(self, rows: Node) -> bool:
        """Get the pending value of each row of a query. Tells whether there were any."""
        source = f"FROM ({self.database.text(rows)}) t(p)"
        waiting = f"{source} WHERE p IS NOT NULL"
        sample = self.database.rows(f"SELECT {_ID}, p.* {waiting} LIMIT {_SAMPLE}")
        wanted = list(dict.fromkeys(sample))
        if len(sample) == _SAMPLE:
            # Counting rows is quick even for a join of all pairs, and counting values is not.
            ((total,),) = self.database.rows(f"SELECT count(*) {source}")
            if total <= _MOST_ROWS_COUNTED or len(wanted) < _SAMPLE / 2:
                ((total,),) = self.database.rows(f"SELECT count(DISTINCT {_ID}) {waiting}")
            if total > _SAMPLE:
                self._wait(self._check(_by_task(wanted), total / len(wanted)))
            if total > _MOST_VALUES:
                raise LimitError(
                    f"The query needs about {total:,} values from the model, and the most is "
                    f"{_MOST_VALUES:,}. Add ordinary conditions, or label each row before joining."
                )
            wanted = self.database.rows(f"SELECT DISTINCT {_ID}, p.* {waiting}")
        return self._get(wanted)

    def for_first_rows(self, rows: Node, limit: int, effort: int) -> bool:
        """The same, until the first rows need no more. For each that is still missing, this asks
        about `effort` more rows, since a condition may turn some down.
        """
        is_deferred = effort and self._wait(self._is_deferred())
        fewest = (_FEWEST_IF_DEFERRED if is_deferred else _FEWEST_IN_A_TURN) * effort
        most = min(limit + max(limit * effort, fewest), 10**15)
        text = self.database.text(rows)
        found = self.database.rows(f"SELECT {_ID}, p.* FROM (FROM ({text}) LIMIT {most}) t(p)")
        missing = sum(row[1] is not None for row in found[:limit])
        waiting = [row for row in found if row[1] is not None and missing]
        return self._get(list(dict.fromkeys(waiting))[: max(missing * (1 + effort), fewest)])

    def summary(self) -> Result:
        """For a reply: how many values the model gave, and what it means if some are missing."""
        total, failed = self._counts["total"], self._counts["failed"]
        caveat = (
            f"The model gave no value for {failed:,} of {total:,} texts. Each is NULL, which is "
            "neither true nor false, so counts and lists may lack rows. Run the query again to retry."
        )
        coverage = Coverage(total, total - failed, failed, "distinct texts").reply()
        status = {"status": "partial", "caveat": caveat} if failed else {"status": "completed"}
        return status | {"coverage": coverage}

    def _get(self, wanted: Sequence[Wanted]) -> bool:
        tasks = _by_task(wanted)
        values: dict[str, str | None] = {}
        for (task, texts), given in zip(tasks.items(), self._wait(self._ask(tasks)), strict=True):
            if json.loads(task)[0] == VECTOR:
                first = self.database.add_vectors(given)
                given = list(range(first, first + len(given)))  # noqa: PLW2901
            for name, value in zip(texts, given, strict=True):
                self._counts.update(total=1, failed=isinstance(value, RLMError))
                if isinstance(value, RLMError):
                    self.run.mark_partial(value)
                values[name] = None if value is None or isinstance(value, RLMError) else str(value)
        if values:
            self.database.learn(values)
        return bool(values)

    async def _ask(self, tasks: dict[str, dict[str, str]]) -> list[Any]:
        if self.run.options.dry_run:
            return [await self._guess(task, texts) for task, texts in tasks.items()]
        if len(tasks) > 1:  # One function checks its own calls against the budget.
            await self._check(tasks, 1)
        calls = (self._call(task, texts, self.run) for task, texts in tasks.items())
        given = await asyncio.gather(*calls, return_exceptions=True)
        errors = [each for each in given if isinstance(each, BaseException)]
        if errors:
            raise min(errors, key=lambda error: isinstance(error, RepliesPending))
        self.run.cancellation.check()
        return given

    async def _call(self, task: str, texts: dict[str, str], run: Run) -> Any:
        name, given = json.loads(task)
        function, listed = self.functions[name], list(texts.values())
        if name == VECTOR:
            return await function.call(run, None, options={"texts": listed})
        parameters = function.options.parameters
        if any(given[key] is None and p.default is p.empty for key, p in parameters.items()):
            return [None] * len(listed)
        with function.reporting_faults():
            values = await function.call(run, listed, options=given)
        if len(values) != len(listed):
            raise function.fault(f"gave {len(values):,} values for {len(listed):,} texts")
        return values

    async def _guess(self, task: str, texts: dict[str, str]) -> Any:
        """The cached values, or else stand-ins with which to find what more the query would ask."""
        values, requests = await self.run.rehearse(partial(self._call, task, texts))
        self.requests += requests
        self.guessing |= values is None
        if (name := json.loads(task)[0]) == VECTOR:
            return values or [[0.0]] * len(texts)
        kind = value_type(self.functions[name])
        return values or [_GUESSES.get(kind, text[:40]) for text in texts.values()]

    async def _check(self, tasks: dict[str, dict[str, str]], times: float) -> None:
        """Stop here if so many times these tasks would pass the budget, or if this is a dry run."""
        requests: list[Request] = []
        for task, texts in tasks.items():
            if json.loads(task)[0] != VECTOR:
                requests += (await self.run.rehearse(partial(self._call, task, texts)))[1]
        if requests:
            (await self.run.sub()).plan(requests, times=times)

    async def _is_deferred(self) -> bool:
        return self.functions.keys() != {VECTOR} and (await self.run.sub()).model.deferred

    def _wait(self, work: Any) -> Any:
        return asyncio.run_coroutine_threadsafe(work, self.loop).result()


def _by_task(wanted: Sequence[Wanted]) -> dict[str, dict[str, str]]:
    tasks = defaultdict[str, dict[str, str]](dict)
    for name, task, text in wanted:
        tasks[task][name] = text
    return tasks
