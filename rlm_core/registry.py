"""The installed plugins and their components, by kind and name."""

import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from .components import CORE, Component, singular
from .errors import InputError, choices
from .guidance import Guidance
from .hooks import KINDS
from .plugin_discovery import GUIDANCE, Candidate, discover
from .plugin_loading import BUNDLED, Plugin, load_plugin
from .settings import Settings

_current: ContextVar["Registry | None"] = ContextVar("rlm_registry", default=None)


def active_components(kind: str) -> Iterable[Component]:
    """The components of the current call's plugins, for code that is handed only a text."""
    return registry.all(kind).values() if (registry := _current.get()) else ()


class Registry:
    """The components of every plugin that loaded, beside the core's own `operations`.

    An everyday plugin is imported when a lookup first reaches it. The result is the same as if all
    had been imported in order, since a name belongs to the first plugin that gives it.
    """

    def __init__(self, settings: Settings, operations: Mapping[str, Any]) -> None:
        self._settings = settings
        self._lock = threading.RLock()
        self._components: dict[str, dict[str, Component]] = {kind: {} for kind in KINDS}
        self._components["operations"] = {
            name: Component("operations", name, CORE, op) for name, op in operations.items()
        }
        self._waiting = {group[0].entry.name: group for group in discover(settings)}
        self._plugins: dict[str, list[Plugin]] = {name: [] for name in self._waiting}
        # Someone else's plugin in an everyday one's place may take names from those after it.
        if any(
            group[0].imported and group[0].kinds and group[1:] for group in self._waiting.values()
        ):
            _ = self.plugins

    @property
    def plugins(self) -> list[Plugin]:
        """What became of every entry point."""
        with self._lock:
            for name in list(self._waiting):
                self._admit(name)
            return self._admitted()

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
        self._reach({kind})
        return self._components[kind]

    def find(self, kind: str, wanted: Callable[[Component], bool]) -> list[Component]:
        """The wanted components of the first everyday plugin that has any, and of all other plugins."""

        def found() -> list[Component]:
            return list(filter(wanted, self._components[kind].values()))

        with self._lock:
            others = [c.imported for group in self._waiting.values() for c in group if c.imported]
            contested = any(c.kind == kind and wanted(c) for p in others for c in p.components)
            self._reach({kind}, until=lambda _: not contested and bool(found()))
        return found()

    def get(self, kind: str, name: str) -> Component:
        """One component that can be used, or an error that says why there is none."""
        if not (component := self._named(kind, name)):
            valid = choices(name, sorted(self._components[kind]), 40)
            problem = f"There is no {singular(kind)} '{name}'. Valid {kind}: {valid}."
        elif not (problem := self._unmet(component)):
            return component
        raise InputError(problem + self.not_loaded())

    def has(self, kind: str, name: str) -> bool:
        """Whether a component is installed, with all that it requires."""
        return (component := self._named(kind, name)) is not None and not self._unmet(component)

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
        return re.sub(f"{{({kinds})}}", lambda found: ", ".join(self.all(found[1])), text)

    @property
    def guidance(self) -> list[Guidance]:
        """What the plugins tell agents."""
        self._reach({GUIDANCE})
        return [guidance for plugin in self._admitted() for guidance in plugin.guidance]

    def versions(self, components: Iterable[Component]) -> list[str]:
        """The name and version of each plugin that gives one of these."""
        owners = {component.plugin for component in components}
        return [f"{p.entry.name} {p.version}" for p in self._admitted() if p.entry.name in owners]

    def add(self, *components: Component) -> None:
        """Make components available under their names."""
        for component in components:
            self._reach({component.kind})
            self._components[component.kind][component.name] = component

    def _named(self, kind: str, name: str) -> Component | None:
        if name not in self._components[kind]:
            self._reach({kind}, until=lambda _: name in self._components[kind])
        return self._components[kind].get(name)

    def _admitted(self) -> list[Plugin]:
        return [plugin for group in self._plugins.values() for plugin in group]

    def _unmet(self, component: Component) -> str:
        lacking = [
            f"the {singular(kind)} '{name}'"
            for kind, name in component.requires
            if kind not in KINDS or not self._named(kind, name)
        ]
        needs = (
            f"The {component.label} of plugin '{component.plugin}' needs {' and '.join(lacking)}"
        )
        return f"{needs}, which no loaded plugin provides." if lacking else ""

    def _reach(self, kinds: Set[str], until: Callable[[str], bool] = lambda _: False) -> None:
        """Admit the plugins that give any of some kinds, in order. `until` is asked before each."""
        with self._lock:
            for name, group in list(self._waiting.items()):
                if until(name):
                    return
                if any(candidate.kinds & kinds for candidate in group):
                    self._admit(name)

    def _admit(self, name: str) -> None:
        """Register the candidates for one name. The bundled copy serves if all the others fail."""
        plugins: list[Plugin] = []
        for candidate in self._waiting[name]:
            if candidate.entry.group == BUNDLED:
                for plugin in plugins:
                    plugin.replaces_bundled = plugin.status == "loaded"
                if any(plugin.status != "failed" for plugin in plugins):
                    break
            plugins.append(self._register(candidate))
        self._plugins[name] = plugins
        del self._waiting[name]

    def _register(self, candidate: Candidate) -> Plugin:
        if plugin := candidate.imported:  # Those before it have the first right to its names.
            self._reach(candidate.kinds, until=candidate.entry.name.__eq__)
        else:
            plugin = load_plugin(candidate.entry, self._settings.plugin_timeout)
        if clash := self._clash(plugin.components):
            return Plugin(plugin.entry, "failed", clash, plugin.seconds)
        order = [CORE, *self._plugins]
        for kind in {component.kind for component in plugin.components}:
            given = [(c.name, c) for c in plugin.components if c.kind == kind]
            merged = [*self._components[kind].items(), *given]
            self._components[kind] = dict(sorted(merged, key=lambda c: order.index(c[1].plugin)))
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
