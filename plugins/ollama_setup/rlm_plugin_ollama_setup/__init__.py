"""From nothing to a working local model: installing Ollama, starting it and pulling a model."""

from rlm_core import hookimpl

from .installer import ollama
from .tools import setup_ollama, setup_ollama_direct, system_check


@hookimpl
def rlm_installers() -> dict[str, object]:
    """Declare the installer."""
    return {"ollama": ollama}


@hookimpl
def rlm_operations() -> dict[str, object]:
    """Declare the tools."""
    return {tool.name: tool for tool in (system_check, setup_ollama, setup_ollama_direct)}
