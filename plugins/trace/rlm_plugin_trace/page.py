"""One self-contained page. It has no script, and its policy allows none, nor any request."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from xml.etree.ElementTree import Element, tostring

from rlm_core import as_text, counted, dollars

from .coverage_chart import draw_coverage
from .formatting import badges, duration, one_line, output_of, title, where
from .markup import add
from .page_file import SIGNATURE
from .timeline import draw_timeline
from .tree import Node, Tree, group_totals

_MOST_SIBLINGS, _PER_FOLD, _MOST_FOLDS = 8, 100, 30
# Replies share this many characters, so that a browser can open the page of any job.
_ALL_REPLIES, _LEAST_TEXT, _MOST_TEXT = 4_000_000, 200, 20_000
_COLUMNS = "calls", "tokens in", "tokens out", "cost", "time"


def render(nodes: Sequence[Node]) -> str:
    """The page's HTML."""
    job, page = nodes[0], Element("html", lang="en")
    _head(add(page, "head"), job)
    main = add(add(page, "body"), "main")
    _summary(main, job)
    if job["size"]:
        draw_coverage(_section(main, "Source"), job)
    if nodes[1:]:
        draw_timeline(_section(main, "Timeline"), nodes)
        _TreeRows(nodes).draw(_section(main, "Tree"))
    else:
        add(main, "p.aside", "This job has made no calls to a model.")
    return SIGNATURE + tostring(page, "unicode", method="html")


def _head(head: Element, job: Node) -> None:
    style = files(__package__).joinpath("page.css").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'"
    add(head, "meta", charset="utf-8")
    add(head, "meta", http_equiv="Content-Security-Policy", content=policy)
    add(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    add(head, "title", f"Trace of {title(job)}")
    add(head, "style", style)


def _section(main: Element, heading: str) -> Element:
    section = add(main, "section")
    add(section, "h2", heading)
    return section


def _summary(main: Element, job: Node) -> None:
    top = add(main, "p.top")
    style = {"completed": "good", "running": "cached"}.get(job["status"], "failed")
    add(top, f"span.badge.{style}", job["status"])
    name = title(job)
    add(top, "span", " · ".join(filter(None, [name, job["strategy"], *job["models"]])))
    question = as_text(job["question"] or name)
    is_brief = len(question) < 300 and job["operation"] != "exec"
    add(main, "h1" if is_brief else "pre.question", _clipped(question))
    if job["answer"] is not None:
        answer = _section(main, "Answer")
        add(answer, "p.answer", _clipped(as_text(job["answer"])))
        for cited in job["citations"]:
            quote = add(answer, "blockquote")
            add(quote, "cite", where(cited)).tail = one_line(cited["quote"], 400)
        if job["note"] and job["note"] != job["problem"]:
            add(answer, "p.aside", job["note"])
    if job["problem"]:
        add(_section(main, "Problem"), "p.problem", _clipped(job["problem"]))
    tiles = add(main, "dl")
    counts = {"from the cache": f"{job['cached']:,}", "failed tries": f"{job['failed']:,}"}
    for label, value in (dict(zip(_COLUMNS, _figures(job), strict=True)) | counts).items():
        tile = add(tiles, "div")
        add(tile, "dt", label)
        add(tile, "dd", value)


def _figures(node: Node) -> list[str]:
    counts = [f"{node[key]:,}" for key in ("calls", "input_tokens", "output_tokens")]
    cost = "unknown" if node["cost"] is None else dollars(node["cost"])
    return [*counts, cost, duration(node["seconds"])]


def _clipped(text: str, most: int = _MOST_TEXT) -> str:
    more = counted(len(text) - most, "more character")
    return text if len(text) <= most else f"{text[:most]}\n[{more}: see --jsonl]"


class _TreeRows:
    """The tree, as nested `details`."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._tree = Tree(nodes)
        self._most = max(_LEAST_TEXT, min(_ALL_REPLIES // len(nodes), _MOST_TEXT))

    def draw(self, section: Element) -> None:
        holder = add(section, "div.tree")
        heading = add(holder, "div.columns")
        for name in ("", *_COLUMNS):
            add(heading, "span", name)
        self._children(holder, self._tree.root)

    def _children(self, parent: Element, node: Node) -> None:
        for group in self._tree.groups(node, _MOST_SIBLINGS):
            if len(group) == 1:
                self._node(parent, group[0], unfolded=True)
                continue
            name = title(group[0], len(group))
            body = _row(parent, name, group_totals(group), unfolded=node["id"] == 0)
            self._fold(body, group, 1)

    def _fold(self, parent: Element, siblings: Sequence[Node], number: int) -> None:
        """A long list, in hundreds, thousands and so on. `number` is that of its first."""
        if len(siblings) <= _PER_FOLD:
            for sibling in siblings:
                self._node(parent, sibling, unfolded=False)
            return
        size = _PER_FOLD
        while len(siblings) > size * _MOST_FOLDS:
            size *= 10
        for skipped in range(0, len(siblings), size):
            some, first = siblings[skipped : skipped + size], number + skipped
            label = f"{first:,} to {first + len(some) - 1:,}"
            self._fold(_row(parent, label, group_totals(some)), some, first)

    def _node(self, parent: Element, node: Node, *, unfolded: bool) -> None:
        is_call, response = node["kind"] == "call", node.get("response") or ""
        repeated = node.get("step") == "turn" and self._tree.ran_code(node)
        preview = "" if repeated else one_line(response)
        body = _row(parent, title(node), node, preview, unfolded=unfolded and not is_call)
        body.set("id", f"n{node['id']}")  # A browser opens whatever hides the target of a link.
        if is_call:
            ranges = [f"bytes {start:,} to {end:,}" for start, end in node.get("read", [])]
            if len(ranges) > 3:
                ranges[3:] = ["…"]
            add(body, "p.aside", " · ".join([node["model"], *ranges]))
        if response:
            most = _MOST_TEXT if node["step"] == "turn" else self._most
            add(body, "pre", _clipped(response, most))
        if "code" in node:
            add(body, "pre.code", _clipped(node["code"].strip()))
        self._children(body, node)
        if "output" in node:
            add(body, "pre.output", _clipped(output_of(node)))


def _row(
    parent: Element, name: str, node: Node, preview: str = "", *, unfolded: bool = False
) -> Element:
    """Add a row that can be unfolded, and give the element for what is under it."""
    kind = node.get("kind", "group")
    details = add(parent, f"details.{kind}-row", **({"open": ""} if unfolded else {}))
    summary = add(details, "summary")
    label = add(summary, "span")
    add(label, "b", name)
    for style, words in badges(node):
        add(label, f"span.badge.{style}", words)
    if preview:
        add(label, "i", preview)
    *spent, time = _figures(node)
    for figure in (*(spent if node["calls"] else [""] * len(spent)), time):
        add(summary, "span", figure)
    return add(details, "div")
