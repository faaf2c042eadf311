"""`rlm bench speed`: every operation through each interface, beside the peers, ripgrep and `re`."""

import re
from itertools import product
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from rlm_core import Call, InputError, about, operation

from ..arguments import listed

Kinds = Annotated[list[Literal["log", "prose", "tree", "line"]] | None, BeforeValidator(listed)]
Names = Annotated[list[str] | None, BeforeValidator(listed)]


def _show(reply: dict[str, Any]) -> str:
    from .report import show  # noqa: PLC0415

    return show(reply)


@operation(effect="read", command="bench speed", local=True, show=_show)
def bench_speed(  # noqa: PLR0913
    call: Call,
    /,
    inputs: Annotated[Kinds, about("Any of log, prose, tree and line; all by default")] = None,
    sizes: Annotated[Names, about("Input sizes, such as 1MB,100MB,1GB; 1MB by default")] = None,
    peers: Annotated[str | None, about("A folder with a virtual environment for each peer")] = None,
    logs: Annotated[str | None, about("Real *.log files to draw the log's lines from")] = None,
    only: Annotated[Names, about("Time only these columns, such as MCP or ripgrep")] = None,
    operations: Annotated[Names, about("Time only these operations, after the load")] = None,
    patience: Annotated[float, Field(gt=0), about("The time limit for one step, in seconds")] = 120,
) -> dict[str, Any]:
    """Time every operation through MCP, the command line and Python, beside the peers and ripgrep."""
    from .report import disagreements  # noqa: PLC0415
    from .run import available_drivers, prepared, time_driver  # noqa: PLC0415

    absolute, results = call.runtime.access.absolute, []
    drivers = available_drivers(call, absolute(peers) if peers else None, only or ())
    in_bytes = {text: _parse_size(text) for text in sizes or ["1MB"]}
    samples = absolute(logs) if logs else None
    if samples and not (samples.is_file() or any(samples.glob("*.log"))):
        raise InputError(f"{samples} is neither a file nor a folder with *.log files.")
    cases = list(product(inputs or ["log", "prose", "tree", "line"], in_bytes))
    for done, (kind, text) in enumerate(cases):
        columns = {}
        with prepared(kind, in_bytes[text], samples, operations or ()) as (source, steps):
            for name, driver in drivers.items():
                if call.watch:
                    doing = f"{kind} {text} {name}"
                    call.watch({"done": done, "total": len(cases), "doing": doing})
                columns[name] = time_driver(driver, source, steps, patience)
        differ = disagreements(columns)
        results.append({"input": kind, "size": text, "columns": columns, "differ": differ})
    return {"success": not any(result["differ"] for result in results), "inputs": results}


def _parse_size(text: str) -> int:
    if not (found := re.fullmatch(r"(?i)([1-9]\d*) ?([MG])B", text)):
        raise InputError(f"'{text}' is not a size. Give one such as 1MB or 1GB.")
    return int(found[1]) * (10**6 if found[2].upper() == "M" else 10**9)
