"""An Ollama server on this machine: asking it, starting it, and having it pull a model."""

import asyncio
import json
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Any

import httpx2

from rlm_core import Attempt, ModelError, OllamaProvider, SetupError, find_ollama_tag

from .downloads import TICK, Progress, require_space
from .host_info import HostInfo

START_SECONDS = 90

_ASK_SECONDS = 10
# Ollama says nothing while it verifies a large model.
_SILENT_SECONDS = 900
_LOG_TAIL = 400
_RETRY_ADVICE = "Run it again: Ollama keeps what it has already downloaded."


class Server:
    """The provider's loopback address, at which Ollama answers or should."""

    def __init__(self, provider: OllamaProvider) -> None:
        self._provider = provider
        self.url = provider.endpoint.url

    def models(self) -> list[dict[str, Any]] | None:
        """Its models, or None if nothing listens. Raises if what does is not Ollama."""
        try:
            response = httpx2.get(f"{self.url}/api/tags", timeout=_ASK_SECONDS, trust_env=False)
            return list(response.raise_for_status().json()["models"] or [])
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            return None
        except (httpx2.HTTPError, ValueError, LookupError, TypeError):
            raise SetupError(
                f"The server at {self.url} does not answer as Ollama does. Stop it, or set "
                "OLLAMA_URL to a free port."
            ) from None

    def is_running(self) -> bool:
        """Whether Ollama is running."""
        return self.models() is not None

    def installed_name(self, model: str | None) -> str | None:
        """Its name for that model if it has it; for None, that of any local chat model."""
        if not model:
            return asyncio.run(self._default_model())
        tag = find_ollama_tag(self.models() or [], model)
        return tag["name"] if tag else None

    def wait(self, attempt: Attempt, alive: Callable[[], bool] = lambda: True) -> bool:
        """Whether a server that is starting comes to answer."""
        deadline = time.monotonic() + START_SECONDS
        while alive() and time.monotonic() < deadline:
            attempt.progress(0, 0)
            with suppress(SetupError):  # It listens before it has found the GPUs.
                if self.is_running():
                    return True
            time.sleep(TICK)
        return False

    def start(self, host: HostInfo, log: Path, attempt: Attempt) -> None:
        """Start `ollama serve` so that it outlives this process, and wait until it answers."""
        assert host.program
        with log.open("wb") as file:
            process = subprocess.Popen(
                host.native_command(host.program, "serve"),
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                cwd=host.system.home,
                env=host.system.environment,
                start_new_session=True,
            )
        attempt.on_failure(_kill, process)
        if not self.wait(attempt, lambda: process.poll() is None):
            how = f"did not answer in {START_SECONDS} s" if process.poll() is None else "exited"
            said = log.read_text("utf-8", "replace").strip()[-_LOG_TAIL:] or "nothing"
            raise SetupError(f"`ollama serve` {how}. Its log ends with: {said}")
        threading.Thread(target=process.wait, daemon=True).start()  # It leaves no zombie.

    async def pull(self, model: str, blobs: Path, report: Progress) -> None:
        """Have it fetch a model. If the folder `blobs` exists, the model must fit there."""
        layers: dict[str, tuple[int, int]] = {}
        timeout = httpx2.Timeout(_SILENT_SECONDS, connect=_ASK_SECONDS)
        try:
            async with (
                httpx2.AsyncClient(timeout=timeout, trust_env=False) as client,
                client.stream("POST", f"{self.url}/api/pull", json={"model": model}) as response,
            ):
                async for line in response.aiter_lines():
                    event = _parse_event(line, response.status_code)
                    if event.get("status") == "success":
                        return
                    if total := event.get("total"):
                        digest, done = event.get("digest", ""), event.get("completed", 0)
                        if digest not in layers and os.access(blobs, os.W_OK):
                            require_space(blobs, total - done)
                        layers[digest] = done, total
                        report(*map(sum, zip(*layers.values(), strict=True)))
        except httpx2.HTTPError as error:
            cause = str(error) or type(error).__name__
            raise SetupError(f"The connection to Ollama broke ({cause}). {_RETRY_ADVICE}") from None
        raise SetupError(f"Ollama stopped before the model was whole. {_RETRY_ADVICE}")

    async def _default_model(self) -> str | None:
        async with aclosing(self._provider):
            with suppress(ModelError):
                return (await self._provider.model(None)).name
        return None


def _parse_event(line: str, status: int) -> dict[str, Any]:
    """One line of a pull. An error may come at any point, under the status 200."""
    event: Any = None
    with suppress(ValueError):
        event = json.loads(line or "{}")
    if not isinstance(event, dict):
        raise SetupError(f"Ollama answered {status} with {line[:200]!r}. {_RETRY_ADVICE}")
    if "error" in event or status != 200:
        said = str(event.get("error", status)).strip().rstrip(".")
        unknown = "file does not exist" in said
        fix = "Check the name at ollama.com/library." if unknown else _RETRY_ADVICE
        raise SetupError(f"Ollama says: {said}. {fix}")
    return event


def _kill(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)  # It has done no work yet, but may have children.
        process.wait()
