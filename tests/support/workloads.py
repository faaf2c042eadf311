"""Calls that build caches and indexes, over files that grow and are rewritten.

Each workload's reply tells how many lines it saw, so a stale or damaged cache gives a wrong number.
"""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

_VERSIONS_A_REWRITE, _LINES_A_MODULE = 3, 500
_START = datetime(2024, 3, 1)


def _row(n, salt):
    return (
        f"{n},customer {n % 977} of region {salt},2024-03-{n % 28 + 1:02},a remark on order {n},2\n"
    )


def _event(n, salt):
    level = "INFO" if n % 50 else "ERROR"
    at = _START + timedelta(seconds=n // 10)
    return f"{at} {level} [worker-{n % 7}] otter request {n} of release {salt} for /api/items/{n % 4099} took {n % 89} ms\n"


def _function(n, salt):
    return f"def step_{salt}_{n}(items): return otter(items, {n})\n"


def _review(n, salt):
    return f"Review {n} of puppy {salt} is glad\n"


@dataclass
class Workload:
    """`line` makes the lines of the `file`, and `seen` counts them in a reply. `size` is a usual number.

    The call reads the followed context `input`, or else the `path` among its arguments. With
    no `seen`, it writes the context `output`.
    """

    file: str
    line: object
    size: int
    operation: str
    arguments: dict
    seen: object = None
    written: tuple = field(default=(None, 0), init=False)

    def prepare(self, call, version, size, *, append=True):
        """Write a version of the input. Gives the arguments, and the number that a call should see."""
        count = self.write(version, size, append=append)
        if self.operation == "restore":
            call("load", name="output", content=Path("input", self.file).read_text())
            return {"version": call("load", name="output", content="x")["previous_version"]}, count
        if "path" not in self.arguments and "error" in call("inspect", name="marker"):
            call("load", name="marker", content="The input has been loaded.")
            call("load", name="input", path="input", follow=self.operation != "load")
            call("load", name="output", content="x")
        return self.arguments, count

    def write(self, version, size, *, append=True):
        salt, step = divmod(version, _VERSIONS_A_REWRITE)
        count, (earlier, first) = size + size // 4 * step + salt, self.written
        self.written, first = (salt, count), first if append and earlier == salt else 0
        Path("input").mkdir(exist_ok=True)
        each = _LINES_A_MODULE if "{}" in self.file else 10**9
        for number in range(max(count // each + 1, len(list(Path("input").iterdir())))):
            lines = range(max(first, number * each), min(count, (number + 1) * each))
            path = Path("input", self.file.format(number))
            with path.open("a") if first else Path("draft").open("w") as file:
                file.write("id,customer,day,remark,amount\n" * (self.line is _row and not first))
                file.writelines(self.line(n, salt) for n in lines)
            if not first:
                Path("draft").replace(path)
        return count

    def outcome(self, call, reply):
        return self.seen(reply) if self.seen else self.stored(call)

    def stored(self, call):
        """The lines of `output`, counted from its text."""
        return None if self.seen else call("search", name="output", query=".", limit=0)["total"]


def _n(reply):
    return reply["rows"][0]["n"]


def _total(reply):
    return reply["total"]


def workloads():
    """New ones, by name."""
    table, log = ("orders.csv", _row, 1_000_000), ("app.log", _event, 1_000_000)
    code, reviews = ("module_{}.py", _function, 50_000), ("reviews.txt", _review, 10_000)
    here, lines = {"path": "input", "query": "otter", "limit": 1}, {"unit": "lines"}
    every = {"name": "input", "query": "dog", "limit": 1, "options": lines | {"top": 10**6}}
    return {
        "sql": Workload(*table, "sql", {"query": "SELECT sum(amount) // 2 AS n FROM input"}, _n),
        "output_name": Workload(*table, "sql", {"query": "SELECT id, remark FROM input", "output_name": "output"}),
        "log table": Workload(*log, "sql", {"query": "SELECT count(time || level || template) AS n FROM input"}, _n),
        "ai_if": Workload(*reviews, "sql", {"query": "SELECT count(*) AS n FROM input WHERE ai_if(text, 'glad')"}, _n),
        "similarity": Workload(*reviews, "sql", {"query": "SELECT count(*) AS n FROM input WHERE similarity(text, 'dog') > 0.9"}, _n),
        "semantic": Workload(*reviews, "search", every | {"filter": "semantic"}, _total),
        "path": Workload(*log, "search", here, _total),
        "refresh": Workload(*log, "load", {"name": "input"}, lambda reply: reply["lines"]),
        "ranked": Workload(*code, "search", here | {"filter": "bm25", "options": lines}, _total),
        "symbol": Workload(*code, "search", here | {"filter": "symbol"}, _total),
        "digest": Workload(*log, "digest", {"path": "input"}, lambda reply: reply["lines"]),
        "timeline": Workload(*log, "transform", {"name": "input", "output_name": "output", "transform": "timeline"}),
        "restore": Workload(*reviews, "restore", {}),
    }  # fmt: skip
