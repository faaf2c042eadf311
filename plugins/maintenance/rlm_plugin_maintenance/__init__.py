"""Looking after the installation and the store. None of these is an MCP tool."""

from rlm_core import Components, hookimpl

from .doctor import CHECKS, doctor
from .plugin_list import plugins
from .prune import prune
from .restore import restore
from .setup import setup


@hookimpl
def rlm_operations() -> Components:
    """Declare the commands."""
    return {
        "doctor": doctor,
        "plugins": plugins,
        "prune": prune,
        "restore": restore,
        "setup": setup,
    }


@hookimpl
def rlm_checks() -> Components:
    """Declare the checks that need no other plugin."""
    return dict(CHECKS)
