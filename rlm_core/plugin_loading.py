"""Importing one plugin, so that nothing it does can harm the program or the other plugins."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import EntryPoint
from typing import Any, ClassVar

import pluggy

from .components import Component, describe_error
from .guidance import Guidance
from .hooks import KINDS, Hooks

INSTALLED, BUNDLED = "rlm.plugins", "rlm.bundled"
_THREAD = "rlm-load-"


@dataclass
class Plugin:
    """What became of one entry point."""

    entry: EntryPoint
    status: str = "loaded"
    error: str | None = None
    seconds: float = 0.0
    replaces_bundled: bool = False
    components: list[Component] = field(default_factory=list)
    guidance: list[Guidance] = field(default_factory=list)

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
            "origin": "bundled" if self.entry.group == BUNDLED else "installed",
            "replaces_bundled": self.replaces_bundled,
            "status": self.status,
            "load_ms": round(self.seconds * 1000, 1),
            "provides": provides,
            "error": self.error,
        }


def load_plugin(entry: EntryPoint, seconds: float) -> Plugin:
    """Import a plugin and call its hooks. A thread lets a hung import be left behind."""
    outcome: list[Plugin] = []

    def load() -> None:
        try:
            outcome.append(_declare(entry))
        except BaseException as error:  # Even sys.exit() in a plugin must not end the program.
            outcome.append(Plugin(entry, "failed", describe_error(error)[:500]))

    started = time.perf_counter()
    thread = threading.Thread(target=load, name=_THREAD + entry.name, daemon=True)
    with _Stdout.diverted():
        thread.start()
        thread.join(seconds)
    too_slow = (
        f"It was still importing after {seconds:g} s. Move its heavy imports into the functions "
        "that use them, or raise RLM_PLUGIN_TIMEOUT."
    )
    plugin = outcome[0] if outcome else Plugin(entry, "failed", too_slow)
    plugin.seconds = time.perf_counter() - started
    return plugin


def _declare(entry: EntryPoint) -> Plugin:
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
    guidance = manager.hook.rlm_guidance()
    if not all(isinstance(given, Guidance) for given in guidance):
        raise TypeError("rlm_guidance must return a Guidance")
    if not (components or guidance):
        raise TypeError("it declares nothing; mark its hooks with @rlm_core.hookimpl")
    for component in components:
        if not isinstance(component.name, str) or not callable(component.function):
            raise TypeError(f"rlm_{component.kind} must return {{name: function}}")
        if component.kind == "operations" and not hasattr(component.function, "tool"):
            raise TypeError(f"its {component.label} is not marked with @rlm_core.operation")
        _ = component.options  # A signature that cannot be read fails here, not in some later call.
    return Plugin(entry, components=components, guidance=guidance)


class _Stdout:
    """Sends what loading plugins print to standard error. Other threads print as they did."""

    _lock, _users = threading.Lock(), 0
    # Each stream's stand-in is kept for good. `print` may hold no reference to the one that it is
    # writing to, so to free that while another thread prints would crash the interpreter.
    _kept: ClassVar[dict[int, "_Stdout"]] = {}

    def __init__(self, original: Any) -> None:
        self._original = original

    def __getattr__(self, name: str) -> Any:
        loading = threading.current_thread().name.startswith(_THREAD)
        return getattr(sys.stderr if loading else self._original, name)

    @classmethod
    @contextmanager
    def diverted(cls) -> Iterator[None]:
        """Stand in for `sys.stdout` until the last of any overlapping blocks ends."""
        with cls._lock:
            cls._users += 1
            if sys.stdout and not isinstance(sys.stdout, cls):
                sys.stdout = cls._kept.setdefault(id(sys.stdout), cls(sys.stdout))
        try:
            yield
        finally:
            with cls._lock:
                cls._users -= 1
                if not cls._users and isinstance(sys.stdout, cls):
                    sys.stdout = sys.stdout._original
