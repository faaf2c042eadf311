"""The chart that shows which parts of the source were read."""

from itertools import groupby
from xml.etree.ElementTree import Element

from rlm_core import counted

from .formatting import one_line, share
from .markup import add, legend, percent
from .ranges import Range, length, overlap
from .tree import Node

_COLUMNS, _HEIGHT = 500, 36
_LETTERS_ACROSS, _SHORTEST_LABEL = 150, 5
_LEGEND = {"read": "read", "some": "partly read", "failed": "sent, but no reply"}


def draw_coverage(section: Element, job: Node) -> None:
    """The source from its first byte to its last, and how much of each document was read."""
    size, documents = job["size"], job["documents"]
    read = share(length(job["read"]), size)
    aside = add(section, "p.aside", f"Models read {read} of {counted(size, 'byte')}. ")
    add(aside, "span", "Text that only code, a search or a loop's briefing used is not marked.")
    chart = add(section, "svg.strip", height=_HEIGHT + 24, role="img", aria_label=f"{read} read")
    add(chart, "rect.unread", width="100%", height=_HEIGHT)
    coverage = _column_coverage(job["read"], size), _column_coverage(job["unanswered"], size)
    columns = list(map(_state, *coverage))
    at = 0
    for name, alike in groupby(columns):
        width = len(list(alike))
        if name:
            place = {"x": percent(at / _COLUMNS), "width": percent(width / _COLUMNS)}
            add(chart, f"rect.{name}", **place, height=_HEIGHT)
        at += width
    for source, start, end in documents:
        _document(chart, source, start / size, end / size)
    used = {name: meaning for name, meaning in _LEGEND.items() if name in columns}
    legend(section, used | {"unread": "not read"})
    if documents[1:]:
        _table(section, job)


def _state(read: float, unanswered: float) -> str:
    """A column's key in `_LEGEND`, or "" if none of it was sent."""
    if unanswered:
        return "failed"
    if read > 0.999:
        return "read"
    return "some" if read else ""


def _column_coverage(ranges: list[Range], size: int) -> list[float]:
    """How much of each column the ranges cover, so that scattered reads never look like a full one."""
    columns = [0.0] * _COLUMNS
    for start, end in ranges:
        left, right = start * _COLUMNS / size, end * _COLUMNS / size
        for column in range(int(left), min(int(right) + 1, _COLUMNS)):
            columns[column] += min(right, column + 1) - max(left, column)
    return columns


def _document(chart: Element, source: str, left: float, right: float) -> None:
    # Lines across small documents would hide the strip.
    top = 0 if right - left > 0.01 else _HEIGHT
    for edge in {left, right} - {0, 1}:
        add(chart, "line.edge", x1=percent(edge), x2=percent(edge), y1=top, y2=_HEIGHT + 6)
    box = add(chart, "svg", x=percent(left), width=percent(right - left))
    add(add(box, "rect.hover", width="100%", height="100%"), "title", source)
    if (room := int((right - left) * _LETTERS_ACROSS) - 1) >= _SHORTEST_LABEL:
        add(box, "text", one_line(source.rpartition("/")[2], room), x=4, y=_HEIGHT + 17)


def _table(section: Element, job: Node) -> None:
    documents = job["documents"]
    listed = sum(end - start for _, start, end in documents)
    name = f"{len(documents)} documents"
    details = add(section, "details.documents")
    add(details, "summary", name if listed >= job["size"] else f"The largest {name}")
    table = add(details, "table")
    head = add(table, "tr")
    for heading in ("Document", "Bytes", "Read"):
        add(head, "th", heading)
    for source, start, end in documents:
        row, read = add(table, "tr"), overlap(job["read"], start, end)
        for text in (source, f"{end - start:,}", share(read, end - start)):
            add(row, "td", text)
