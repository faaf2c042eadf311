"""The words and figures that the terminal and the page share."""

import re
from typing import Any

from rlm_core import as_text, counted, unfence

from .tree import Node

# Control codes, marks that reorder the text around them, and halves of surrogate pairs.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_STEPS = {"turn": "reply", "compact": "compact history", "schema": "fit to schema"}


def printable(text: str) -> str:
    """Text in which no character can act on a terminal or on its neighbours."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(value: Any, most: int = 80) -> str:
    """The start of a value, on one line."""
    text = as_text(value).strip()
    short = " ".join(text[: most * 8].split())
    is_cut = len(short) > most or len(text) > most * 8
    return printable(short[:most]) + ("…" if is_cut else "")


def output_of(cell: Node) -> str:
    """What a cell printed, without the fence that it had for the model."""
    output: str = cell.get("output", "")
    return "".join(unfence(output) or [output])


def duration(seconds: float) -> str:
    """A time, in the unit that suits it."""
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def share(part: float, whole: float) -> str:
    """A percentage, which is 0% only for nothing and 100% only for everything."""
    tenths = int(part * 1000 // whole) if whole else 0
    return "<0.1%" if part and not tenths else f"{tenths / 10:g}%"


def badges(node: Node) -> list[tuple[str, str]]:
    """What stands out in a node or a sum, each as "failed" or "cached" and its words."""
    outcome = node.get("outcome", "ok")
    found = []
    if outcome != "ok":
        found.append(("cached" if outcome in ("cached", "sent") else "failed", outcome))
    if node.get("kind") != "call":
        if node["failed"]:
            found.append(("failed", counted(node["failed"], "failed try", "failed tries")))
        if node["cached"]:
            found.append(("cached", f"{node['cached']:,} cached"))
    return found


def where(call: Node) -> str:
    """The part of the source that a call was about, if it has a name."""
    if "chunk_index" in call:
        return f"chunk {call['chunk_index']}"
    return f"{one_line(call['source'], 200)}:{call.get('line', 1)}" if "source" in call else ""


def title(node: Node, count: int = 1) -> str:
    """What a node is, or what a group of `count` siblings like it is."""
    kind = node["kind"]
    if kind in ("turn", "attempt"):
        return f"{kind} {node[kind]}"
    if kind == "job":
        return one_line(f"{node['operation']} {node['job_id']}")
    step = str(node.get("step", kind))
    name = "child loop" if kind == "loop" else one_line(_STEPS.get(step, step))
    if count > 1:
        return f"{name} \N{MULTIPLICATION SIGN} {count:,}"
    if kind == "loop":
        return f"{name} {node['run']} (depth {node['depth']})"
    return f"{name} {where(node)}".strip()
