"""The operation that runs the caller's code on a context."""

import json
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Annotated, Any

from pydantic import Field

from rlm_core import (
    Call,
    CommandLine,
    Execution,
    InputError,
    NameOrPath,
    PathOrName,
    Result,
    Run,
    Sandboxes,
    about,
    character_coverage,
    check_cancelled,
    on_cancel,
    operation,
    staying_alive,
)

from .cells import Cell, functions_of, model_functions, setup_for
from .loop import repl
from .model_functions import Subcalls
from .text_functions import Helpers

Code = Annotated[str, about("Python statements"), CommandLine(stdin=True)]
Seconds = Annotated[
    float,
    Field(
        gt=0, le=86_400, description="Seconds that the code may run, apart from waiting for a model"
    ),
]
_USUAL = {"return_code": 0, "timed_out": False, "sandbox": "cpython"}


def _show(reply: Result) -> str:
    result = reply["result"]
    shown = result if isinstance(result, str | None) else json.dumps(result, ensure_ascii=False)
    lost = (
        f"[{reply['omitted']:,} characters of output were not kept]" if "omitted" in reply else ""
    )
    return "\n".join(
        part.rstrip("\n") for part in (reply["stdout"], lost, reply["stderr"], shown) if part
    )


@operation(name="exec", effect="read", uses_model=True, show=_show, omit=_USUAL)
def exec_code(
    call: Call,
    /,
    code: Code,
    context_name: NameOrPath = None,
    timeout: Seconds = 30,
    path: PathOrName = None,
) -> Result:
    """Run sandboxed Python, with the standard library. `context` is the text; print, or set `result`.

    Variables persist. search(query, limit=10000) -> {total, matches}; documents() -> [{source, lines}];
    get_lines(start?, end?, source?) -> str; rows(source) -> dicts; chunk(), get_chunk(c);
    sql(query) -> rows, on the table `context`. With a model: llm_query(prompt),
    llm_query_batched(prompts), map_chunks(instruction), rlm_query(q, text), rlm_map(instruction, labels).
    """
    if call.resumed:  # Its variables are half changed, or gone.
        raise InputError(
            "A cell cannot be resumed. Run its code again: finished sub-calls are cached."
        )
    runtime = call.runtime
    with ExitStack() as stack:
        context = stack.enter_context(call.open_either(context_name, path))
        corpus, key = context.corpus, (str(context.name), context.hash)
        kept = runtime.service(Sandboxes).kept(key, setup_for(runtime, corpus))
        sandbox, interpreter, new = stack.enter_context(kept)
        notes = {"sandbox": sandbox, "new_interpreter": True} if new else {}
        notes |= call.caveats(context)
        cell = Cell(interpreter, functions_of(Helpers(runtime, corpus)), timeout)
        try:
            with on_cancel(interpreter.close):
                step = cell.start(code)
        finally:
            check_cancelled()
        if isinstance(step, Execution):
            return _reply(step) | notes

        async def finish(run: Run) -> Result:
            run.input.bind(context)
            added = model_functions(Subcalls(run, corpus, repl))
            waiting = {name: partial(_in_place, run, function) for name, function in added.items()}
            cell.functions = {**cell.functions, **waiting}
            ended = await cell.finish(step, run)
            return _reply(ended) | notes | {"coverage": character_coverage(corpus, run.readings)}

        return call.with_model(finish)


async def _in_place(
    run: Run, function: Callable[..., Any], /, *values: Any, **keywords: Any
) -> Any:
    """A cell cannot be replayed, so it waits where it is for replies that come later."""
    return await staying_alive(run, partial(function, *values, **keywords))


def _reply(ended: Execution) -> Result:
    values: Result = {"result": ended.result, "stdout": ended.stdout, "stderr": ended.stderr}
    status = {"return_code": int(ended.failed or ended.timed_out), "timed_out": ended.timed_out}
    extras = {"state_lost": ended.state_lost, "omitted": ended.omitted}
    return values | status | {key: value for key, value in extras.items() if value}
