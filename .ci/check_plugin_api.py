"""Refuse plugin code that reaches through the public objects into the core's own parts.

From `call`, `run`, `runtime` or `store`, a plugin may take two steps, as in `run.cache.get`. Ruff
refuses private members, and import-linter refuses modules below `rlm_core`.
"""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path

HANDLES, MOST_STEPS = {"call", "run", "runtime", "store"}, 2


def steps_from_a_handle(node: ast.expr) -> int | None:
    if isinstance(node, ast.Name):
        return 0 if node.id in HANDLES else None
    if not isinstance(node, ast.Attribute):
        return None
    if node.attr in HANDLES:
        return 0
    steps = steps_from_a_handle(node.value)
    return None if steps is None else steps + 1


def problems(folder: Path) -> Iterator[str]:
    for path in sorted(folder.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Attribute) and steps_from_a_handle(node) == MOST_STEPS + 1:
                yield f"{path}:{node.lineno}: `{ast.unparse(node)}` reaches inside the core."


if __name__ == "__main__":
    folders = [Path("plugins"), *Path().glob("rlm_plugin_*")]
    sys.exit("\n".join(line for folder in folders for line in problems(folder)) or None)
