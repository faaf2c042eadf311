"""The three steps to a working model, each left out where it has been done."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Self

from rlm_core import Action, Attempt, Endpoint, SetupError, System, make_provider

from . import direct_install, homebrew
from .downloads import follow
from .host_info import LARGE, SMALL, Machine
from .release import Source
from .server import Server

_SIZES = {LARGE: "about 8 GB", SMALL: "about 3 GB"}


@dataclass(frozen=True)
class Planner:
    """A machine, the address where the provider looks, and what the user has configured."""

    machine: Machine
    server: Server
    offline: bool
    configured_model: str | None

    @classmethod
    def of(cls, system: System) -> Self:
        """Raises if the provider looks off this machine. That address is not contacted."""
        settings, registry = system.settings, system.registry
        assert settings
        assert registry
        provider = make_provider(registry.get("providers", "ollama"), settings)
        endpoint: Endpoint = vars(provider)["endpoint"]
        if endpoint.remote:
            raise SetupError(
                f"Ollama is looked for at {endpoint.url}, which is off this machine. Set it up "
                "there, or unset OLLAMA_URL and OLLAMA_HOST (and the provider's `url`) to use this one."
            )
        # So Ollama binds to loopback, even if the user's own OLLAMA_HOST is 0.0.0.0.
        environment = {**system.environment, "OLLAMA_HOST": endpoint.url, "HOME": str(system.home)}
        only_local = settings.provider in (None, "auto") and not settings.allow_network
        return cls(
            Machine(replace(system, environment=environment)),
            Server(endpoint.url),
            settings.allow_network is False,
            settings.model if only_local or settings.provider == "ollama" else None,
        )

    @cached_property
    def running(self) -> bool:
        """Whether Ollama answered when the plan was made."""
        return self.server.answers()

    def install(self, *, with_brew: bool) -> Action:
        """Put the program on the machine."""
        machine = self.machine
        if program := machine.program:
            return Action(f"Ollama is already installed: {program}")
        if self.running:
            return Action(f"Ollama needs no installing: it answers at {self.server.url}")
        if machine.obstacle:
            raise SetupError(machine.obstacle)
        if not with_brew:
            source = Source.of(machine.system, offline=self.offline)
            return Action(
                f"Download Ollama from {source.endpoint.url}, verify its checksum and unpack it "
                f"in {machine.release}",
                partial(direct_install.install, machine, source),
            )
        if not machine.brew:
            raise SetupError(
                "This method needs a Mac with Homebrew built for its processor. Use "
                "rlm_setup_ollama_direct, or `rlm setup ollama`: they need neither."
            )
        if self.offline:
            raise SetupError(
                "RLM_ALLOW_NETWORK is 0, so Homebrew may not download. Unset it for this command."
            )
        return Action("Install Ollama with Homebrew", partial(homebrew.install, machine))

    def start(self, *, with_brew: bool, installing: bool) -> Action:
        """Have it answer at the provider's address."""
        machine, server = self.machine, self.server
        if self.running:
            return Action(f"Ollama is already running at {server.url}")
        if machine.system.platform == "win32":
            raise SetupError(str(machine.obstacle))
        if not (installing or machine.program):
            raise SetupError("Ollama is not installed, so it cannot be started. Set `install` too.")
        if not server.can_be_bound:
            raise SetupError(
                f"Nothing answers at {server.url}, and Ollama itself serves only http://HOST:PORT. "
                "Start what should be there, or change OLLAMA_URL."
            )
        if with_brew and (installing or machine.brewed) and server.url in homebrew.SERVICE_URLS:
            return Action(
                f"Start Ollama at {server.url} with `brew services`, which starts it at every login",
                partial(homebrew.start, machine, server),
            )
        log = machine.folder / "server.log"
        return Action(
            f"Start Ollama at {server.url}, with its log in {log} (after a reboot, run "
            "`rlm setup ollama` to start it again)",
            partial(server.start, machine, log),
        )

    def pull(self, named: str | None, *, starting: bool) -> Action:
        """Have it hold that model. With no name any chat model will do, or else one that fits."""
        machine, wanted = self.machine, named or self.configured_model
        if not (self.running or starting):
            raise SetupError(
                f"Ollama does not answer at {self.server.url}, so it cannot pull a model. Set "
                "`start_service` too."
            )
        if self.running and (held := self.server.holds(wanted)):
            return Action(f"Ollama already has the model {held}")
        model = wanted or machine.suggestion
        facts = [_SIZES[model]] if model in _SIZES else []
        if not wanted:
            facts.append(f"chosen for {machine.gigabytes:g} GB of memory")
        elif model == LARGE and not machine.is_roomy:
            facts.append(f"too large for {machine.gigabytes:g} GB of memory, where {SMALL} fits")
        title = f"Pull {model} ({'; '.join(facts)})" if facts else f"Pull {model}"
        if not self.running:
            title += f", unless Ollama has {'it' if wanted else 'a chat model'}"
        if self.offline:
            title = f"Check that Ollama has {wanted or 'a chat model'}"
        return Action(title, partial(self._pull, wanted, model))

    def _pull(self, wanted: str | None, model: str, attempt: Attempt) -> None:
        if self.server.holds(wanted):
            return
        if self.offline:
            raise SetupError(
                f"RLM_ALLOW_NETWORK is 0, so {model} is not pulled. Unset it for this command."
            )
        system = self.machine.system
        models = Path(system.environment.get("OLLAMA_MODELS") or system.home / ".ollama/models")
        follow(attempt, partial(self.server.pull, model, models / "blobs"))
