"""Counting, summing, merging, exporting and synthesising stored results."""

from .reducing import reduce
from .sql import query

__all__ = ["query", "reduce"]
