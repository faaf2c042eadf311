"""The tree as text."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from rlm_core import counted, dollars

from .formatting import badges, duration, one_line, output_of, printable, share, title, where
from .ranges import length
from .tree import Node, Tree, group_totals

_MOST_SIBLINGS, _MOST_CODE_LINES, _MOST_NAMED = 5, 6, 3


@dataclass
class _Item:
    """A line of the tree, with the lines of text and the items below it."""

    head: str
    text: list[str] = field(default_factory=list)
    children: list["_Item"] = field(default_factory=list)

    def lines(self, first: str = "", rest: str = "") -> Iterator[str]:
        yield first + self.head
        yield from (f"{rest}{'│' if self.children else ' '}  {text}".rstrip() for text in self.text)
        for child in self.children:
            joint, stem = ("└─ ", "   ") if child is self.children[-1] else ("├─ ", "│  ")
            yield from child.lines(rest + joint, rest + stem)


def show_tree(nodes: Sequence[Node]) -> str:
    """The job, and everything that it did. Many siblings of one sort take one line."""
    tree = Tree(nodes)
    job = tree.root
    facts = {key: job[key] for key in ("question", "answer", "problem") if job[key] is not None}
    if job["models"]:
        facts["models"] = ", ".join(job["models"])
    if job["size"]:
        read = share(length(job["read"]), job["size"])
        facts["read by models"] = f"{read} of {counted(job['size'], 'byte')}"
    head = [f"{key.capitalize()}: {one_line(value, 300)}" for key, value in facts.items()]
    root = _Item(f"{title(job)} · {job['status']} · {_figures(job)}")
    root.children = _children(tree, job) or [_Item("no calls to a model")]
    return "\n".join([*head, "", *root.lines()]).lstrip()


def _children(tree: Tree, node: Node) -> list[_Item]:
    items = []
    for group in tree.groups(node, _MOST_SIBLINGS):
        if len(group) == 1:
            items.append(_item(tree, group[0]))
            continue
        figures = _figures(group_totals(group), sum(child["kind"] == "call" for child in group))
        items.append(_Item(f"{title(group[0], len(group))} · {figures}", _failures(group)))
        if group[0]["kind"] == "loop":
            rest = _Item(f"{len(group) - 1:,} more: see --html or --jsonl")
            items[-1].children = [_item(tree, group[0]), rest]
    return items


def _item(tree: Tree, node: Node) -> _Item:
    text = []
    if "code" in node:
        code = printable(node["code"].strip().expandtabs(4)).split("\n")
        text = [f"> {line[:100]}{'…' if line[100:] else ''}" for line in code[:_MOST_CODE_LINES]]
        if (more := len(code) - _MOST_CODE_LINES) > 0:
            text.append(f"> … {counted(more, 'more line')}")
        output = output_of(node)
        # A traceback ends with its cause.
        shown = output.strip().rpartition("\n")[2] if node["outcome"] == "failed" else output
        text.append(f"→ {one_line(shown, 100)}")
    elif node.get("response") and not (node["step"] == "turn" and tree.ran_code(node)):
        text = [f"→ {one_line(node['response'], 100)}"]
    figures = _figures(node, int(node["kind"] == "call"))
    return _Item(f"{title(node)} · {figures}", text, _children(tree, node))


def _figures(node: Node, said: int = 0) -> str:
    """The number of calls is left out if the title has `said` it."""
    if node.get("outcome") == "cached":
        return "cached"
    parts = []
    if node["calls"] not in (0, said):
        parts += [counted(node["calls"], "call")]
    if node["calls"]:
        parts += [f"{node['input_tokens']:,} in, {node['output_tokens']:,} out"]
    if node["cost"] != 0:
        parts += ["cost unknown" if node["cost"] is None else dollars(node["cost"])]
    remarks = [words for _, words in badges(node)]
    return " · ".join([*parts, duration(node["seconds"]), *remarks])


def _failures(siblings: Sequence[Node]) -> list[str]:
    failed = defaultdict(list)
    for node in siblings:
        if node["kind"] == "call" and node["failed"]:
            failed[node["outcome"]].append(where(node))
    lines = []
    for outcome, places in failed.items():
        named = list(dict.fromkeys(filter(None, places)))
        shown = ", ".join([*named[:_MOST_NAMED], "…"] if len(named) > _MOST_NAMED else named)
        lines.append(f"! {len(places):,} {outcome}: {shown}".removesuffix(": "))
    return lines
