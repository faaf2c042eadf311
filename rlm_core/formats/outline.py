"""What a context holds, in a few lines."""

from typing import Any

from ..text.corpus import Corpus


def outline(corpus: Corpus) -> dict[str, Any]:
    """`type`, and an `outline` of files, headings, columns and time span."""
    return {"type": "text", "outline": {}}
