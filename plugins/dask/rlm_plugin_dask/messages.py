"""All that passes between the user's machine and a worker, beside replies and errors."""

from dataclasses import dataclass, field

from rlm_core import Model, Request


@dataclass(frozen=True)
class JobSpec:
    """The provider and the model that one job asks for, by name."""

    job: str
    provider: str
    model: str | None


@dataclass(frozen=True)
class WorkerInfo:
    """A worker's model and version of rlm. `process` tells it from a successor at its address."""

    process: str
    version: str
    model: Model


@dataclass(frozen=True)
class CallTask:
    """One call, for the worker that `info` describes. Dask logs the repr of a task's arguments."""

    key: str
    spec: JobSpec
    info: WorkerInfo
    thinking_tokens: int
    request: Request = field(repr=False)
