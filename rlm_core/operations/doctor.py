"""`rlm doctor`: what would be used, what is wrong, and the fix."""

import asyncio
import shutil
from collections.abc import Iterator
from contextlib import AsyncExitStack
from dataclasses import dataclass

from ..components import CORE, Component
from ..errors import RLMError, counted
from ..kit.sandboxes import Setup
from ..models.provider_choice import AUTO, make_provider
from ..text.corpus import Corpus
from .call import Call
from .declaration import Result, operation

_LITTLE_SPACE = 500 * 10**6


@dataclass(frozen=True)
class Finding:
    """One thing that a check saw. Where it is not `ok`, `detail` ends with the fix."""

    detail: str
    ok: bool = True


def _show(reply: Result) -> str:
    return "\n".join(
        f"{'ok' if row['ok'] else 'PROBLEM':8}{row['check']}: {row['detail']}"
        for row in reply["checks"]
    )


@operation(effect="read", local=True, show=_show)
def doctor(call: Call, /) -> Result:
    """Check the plugins, store, sandbox, providers and clients. Each problem comes with its fix."""
    own = (_plugins, _store, _sandbox, _providers)
    checks = [Component("checks", check.__name__.lstrip("_"), CORE, check) for check in own]
    rows = []
    for check in (*checks, *call.runtime.registry.all("checks").values()):
        try:
            with check.blamed():
                for finding in check.call(call):
                    rows.append({"check": check.name, "ok": finding.ok, "detail": finding.detail})
        except RLMError as error:
            rows.append({"check": check.name, "ok": False, "detail": str(error)})
    return {"success": all(row["ok"] for row in rows), "checks": rows}


def _plugins(call: Call, /) -> Iterator[Finding]:
    plugins = call.runtime.registry.plugins
    yield Finding(f"{sum(plugin.status == 'loaded' for plugin in plugins)} loaded")
    for plugin in plugins:
        if plugin.error:
            name = plugin.entry.name
            fix = f"Repair or uninstall it, or set RLM_DISABLE_PLUGINS={name}."
            yield Finding(f"'{name}' failed: {plugin.error.rstrip('.')}. {fix}", ok=False)


def _store(call: Call, /) -> Iterator[Finding]:
    store = call.runtime.store
    names = [row["name"] for row in store.contexts.list()]
    store.catalog.verify()
    yield Finding(f"{counted(len(names), 'context')} in {store.folder}")
    for name in names:
        try:
            with store.contexts.open(name, use=False):
                pass
        except RLMError as error:
            yield Finding(str(error), ok=False)
    if (free := shutil.disk_usage(store.folder).free) < _LITTLE_SPACE:
        fix = "Run `rlm prune`, or set RLM_DATA_DIR to a folder on another disk."
        yield Finding(f"Its disk has only {free // 10**6} MB free. {fix}", ok=False)


def _sandbox(call: Call, /) -> Iterator[Finding]:
    name, interpreter = call.runtime.sandboxes.start(Setup(Corpus.of(""), (), 10**9, 100))
    interpreter.close()
    yield Finding(name)


def _providers(call: Call, /) -> Iterator[Finding]:
    """Only the provider that `auto` stands for is contacted, and no text is sent to it."""
    registry, settings = call.runtime.registry, call.runtime.settings
    for name in settings.providers:
        try:
            make_provider(registry.get("providers", name), settings)
        except RLMError as error:
            yield Finding(f"The settings for '{name}': {error}", ok=False)

    async def describe() -> list[Finding]:
        async with AsyncExitStack() as stack:
            choice = await call.runtime.choose(stack, AUTO, None)
        where = "off this machine" if choice.model.remote else "on this machine"
        absent = [Finding(why, ok=False) for why in getattr(choice.provider, "absent", ())]
        return [Finding(f"auto is {choice.component.name} {choice.model.name}, {where}"), *absent]

    yield from asyncio.run(describe())
