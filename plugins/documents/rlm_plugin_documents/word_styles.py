"""What Word's styles say of a paragraph: its level as a heading, and its number in a list."""

import re
from collections import defaultdict
from collections.abc import Iterator

from .office_zip import Element, OfficeZip, attribute, find, value

_ROMAN = {
    "m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40,
    "x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1,
}  # fmt: skip
_DEEPEST_STYLE = 20


class Styles:
    """A document's styles and lists. Numbers such as "4.2" are not stored, so they are counted."""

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
        level = self._level(key, depth)
        if value(level, "numFmt") == "bullet":
            return "  " * min(depth, 8) + "- "
        counts = self._count(key, depth)

        def number(match: re.Match[str]) -> str:
            at = int(match[1]) - 1
            owner = self._level(key, at)
            form = value(owner, "numFmt") if find(level, "isLgl") is None else None
            return _format_number(counts.get(at, int(value(owner, "start") or 0)), form or "")

        text = re.sub(r"%(\d)", number, value(level, "lvlText") or "")
        return text and f"{text} "

    def _inherited(self, properties: Element | None) -> Iterator[tuple[Element | None, str]]:
        """The paragraph's own properties, then those of its styles with their names."""
        yield properties, ""
        key = value(properties, "pStyle")
        for _ in range(_DEEPEST_STYLE):
            if key is None:
                return
            style = self._styles.get(key)
            yield find(style, "pPr"), value(style, "name") or key
            key = value(style, "basedOn")

    def _scheme(self, key: str) -> str | None:
        scheme = value(self._lists[key], "abstractNumId")
        link = value(self._schemes.get(scheme), "numStyleLink")
        return self._linked.get(link, scheme) if link else scheme

    def _level(self, key: str, depth: int) -> Element | None:
        own = find(_at(self._lists[key], "lvlOverride", depth), "lvl")
        return _at(self._schemes.get(self._scheme(key)), "lvl", depth) if own is None else own

    def _count(self, key: str, depth: int) -> dict[int, int]:
        """Advance a list. Those of one scheme count on together, unless one says to start again."""
        counts = self._counts[self._scheme(key)]
        restart = value(_at(self._lists[key], "lvlOverride", depth), "startOverride")
        if depth not in counts or (restart and (key, depth) not in self._begun):
            counts[depth] = int(restart or value(self._level(key, depth), "start") or 0)
        else:
            counts[depth] += 1
        self._begun.add((key, depth))
        for at in range(9):
            if at < depth and at not in counts:
                counts[at] = int(value(self._level(key, at), "start") or 0)
            elif at > depth and at in counts and value(self._level(key, at), "lvlRestart") != "0":
                del counts[at]
        return counts


def _at(parent: Element | None, name: str, depth: int) -> Element | None:
    children = () if parent is None else parent.iterchildren(f"{{*}}{name}")
    return next((child for child in children if attribute(child, "ilvl") == str(depth)), None)


def _format_number(number: int, form: str) -> str:
    if not 0 < number < 4000 or not form.endswith(("Letter", "Roman")):
        return str(number).zfill(2 if form == "decimalZero" else 1)
    text = ""
    if form.endswith("Letter"):
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    else:
        for letters, worth in _ROMAN.items():
            times, number = divmod(number, worth)
            text += letters * times
    return text.upper() if form.startswith("upper") else text
