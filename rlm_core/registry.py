"""The installed plugins and their components, by kind and name."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from importlib_metadata import EntryPoint, entry_points

from .components import CORE, Component, singular
from .errors import InputError, choices
from .guidance import Guidance
from .hooks import KINDS
from .plugin_loading import BUNDLED, INSTALLED, Plugin, load_plugin
from .settings import Settings

_current: ContextVar["Registry | None"] = ContextVar("rlm_registry", default=None)


def active_components(kind: str) -> Iterable[Component]:
    """The components of the current call's plugins, for code that is handed only a text."""
    return registry.all(kind).values() if (registry := _current.get()) else ()


class Registry:
    """The components of every plugin that loaded, beside the core's own `operations`."""

    def __init__(self, settings: Settings, operations: Mapping[str, Any]) -> None:
        self.plugins: list[Plugin] = []
        self._settings = settings
        self._components: dict[str, dict[str, Component]] = {kind: {} for kind in KINDS}
        self.add(*(Component("operations", name, CORE, op) for name, op in operations.items()))
        found = entry_points()
        bundled = {entry.name: entry for entry in found.select(group=BUNDLED)}
        installed = sorted(found.select(group=INSTALLED), key=lambda entry: entry.name)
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

    @contextmanager
    def active(self) -> Iterator[None]:
        """Make this the one that `active_components` sees, inside the block."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def all(self, kind: str) -> Mapping[str, Component]:
        """Every component of a kind, by name."""
        return self._components[kind]

    def get(self, kind: str, name: str) -> Component:
        """One component that can be used, or an error that says why there is none."""
        if not (component := self._components[kind].get(name)):
            valid = choices(name, sorted(self._components[kind]), 40)
            problem = f"There is no {singular(kind)} '{name}'. Valid {kind}: {valid}."
        elif not (problem := self._unmet(component)):
            return component
        raise InputError(problem + self.not_loaded())

    def has(self, kind: str, name: str) -> bool:
        """Whether a component is installed, with all that it requires."""
        return name in self._components[kind] and not self._unmet(self._components[kind][name])

    def unmet(self, plugin: Plugin) -> list[str]:
        """A sentence for each of a plugin's components that lacks something that it requires."""
        return list(filter(None, map(self._unmet, plugin.components)))

    def not_loaded(self) -> str:
        """The end of a message about something missing: the plugins that might have had it."""
        absent = {f"{p.entry.name} ({p.status})" for p in self.plugins if p.status != "loaded"}
        listed = ", ".join(sorted(absent))
        return f" These plugins are not loaded (see `rlm plugins`): {listed}." if absent else ""

    def describe(self, text: str) -> str:
        """A description with the installed names in place of `{chunkers}` and the like."""
        kinds = "|".join(KINDS)
        return re.sub(f"{{({kinds})}}", lambda found: ", ".join(self._components[found[1]]), text)

    @property
    def guidance(self) -> list[Guidance]:
        """What the plugins tell agents."""
        return [guidance for plugin in self.plugins for guidance in plugin.guidance]

    def versions(self, components: Iterable[Component]) -> list[str]:
        """The name and version of each plugin that gives one of these."""
        owners = {component.plugin for component in components}
        return [f"{p.entry.name} {p.version}" for p in self.plugins if p.entry.name in owners]

    def add(self, *components: Component) -> None:
        """Make components available under their names."""
        for component in components:
            self._components[component.kind][component.name] = component

    def _unmet(self, component: Component) -> str:
        lacking = [
            f"the {singular(kind)} '{name}'"
            for kind, name in component.requires
            if name not in self._components.get(kind, ())
        ]
        needs = (
            f"The {component.label} of plugin '{component.plugin}' needs {' and '.join(lacking)}"
        )
        return f"{needs}, which no loaded plugin provides." if lacking else ""

    def _load(self, entry: EntryPoint) -> Plugin:
        if entry.name in self._settings.disable_plugins:
            plugin = Plugin(entry, "disabled")
        else:
            plugin = load_plugin(entry, self._settings.plugin_timeout)
        if clash := self._clash(plugin.components):
            plugin = Plugin(entry, "failed", clash, plugin.seconds)
        self.plugins.append(plugin)
        self.add(*plugin.components)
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
