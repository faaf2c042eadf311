"""Cells of code that share their variables."""

import ast
import builtins
import collections
import io
import json
import linecache
import mmap
import re
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from types import CodeType, ModuleType
from typing import Any

from .context_use import may_read_context
from .host_pipes import HostPipes
from .json_values import to_json

_CELL = "<cell "
_RESERVE = 4 << 20
_NONE = object()


class Cells:
    """Runs each cell in one `__main__`, and tells the host how it ended."""

    def __init__(self, host: HostPipes, functions: list[str], context: Callable[[], str]) -> None:
        self._host = host
        self._context = context
        self._reserved: dict[str, Any] = {name: _function(host, name) for name in functions}
        self._count = 0
        self._library = sorted(sys.path, key=len, reverse=True)
        self._stale: object = _NONE
        self._reserve: mmap.mmap | None = None
        sys.modules["__main__"] = ModuleType("__main__")
        self._names = vars(sys.modules["__main__"])
        self._names.update(re=re, json=json, collections=collections)
        vars(builtins).update(exit=sys.exit, quit=sys.exit)

    def run(self, source: str) -> None:
        """Run one cell."""
        self._prepare()
        try:
            try:
                self._host.interruptible = True
                result = to_json(self._evaluate(source))
            finally:
                self._host.interruptible = False
            self._host.send(["done", result, ""])
        except BaseException as error:
            self._reserve = None  # Room to report a MemoryError.
            self._host.send(["done", None, self._traceback(error)])

    def _prepare(self) -> None:
        self._host.listen()
        if self._reserve is None:
            with suppress(OSError):
                self._reserve = mmap.mmap(-1, _RESERVE, flags=mmap.MAP_PRIVATE)
        sys.stdout, sys.stderr = _unbuffered(1), _unbuffered(2)

    def _evaluate(self, source: str) -> Any:
        self._count += 1
        file = f"{_CELL}{self._count}>"
        linecache.cache[file] = (0, None, io.StringIO(source, None).readlines(), file)
        tree = ast.parse(source, file)
        self._set_result_aside(tree)
        parts = _compiled(tree, file)
        if "context" not in self._reserved and may_read_context(tree):
            self._reserved["context"] = self._context()
        self._names.update(self._reserved)
        value = None
        try:
            for part in parts:
                value = eval(part, self._names)
        except SystemExit as leaving:
            if leaving.code not in (None, 0):
                raise
        result = self._names.get("result", self._stale)
        return value if result is self._stale else result

    def _set_result_aside(self, tree: ast.Module) -> None:
        """Move an old `result` among the builtins: it can be read, and any assignment shows."""
        self._stale = _NONE
        old = self._names.pop("result", vars(builtins).pop("result", _NONE))
        if old is _NONE:
            return
        names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
        if any(name.id == "result" and isinstance(name.ctx, ast.Del) for name in names):
            self._names["result"] = self._stale = old
        else:
            vars(builtins)["result"] = old

    def _traceback(self, error: BaseException) -> str:
        report = traceback.TracebackException.from_exception(error, lookup_lines=False)
        pending = [report]
        for link in pending:
            link.stack[:] = [frame for frame in link.stack if frame.filename.startswith(_CELL)]
            pending += filter(None, [link.__cause__, link.__context__, *(link.exceptions or ())])
        text = "".join(report.format())
        for folder in self._library:
            text = text.replace(folder, "<library>")
        return text if len(text) < _RESERVE else f"{text[:2000]} … {text[-2000:]}"


def _function(host: HostPipes, name: str) -> Callable[..., Any]:
    def function(*args: Any, **kwargs: Any) -> Any:
        return host.call(name, *to_json([args, kwargs], drain=True))

    function.__name__ = function.__qualname__ = name
    return function


def _unbuffered(descriptor: int) -> io.TextIOWrapper:
    """A stream that holds nothing back, so that a kill loses no output."""
    raw = io.FileIO(descriptor, "w", closefd=False)
    return io.TextIOWrapper(raw, "utf-8", "backslashreplace", write_through=True)


def _compiled(tree: ast.Module, file: str) -> list[CodeType]:
    """The statements, and then the last expression if the cell ends in one."""
    if tree.body and isinstance(last := tree.body[-1], ast.Expr):
        statements = ast.Module(tree.body[:-1], [])
        return [
            compile(statements, file, "exec"),
            compile(ast.Expression(last.value), file, "eval"),
        ]
    return [compile(tree, file, "exec")]
