"""Splitting identifiers, so that `parse_url`, `parseURL` and "parse url" find each other."""

import re
import string
from collections.abc import Callable
from functools import lru_cache

from rlm_core import Document, content_type

_SPACED = str.maketrans(dict.fromkeys(string.punctuation.replace("_", ""), " "))
_HUMP = re.compile(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


def split_identifiers(text: str) -> str:
    """The text's words, with each compound name given in its parts and then as one word."""
    return " ".join(map(_spellings, text.translate(_SPACED).split()))


def identifier_splitter(document: Document) -> Callable[[str], str]:
    """What prepares a document's text for the index: only in code are identifiers split."""
    return split_identifiers if content_type(document) == "code" else str


@lru_cache(maxsize=1 << 17)
def _spellings(word: str) -> str:
    if word.isdigit() or (word.isalpha() and word.islower()):
        return word
    parts = _HUMP.sub("_", word).replace("_", " ").split()
    return " ".join([*parts, "".join(parts)]) if parts[1:] else word
