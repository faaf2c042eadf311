"""What Word's styles say of a paragraph, such as its number in a list, and of a run of text."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from .list_numbers import Level, next_label
from .office_zip import Element, OfficeZip, attribute, find, tag, value

_DEEPEST_STYLE = 20
_OFF = ("0", "false", "off")


class Styles:
    """A document's styles and lists."""

    def __init__(self, office: OfficeZip, main: str) -> None:
        roots = [office.tree(part) for part in office.related(main, "styles", "numbering")]

        def by(name: str, key: str) -> dict[str | None, Element]:
            return {attribute(e, key): e for root in roots for e in root.iterchildren(name)}

        self._styles = by("{*}style", "styleId")
        self._lists = by("{*}num", "numId")
        self._schemes = by("{*}abstractNum", "abstractNumId")
        self._linked = {value(e, "styleLink"): key for key, e in self._schemes.items()}
        self._counts: dict[str | None, dict[int, int]] = defaultdict(dict)
        self._begun: set[tuple[str | None, int]] = set()
        self._levels, self._style_look = cache(self._read_levels), cache(self._read_look)

    def look(self, paragraph_style: str | None, properties: Element | None) -> dict[str, str]:
        """A run's strike, dstrike, vertAlign and font, where it or its styles have them."""
        inherited = self._style_look(paragraph_style)
        if properties is None:
            return inherited
        return inherited | self._style_look(value(properties, "rStyle")) | _look(properties)

    def is_drop_cap(self, properties: Element | None) -> bool:
        """Whether a paragraph only holds the large first letter of the next."""
        frames = (find(holder, "framePr") for holder, _ in self._inherited(properties))
        return any(attribute(frame, "dropCap") in ("drop", "margin") for frame in frames)

    def level(self, properties: Element | None) -> int:
        """A paragraph's level as a heading, or 0."""
        for holder, name in self._inherited(properties):
            if outline := value(holder, "outlineLvl"):
                return (int(outline) + 1) % 10  # Nine stands for body text.
            if match := re.fullmatch(r"heading ?(\d)|title", name.lower()):
                return int(match[1] or 1)
        return 0

    def label(self, properties: Element | None) -> str:
        """A paragraph's bullet or number with a space, or nothing. Call it once for each."""
        numbered = [find(holder, "numPr") for holder, _ in self._inherited(properties)]
        key = next(filter(None, (value(n, "numId") for n in numbered)), None)
        if key is None or key not in self._lists:
            return ""
        depth = int(next(filter(None, (value(n, "ilvl") for n in numbered)), 0))
        # Lists of one scheme count on together, unless one says to start again.
        restart = value(_at(self._lists[key], "lvlOverride", depth), "startOverride")
        start = int(restart) if restart and (key, depth) not in self._begun else None
        self._begun.add((key, depth))
        return next_label(self._counts[self._scheme(key)], self._levels(key), depth, start)

    def _inherited(self, properties: Element | None) -> Iterator[tuple[Element | None, str]]:
        """The paragraph's own properties, then those of its styles with their names."""
        yield properties, ""
        for key, style in self._lineage(value(properties, "pStyle")):
            yield find(style, "pPr"), value(style, "name") or key

    def _lineage(self, key: str | None) -> Iterator[tuple[str, Element | None]]:
        for _ in range(_DEEPEST_STYLE):
            if key is None:
                return
            yield key, (style := self._styles.get(key))
            key = value(style, "basedOn")

    def _read_look(self, key: str | None) -> dict[str, str]:
        found: dict[str, str] = {}
        for _, style in self._lineage(key):
            found = _look(find(style, "rPr")) | found
        return found

    def _scheme(self, key: str) -> str | None:
        scheme = value(self._lists[key], "abstractNumId")
        link = value(self._schemes.get(scheme), "numStyleLink")
        return self._linked.get(link, scheme) if link else scheme

    def _level(self, key: str, depth: int) -> Element | None:
        own = find(_at(self._lists[key], "lvlOverride", depth), "lvl")
        return _at(self._schemes.get(self._scheme(key)), "lvl", depth) if own is None else own

    def _read_levels(self, key: str) -> dict[int, Level]:
        return {
            depth: Level(
                value(level, "lvlText") or "",
                value(level, "numFmt") or "",
                int(value(level, "start") or 0),
                only_digits=find(level, "isLgl") is not None,
                restarts=value(level, "lvlRestart") != "0",
            )
            for depth in range(9)
            for level in [self._level(key, depth)]
        }


def _at(parent: Element | None, name: str, depth: int) -> Element | None:
    children = () if parent is None else parent.iterchildren(f"{{*}}{name}")
    return next((child for child in children if attribute(child, "ilvl") == str(depth)), None)


def _look(properties: Element | None) -> dict[str, str]:
    found = {}
    for element in () if properties is None else properties:
        if (name := tag(element)) in ("strike", "dstrike", "vertAlign"):
            setting = attribute(element, "val") or "on"
            found[name] = "" if setting in _OFF else setting
        elif name == "rFonts" and (font := _font(element)):
            found["font"] = font
    return found


def _font(fonts: Element) -> str | None:
    return attribute(fonts, "asciiTheme") or attribute(fonts, "ascii") or attribute(fonts, "hAnsi")
