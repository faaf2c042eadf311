"""Benchmarks: the paper's task families, for comparing strategies and models."""

from rlm_core import Components, hookimpl

from .operation import bench
from .questions import bench_questions
from .speed import bench_speed


@hookimpl
def rlm_operations() -> Components:
    """Declare the benchmarks."""
    return {"bench": bench, "bench_questions": bench_questions, "bench_speed": bench_speed}
