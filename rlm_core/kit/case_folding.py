"""Comparing words, blind to case and accents."""

import re
import unicodedata

_MARKS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u1dc0-\u1dff]+")
# Scripts written without spaces, where a single character is the best guess at a word.
_UNSPACED = re.compile("[\u0e01-\u0e2e\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")


def fold(text: str) -> str:
    """The text in lower case without accents, and with spaces around each CJK character."""
    if text.isascii():
        return text.lower()
    plain = _MARKS.sub("", unicodedata.normalize("NFKD", text)).casefold()
    composed = unicodedata.normalize("NFC", plain)
    return _UNSPACED.sub(lambda found: f" {' '.join(found[0])} ", composed)
