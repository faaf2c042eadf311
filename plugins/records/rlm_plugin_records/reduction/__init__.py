"""Counting, summing, merging, exporting and synthesising the rows of a table."""

from .reduce_tool import reduce
from .sql import query
from .table import stored

__all__ = ["query", "reduce", "stored"]
