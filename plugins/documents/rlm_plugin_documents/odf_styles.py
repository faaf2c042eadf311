"""What OpenDocument's styles say of a piece of text, and of a paragraph's number in a list."""

from collections.abc import Iterable
from functools import cache

from .list_numbers import LEVELS, Level
from .office_zip import Element, attribute, find, tag
from .text_flow import Look

_FORMS = {"a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman", "": "none"}
_DEEPEST_STYLE = 20


class Styles:
    """The styles under some roots. Later ones replace earlier ones of the same name."""

    def __init__(self, roots: Iterable[Element]) -> None:
        self._styles: dict[tuple[str | None, str | None], Element] = {}
        for root in roots:
            for group in root.iterchildren(
                "{*}styles", "{*}automatic-styles", "{*}font-face-decls"
            ):
                for style in group:
                    name = "" if tag(style) == "outline-style" else attribute(style, "name")
                    self._styles[attribute(style, "family") or tag(style), name] = style
        self.look, self.levels = cache(self._look), cache(self._levels)

    def _look(self, family: str, name: str | None, around: Look) -> Look:
        """The look of text in a style, inside text that has another."""
        for style in reversed(self._lineage(family, name)):
            found = find(style, "text-properties")
            if line := attribute(found, "text-line-through-style"):
                around = around._replace(struck=line != "none")
            if position := attribute(found, "text-position"):
                around = around._replace(raised=not position.startswith(("sub", "-", "0")))
            face = attribute(found, "font-name")
            declared = attribute(self._styles.get(("font-face", face)), "font-family")
            if font := declared or face or attribute(found, "font-family"):
                around = around._replace(font=font.partition(",")[0].strip("'\""))
        return around

    def inherited(self, paragraph_style: str | None, name: str) -> str | None:
        """An attribute of a paragraph's style, or of one that it is based on."""
        values = (attribute(style, name) for style in self._lineage("paragraph", paragraph_style))
        return next((value for value in values if value is not None), None)

    def _levels(self, name: str | None) -> dict[int, Level]:
        """The levels of a list's style or, for the name "", of the headings' numbers."""
        style = self._styles.get(("outline-style" if name == "" else "list-style", name))
        levels = dict.fromkeys(range(LEVELS), Level(form="bullet")) if name != "" else {}
        for level in () if style is None else style:
            depth = int(attribute(level, "level") or 0) - 1
            if (form := attribute(level, "num-format")) is not None and 0 <= depth < LEVELS - 1:
                first = max(depth + 1 - int(attribute(level, "display-levels") or 1), 0)
                numbers = ".".join(f"%{at + 1}" for at in range(first, depth + 1)) if form else ""
                before, after = (
                    attribute(level, f"num-{end}") or "" for end in ("prefix", "suffix")
                )
                template, start = before + numbers + after, attribute(level, "start-value") or 1
                levels[depth] = Level(template.strip(), _FORMS.get(form, "decimal"), int(start))
        return levels

    def _lineage(self, family: str, name: str | None) -> list[Element]:
        styles: list[Element] = []
        while name and (style := self._styles.get((family, name))) is not None:
            styles.append(style)
            name = attribute(style, "parent-style-name") if len(styles) < _DEEPEST_STYLE else None
        return styles
