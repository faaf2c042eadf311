"""The three steps to a working model, each left out where it has been done."""

import re
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from rlm_core import Action, Attempt, OllamaProvider, SetupError, System, make_provider

from . import direct_install, homebrew
from .downloads import run_with_progress
from .host_info import LARGE_MODEL, SMALL_MODEL, HostInfo
from .install_lock import run_locked
from .release import ReleaseSource
from .server import Server

_SIZES = {LARGE_MODEL: "about 8 GB", SMALL_MODEL: "about 3 GB"}


class Planner:
    """Plans each step for one system. It refuses a remote address without contacting it."""

    def __init__(self, system: System) -> None:
        settings, registry = system.settings, system.registry
        assert settings
        assert registry
        provider = make_provider(registry.get("providers", "ollama"), settings)
        if not isinstance(provider, OllamaProvider):
            raise SetupError("The provider `ollama` has no `endpoint`, so it cannot be set up.")
        self.server = Server(provider)
        if provider.endpoint.remote:
            raise SetupError(
                f"Ollama is configured at {self.server.url}, which is off this machine. Set it up "
                "there, or unset OLLAMA_URL and OLLAMA_HOST (and the provider's `url`) to use this one."
            )
        # So Ollama binds to loopback, even if the user's own OLLAMA_HOST is 0.0.0.0.
        overrides = {"OLLAMA_HOST": self.server.url, "HOME": str(system.home)}
        self.host = HostInfo(replace(system, environment={**system.environment, **overrides}))
        self.offline = settings.allow_network is False
        only_local = settings.provider in (None, "auto") and not settings.allow_network
        uses_ollama = only_local or settings.provider == "ollama"
        self.configured_model = settings.model if uses_ollama else None

    @cached_property
    def running(self) -> bool:
        """Whether Ollama answered when the plan was made."""
        return self.server.is_running()

    def install(self, *, with_brew: bool) -> Action:
        """Put the program on the machine."""
        host = self.host
        if program := host.program:
            return Action(f"Ollama is already installed: {program}")
        if self.running:
            return Action(f"Ollama does not need to be installed: it answers at {self.server.url}")
        if host.unsupported_reason:
            raise SetupError(host.unsupported_reason)
        locked = partial(run_locked, host.folder, lambda: host.program)
        if not with_brew:
            source = ReleaseSource(host.system, offline=self.offline)
            return Action(
                f"Download Ollama from {source.endpoint.url}, verify its checksum and unpack it "
                f"in {host.release}",
                partial(locked, partial(direct_install.install, host, source)),
            )
        if not host.brew:
            raise SetupError(
                "This method needs a Mac with Homebrew built for its processor. Use "
                "rlm_setup_ollama_direct, or `rlm setup ollama`: they need no Homebrew."
            )
        if self.offline:
            raise SetupError(
                "RLM_ALLOW_NETWORK is 0, so Homebrew may not download. Unset it for this command."
            )
        return Action(
            "Install Ollama with Homebrew", partial(locked, partial(homebrew.install, host))
        )

    def start(self, *, with_brew: bool, installing: bool) -> Action:
        """Start the server at the provider's address."""
        host, server = self.host, self.server
        if self.running:
            return Action(f"Ollama is already running at {server.url}")
        if host.system.platform == "win32":
            raise SetupError(str(host.unsupported_reason))
        if not (installing or host.program):
            raise SetupError("Ollama is not installed, so it cannot be started. Set `install` too.")
        if not re.fullmatch(r"http://[^/]+", server.url):
            raise SetupError(
                f"Nothing answers at {server.url}, and Ollama itself serves only http://HOST:PORT. "
                "Start the proxy that belongs there, or change OLLAMA_URL."
            )
        locked = partial(run_locked, host.folder, server.is_running)
        if with_brew and (installing or host.brew_program) and server.url in homebrew.SERVICE_URLS:
            return Action(
                f"Start Ollama at {server.url} with `brew services`, which starts it at every login",
                partial(locked, partial(homebrew.start, host, server)),
            )
        log = host.folder / "server.log"
        return Action(
            f"Start Ollama at {server.url}, with its log in {log} (after a reboot, run "
            "`rlm setup ollama` to start it again)",
            partial(locked, partial(server.start, host, log)),
        )

    def pull(self, named: str | None, *, starting: bool) -> Action:
        """Download that model. With no name any chat model will do, or else one that fits."""
        host, wanted = self.host, named or self.configured_model
        if not (self.running or starting):
            raise SetupError(
                f"Ollama does not answer at {self.server.url}, so it cannot pull a model. Set "
                "`start_service` too."
            )
        if self.running and (held := self.server.installed_name(wanted)):
            return Action(f"Ollama already has the model {held}")
        model = wanted or host.suggested_model
        facts = [_SIZES[model]] if model in _SIZES else []
        if not wanted:
            facts.append(f"chosen for {host.memory_gb:g} GB of memory")
        elif model == LARGE_MODEL and not host.fits_large_model:
            facts.append(f"too large for {host.memory_gb:g} GB of memory, where {SMALL_MODEL} fits")
        title = f"Pull {model} ({'; '.join(facts)})" if facts else f"Pull {model}"
        if not self.running:
            title += f", unless Ollama has {'it' if wanted else 'a chat model'}"
        if self.offline:
            title = f"Check that Ollama has {wanted or 'a chat model'}"
        return Action(title, partial(self._pull, wanted, model))

    def _pull(self, wanted: str | None, model: str, attempt: Attempt) -> None:
        if self.server.installed_name(wanted):
            return
        if self.offline:
            raise SetupError(
                f"RLM_ALLOW_NETWORK is 0, so {model} is not pulled. Unset it for this command."
            )
        system = self.host.system
        models = Path(system.environment.get("OLLAMA_MODELS") or system.home / ".ollama/models")
        run_with_progress(attempt, partial(self.server.pull, model, models / "blobs"))
