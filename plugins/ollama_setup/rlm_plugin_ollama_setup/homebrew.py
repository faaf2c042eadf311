"""Installing Ollama, and running it as a service, through Homebrew."""

from contextlib import suppress

from rlm_core import Attempt, SetupError

from .host_info import HostInfo
from .server import Server

# The service takes no address.
SERVICE_URLS = ("http://127.0.0.1:11434", "http://localhost:11434")


def install(host: HostInfo, attempt: Attempt) -> None:
    """Install the formula. One that was poured but failed afterwards is taken out again."""
    attempt.on_failure(_undo, host, "uninstall", "--formula", "ollama")
    _brew(host, attempt, "install", "--formula", "ollama")


def start(host: HostInfo, server: Server, attempt: Attempt) -> None:
    """Start the service, now and at every login, and wait until it answers."""
    attempt.on_failure(_undo, host, "services", "stop", "ollama")
    # Unlike `start`, this also revives a service that is registered but has died.
    _brew(host, attempt, "services", "restart", "ollama")
    if not server.wait(attempt):
        raise SetupError(
            f"The service does not answer at {server.url}, so it was stopped again. Its "
            "log is var/log/ollama.log under `brew --prefix`."
        )


def _brew(host: HostInfo, attempt: Attempt | None, *words: str) -> None:
    assert host.brew
    host.system.run(*host.native_command(host.brew, *words), attempt=attempt)


def _undo(host: HostInfo, *words: str) -> None:
    with suppress(SetupError):  # There may be nothing to undo, and the first error matters more.
        _brew(host, None, *words)
