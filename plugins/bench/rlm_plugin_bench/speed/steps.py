"""What is timed on each kind of input, in the order in which it runs."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .inputs import largest_file

NAME = "input"
SELECTIVE = [
    r"(?i)connection reset",
    r"FATAL|panic|segfault",
    r"(?i)пожар\s+на",
    r"\w+NoRouteToHost\w+|OutOfMemory",
    r"\b\d{1,3}(\.\d{1,3}){3}:31337\b",
]
# Most of these hold a literal, which is where ripgrep is strongest.
PLAIN = [
    r"OutOfMemory",
    r"(?i)timed out",
    r"refused|unreachable|deadlock",
    r"10\.0\.0\.7:",
    r"(?i)\w+exception: .* 4999ms",
]
HARD = {
    "search, most lines": r"[a-zа-я]",  # noqa: RUF001
    "search, look-around": r"(?<![\w.])\w{4}(?=: )(?!: x)",
    "search, back-reference": r"\b(\w+) \1\b",
}
RANKED = "connection reset пожар"
KEPT = "(?i)error|пожар"
CELL = "result = len(context)\nprint(result)"
BY_MINUTE = (
    f"SELECT date_trunc('minute', time), count(*) FROM {NAME} WHERE level = 'error' GROUP BY 1"
)
BY_GROUP = f"SELECT #2, count(*), max(#1) FROM {NAME} GROUP BY 1"
LOAD, LOAD_BASELINE = "load", "load a baseline"
_ON, _OUT = {"name": NAME}, {"name": NAME, "output_name": "out"}
_NEW_WORD = "quokkawombat"


@dataclass(frozen=True)
class Step:
    """One operation, called with each of `calls` in turn. A `first` one cannot be repeated.

    `rival` is the column of the ordinary tool for the job. With `append`, the input's last line is
    written again before each run, with that text at its end.
    """

    label: str
    operation: str
    calls: list[dict[str, Any]] = field(default_factory=lambda: [{}])
    first: bool = False
    rival: str | None = None
    append: str | None = None

    @property
    def patterns(self) -> list[str]:
        """Its regular expressions, if it is a search for some."""
        plain = self.operation == "search" and "filter" not in self.calls[0]
        return [call["query"] for call in self.calls] if plain else []

    @property
    def counted(self) -> bool:
        """Whether its replies have a `total` on which the programs must agree."""
        return bool(self.patterns) or self.operation == "sql"

    @property
    def reads_changes(self) -> bool:
        """Whether it looks at the files again, as no peer can."""
        return self.append is not None or (self.label != LOAD and "path" in self.calls[0])


def steps(kind: str, source: Path) -> list[Step]:
    """The steps on a loaded context, and then those that read by `path`."""
    rival = "pdftotext" if kind == "documents" else None
    load = Step(LOAD, "load", [_ON | {"path": str(source)}], first=True, rival=rival)
    if kind == "documents":
        return [load, *_twice("ranked search", "search", [_ranked()])]
    # From here on the context follows its files, so that a query sees the next append.
    refresh = Step("refresh after an append", "load", [_ON | {"follow": True}], append="")
    if kind == "table":
        return [load, *_sql(BY_GROUP), refresh, _sql_after_append(BY_GROUP)]
    if kind == "services":
        loaded = [*_on_logs(source), refresh, _sql_after_append(BY_MINUTE)]
    else:
        loaded = [*_searches(), *_on_text(load), refresh]
    return [load, *loaded, Step("delete", "delete", [_ON], first=True), *_by_path(kind, source)]


def _twice(
    label: str, operation: str, calls: list[dict[str, Any]], rival: str | None = None
) -> list[Step]:
    """A first use, and later ones."""
    first = Step(f"{label}, first", operation, calls, first=True, rival=rival)
    return [first, Step(label, operation, calls, rival=rival)]


def _queries(target: dict[str, str], patterns: list[str]) -> list[dict[str, Any]]:
    return [target | {"query": pattern} for pattern in patterns]


def _ranked() -> dict[str, Any]:
    return _ON | {"query": RANKED, "filter": "bm25"}


def _sql(query: str) -> list[Step]:
    return _twice("sql", "sql", [{"query": query}], "DuckDB")


def _sql_after_append(query: str) -> Step:
    return Step("sql after an append", "sql", [{"query": query}], rival="DuckDB", append="")


def _searches() -> list[Step]:
    plain = _queries(_ON, PLAIN)
    return [
        *_twice("five searches", "search", _queries(_ON, SELECTIVE), "ripgrep"),
        Step("five plain searches, first", "search", plain, first=True, rival="ripgrep"),
        *(Step(name, "search", _queries(_ON, [HARD[name]]), rival="ripgrep") for name in HARD),
    ]


def _on_text(load: Step) -> list[Step]:
    """What else needs no model, and a cost estimate, which reads all that a model would."""
    dry_run = {"query": "Why?", "context_name": NAME, "provider": "mock", "dry_run": True}
    return [
        Step("load again", "load", load.calls),
        *_twice("inspect", "inspect", [_ON]),
        Step("list", "list"),
        Step("slice", "slice", [_ON | {"start": 1, "end": 20}]),
        Step("filter", "filter", [_OUT | {"pattern": KEPT}]),
        Step("chunk by lines", "chunk", [_ON]),
        Step("chunk, auto", "chunk", [_ON | {"strategy": "auto"}]),
        Step("chunk by characters", "chunk", [_ON | {"strategy": "chars", "size": 20_000}]),
        Step("get a chunk", "get_chunk", [_ON | {"chunk_index": 3}]),
        Step("estimate a batch", "sub_query_batch", [dry_run]),
        Step("digest", "digest", [_ON], first=True),
        *_twice("ranked search", "search", [_ranked()]),
        Step("store a result", "store_result", [{"name": "notes", "result": "A finding."}]),
        Step("get results", "get_results", [{"name": "notes"}]),
        *_twice("exec", "exec", [{"code": CELL, "context_name": NAME}]),
        Step("dedupe", "transform", [_OUT | {"transform": "dedupe"}]),
    ]


def _on_logs(source: Path) -> list[Step]:
    """The baseline is the largest of the logs."""
    baseline = {"name": "baseline", "path": str(largest_file(source))}
    timeline = {"transform": "timeline", "options": {"zone": "UTC"}}
    return [
        *_twice("five plain searches", "search", _queries(_ON, PLAIN), "ripgrep"),
        *_sql(BY_MINUTE),
        Step("digest", "digest", [_ON], first=True),
        Step(LOAD_BASELINE, "load", [baseline], first=True),
        Step("digest with a baseline", "digest", [_ON | {"baseline": "baseline"}], first=True),
        Step("timeline", "transform", [_OUT | timeline], first=True, rival="sort"),
    ]


def _by_path(kind: str, source: Path) -> list[Step]:
    at, word = {"path": str(source)}, "пожар" if kind == "prose" else "OutOfMemory"
    found = [
        *_twice("search by path", "search", _queries(at, [word]), "ripgrep"),
        Step("slice by path", "slice", [at | {"start": 1, "end": 20}]),
    ]
    if kind == "tree":
        defined = re.findall(r"def (\w+)", largest_file(source).read_text("utf-8"))
        symbol = at | {"query": max(defined, key=len, default="main"), "filter": "symbol"}
        found += _twice("symbol by path", "search", [symbol], "ripgrep")
    found += _twice("repository map" if kind == "tree" else "inspect by path", "inspect", [at])
    if kind == "services":
        found += _twice("digest by path", "digest", [at])
    new = _queries(at, [_NEW_WORD])
    found.append(
        Step(
            "search by path after an append", "search", new, rival="ripgrep", append=f" {_NEW_WORD}"
        )
    )
    if kind == "services":
        found.append(Step("digest by path after an append", "digest", [at], append=""))
    return found
