"""Installing Ollama, and running it as a service, through Homebrew."""

from contextlib import suppress

from rlm_core import Attempt, SetupError

from .downloads import alone
from .host_info import Machine
from .server import Server

# The service takes no address.
SERVICE_URLS = ("http://127.0.0.1:11434", "http://localhost:11434")


def install(machine: Machine, attempt: Attempt) -> None:
    """Install the formula. One that was poured but failed afterwards is taken out again."""
    with alone(machine.folder, attempt) as turn:
        if not machine.program:
            turn.on_failure(_undo, machine, "uninstall", "--formula", "ollama")
            _brew(machine, turn, "install", "--formula", "ollama")


def start(machine: Machine, server: Server, attempt: Attempt) -> None:
    """Start the service, now and at every login, and wait until it answers."""
    with alone(machine.folder, attempt) as turn:
        if not server.answers():
            turn.on_failure(_undo, machine, "services", "stop", "ollama")
            # Unlike `start`, this also revives a service that is registered but has died.
            _brew(machine, turn, "services", "restart", "ollama")
            if not server.wait(turn):
                raise SetupError(
                    f"The service does not answer at {server.url}, so it was stopped again. Its "
                    "log is var/log/ollama.log under `brew --prefix`."
                )


def _brew(machine: Machine, attempt: Attempt | None, *words: str) -> None:
    assert machine.brew
    machine.system.run(*machine.natively(machine.brew, *words), attempt=attempt)


def _undo(machine: Machine, *words: str) -> None:
    with suppress(SetupError):  # There may be nothing to undo, and the first error matters more.
        _brew(machine, None, *words)
