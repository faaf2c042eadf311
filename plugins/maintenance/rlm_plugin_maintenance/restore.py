"""`rlm restore`: giving a name back what it held before it was replaced."""

import time
from typing import Annotated

from rlm_core import Call, CommandLine, Name, NotFoundError, Result, about, choices, operation


@operation(effect="add", local=True)
def restore(
    call: Call,
    /,
    version: Annotated[
        Name | None,
        about("A previous version, such as notes.replaced-1; without it, they are listed"),
        CommandLine(positional=True),
    ] = None,
) -> Result:
    """Give a context or a table of results back what it held before it was replaced."""
    store = call.store
    known = {each.name: each for each in store.versions.all()}
    if version is None:
        rows = [
            {
                "version": each.name,
                "kind": each.kind,
                "replaced": time.strftime("%Y-%m-%d %H:%M", time.localtime(each.replaced)),
                "bytes": each.size,
            }
            for each in known.values()
        ]
        return {"total": len(rows), "versions": rows}
    if not (found := known.get(version)):
        kept = choices(version, known)
        raise NotFoundError(f"There is no previous version '{version}'. Versions: {kept}.")
    if found.kind == "results":
        store.results.rename(version, found.original)
    else:
        with store.contexts.open(version) as context:
            store.contexts.rename(context, found.original)
        call.runtime.release(found.original, but=context.hash)
    call.runtime.release(version)
    return {"status": "restored", "name": found.original}
