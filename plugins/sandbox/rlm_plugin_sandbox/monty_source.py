"""The code that Monty is given, so that a cell behaves there as it does under CPython."""

import ast
import warnings
from collections.abc import Sequence

from .worker.context_use import may_read_context

HOST = "_rlm_host"
_OPEN, _CLOSE, _MARK = "_rlm_value = (", ")", "; _rlm_assigned = True"

# Builtins get private names, since cells may well have variables called `id` or `type`.
# Monty would hand over views and iterators as their repr, so they are listed on its side.
PRELUDE = f"""
import re, json, collections
_rlm_id, _rlm_type, _rlm_len, _rlm_is, _rlm_locals = id, type, len, isinstance, locals
_rlm_dict, _rlm_sequences, _rlm_none = dict, (list, tuple), []
_rlm_views = ("dict_keys", "dict_values", "dict_items", "range")
_rlm_lazy = _rlm_views + ("map", "filter", "zip", "enumerate", "islice", "chain")

def _rlm_listed(value, kinds, inside=()):
    mapping = _rlm_is(value, _rlm_dict)
    if not (mapping or _rlm_is(value, _rlm_sequences) or _rlm_type(value).__name__ in kinds):
        return value
    if _rlm_id(value) in inside:
        return "<cycle>"
    if _rlm_len(inside) > 100:
        return None
    inside = inside + (_rlm_id(value),)
    if mapping:
        return {{key: _rlm_listed(item, kinds, inside) for key, item in value.items()}}
    return [_rlm_listed(item, kinds, inside) for item in value]

def _rlm_function(name):
    def function(*args, **kwargs):
        return {HOST}(name, _rlm_listed(args, _rlm_lazy), _rlm_listed(kwargs, _rlm_lazy))
    return function

def exit(code=None):
    if code:
        raise SystemExit(f"{{code}}")
    raise SystemExit

quit = exit
"""

OUTCOME = """
_rlm_new = _rlm_locals().get("result", _rlm_none)
_rlm_listed(_rlm_new if _rlm_assigned or _rlm_new is not _rlm_old else _rlm_value, _rlm_views)
"""


def prefix(functions: Sequence[str], has_context: bool) -> str:
    """What runs before each cell: it restores the reserved names, and notes the old `result`."""
    return "\n".join(
        [
            *(f"{name} = _rlm_function({name!r})" for name in functions),
            "context = _rlm_context" if has_context else "",
            "_rlm_old = _rlm_locals().get('result', _rlm_none)",
            "_rlm_assigned, _rlm_value = False, None",
        ]
    )


def instrument(code: str) -> tuple[str, bool]:
    """The cell, made to keep its last expression's value and to note assignments to `result`.

    Its lines keep their numbers. The second value says whether it may read `context`.
    """
    data = code.encode(errors="replace")
    try:
        with warnings.catch_warnings(action="ignore"):  # Such as for "\d", which is not ours.
            tree = ast.parse(data.decode())
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return data.decode(), "context" in code  # Monty will say what is wrong.
    insertions = [(*_end(node), _MARK) for node in ast.walk(tree) if _assigns_result(node)]
    if tree.body and isinstance(last := tree.body[-1], ast.Expr):
        insertions += [(last.lineno, last.col_offset, _OPEN), (*_end(last), _CLOSE)]
    lines = data.splitlines(keepends=True)
    for number, column, text in sorted(insertions, reverse=True):
        line = lines[number - 1]
        lines[number - 1] = line[:column] + text.encode() + line[column:]
    return b"".join(lines).decode(), may_read_context(tree)


def _end(node: ast.AST) -> tuple[int, int]:
    return vars(node)["end_lineno"], vars(node)["end_col_offset"]


def _assigns_result(node: ast.AST) -> bool:
    match node:
        case ast.Assign(targets):
            pass
        case ast.AugAssign(target) | ast.AnnAssign(target, value=ast.expr()):
            targets = [target]
        case _:
            return False
    parts = (part for target in targets for part in ast.walk(target))
    return any(
        isinstance(part, ast.Name) and part.id == "result" and isinstance(part.ctx, ast.Store)
        for part in parts
    )
