"""Benchmarks of strategies and models, of rlm's results on labelled data, and of its speed."""

from rlm_core import Components, hookimpl

from .operation import bench
from .quality import bench_quality
from .questions import bench_questions
from .speed import bench_speed


@hookimpl
def rlm_operations() -> Components:
    """Declare the benchmarks."""
    return {
        "bench": bench,
        "bench_quality": bench_quality,
        "bench_questions": bench_questions,
        "bench_speed": bench_speed,
    }
