"""`rlm bench speed`: every operation through each interface, beside the peers and ordinary tools."""

import re
import sys
from itertools import product
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from rlm_core import Call, Count, InputError, about, operation

from ..arguments import Names, check_names, shown_by

GENERATED = ("log", "prose", "tree", "line", "services", "table")
TIMED = (
    "load search inspect list slice filter chunk get_chunk sub_query_batch digest store_result "
    "get_results exec transform sql delete"
).split()


@operation(effect="read", command="bench speed", local=True, show=shown_by(__name__))
def bench_speed(  # noqa: PLR0913
    call: Call,
    /,
    inputs: Annotated[Names, about(f"Inputs to generate: any of {', '.join(GENERATED)}")] = None,
    sizes: Annotated[Names, about("Input sizes, such as 1MB,100MB,1GB; 1MB by default")] = None,
    peers: Annotated[str | None, about("A folder with a virtual environment for each peer")] = None,
    logs: Annotated[str | None, about("Real *.log files to draw the log's lines from")] = None,
    only: Annotated[Names, about("Time only these columns, such as MCP or ripgrep")] = None,
    operations: Annotated[Names, about("Time only these operations, after the load")] = None,
    patience: Annotated[float, Field(gt=0), about("The time limit for one step, in seconds")] = 120,
    real: Annotated[
        list[str] | None, about("Your own input, as KIND=PATH. PDF files are of the kind documents")
    ] = None,
    runs: Annotated[Count, about("The most runs of a step that can be repeated")] = 9,
    cpu: Annotated[bool, about("Count CPU time, for a busy machine; only on Linux")] = False,
) -> dict[str, Any]:
    """Time every operation through MCP, the command line and Python, beside other tools."""
    from .inputs import prepared  # noqa: PLC0415
    from .report import disagreements  # noqa: PLC0415
    from .run import available_drivers, steps_for, time_driver  # noqa: PLC0415
    from .steps import steps  # noqa: PLC0415
    from .timing import Timer  # noqa: PLC0415

    if cpu and sys.platform != "linux":
        raise InputError("`cpu` works only on Linux. Leave it out, and use an idle machine.")
    absolute, timer, results = call.runtime.access.absolute, Timer(patience, runs, cpu), []
    drivers = available_drivers(call, absolute(peers) if peers else None, only or ())
    operations = check_names("timed operation", operations or (), TIMED)
    samples = absolute(logs) if logs else None
    if samples and not (samples.is_file() or any(samples.glob("*.log"))):
        raise InputError(f"{samples} is neither a file nor a folder with *.log files.")
    kinds = check_names("input", inputs or (() if real else GENERATED), GENERATED)
    cases = [(kind, text, _parse_size(text)) for kind, text in product(kinds, sizes or ["1MB"])]
    everything: list[tuple[str, str, int | Path]] = [
        *cases,
        *(_parse_real(call, text) for text in real or ()),
    ]
    for done, (kind, text, origin) in enumerate(everything):
        columns = {}
        with prepared(kind, origin, samples) as source:
            for name, driver in drivers.items():
                if call.watch:
                    doing = f"{kind} {text} {name}"
                    call.watch({"done": done, "total": len(everything), "doing": doing})
                if chosen := steps_for(name, steps(kind, source), operations):
                    columns[name] = time_driver(driver, source, chosen, timer)
        differ = disagreements(columns)
        results.append({"input": kind, "size": text, "columns": columns, "differ": differ})
    return {"success": not any(each["differ"] for each in results), "cpu": cpu, "inputs": results}


def _parse_size(text: str) -> int:
    if not (found := re.fullmatch(r"(?i)([1-9]\d*) ?([MG])B", text)):
        raise InputError(f"'{text}' is not a size. Give one such as 1MB or 1GB.")
    return int(found[1]) * (10**6 if found[2].upper() == "M" else 10**9)


def _parse_real(call: Call, text: str) -> tuple[str, str, Path]:
    from .inputs import usable_files  # noqa: PLC0415

    kind, _, given = text.partition("=")
    if not given:
        raise InputError(f"`real` takes KIND=PATH, such as table=sales.csv, and not '{text}'.")
    check_names("kind of input", [kind], [*GENERATED, "documents"])
    path = call.runtime.access.absolute(given)
    if not any(usable_files(kind, path)):
        raise InputError(f"{path} has no file that can be timed as the kind {kind}.")
    return kind, path.name, path
