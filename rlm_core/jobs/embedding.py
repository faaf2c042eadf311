"""A provider's embeddings. To the gateway, a batch of texts is a request like any other."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from ..cancellation import Cancellation
from ..errors import BadReplyError, InputError, TooLongError
from ..models.deferred import Deferral
from ..models.estimate import CostEstimate
from ..models.provider import Message, Model, Reply, Request, Usage
from ..models.provider_choice import _connect, make_provider
from ..text.tokens import count_tokens
from .run import DryRunEnded, Run

_ANY_SIZE = 10**9
_NOT_ONLY_FOR_CHAT = ("remote", "concurrency", "queued", "vendor", "plugin")
_USUAL_BYTES_PER_TOKEN, _SPECIAL_TOKENS = 3, 4


@dataclass(frozen=True)
class Embeddings:
    """What a provider's optional `async embed(model, texts)` gives: a vector for each text, in order.

    Its `async embedding_model(name)` describes the model; without that, `model` does. No text has
    more bytes than the window has tokens, so none can be cut, unless the provider promises with
    `refuses_long_texts` to raise `TooLongError` instead.
    """

    vectors: Sequence[Sequence[float]]
    usage: Usage | None = None


class _Batch(Request):
    """Texts to embed, which get none of a chat's framing."""

    @cached_property
    def input_tokens(self) -> int:
        return sum(count_tokens(message.content) for message in self.messages)


class _Adapter:
    """A provider whose `complete` embeds a request's messages, and puts their vectors in `made`."""

    def __init__(self, provider: Any) -> None:
        self.provider, self.remote, self.automatic = provider, provider.remote, False
        self.model = getattr(provider, "embedding_model", provider.model)
        self.aclose = provider.aclose
        self.made: dict[tuple[Message, ...], Sequence[Sequence[float]]] = {}

    async def complete(self, model: Model, request: Request) -> Reply:
        given = await self.provider.embed(model, [message.content for message in request.messages])
        vectors = given.vectors
        try:
            sound = all(0 < math.hypot(*vector) < math.inf for vector in vectors)
        except TypeError:
            sound = False
        if not sound or len(vectors) != len(request.messages) or len({*map(len, vectors)}) > 1:
            raise BadReplyError(f"{model.name} did not give one valid vector for each text.")
        self.made[request.messages] = vectors
        return Reply(f"{len(vectors):,} vectors", given.usage)


@dataclass(frozen=True)
class EmbeddingRun:
    """A run's calls to an embedding model, under its consent, budget, retries and trace.

    The caller caches the vectors, under `identity`, and sends no text over `most_bytes`. `run` has
    this model, for its `fan_out`.
    """

    run: Run
    identity: str
    most_bytes: int
    _adapter: _Adapter

    @classmethod
    async def connect(cls, run: Run, provider: str, model: str | None) -> Self:
        """Reach the model. The run needs no chat model."""
        settings, component = run.runtime.settings, run.runtime.registry.get("providers", provider)
        if not hasattr(made := make_provider(component, settings), "embed"):
            raise InputError(
                f"The {component.label} makes no embeddings. Set RLM_EMBEDDING_PROVIDER to one that "
                "does, or unset it for a local model."
            )
        adapter, consent = _Adapter(made), settings.allow_network is not False
        async with run.cancellation.watching():
            choice = await _connect(component, adapter, model, consent, run.stack)
        found = choice.model
        own = copy.copy(run)
        own._shared = replace(run._shared, gateways={}, deferral=Deferral())
        own.cancellation = Cancellation()  # It stops when the run does, but the run may outlive it.
        run.stack.enter_context(own.cancellation.following(run.cancellation))
        # The window is for each text, not for a batch; and a cached reply would hold no vectors.
        facts = {name: getattr(found, name) for name in _NOT_ONLY_FOR_CHAT}
        own._use(replace(choice, model=Model(found.name, _ANY_SIZE, **facts)), math.inf)
        scale = _USUAL_BYTES_PER_TOKEN if getattr(made, "refuses_long_texts", False) else 1
        identity = f"{choice.label} {found.server} {found.revision}"
        return cls(own, identity, (found.window - _SPECIAL_TOKENS) * scale, adapter)

    def plan(self, batches: Sequence[Sequence[str]]) -> None:
        """Refuse batches that are expected to pass the budget. A dry run ends here, and its
        estimate includes them even if `Run.rehearse` lets it go on to the chat model's calls.
        """
        try:
            self.run.plan(map(_request, batches))
        except DryRunEnded as ended:
            self.run.side_estimates.append(ended.estimate)
            raise DryRunEnded(CostEstimate()) from None

    async def embed(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        """One call's vectors."""
        request = _request(texts)
        try:
            await self.run.complete(request, "embed", counted=False)
        except TooLongError:
            # A count of tokens that would betray a cut prompt says nothing about a batch.
            if request.messages not in self._adapter.made:
                raise
        return self._adapter.made.pop(request.messages)


def _request(texts: Sequence[str]) -> Request:
    return _Batch(tuple(Message("user", text) for text in texts), max_tokens=0)
