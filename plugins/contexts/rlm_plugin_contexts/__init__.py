"""The operations on contexts and stored results: loading, searching, chunking and the like."""

from rlm_core import Components, Guidance, Operation, hookimpl

from . import chunks, filter_transform, loading, results, search, slicing, sub_queries
from .guidance import GUIDANCE


@hookimpl
def rlm_operations() -> Components:
    """Declare the operations."""
    modules = loading, search, slicing, chunks, filter_transform, sub_queries, results
    values = (value for module in modules for value in vars(module).values())
    return {value.name: value for value in values if isinstance(value, Operation)}


@hookimpl
def rlm_guidance() -> Guidance:
    """Tell agents how to use the tools."""
    return GUIDANCE
