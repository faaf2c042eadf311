"""Word's fields that store no result, because their instruction or their form data has it."""

import re
from collections.abc import Sequence

from .markdown import check_box
from .symbol_fonts import symbol

_CHECK_BOX, _UNSET = 1, 25
_SYMBOL = re.compile(r'\s*SYMBOL\s+(\d{1,5})\b(?:.*?\\f\s*"([^"]*)")?', re.IGNORECASE)
_BUTTON = re.compile(r"\s*(?:MACRO|GOTO)BUTTON\s+\S+\s+(.*)", re.IGNORECASE)
# A word with its reading above it, as is common in Japanese.
_RUBY = re.compile(r"\s*EQ\s.*?\\s\\up ?\d{1,4}\(([^()]*)\)[,;]([^()]*)\)", re.IGNORECASE)


def field_text(instruction: str) -> str:
    """What such a field shows. Any other field gives nothing."""
    if match := _SYMBOL.match(instruction):
        return symbol(int(match[1]), match[2])
    if match := _RUBY.match(instruction):
        return f"{match[2]}({match[1]})"
    return match[1].strip() if (match := _BUTTON.match(instruction)) else ""


def form_value(kind: int, chosen: int, default: int, choices: Sequence[str]) -> str:
    """The state of a check box, or the choice in a list, as .doc and RTF store them."""
    chosen = default if chosen == _UNSET else chosen
    return check_box(bool(chosen)) if kind == _CHECK_BOX else "".join(choices[chosen : chosen + 1])
