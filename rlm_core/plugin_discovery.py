"""Finding the installed plugins, and telling which hooks each has before the everyday ones are imported."""

from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from pathlib import Path

from .hooks import KINDS
from .plugin_loading import BUNDLED, INSTALLED, Plugin, load_plugin
from .settings import Settings

GUIDANCE = "guidance"
EVERY_KIND = frozenset([*KINDS, GUIDANCE])


@dataclass
class Candidate:
    """An entry point that has yet to take its place in the registry.

    `kinds` includes every kind that it gives. `imported` is None for an everyday plugin, which
    waits until one of those is needed.
    """

    entry: EntryPoint
    kinds: frozenset[str]
    imported: Plugin | None = None


def discover(settings: Settings) -> list[list[Candidate]]:
    """The candidates for each plugin's name, by precedence. A bundled copy is last in its group."""
    found = entry_points()
    bundled = {entry.name: entry for entry in found.select(group=BUNDLED)}
    # Everyday plugins go first, so that a newcomer cannot take their components' names.
    groups: dict[str, list[Candidate]] = {name: [] for name in sorted(bundled)}
    installed = sorted(found.select(group=INSTALLED), key=lambda entry: entry.name)
    for entry in [*installed, *bundled.values()]:
        ours = entry.group == BUNDLED or entry.value == f"rlm_plugin_{entry.name}"
        if entry.name in settings.disable_plugins:
            candidate = Candidate(entry, frozenset(), Plugin(entry, "disabled"))
        elif entry.name in bundled and ours:
            candidate = Candidate(entry, _kinds_in_source(entry))
        else:  # Anyone else's plugin may make its hooks in any way, so only importing it can tell.
            plugin = load_plugin(entry, settings.plugin_timeout)
            kinds = [c.kind for c in plugin.components] + [GUIDANCE] * len(plugin.guidance)
            candidate = Candidate(entry, frozenset(kinds), plugin)
        groups.setdefault(entry.name, []).append(candidate)
    return list(groups.values())


def _kinds_in_source(entry: EntryPoint) -> frozenset[str]:
    """The kinds whose hooks its top module names, as the file is now. In any doubt, it is all."""
    try:
        source = Path(find_spec(entry.module).origin).read_text("utf-8")  # type: ignore[union-attr, arg-type]
    except (AttributeError, ImportError, OSError, TypeError, ValueError):
        return EVERY_KIND
    named = frozenset(kind for kind in EVERY_KIND if f"rlm_{kind}" in source)
    return named if named and "import *" not in source else EVERY_KIND
