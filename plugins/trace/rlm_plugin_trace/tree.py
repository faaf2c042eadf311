"""A job's rows as a tree, with sums for each branch.

A node is a dict of plain data, and is one line of `--jsonl`, before those of its children. Each has
`id`, `parent`, `kind` (job, attempt, turn, loop, code, call or note) and the sums of its whole
branch, so to add figures up, take only the nodes of kind `call`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from .ranges import Range, length, union

Node = dict[str, Any]
Row = dict[str, Any]

ANSWERED = ("ok", "cached")

_COUNTS = "calls", "cached", "failed", "input_tokens", "output_tokens"
_PLACE = "run", "parent", "depth", "turn"
_LOOP_STEPS = "turn", "compact"


@dataclass
class _Branch:
    node: Node
    children: list["_Branch"] = field(default_factory=list)
    time: Range | None = None

    def add(self, kind: str, **facts: Any) -> "_Branch":
        self.children.append(child := _Branch({"kind": kind} | facts))
        return child


@dataclass
class _Loop:
    """A loop's latest turn, and that turn's cell."""

    branch: _Branch
    turn: _Branch | None = None
    cell: _Branch | None = None
    replied: bool = False

    def restarts_with(self, row: Row) -> bool:
        """Whether a row asks again for a turn that is over, as only a resumed job does."""
        if self.turn is None or row.get("step") != "turn":
            return False
        return bool(row.get("turn", 0) < self.turn.node["turn"] + self.replied)


class _Builder:
    """Takes rows in the order in which they ended."""

    def __init__(self, job: Node) -> None:
        self.root = _Branch({"kind": "job"} | job)
        self._loops: dict[int, _Loop] = {0: _Loop(self.root)}

    def take(self, row: Row) -> None:
        if (known := self._loops.get(row.get("run", 0))) and known.restarts_with(row):
            self._next_attempt()
        step, noted = row.get("step", "read"), row["outcome"] == "note"
        holder = self._parent_of(row, in_cell=step not in _LOOP_STEPS)
        facts = {key: value for key, value in row.items() if key not in _PLACE}
        if noted:
            own = holder.node["kind"] == step == "code"
            branch = holder if own else holder.add("code" if step == "code" else "note")
            outcome = "failed" if facts.pop("failed", False) else "ok"
            del facts["model"], facts["response"]
        else:
            branch, outcome = holder.add("call"), row["outcome"]
            self._loop(row).replied |= step == "turn" and outcome in ANSWERED
        end = facts.pop("at")
        branch.time = end - row["seconds"], end
        branch.node |= facts | {"step": step, "outcome": outcome, "kind": branch.node["kind"]}

    def _next_attempt(self) -> None:
        root = self.root
        if root.children[0].node["kind"] != "attempt":
            root.children = [_Branch({"kind": "attempt", "attempt": 1}, root.children)]
        self._loops = {0: _Loop(root.add("attempt", attempt=len(root.children) + 1))}

    def _loop(self, place: Row) -> _Loop:
        if (number := place.get("run", 0)) not in self._loops:
            above = self._parent_of(place["parent"], in_cell=True)
            self._loops[number] = _Loop(above.add("loop", run=number, depth=place["depth"]))
        return self._loops[number]

    def _parent_of(self, place: Row, *, in_cell: bool) -> _Branch:
        loop = self._loop(place)
        if "turn" not in place:
            return loop.branch
        if loop.turn is None or loop.turn.node["turn"] != place["turn"]:
            loop.turn = loop.branch.add("turn", turn=place["turn"])
            loop.cell, loop.replied = None, False
        if not in_cell:
            return loop.turn
        # A cell's own row comes after its sub-calls, and never if the job stops first.
        loop.cell = loop.cell or loop.turn.add("code", outcome="unfinished")
        return loop.cell


def build(job: Node, rows: Iterable[Row], created: float) -> list[Node]:
    """The nodes, each before its children. Times count from `created`."""
    builder, nodes = _Builder(job), list[Node]()
    for row in rows:
        builder.take(row)

    def visit(branch: _Branch, parent: int | None) -> tuple[Node, list[Range]]:
        node: Node = {"id": len(nodes), "parent": parent}
        nodes.append(node)
        below = [visit(child, node["id"]) for child in branch.children]
        own = [branch.time] if branch.time else []
        busy = union([*own, *(time for _, times in below for time in times)])
        node |= {key: value for key, value in branch.node.items() if key not in node}
        node |= _of_call(node) if node["kind"] == "call" else _totals([n for n, _ in below])
        start, end = (busy[0][0] - created, busy[-1][1] - created) if busy else (0, 0)
        node |= {"start": round(start, 3), "end": round(end, 3), "seconds": round(length(busy), 3)}
        return node, busy

    visit(builder.root, None)
    return nodes


def _of_call(call: Node) -> Node:
    cached = call["outcome"] == "cached"
    failed = call["outcome"] not in (*ANSWERED, "sent")
    return {"calls": int(not cached), "cached": int(cached), "failed": int(failed)}


def _totals(nodes: Sequence[Node]) -> Node:
    costs = [node["cost"] for node in nodes]
    cost = None if None in costs else round(sum(costs), 10)
    return {key: sum(node[key] for node in nodes) for key in _COUNTS} | {"cost": cost}


def group_totals(siblings: Sequence[Node]) -> Node:
    """The sums of some siblings. Time that they shared counts once."""
    busy = union((node["end"] - node["seconds"], node["end"]) for node in siblings)
    return _totals(siblings) | {"seconds": length(busy)}


class Tree:
    """Finds the children of nodes."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.root = nodes[0]
        self._children: dict[int, list[Node]] = defaultdict(list)
        for node in nodes:
            self._children[node["parent"]].append(node)

    def ran_code(self, reply: Node) -> bool:
        """Whether the code in a turn's reply is there as a cell."""
        return "code" in self._children[reply["parent"]][-1]

    def groups(self, node: Node, most: int) -> Iterator[list[Node]]:
        """A node's children one by one, but more than `most` calls or loops of a sort together."""
        children, sorts = self._children.get(node["id"], []), defaultdict(list)
        for child in children:
            sorts[child["kind"], child.get("step")].append(child)
        for child in children:
            alike = sorts[child["kind"], child.get("step")]
            if len(alike) <= most or child["kind"] in ("turn", "attempt"):
                yield [child]
            elif child is alike[0]:
                yield alike
