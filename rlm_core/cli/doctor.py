"""`rlm doctor`: what would be used, and what is wrong."""

import asyncio
from contextlib import AsyncExitStack
from typing import Any

from ..errors import RLMError
from ..models.choice import AUTO, choose
from ..runtime import Runtime
from ..sandboxing import Setup
from ..text.corpus import Corpus


def examine(runtime: Runtime) -> list[dict[str, Any]]:
    """One row for each check. A failed one has the error, which names the fix."""
    rows = []
    for check in (_plugins, _store, _sandbox, _model):
        try:
            ok, detail = True, check(runtime)
        except RLMError as error:
            ok, detail = False, str(error)
        rows.append({"check": check.__name__.lstrip("_"), "ok": ok, "detail": detail})
    return rows


def _plugins(runtime: Runtime) -> str:
    plugins = runtime.registry.plugins
    if failed := [f"{plugin.entry.name}: {plugin.error}" for plugin in plugins if plugin.error]:
        raise RLMError(" ".join(failed))
    return f"{sum(plugin.status == 'loaded' for plugin in plugins)} loaded"


def _store(runtime: Runtime) -> str:
    return f"{len(runtime.store.contexts.list())} contexts in {runtime.store.folder}"


def _sandbox(runtime: Runtime) -> str:
    name, interpreter = runtime.sandboxes.start(Setup(Corpus.of(""), (), 10**9, 100))
    interpreter.close()
    return name


def _model(runtime: Runtime) -> str:
    async def describe() -> str:
        async with AsyncExitStack() as stack:
            choice = await choose(runtime.registry, runtime.settings, stack, AUTO, None)
        where = "off this machine" if choice.model.remote else "on this machine"
        return f"{choice.component.name} {choice.model.name}, {where}"

    return asyncio.run(describe())
