"""Ollama's native API. Its OpenAI-compatible one cannot be told not to cut a long prompt."""

import os
import re
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field

from rlm_core import (
    BadReplyError,
    Embeddings,
    Endpoint,
    InputError,
    Model,
    NoModelError,
    ProviderError,
    Reply,
    Request,
    UnavailableError,
    Usage,
    find_ollama_tag,
    thinking_budget,
)

DEFAULT_MODEL = "gemma3:12b"

_PORT = 11434
_PROBE_SECONDS = 5
_TOO_LONG = (
    "exceeds the context length",
    "exceeds the available context",
    "than the context length",
)
# Ollama passes on the words of whichever backend ran short, and has no code for it.
_OUT_OF_MEMORY = re.compile(
    r"(?i)more system memory|out.?of.?(?:device.?)?memory|(?:not enough|insufficient) memory"
    r"|alloc(?:ation)? failed|failed to (?:allocate|reserve graph)|cannot be allocated"
)
# These architectures think even when told not to, and take only a level.
_ALWAYS_THINKS = ("gptoss", "gpt-oss")


class Ollama:
    """Calls the models of an Ollama server, at OLLAMA_URL or OLLAMA_HOST.

    The default model is a gemma3, or else the largest local chat model. `window` is the largest
    that is asked for. Prefer this to `openai` for Ollama, whose `/v1` cannot widen the window.
    """

    automatic = refuses_long_texts = True

    def __init__(
        self,
        *,
        url: str | None = None,
        window: Annotated[int, Field(ge=256)] = 32_768,
        thinking_tokens: Annotated[int, Field(ge=0)] | None = None,
    ) -> None:
        given = url or os.environ.get("OLLAMA_URL") or os.environ.get("OLLAMA_HOST")
        self.endpoint = Endpoint(_address(given or ""))
        self.remote = self.endpoint.remote
        self._window, self._thinking_tokens = window, thinking_tokens
        self._always_thinking: set[str] = set()

    async def installed(self) -> list[dict[str, Any]]:
        """The server's models, the one that would be chosen first."""
        try:
            response = await self.endpoint.send("/api/tags", seconds=_PROBE_SECONDS)
        except UnavailableError:
            raise NoModelError(
                f"Ollama does not answer at {self.endpoint.url}. Run `rlm setup ollama`, which "
                "installs it, starts it and pulls a model; or do so yourself, with `ollama serve` "
                "and `ollama pull gemma3:4b`."
            ) from None
        if not isinstance(response.body, dict) or "models" not in response.body:
            raise NoModelError(
                f"The server at {self.endpoint.url} is not Ollama. Check OLLAMA_URL."
            )
        return sorted(response.body["models"] or [], key=_preference)

    async def model(self, name: str | None) -> Model:
        """The named model; else a gemma3 if there is one, else another local chat model."""
        installed = await self.installed()
        if name is None:
            for tag in installed:
                if not tag.get("remote_host") and (model := await self._describe(tag)):
                    return model
            raise NoModelError(
                "Ollama has no local chat model. Run `rlm setup ollama` for one that fits the "
                "memory, or `ollama pull gemma3:4b`."
            )
        if named := find_ollama_tag(installed, name):
            if model := await self._describe(named):
                return model
            raise InputError(f"The Ollama model {name} cannot chat. Choose another.")
        names = ", ".join(tag["name"] for tag in installed) or "none"
        raise InputError(f"Ollama has no model {name}. Run `ollama pull {name}`. It has: {names}.")

    async def complete(self, model: Model, request: Request) -> Reply:
        """One chat call."""
        turns = [{"role": message.role, "content": message.content} for message in request.messages]
        if request.system:
            turns.insert(0, {"role": "system", "content": request.system})
        body = {
            "model": model.name,
            "messages": turns,
            "stream": False,
            "think": "low" if model.name in self._always_thinking else False,
            # By default Ollama drops the start of a long prompt and answers anyway.
            "truncate": False,
            "shift": False,
            # Any other num_ctx would reload the model.
            "options": {
                "num_ctx": model.window,
                "num_predict": request.max_tokens + model.thinking_tokens,
                "temperature": request.temperature,
            },
        }
        shape = {} if request.schema is None else {"format": request.schema}
        response = await self.endpoint.send("/api/chat", body | shape)
        reply = response.body
        if response.status == 500 and _OUT_OF_MEMORY.search(response.text):
            raise ProviderError(
                f"{model.name} does not fit in memory with a window of {model.window:,} tokens. "
                "Lower RLM_OLLAMA_WINDOW, or choose a smaller model. "
                f"Ollama said: {response.text[:400]}"
            )
        if response.status != 200 or not isinstance(reply, dict) or "error" in reply:
            raise response.error("Ollama", _TOO_LONG)
        if not reply.get("done"):
            raise BadReplyError("Ollama's reply ended unfinished, as when a model repeats itself.")
        counts = reply.get("prompt_eval_count", 0), reply.get("eval_count", 0)
        return Reply(
            (reply.get("message") or {}).get("content") or "",
            Usage(*counts) if any(counts) else None,
            "length" if reply.get("done_reason") == "length" else "end",
        )

    async def embedding_model(self, name: str | None) -> Model:
        """The named model, or else the server's only local one that makes embeddings."""
        tags = await self.installed()
        if name:
            tags = list(filter(None, [find_ollama_tag(tags, name)]))
        tags = [tag for tag in tags if name or not tag.get("remote_host")]
        models = list(filter(None, [await self._describe(tag, "embedding") for tag in tags]))
        if models[1:]:
            names = ", ".join(model.name for model in models)
            raise InputError(f"Set RLM_EMBEDDING_MODEL to one of Ollama's models: {names}.")
        if name and tags and not models:
            raise InputError(f"The Ollama model {name} makes no embeddings. Choose another.")
        if not models:
            raise InputError(
                f"Ollama has no embedding model{f' {name}' if name else ''}. "
                f"Run `ollama pull {name or 'nomic-embed-text'}`."
            )
        return models[0]

    async def embed(self, model: Model, texts: Sequence[str]) -> Embeddings:
        """One call. By default Ollama would cut a long text and say nothing."""
        body = {"model": model.name, "input": list(texts), "truncate": False}
        response = await self.endpoint.send("/api/embed", body)
        reply = response.body
        if response.status != 200 or not isinstance(reply, dict) or "embeddings" not in reply:
            raise response.error("Ollama", ("context length", "available context", "too large"))
        tokens = reply.get("prompt_eval_count")
        return Embeddings(reply["embeddings"], Usage(tokens) if tokens else None)

    async def aclose(self) -> None:
        """Close the connections."""
        await self.endpoint.aclose()

    async def _describe(self, tag: dict[str, Any], task: str = "completion") -> Model | None:
        """None for a model that cannot do the task."""
        response = await self.endpoint.send("/api/show", {"model": tag["name"]}, 6 * _PROBE_SECONDS)
        if response.status != 200 or not isinstance(shown := response.body, dict):
            raise response.error("Ollama")
        if task not in (shown.get("capabilities") or [task]):
            return None
        info = shown.get("model_info") or {}
        architecture = info.get("general.architecture") or (tag.get("details") or {}).get("family")
        window = min(info.get(f"{architecture}.context_length") or Model.window, self._window)
        if thinks := architecture in _ALWAYS_THINKS:
            self._always_thinking.add(tag["name"])
        return Model(
            tag["name"],
            window=window,
            remote=self.remote or bool(tag.get("remote_host") or shown.get("remote_host")),
            concurrency=2,
            queued=True,
            revision=tag.get("digest", ""),
            thinking_tokens=thinking_budget(window, self._thinking_tokens, thinks=thinks),
        )


def _preference(tag: dict[str, Any]) -> tuple[Any, ...]:
    name = tag["name"]
    return name != DEFAULT_MODEL, not name.startswith("gemma3"), -tag.get("size", 0), name


def _address(given: str) -> str:
    """A URL from any form that OLLAMA_HOST takes. It may be the address that the server binds."""
    scheme, _, rest = given.strip().rpartition("://")
    host, slash, path = rest.partition("/")
    if ":" in host.rpartition("]")[2]:  # The colons of an IPv6 address are in brackets.
        name, colon, port = host.rpartition(":")
    else:
        name, colon, port = (host, "", "") if scheme else (host, ":", str(_PORT))
    name = "127.0.0.1" if name in ("", "0.0.0.0", "[::]") else name
    return f"{scheme or 'http'}://{name}{colon}{port}{slash}{path}"
