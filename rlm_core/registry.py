"""Finds the installed plugins and loads each on its own: all of its components, or none."""

import sys
import threading
import time
from collections.abc import Iterable, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pluggy
from importlib_metadata import EntryPoint, entry_points

from .components import CORE, Component, singular
from .errors import InputError, choices
from .hooks import KINDS, Hooks
from .settings import Settings

_INSTALLED, _BUNDLED = "rlm.plugins", "rlm.bundled"


@dataclass
class Plugin:
    """What became of one entry point."""

    entry: EntryPoint
    status: str = "loaded"
    error: str | None = None
    seconds: float = 0.0
    replaces_bundled: bool = False
    components: list[Component] = field(default_factory=list)

    @cached_property
    def version(self) -> str | None:
        """Its distribution's version."""
        return self.entry.dist.version if self.entry.dist else None

    def report(self) -> dict[str, Any]:
        """A row of `rlm plugins`."""
        provides: dict[str, dict[str, str]] = {}
        for component in self.components:
            provides.setdefault(component.kind, {})[component.name] = component.help
        return {
            "name": self.entry.name,
            "version": self.version,
            "origin": "bundled" if self.entry.group == _BUNDLED else "installed",
            "replaces_bundled": self.replaces_bundled,
            "status": self.status,
            "load_ms": round(self.seconds * 1000, 1),
            "provides": provides,
            "error": self.error,
        }


class Registry:
    """The components of every plugin that loaded, beside the core's own `operations`."""

    def __init__(self, settings: Settings, operations: Mapping[str, Any]) -> None:
        self.plugins: list[Plugin] = []
        self._settings = settings
        self._components: dict[str, dict[str, Component]] = {kind: {} for kind in KINDS}
        self.add(*(Component("operations", name, CORE, op) for name, op in operations.items()))
        found = entry_points()
        bundled = {entry.name: entry for entry in found.select(group=_BUNDLED)}
        installed = sorted(found.select(group=_INSTALLED), key=lambda entry: entry.name)
        with redirect_stdout(sys.stderr):
            # Everyday plugins go first, so that a newcomer cannot take their components' names.
            for name, copy in sorted(bundled.items()):
                replacements = [self._load(entry) for entry in installed if entry.name == name]
                for plugin in replacements:
                    plugin.replaces_bundled = plugin.status == "loaded"
                if all(plugin.status == "failed" for plugin in replacements):
                    self._load(copy)
            for entry in installed:
                if entry.name not in bundled:
                    self._load(entry)

    def all(self, kind: str) -> Mapping[str, Component]:
        """Every component of a kind, by name."""
        return self._components[kind]

    def get(self, kind: str, name: str) -> Component:
        """One component, or an error that lists the valid names."""
        if component := self._components[kind].get(name):
            return component
        missing = ", ".join(sorted({p.entry.name for p in self.plugins if p.status != "loaded"}))
        hint = f" These plugins are not loaded (see `rlm plugins`): {missing}." if missing else ""
        valid = choices(name, sorted(self._components[kind]), 40)
        raise InputError(f"There is no {singular(kind)} '{name}'. Valid {kind}: {valid}.{hint}")

    def versions(self, components: Iterable[Component]) -> list[str]:
        """The name and version of each plugin that gives one of these."""
        owners = {component.plugin for component in components}
        return [f"{p.entry.name} {p.version}" for p in self.plugins if p.entry.name in owners]

    def add(self, *components: Component) -> None:
        """Make components available under their names."""
        for component in components:
            self._components[component.kind][component.name] = component

    def _load(self, entry: EntryPoint) -> Plugin:
        plugin = Plugin(entry)
        self.plugins.append(plugin)
        if entry.name in self._settings.disable_plugins:
            plugin.status = "disabled"
            return plugin
        started = time.perf_counter()
        outcome = _declare_in_time(entry, self._settings.plugin_timeout)
        plugin.seconds = time.perf_counter() - started
        plugin.error = outcome if isinstance(outcome, str) else self._clash(outcome)
        if isinstance(outcome, str) or plugin.error:
            plugin.status = "failed"
        else:
            plugin.components = outcome
            self.add(*outcome)
        return plugin

    def _clash(self, components: list[Component]) -> str | None:
        for component in components:
            for holder in self._components[component.kind].values():
                if _names(holder) & _names(component):
                    return (
                        f"The name of its {component.label} is taken by '{holder.plugin}'. "
                        "Rename it, or turn one plugin off with RLM_DISABLE_PLUGINS."
                    )
        return None


def _names(component: Component) -> set[str]:
    if component.kind == "operations":
        return {component.name, component.function.tool}  # type: ignore[attr-defined]
    return {component.name}


def _declare_in_time(entry: EntryPoint, limit: float) -> list[Component] | str:
    """The plugin's components, or why there are none. A thread lets a hung import be left behind."""
    outcome: list[list[Component] | str] = []

    def load() -> None:
        try:
            outcome.append(_declare(entry))
        except BaseException as error:  # Even sys.exit() in a plugin must not end the program.
            outcome.append(f"{type(error).__name__}: {error}"[:500])

    thread = threading.Thread(target=load, name=f"rlm-load-{entry.name}", daemon=True)
    thread.start()
    thread.join(limit)
    if outcome:
        return outcome[0]
    return (
        f"It was still importing after {limit:g} s. Move its heavy imports into the functions "
        "that use them, or raise RLM_PLUGIN_TIMEOUT."
    )


def _declare(entry: EntryPoint) -> list[Component]:
    manager = pluggy.PluginManager("rlm")
    manager.add_hookspecs(Hooks)
    manager.register(entry.load(), entry.name)
    manager.check_pending()
    components = [
        Component(kind, name, entry.name, function)
        for kind in KINDS
        for declared in getattr(manager.hook, f"rlm_{kind}")()
        for name, function in dict(declared).items()
    ]
    if not components:
        raise TypeError("it declares nothing; mark its hooks with @rlm_core.hookimpl")
    for component in components:
        if not isinstance(component.name, str) or not callable(component.function):
            raise TypeError(f"rlm_{component.kind} must return {{name: function}}")
        if component.kind == "operations" and not hasattr(component.function, "tool"):
            raise TypeError(f"its {component.label} is not marked with @rlm_core.operation")
        _ = component.options  # A signature that cannot be read fails here, not in some later call.
    return components
