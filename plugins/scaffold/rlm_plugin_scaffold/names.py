"""What a new plugin may be called."""

import keyword
import re
from importlib.util import find_spec

from rlm_core import InputError, Runtime

_NAME = re.compile(r"[a-z][a-z0-9]*(?:[-_][a-z0-9]+)*")
_MAX_LENGTH = 40
# What `provider` means when it names no plugin's.
_RESERVED = {"provider": ("auto", "own", "scripted")}


def derived_names(name: str) -> dict[str, str]:
    """The names that go with a plugin's own."""
    word = name.replace("-", "_")
    return {
        "name": name,
        "word": word,
        "module": f"rlm_plugin_{word}",
        "distribution": f"rlm-plugin-{name.replace('_', '-')}",
        "variables": f"RLM_{word.upper()}_",
    }


def check_name(runtime: Runtime, kind: str, name: str) -> None:
    """Refuse a name under which the plugin would not load, or would displace something."""
    if not _NAME.fullmatch(name) or len(name) > _MAX_LENGTH:
        raise InputError(
            f"{name!r} cannot name a plugin. Use up to {_MAX_LENGTH} letters from a to z and digits, "
            "starting with a letter, with - or _ between words, such as release-notes."
        )
    if name.replace("_", "-").startswith("rlm-plugin-"):
        raise InputError(f"Leave out '{name[:11]}': it is added for you.")
    if reason := _conflict(runtime, kind, name):
        raise InputError(f"'{name}' {reason}. Choose another name, such as my-{name}.")


def _conflict(runtime: Runtime, kind: str, name: str) -> str | None:
    own = derived_names(name)
    if keyword.iskeyword(name) or name in _RESERVED.get(kind, ()):
        return "is a reserved word"
    for component in runtime.registry.all(f"{kind}s").values():
        if derived_names(component.name)["word"] == own["word"]:
            return f"is a {kind} of the plugin '{component.plugin}'"
    if any(derived_names(p.entry.name)["word"] == own["word"] for p in runtime.registry.plugins):
        return "is an installed plugin, which the new one would replace"
    if find_spec(own["module"]):
        return f"would hide the module {own['module']}"
    return None
