"""Jupyter notebooks."""

import json
import re
from collections.abc import Iterator
from typing import Any

from rlm_core import Extracted, File, without_colours

from .html_text import html_to_markdown
from .markdown import fenced
from .streams import parsing

_BASE64 = re.compile(r"(data:[\w/+.-]+;base64,)[A-Za-z0-9+/=]+")
_PLACEHOLDER = re.compile(r"<[\w.]+(?: object)?(?: at 0x\w+)?>")


def read(file: File) -> list[Extracted] | None:
    """The cells and their text outputs; None if it is not JSON, as after a merge conflict."""
    try:
        notebook = json.loads(file.text())
    except (ValueError, RecursionError):
        return None
    if not isinstance(notebook, dict) or "cells" not in notebook:
        return None
    with parsing("the notebook"):
        language = notebook.get("metadata", {}).get("language_info", {}).get("name", "")
        blocks = [block for cell in notebook["cells"] for block in _cell(cell, language)]
    return [Extracted((_BASE64.sub(r"\1", f"{block}\n\n") for block in blocks), kind="markdown")]


def _cell(cell: dict[str, Any], language: str) -> Iterator[str]:
    if source := "".join(cell.get("source", "")).rstrip():
        yield fenced(source, language) if cell.get("cell_type") == "code" else source
    for output in cell.get("outputs", ()):
        if text := without_colours(_output(output).encode(errors="replace")).decode().rstrip():
            yield fenced(text, "output")


def _output(output: dict[str, Any]) -> str:
    if output.get("output_type") == "error":
        return "\n".join(output.get("traceback") or [f"{output['ename']}: {output['evalue']}"])
    data = output.get("data", {})
    plain = "".join(output.get("text") or data.get("text/plain", ""))
    if plain and not _PLACEHOLDER.fullmatch(plain):
        return plain
    # Such as "<IPython.core.display.HTML object>": what was shown is in a richer form.
    if "application/json" in data:
        return json.dumps(data["application/json"], ensure_ascii=False)
    rich = "".join(data.get("text/markdown") or data.get("text/latex", ""))
    return rich or html_to_markdown("".join(data.get("text/html", ""))) or plain
