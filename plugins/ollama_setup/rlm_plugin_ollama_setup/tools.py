"""The system check, and the installer as two tools."""

import re
from typing import Annotated, Any

from rlm_core import Call, InputError, SetupError, about, operation, show_setup

from .host_info import LARGE_MODEL, HostInfo
from .installer import Method

# With a host in front, a name would choose where Ollama downloads from.
_IN_LIBRARY = r"(?a)(\w[\w-]*/)?\w[\w.-]*(:\w[\w.-]*)?"


class _DefaultModel(str):
    """The default model, told apart from the same name given by the caller."""


_DEFAULT = _DefaultModel(LARGE_MODEL)


@operation(effect="read")
def system_check(call: Call, /) -> dict[str, Any]:
    """Check which Ollama model fits this machine."""
    from .planner import Planner  # noqa: PLC0415

    system = call.system
    host, running = HostInfo(system), False
    issues, advice = [], []
    try:
        running = Planner(system).running
    except (InputError, SetupError) as error:
        issues.append(str(error))
    installed = running or bool(host.program)
    if not installed and host.unsupported_reason:
        issues.append(host.unsupported_reason)
    if not (running or issues):
        tool = "rlm_setup_ollama" if host.brew else "rlm_setup_ollama_direct"
        need = "start" if installed else "install and start"
        advice.append(f"To {need} Ollama, use {tool} or `rlm setup ollama`.")
    advice.append(f"With {host.memory_gb:g} GB of memory, use {host.suggested_model}.")
    if host.is_macos and not host.is_apple_silicon:
        advice.append("On an Intel Mac, Ollama uses no GPU and is slow.")
    if not host.fits_large_model:
        issues.append(f"{LARGE_MODEL} needs 16 GB of memory, but there are {host.memory_gb:g}.")
    return {
        "platform": {"win32": "Windows"}.get(system.platform, system.platform.capitalize()),
        "is_macos": host.is_macos,
        "is_apple_silicon": host.is_apple_silicon,
        "ram_gb": host.memory_gb,
        "ram_sufficient": host.fits_large_model,
        "homebrew_installed": bool(host.brew),
        "ollama_installed": installed,
        "meets_requirements": host.fits_large_model and (installed or not host.unsupported_reason),
        "suggested_model": host.suggested_model,
        "issues": issues,
        "recommendations": advice,
    }


def _tool(name: str, method: Method, how: str) -> Any:
    def set_up(
        call: Call,
        /,
        install: Annotated[bool, about("Install the program")] = False,
        start_service: Annotated[bool, about("Start its server")] = False,
        pull_model: Annotated[bool, about("Download the model")] = False,
        model: Annotated[str, about("A model name from Ollama's library")] = _DEFAULT,
    ) -> dict[str, Any]:
        if not re.fullmatch(_IN_LIBRARY, model):
            raise InputError(
                f"`model` must be a name in Ollama's library, such as {LARGE_MODEL}. For another "
                "registry, the user can run `rlm setup ollama -o model=NAME`."
            )
        steps = {"install": install, "start_service": start_service, "pull_model": pull_model}
        return _set_up(call, method, model, steps)

    set_up.__doc__ = f"Set up Ollama {how}. With no flag, show the plan."
    return operation(effect="add", name=name, slow=True, show=_show)(set_up)


def _set_up(call: Call, method: Method, model: str, steps: dict[str, bool]) -> dict[str, Any]:
    host, only_plan, notes = HostInfo(call.system), not any(steps.values()), []
    if model is _DEFAULT and not host.fits_large_model and (only_plan or steps["pull_model"]):
        model = host.suggested_model
        notes.append(
            f"{LARGE_MODEL} does not fit {host.memory_gb:g} GB of memory, so {model} takes its place."
        )
    if only_plan:
        notes.append("Nothing was changed. Set install, start_service and pull_model to go ahead.")
    options = {"method": method, "model": str(model)} | ({} if only_plan else steps)
    try:
        reply = call.install("ollama", options, dry_run=only_plan)
    except SetupError as error:  # Callers of these two tools look for it under `errors`.
        reply = {"success": False, "actions_taken": [], "actions_skipped": []}
        return reply | {"errors": [str(error)]}
    return reply | ({"note": " ".join(notes)} if notes else {})


def _show(reply: dict[str, Any]) -> str:
    return "\n".join(filter(None, [show_setup(reply), reply.get("note")]))


setup_ollama = _tool("setup_ollama", "homebrew", "with Homebrew (macOS)")
setup_ollama_direct = _tool("setup_ollama_direct", "direct", "by download (macOS, Linux)")
