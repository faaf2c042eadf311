"""`rlm plugins`: what is installed."""

from typing import Any

from rlm_core import Call, Result, operation


def _show_plugins(reply: Result) -> str:
    lines = []
    for plugin in reply["plugins"]:
        origin = "replaces the bundled copy" if plugin["replaces_bundled"] else plugin["origin"]
        facts = f"{origin}, {plugin['status']}, {plugin['load_ms']:g} ms"
        lines.append(f"{plugin['name']} {plugin['version']} ({facts})")
        if plugin["error"]:
            lines.append(f"  {plugin['error']}")
        lines += [f"  {problem}" for problem in plugin["missing"]]
        for kind, components in plugin["provides"].items():
            lines.append(f"  {kind}")
            lines += [f"    {name}: {summary}" for name, summary in components.items()]
    return "\n".join(lines) or "No plugins are installed."


@operation(effect="read", local=True, show=_show_plugins)
def plugins(call: Call, /) -> dict[str, Any]:
    """List what each plugin gives and what it lacks, or why it failed to load."""
    registry = call.runtime.registry
    return {"plugins": [p.report() | {"missing": registry.unmet(p)} for p in registry.plugins]}
