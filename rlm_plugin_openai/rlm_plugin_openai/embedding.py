"""Embeddings from OpenAI, or any server that speaks its API."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace

from rlm_core import Embeddings, Endpoint, InputError, Model, Usage

from .dialects import Dialect
from .discovery import ServedModel
from .responses import error_for

_DEFAULT_MODEL, _WINDOW = "text-embedding-3-small", 8192
# Other servers may cut a long text and say nothing, some of them short of the model's window.
_UNKNOWN_WINDOW, _MOST_TRUSTED = 256, 2048


class EmbeddingMethods(ABC):
    """The part of the provider that makes embeddings."""

    _api: Endpoint
    _models: dict[str, tuple[ServedModel, Dialect]]

    @abstractmethod
    async def model(self, name: str | None) -> Model:
        """Describe a model."""

    async def embedding_model(self, name: str | None) -> Model:
        """The named model, or else OpenAI's cheapest."""
        model = await self.model(name or _DEFAULT_MODEL)
        if not name and model.vendor != "openai":
            raise InputError(f"Set RLM_EMBEDDING_MODEL to an embedding model of {self._api.url}.")
        served = self._models[model.name][0]
        window = min(served.window or _UNKNOWN_WINDOW, _MOST_TRUSTED)
        is_openai = model.vendor in ("openai", "azure")
        return replace(model, window=_WINDOW if is_openai else window, revision=served.digest)

    async def embed(self, model: Model, texts: Sequence[str]) -> Embeddings:
        """One call. Its results may come in any order."""
        body = {"model": model.name, "input": list(texts), "encoding_format": "float"}
        response = await self._api.send("/embeddings", body)
        reply = response.body
        if response.status != 200 or not isinstance(reply, dict) or not reply.get("data"):
            raise error_for(response, self._api.url)
        # Gemini leaves out an index of 0.
        vectors = {row.get("index") or 0: row.get("embedding") for row in reply["data"]}
        tokens = (reply.get("usage") or {}).get("prompt_tokens")
        return Embeddings(
            [vectors.get(index) or () for index in range(len(reply["data"]))],
            Usage(tokens) if tokens else None,
        )
