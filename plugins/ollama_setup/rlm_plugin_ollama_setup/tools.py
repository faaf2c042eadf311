"""The system check, and the installer as two tools."""

import re
from typing import Annotated, Any

from rlm_core import Call, InputError, SetupError, about, operation, show_setup

from .host_info import LARGE, Machine
from .installer import Method

# With a host in front, a name would choose where Ollama downloads from.
_IN_LIBRARY = r"(?a)(\w[\w-]*/)?\w[\w.-]*(:\w[\w.-]*)?"


class _Unnamed(str):
    """The default model, told apart from the same name given by the caller."""


_DEFAULT = _Unnamed(LARGE)


@operation(effect="read")
def system_check(call: Call, /) -> dict[str, Any]:
    """Whether this machine can run Ollama, and which model fits."""
    from .planner import Planner  # noqa: PLC0415

    system = call.system
    machine, running = Machine(system), False
    issues, advice = [], []
    try:
        running = Planner.of(system).running
    except (InputError, SetupError) as error:
        issues.append(str(error))
    installed = running or bool(machine.program)
    if not installed and machine.obstacle:
        issues.append(machine.obstacle)
    if not (running or issues):
        tool = "rlm_setup_ollama" if machine.brew else "rlm_setup_ollama_direct"
        need = "start" if installed else "install and start"
        advice.append(f"To {need} Ollama, use {tool} or `rlm setup ollama`.")
    advice.append(f"With {machine.gigabytes:g} GB of memory, use {machine.suggestion}.")
    if machine.is_macos and not machine.is_apple_silicon:
        advice.append("On an Intel Mac, Ollama uses no GPU and is slow.")
    if not machine.is_roomy:
        issues.append(f"{LARGE} needs 16 GB of memory, and there are {machine.gigabytes:g}.")
    return {
        "platform": {"win32": "Windows"}.get(system.platform, system.platform.capitalize()),
        "is_macos": machine.is_macos,
        "is_apple_silicon": machine.is_apple_silicon,
        "ram_gb": machine.gigabytes,
        "ram_sufficient": machine.is_roomy,
        "homebrew_installed": bool(machine.brew),
        "ollama_installed": installed,
        "meets_requirements": machine.is_roomy and (installed or not machine.obstacle),
        "suggested_model": machine.suggestion,
        "issues": issues,
        "recommendations": advice,
    }


def _tool(name: str, method: Method, description: str) -> Any:
    def set_up(
        call: Call,
        /,
        install: Annotated[bool, about("Install the program")] = False,
        start_service: Annotated[bool, about("Start its server")] = False,
        pull_model: Annotated[bool, about("Download the model")] = False,
        model: Annotated[str, about("A name in Ollama's library")] = _DEFAULT,
    ) -> dict[str, Any]:
        if not re.fullmatch(_IN_LIBRARY, model):
            raise InputError(
                f"`model` must be a name in Ollama's library, such as {LARGE}. For another "
                "registry, the user can run `rlm setup ollama -o model=NAME`."
            )
        steps = {"install": install, "start_service": start_service, "pull_model": pull_model}
        return _set_up(call, method, model, steps)

    set_up.__doc__ = description
    return operation(effect="add", name=name, slow=True, show=_show)(set_up)


def _set_up(call: Call, method: Method, model: str, steps: dict[str, bool]) -> dict[str, Any]:
    machine, only_plan, notes = Machine(call.system), not any(steps.values()), []
    if model is _DEFAULT and not machine.is_roomy and (only_plan or steps["pull_model"]):
        model = machine.suggestion
        notes.append(
            f"{LARGE} does not fit {machine.gigabytes:g} GB of memory, so {model} takes its place."
        )
    if only_plan:
        notes.append("Nothing was changed. Set install, start_service and pull_model to go ahead.")
    options = {"method": method, "model": str(model)} | ({} if only_plan else steps)
    try:
        reply = call.install("ollama", options, dry_run=only_plan)
    except SetupError as error:  # Callers of these two tools look for it under `errors`.
        return {
            "success": False,
            "actions_taken": [],
            "actions_skipped": [],
            "errors": [str(error)],
        }
    return reply | ({"note": " ".join(notes)} if notes else {})


def _show(reply: dict[str, Any]) -> str:
    return "\n".join(filter(None, [show_setup(reply), reply.get("note")]))


setup_ollama = _tool(
    "setup_ollama", "homebrew", "Set up Ollama with Homebrew (macOS). With no flag, the plan."
)
setup_ollama_direct = _tool(
    "setup_ollama_direct",
    "direct",
    "Set up Ollama by download (macOS, Linux). With no flag, the plan.",
)
