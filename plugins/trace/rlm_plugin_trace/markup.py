"""Building the page from elements, so that no text is ever taken for markup."""

from xml.etree.ElementTree import Element, SubElement

from .formatting import printable


def add(parent: Element, name: str, text: str = "", /, **attributes: object) -> Element:
    """A new last child. `name` is a tag, then any classes, each after a dot."""
    tag, *classes = name.split(".")
    given = {key.replace("_", "-"): str(value) for key, value in attributes.items()}
    child = SubElement(parent, tag, given | ({"class": " ".join(classes)} if classes else {}))
    child.text = printable(text)
    return child


def percent(fraction: float) -> str:
    """A position or a width in a chart."""
    return f"{fraction * 100:.2f}%"


def legend(parent: Element, entries: dict[str, str]) -> None:
    """What each class of a chart's marks means."""
    row = add(parent, "p.legend")
    for name, meaning in entries.items():
        add(row, f"span.{name}", meaning)
