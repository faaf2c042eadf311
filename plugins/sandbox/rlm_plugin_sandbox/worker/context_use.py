"""Telling whether a cell needs `context`, which is copied into the sandbox only then."""

import ast

# Its name, and Python's ways to a global variable whose name is made at run time.
_WAYS = {*"context eval exec globals locals vars dir __globals__ f_globals f_locals".split()}


def may_read_context(tree: ast.Module) -> bool:
    """Whether a cell may read it, or defines something that may."""
    for node in ast.walk(tree):
        match node:
            case ast.Name(name) | ast.Attribute(attr=name) | ast.alias(name) if name in _WAYS:
                return True
            case ast.alias(str(text)) | ast.ImportFrom(str(text)) | ast.Constant(str(text)):
                if "__main__" in text:
                    return True
    return False
