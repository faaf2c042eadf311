"""Embeddings from Ollama."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from rlm_core import Embeddings, Endpoint, InputError, Model, Usage, find_ollama_tag


class EmbeddingMethods(ABC):
    """The part of the provider that makes embeddings."""

    refuses_long_texts = True
    endpoint: Endpoint

    @abstractmethod
    async def installed(self) -> list[dict[str, Any]]:
        """The server's models."""

    @abstractmethod
    async def _describe(self, tag: dict[str, Any], task: str) -> Model | None: ...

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
