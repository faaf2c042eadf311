"""Benchmarks: the paper's task families, for comparing strategies and models."""

from rlm_core import Components, hookimpl

from .operation import bench
from .speed import bench_speed


@hookimpl
def rlm_operations() -> Components:
    """Declare the benchmarks."""
    return {"bench": bench, "bench_speed": bench_speed}
