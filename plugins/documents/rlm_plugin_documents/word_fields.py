"""Word's fields that store no result, because what they show is in their instruction."""

import re

from .symbol_fonts import symbol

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
