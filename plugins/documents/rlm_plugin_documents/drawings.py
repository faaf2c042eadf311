"""The text of shapes, tables, charts and SmartArt, which all Office formats draw alike."""

import re
from collections.abc import Iterator

from .markdown import heading, image, row, searchable
from .office_zip import Element, OfficeZip, alternative, attribute, find, tag
from .symbol_fonts import in_font
from .text_flow import BRACKETS, Run, joined

TITLES = ("title", "ctrTitle")


def lines(office: OfficeZip, part: str, element: Element) -> Iterator[str]:
    """The text of everything under an element, in the order in which it is stored."""
    name = tag(element)
    if name == "p":
        if (text := _paragraph(element)).strip():
            yield searchable(text)
    elif name == "tr":
        cells = element.iterchildren("{*}tc")
        yield row(" ".join(lines(office, part, cell)) for cell in cells)
    elif name == "AlternateContent":
        yield from lines(office, part, alternative(element))
    elif name == "relIds":
        yield from lines(office, part, office.tree(office.target(part, element, "dm")))
    elif name == "chart" and element.attrib:
        yield from _chart(office, office.target(part, element))
    elif name == "pic":
        if text := image(attribute(find(element, "nvPicPr", "cNvPr"), "descr")):
            yield text
    elif name == "sp" and placeholder(element) in TITLES:
        title = " ".join(_inside(office, part, element))
        yield from [heading(1, title)] if title else []
    else:
        yield from _inside(office, part, element)


def on_sheet(office: OfficeZip, part: str) -> Iterator[str]:
    """The text of a sheet's shapes and charts."""
    for drawing in filter(office.has, office.related(part, "drawing")):
        yield from lines(office, drawing, office.tree(drawing))


def _inside(office: OfficeZip, part: str, element: Element) -> Iterator[str]:
    return (line for child in element for line in lines(office, part, child))


def placeholder(shape: Element) -> str | None:
    """The role that a slide's layout gives a shape."""
    return attribute(find(shape, "nvSpPr", "nvPr", "ph"), "type")


def _paragraph(paragraph: Element) -> str:
    return joined(_runs(paragraph))


def _runs(parent: Element) -> Iterator[Run]:
    for piece in parent:
        if (name := tag(piece)) == "t":
            yield _run(piece.text or "", find(parent, "rPr"))
        elif name in ("br", "chr"):
            yield Run("\n" if name == "br" else attribute(piece, "val") or "")
        else:
            before, after = BRACKETS.get(name, ("", ""))
            yield from (Run(before), *_runs(piece), Run(after))


def _run(text: str, properties: Element | None) -> Run:
    font, symbols = (attribute(find(properties, name), "typeface") for name in ("latin", "sym"))
    # The second font is only for characters in the private use area.
    text = in_font(re.sub("[\uf020-\uf0ff]+", lambda found: in_font(found[0], symbols), text), font)
    struck = attribute(properties, "strike") in ("sngStrike", "dblStrike")
    return Run(text, struck, not (attribute(properties, "baseline") or "0").startswith(("0", "-")))


def _chart(office: OfficeZip, part: str) -> Iterator[str]:
    """Its titles, then its data: a row of categories, and a row for each series."""
    chart, shown = office.tree(part), None
    yield from filter(None, map(_paragraph, chart.iter("{*}p")))
    for series in chart.iter("{*}ser"):
        categories = _points(series, "{*}cat", "{*}xVal")
        values = _points(series, "{*}val", "{*}yVal")
        indices = sorted(categories.keys() | values.keys())
        if categories and (header := row(["", *(categories.get(i, "") for i in indices)])) != shown:
            yield (shown := header)
        label = series.findtext("{*}tx//{*}v") or ""
        yield row([label, *(values.get(i, "") for i in indices)])
    for level in chart.iterfind("{*}chartData//{*}lvl"):  # Waterfalls and other newer kinds.
        yield row(point.text or "" for point in level)


def _points(series: Element, *names: str) -> dict[int, str]:
    points: dict[int, str] = {}
    for data in series.iterchildren(*names):
        for point in data.iter("{*}pt"):  # Categories can have several levels, the innermost first.
            index = int(point.get("idx", 0))
            points[index] = f"{point.findtext('{*}v') or ''} {points.get(index, '')}"
    return points
