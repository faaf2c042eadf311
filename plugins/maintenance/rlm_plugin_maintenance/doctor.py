"""`rlm doctor`: what would be used, what is wrong, and the fix."""

import asyncio
import shutil
from collections.abc import Iterator
from contextlib import AsyncExitStack

from rlm_core import (
    Call,
    Corpus,
    Finding,
    Result,
    RLMError,
    Sandboxes,
    Setup,
    counted,
    make_provider,
    operation,
    verify_store,
)

_LITTLE_SPACE = 500 * 10**6


def _show(reply: Result) -> str:
    return "\n".join(
        f"{'ok' if row['ok'] else 'PROBLEM':8}{row['check']}: {row['detail']}"
        for row in reply["checks"]
    )


@operation(effect="read", local=True, show=_show)
def doctor(call: Call, /) -> Result:
    """Check the plugins, store, sandbox, providers and clients. Each problem comes with its fix."""
    checks, rows = call.runtime.registry.all("checks").values(), []
    for check in sorted(checks, key=lambda check: check.name not in CHECKS):
        try:
            with check.reporting_faults():
                for finding in check.call(call):
                    rows.append({"check": check.name, "ok": finding.ok, "detail": finding.detail})
        except RLMError as error:
            rows.append({"check": check.name, "ok": False, "detail": str(error)})
    return {"success": all(row["ok"] for row in rows), "checks": rows}


def _plugins(call: Call, /) -> Iterator[Finding]:
    """Whether every plugin has loaded, and has what it requires."""
    registry = call.runtime.registry
    plugins = registry.plugins
    yield Finding(f"{sum(plugin.status == 'loaded' for plugin in plugins)} loaded")
    for plugin in plugins:
        if plugin.error:
            name = plugin.entry.name
            fix = f"Repair or uninstall it, or set RLM_DISABLE_PLUGINS={name}."
            yield Finding(f"'{name}' failed: {plugin.error.rstrip('.')}. {fix}", ok=False)
        for problem in registry.unmet(plugin):
            yield Finding(f"{problem} Install or enable a plugin that does.", ok=False)


def _store(call: Call, /) -> Iterator[Finding]:
    """Whether the store is whole, and its disk has room."""
    store = call.store
    names = [row["name"] for row in store.contexts.list()]
    verify_store(store)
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
    """Which sandbox confines code on this machine."""
    name, interpreter = call.runtime.service(Sandboxes).start(Setup(Corpus.of(""), (), 10**9, 100))
    interpreter.close()
    yield Finding(name)


def _providers(call: Call, /) -> Iterator[Finding]:
    """Which model `auto` stands for. Only its provider is contacted, and no text is sent."""
    registry, settings = call.runtime.registry, call.runtime.settings
    for name in settings.providers:
        try:
            make_provider(registry.get("providers", name), settings)
        except RLMError as error:
            yield Finding(f"The settings for '{name}': {error}", ok=False)

    async def describe() -> list[Finding]:
        async with AsyncExitStack() as stack:
            choice = await call.runtime.choose(stack, "auto", None)
        where = "off this machine" if choice.model.remote else "on this machine"
        absent = [Finding(why, ok=False) for why in getattr(choice.provider, "absent", ())]
        return [Finding(f"auto is {choice.component.name} {choice.model.name}, {where}"), *absent]

    yield from asyncio.run(describe())


CHECKS = {"plugins": _plugins, "store": _store, "sandbox": _sandbox, "providers": _providers}
