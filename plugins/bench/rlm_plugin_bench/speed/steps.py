"""What is timed, in the order in which it runs."""

from dataclasses import dataclass, field
from typing import Any

NAME = "in"
SELECTIVE = [
    r"(?i)connection reset",
    r"FATAL|panic|segfault",
    r"(?i)пожар\s+на",
    r"\w+NoRouteToHost\w+|OutOfMemory",
    r"\b\d{1,3}(\.\d{1,3}){3}:31337\b",
]
HARD = {
    "search, most lines": r"[a-zа-я]",  # noqa: RUF001
    "search, look-around": r"(?<![\w.])\w{4}(?=: )(?!: x)",
    "search, back-reference": r"\b(\w+) \1\b",
}
RANKED = "connection reset пожар"
KEPT = "(?i)error|пожар"
CELL = "result = len(context)\nprint(result)"


@dataclass(frozen=True)
class Step:
    """One operation, called with each of `calls` in turn. A `first` one cannot be repeated."""

    label: str
    operation: str
    calls: list[dict[str, Any]] = field(default_factory=lambda: [{}])
    first: bool = False

    @property
    def patterns(self) -> list[str]:
        """Its regular expressions, if it is a search for some."""
        plain = self.operation == "search" and "filter" not in self.calls[0]
        return [call["query"] for call in self.calls] if plain else []


def steps(path: str) -> list[Step]:
    """Every operation that needs no model, and a cost estimate, which reads all that a model would."""
    on, load = {"name": NAME}, [{"name": NAME, "path": path}]
    ranked, out = [on | {"query": RANKED, "filter": "bm25"}], on | {"output_name": "out"}
    cell = [{"code": CELL, "context_name": NAME}]
    selective = [on | {"query": pattern} for pattern in SELECTIVE]
    dry_run = {"query": "Why?", "context_name": NAME, "provider": "mock", "dry_run": True}
    return [
        Step("load", "load", load, first=True),
        Step("five searches, first", "search", selective, first=True),
        Step("five searches", "search", selective),
        Step("load again", "load", load),
        Step("inspect, first", "inspect", [on], first=True),
        Step("inspect", "inspect", [on]),
        Step("list", "list"),
        *(Step(label, "search", [on | {"query": pattern}]) for label, pattern in HARD.items()),
        Step("slice", "slice", [on | {"start": 1, "end": 20}]),
        Step("filter", "filter", [out | {"pattern": KEPT}]),
        Step("chunk by lines", "chunk", [on]),
        Step("chunk, auto", "chunk", [on | {"strategy": "auto"}]),
        Step("chunk by characters", "chunk", [on | {"strategy": "chars", "size": 20_000}]),
        Step("get a chunk", "get_chunk", [on | {"chunk_index": 3}]),
        Step("estimate a batch", "sub_query_batch", [dry_run]),
        Step("digest", "digest", [on], first=True),
        Step("ranked search, first", "search", ranked, first=True),
        Step("ranked search", "search", ranked),
        Step("store a result", "store_result", [{"name": "notes", "result": "A finding."}]),
        Step("get results", "get_results", [{"name": "notes"}]),
        Step("exec, first", "exec", cell, first=True),
        Step("exec", "exec", cell),
        Step("dedupe", "transform", [out | {"transform": "dedupe"}]),
        Step("delete", "delete", [on], first=True),
    ]
