"""An Ollama server on this machine: asking it, starting it, and having it pull a model."""

import json
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx

from rlm_core import Attempt, SetupError

from .downloads import TICK, Report, alone
from .host_info import Machine
from .space import require_space

START_SECONDS = 90

_ASK_SECONDS = 10
# Ollama says nothing while it verifies a large model.
_SILENT_SECONDS = 900
_LOG_TAIL = 400
_AGAIN = "Run it again: Ollama keeps what it has fetched."


@dataclass(frozen=True)
class Server:
    """A loopback address at which Ollama answers, or should."""

    url: str

    def models(self) -> list[dict[str, Any]] | None:
        """Its models, or None if nothing listens. Raises if what does is not Ollama."""
        try:
            return list(self._ask("/api/tags")["models"] or [])
        except (httpx.ConnectError, httpx.ConnectTimeout):
            return None
        except (httpx.HTTPError, ValueError, LookupError, TypeError):
            raise SetupError(
                f"What listens at {self.url} does not answer as Ollama does. Stop it, or set "
                "OLLAMA_URL to a free port."
            ) from None

    def answers(self) -> bool:
        """Whether Ollama is running."""
        return self.models() is not None

    def holds(self, model: str | None) -> str | None:
        """Its name for that model if it has it; for None, that of any local chat model."""
        for tag in self.models() or []:
            name: str = tag["name"]
            if model and name.lower() in (model.lower(), f"{model.lower()}:latest"):
                return name
            if not model and not tag.get("remote_host") and self._chats(name):
                return name
        return None

    def wait(self, attempt: Attempt, alive: Callable[[], bool] = lambda: True) -> bool:
        """Whether a server that is starting comes to answer."""
        deadline = time.monotonic() + START_SECONDS
        while alive() and time.monotonic() < deadline:
            attempt.progress(0, 0)
            with suppress(SetupError):  # It listens before it has found the GPUs.
                if self.answers():
                    return True
            time.sleep(TICK)
        return False

    def start(self, machine: Machine, log: Path, attempt: Attempt) -> None:
        """Start `ollama serve` so that it outlives this process, and wait until it answers."""
        with alone(machine.folder, attempt) as turn:
            if self.answers():
                return
            assert machine.program
            with log.open("wb") as file:
                process = subprocess.Popen(
                    machine.natively(machine.program, "serve"),
                    stdin=subprocess.DEVNULL,
                    stdout=file,
                    stderr=file,
                    cwd=machine.system.home,
                    env=machine.system.environment,
                    start_new_session=True,
                )
            turn.on_failure(_end, process)
            if not self.wait(turn, lambda: process.poll() is None):
                how = f"did not answer in {START_SECONDS} s" if process.poll() is None else "ended"
                said = log.read_text("utf-8", "replace").strip()[-_LOG_TAIL:] or "nothing"
                raise SetupError(f"`ollama serve` {how}. Its log ends with: {said}")
            threading.Thread(target=process.wait, daemon=True).start()  # It leaves no zombie.

    async def pull(self, model: str, blobs: Path, report: Report) -> None:
        """Have it fetch a model. If the folder `blobs` exists, the model must fit there."""
        layers: dict[str, tuple[int, int]] = {}
        timeout = httpx.Timeout(_SILENT_SECONDS, connect=_ASK_SECONDS)
        try:
            async with (
                httpx.AsyncClient(timeout=timeout, trust_env=False) as client,
                client.stream("POST", f"{self.url}/api/pull", json={"model": model}) as response,
            ):
                async for line in response.aiter_lines():
                    event = _event(line, response.status_code)
                    if event.get("status") == "success":
                        return
                    if total := event.get("total"):
                        digest, done = event.get("digest", ""), event.get("completed", 0)
                        if digest not in layers and os.access(blobs, os.W_OK):
                            require_space(blobs, total - done)
                        layers[digest] = done, total
                        report(*map(sum, zip(*layers.values(), strict=True)))
        except httpx.HTTPError as error:
            cause = str(error) or type(error).__name__
            raise SetupError(f"The connection to Ollama broke ({cause}). {_AGAIN}") from None
        raise SetupError(f"Ollama stopped before the model was whole. {_AGAIN}")

    @property
    def can_be_bound(self) -> bool:
        """Whether `ollama serve` could itself listen there, with no proxy in front."""
        parts = urlsplit(self.url)
        return parts.scheme == "http" and not parts.path

    def _chats(self, name: str) -> bool:
        with suppress(httpx.HTTPError, ValueError):
            shown = self._ask("/api/show", {"model": name})
            return "completion" in (shown.get("capabilities") or ["completion"])
        return False

    def _ask(self, path: str, body: Any = None) -> Any:
        response = httpx.request(
            "POST" if body else "GET",
            self.url + path,
            json=body,
            timeout=_ASK_SECONDS,
            trust_env=False,
        )
        return response.raise_for_status().json()


def _event(line: str, status: int) -> dict[str, Any]:
    """One line of a pull. An error may come at any point, under the status 200."""
    event: Any = None
    with suppress(ValueError):
        event = json.loads(line or "{}")
    if not isinstance(event, dict):
        raise SetupError(f"Ollama answered {status} with {line[:200]!r}. {_AGAIN}")
    if "error" in event or status != 200:
        said = str(event.get("error", status)).strip().rstrip(".")
        unknown = "file does not exist" in said
        fix = "Check the name at ollama.com/library." if unknown else _AGAIN
        raise SetupError(f"Ollama says: {said}. {fix}")
    return event


def _end(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)  # It has done no work yet, but may have children.
        process.wait()
