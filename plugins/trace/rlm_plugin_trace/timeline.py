"""The timeline: a bar for each call and cell."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from xml.etree.ElementTree import Element

from .formatting import duration, title
from .markup import add, legend, percent
from .ranges import gaps, length, union
from .tree import Node

_MOST_LANES, _THINNEST = 16, 0.002
_SHORTEST_PAUSE = 2.0
_TRACKS = {"turn": "turns", "code": "code", "call": "calls"}
_LEGEND = {
    "turn": "the loop's model",
    "code": "code",
    "call": "call",
    "cached": "from the cache",
    "failed": "failed",
}


@dataclass
class _Bar:
    node: Node
    left: float
    right: float
    count: int = 1


class _TimeAxis:
    """Places times between 0 and 1. Long pauses, as before a job was resumed, are cut out."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        busy = union((node["start"], node["end"]) for node in nodes)
        longest = max(length(busy) / 2, _SHORTEST_PAUSE)
        self.pauses = [(start, end) for start, end in gaps(busy) if end - start > longest]
        self._ends = [end for _, end in self.pauses]
        self._cut = list(accumulate((b - a for a, b in self.pauses), initial=busy[0][0]))
        self.seconds = max(busy[-1][1] - self._cut[-1], 0.001)

    def __call__(self, time: float) -> float:
        return (time - self._cut[bisect_right(self._ends, time)]) / self.seconds


def draw_timeline(section: Element, nodes: Sequence[Node]) -> None:
    """One track for each depth and sort of work. Calls that ran at once lie side by side."""
    depths: dict[int | None, int] = {None: 0}
    tracks = defaultdict(list)
    for node in nodes:
        depths[node["id"]] = node["depth"] if node["kind"] == "loop" else depths[node["parent"]]
        if "outcome" in node:
            tracks[depths[node["id"]], list(_TRACKS).index(_track_of(node))].append(node)
    timed = [node for track in tracks.values() for node in track]
    axis, grid = _TimeAxis(timed), add(section, "div.timeline")
    for (depth, _), track in sorted(tracks.items()):
        name = _TRACKS[_track_of(track[0])]
        add(grid, "span", f"depth {depth} {name}" if depth else name)
        _track(grid, _lanes(track, axis), axis)
    add(grid, "span")
    labels = add(grid, "svg", height=18)
    for quarter, anchor in enumerate(("start", "middle", "middle", "middle", "end")):
        time = duration(axis.seconds * quarter / 4) if quarter else "0"
        add(labels, "text", time, x=percent(quarter / 4), y=13, text_anchor=anchor)
    used = set(map(_colour, timed))
    meanings = {name: meaning for name, meaning in _LEGEND.items() if name in used}
    if axis.pauses:
        meanings["pause"] = f"idle time, left out ({duration(length(axis.pauses))})"
    legend(section, meanings)


def _track_of(node: Node) -> str:
    """A node's key in `_TRACKS`."""
    if node["kind"] != "call":
        return "code"
    return "turn" if node["step"] in ("turn", "compact") else "call"


def _colour(node: Node) -> str:
    if node["outcome"] in ("ok", "sent"):
        return _track_of(node)
    return "cached" if node["outcome"] == "cached" else "failed"


def _lanes(nodes: Sequence[Node], axis: _TimeAxis) -> list[list[_Bar]]:
    """Bars that are too thin to tell apart are made one, so that their number has a bound."""
    lanes: list[list[_Bar]] = []
    slack = 0.002 / axis.seconds  # Times are rounded to milliseconds.
    for node in sorted(nodes, key=lambda node: node["start"]):
        bar = _Bar(node, axis(node["start"]), axis(node["end"]))
        lane = next((lane for lane in lanes if lane[-1].right <= bar.left + slack), None)
        if lane is None and len(lanes) < _MOST_LANES:
            lanes.append([bar])
            continue
        lane = lane or min(lanes, key=lambda lane: lane[-1].right)
        last = lane[-1]
        if bar.right - last.left < 2 * _THINNEST and _colour(last.node) == _colour(node):
            last.right, last.count = max(last.right, bar.right), last.count + 1
        else:
            lane.append(bar)
    return lanes


def _track(grid: Element, lanes: list[list[_Bar]], axis: _TimeAxis) -> None:
    pitch = max(6, 18 // len(lanes))
    chart = add(grid, "svg.track", height=pitch * len(lanes))
    placed = [(number, bar) for number, lane in enumerate(lanes) for bar in lane]
    for number, bar in sorted(placed, key=lambda pair: _colour(pair[1].node) == "failed"):
        node, width = bar.node, max(bar.right - bar.left, _THINNEST)
        link = add(chart, "a", href=f"#n{node['id']}", tabindex=-1)
        place = {"x": percent(min(bar.left, 1 - width)), "width": percent(width)}
        add(link, f"rect.{_colour(node)}", **place, y=number * pitch, height=pitch)
        more = f", and {bar.count - 1:,} more" if bar.count > 1 else ""
        time = duration(node["seconds"])
        add(link, "title", f"{title(node)} · {node['outcome']} · {time}{more}")
    for start, _ in axis.pauses:
        add(chart, "line.pause", x1=percent(axis(start)), x2=percent(axis(start)), y2="100%")
