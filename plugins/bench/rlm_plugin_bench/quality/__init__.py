"""`rlm bench quality`: rlm's results against the labels of public data sets, with no real model."""

from importlib import import_module
from typing import Annotated, Any, Literal

from rlm_core import Call, Count, InputError, about, operation

_NOTICE = "The model answers from the labels, so this measures rlm and no model."


def _show(reply: dict[str, Any]) -> str:
    from ..report import markdown  # noqa: PLC0415

    return markdown(reply["rows"])


@operation(effect="read", command="bench quality", local=True, show=_show)
def bench_quality(
    call: Call,
    /,
    subject: Annotated[Literal["digest", "pdf", "map", "cascade", "sql"], about("What to measure")],
    path: Annotated[str, about("The labelled data, as docs/benchmarks.md describes it")],
    seeds: Annotated[Count, about("Runs of a map with `margin` or `accuracy`")] = 20,
) -> dict[str, Any]:
    """Check the digest, PDF tables, map, the cascade or SQL's model functions against labelled data."""
    source = call.runtime.access.absolute(path)
    measure = import_module(f".{subject}", __name__).measure
    try:
        rows = list(measure(call.runtime, source, seeds))
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None
    if not rows:
        raise InputError(f"{source} has no labelled data for {subject}. See docs/benchmarks.md.")
    return {"rows": rows} | ({} if subject in ("digest", "pdf") else {"simulated": _NOTICE})
