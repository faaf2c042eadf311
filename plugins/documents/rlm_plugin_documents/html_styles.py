"""The little of CSS that changes what text means: such as a line through it, or a symbol font."""

import re
from collections.abc import Mapping

from .text_flow import Look

_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
_DECLARATION = re.compile(
    r"(?<![\w-])(text-decoration|font-family|float|vertical-align|mso-element)(?:-line)?\s*:\s*([^;!]*)"
)
_STRUCK = frozenset({"s", "strike", "del"})


class StyleSheet:
    """Rules that select by one tag or class, as word processors and publishers write them."""

    def __init__(self) -> None:
        self._rules: dict[str, dict[str, str]] = {}

    def add(self, css: str) -> None:
        """Take the rules of a style sheet."""
        for rule in _COMMENT.sub("", css).lower().split("}"):
            selectors, _, body = rule.rpartition("{")
            if found := dict(_DECLARATION.findall(body)):
                for selector in re.split("[{;]", selectors)[-1].split(","):
                    self._rules.setdefault(selector.strip(), {}).update(found)

    def look(self, tag: str, attributes: Mapping[str, str], around: Look) -> Look:
        """The look of an element, inside one that has another."""
        found = {"font-family": attributes.get("face") or ""} if tag == "font" else {}
        if self._rules:
            classes = (attributes.get("class") or "").lower().split()
            for selector in (tag, *(f"{on}.{name}" for on in ("", tag) for name in classes)):
                found |= self._rules.get(selector, {})
        if style := attributes.get("style"):
            found |= _DECLARATION.findall(style.lower())
        if not found and tag not in _STRUCK and tag != "sup":
            return around
        line = found.get("text-decoration", "line-through" if tag in _STRUCK else "")
        dropped = found.get("mso-element", "").startswith("dropcap")
        return Look(
            around.struck or "line-through" in line,
            around.raised or tag == "sup" or found.get("vertical-align", "").startswith("super"),
            found.get("font-family", "").partition(",")[0].strip("'\" \n") or around.font,
            around.initial or dropped or found.get("float", "").startswith("left"),
        )
