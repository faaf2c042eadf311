"""Operations that keep findings between calls."""

from typing import Annotated, Any

from rlm_core import (
    Call,
    CommandLine,
    InputError,
    LimitError,
    Name,
    Result,
    about,
    operation,
    to_json,
)

_MOST_METADATA = 8000


@operation(effect="add")
def store_result(
    call: Call,
    /,
    name: Name,
    result: Annotated[
        str | dict[str, Any] | list[Any], about("Text or JSON"), CommandLine(stdin=True)
    ],
    metadata: Annotated[dict[str, Any] | None, about("Facts to keep beside the result")] = None,
) -> Result:
    """Add a finding to the list kept under a name."""
    if len(to_json(metadata)) > _MOST_METADATA:
        raise LimitError(f"`metadata` is limited to {_MOST_METADATA:,} characters. Use `result`.")
    try:
        count = call.store.results.append(name, result, metadata or {})
    except (TypeError, ValueError) as error:
        raise InputError(f"A result and its metadata must be JSON: {error}.") from None
    return {"status": "stored", "name": name, "count": count}


@operation(effect="read", paged=True)
def get_results(call: Call, /, name: Name) -> Result:
    """Get the findings kept under a name."""
    results, page = call.store.results, call.page(name)
    count = results.count(name)
    return page.rows(
        {"name": name, "count": count}, "results", results.read(name, page.start), count
    )
