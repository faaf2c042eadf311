"""What a provider takes and gives."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Protocol

from ..text.tokens import count_tokens

_TOKENS_PER_MESSAGE = 6

Tier = Literal["standard", "flex", "batch"]
"""A service tier: how soon, and at what price, a vendor answers."""


@dataclass(frozen=True)
class Message:
    """One turn of a conversation.

    The last `aside` characters only tell the state of the run, such as the budget that is left. The
    cache passes over them, or a job that was resumed with more would pay for every turn again.
    The core sets `cache_until` where the vendor's prompt cache should hold the request up to that
    character of this message.
    """

    role: Literal["user", "assistant"]
    content: str
    aside: int = 0
    cache_until: int = 0

    @property
    def substance(self) -> str:
        """The content without its aside."""
        return self.content[: len(self.content) - self.aside]

    def blocks(self, marker: dict[str, Any]) -> str | list[dict[str, Any]]:
        """The content for a chat API, with the fields of `marker` on the block that ends at `cache_until`."""
        if not (self.cache_until and marker):
            return self.content
        head, tail = self.content[: self.cache_until], self.content[self.cache_until :]
        if not tail.strip():  # Anthropic refuses a blank block.
            return [{"type": "text", "text": self.content} | marker]
        return [{"type": "text", "text": head} | marker, {"type": "text", "text": tail}]


@dataclass(frozen=True)
class Request:
    """Everything that shapes a reply. With a `schema`, the reply must be JSON that satisfies it.

    `continued` says that a later request will start with this one. `shared` has the start and end of
    each part of a lone message that other requests may repeat, the likeliest first. Neither changes
    the cache key: from them the core decides what goes into the vendor's prompt cache.
    """

    messages: tuple[Message, ...]
    system: str = ""
    max_tokens: int = 1024
    schema: dict[str, Any] | None = None
    temperature: float = 0.0
    continued: bool = False
    shared: tuple[tuple[int, int], ...] = ()

    @property
    def uses_prompt_cache(self) -> bool:
        """Whether the core has marked any of it for the vendor's prompt cache."""
        return any(message.cache_until for message in self.messages)

    @cached_property
    def input_tokens(self) -> int:
        """An estimate of the prompt's size."""
        texts = [self.system, *(message.content for message in self.messages)]
        return sum(count_tokens(text) + _TOKENS_PER_MESSAGE for text in texts)


@dataclass(frozen=True)
class Usage:
    """Tokens as the provider counted them. `input_tokens` includes both kinds of cached ones."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


@dataclass(frozen=True)
class Reply:
    """A model's reply, without its thinking. `usage` is None where the server gives none.

    `stop` is "length" if the output limit ended it, and "refusal" if the model declined.
    `on_rejected` is called if the reply turns out to be no answer. `tier` is the one that the
    server says it charged for.
    """

    text: str
    usage: Usage | None = None
    stop: Literal["end", "length", "refusal"] = "end"
    on_rejected: Callable[[], object] | None = field(default=None, compare=False, repr=False)
    tier: Tier = "standard"


@dataclass(frozen=True)
class PromptCacheRules:
    """A vendor keeps a prefix of at least `min_tokens` for `seconds` after its last use."""

    min_tokens: int
    seconds: float


@dataclass(frozen=True)
class Model:
    """What a provider knows of one model.

    `window` holds the prompt and the reply. `remote` says that text sent to it leaves this
    machine. `concurrency` is how many calls to begin with. `queued` says that the server may work
    through calls one by one, so that waiting in its queue is not a time-out. `revision` changes
    when the same name gives other replies; where that cannot be told, `server` keeps one server's
    replies from another's. `simulated` says that no real model answers.
    `vendor` is the provider's id in genai-prices. `thinking_tokens` is what the provider adds to a
    request's `max_tokens`, for a model that cannot be kept from thinking. A provider that only
    relays calls names the `plugin` that makes them, and so shares its cached replies.
    `deferred` says that replies come later: the provider's `queue(run)` gives a `ReplyQueue`.
    With `prompt_cache`, the core marks the prefixes that are worth caching; see `Message.blocks`.
    `tiers` are those on offer, and the core sets `tier` to the one that a run has asked for. For
    "batch", the provider's `batches()` gives `VendorBatches`.
    """

    name: str
    window: int = 4096
    remote: bool = True
    concurrency: int = 4
    queued: bool = False
    revision: str = ""
    simulated: bool = False
    vendor: str | None = None
    thinking_tokens: int = 0
    server: str = ""
    plugin: str | None = None
    deferred: bool = False
    prompt_cache: PromptCacheRules | None = None
    tiers: tuple[Tier, ...] = ("standard",)
    tier: Tier = "standard"


class Provider(Protocol):
    """Translates for one kind of server. It raises `ModelError`s and never retries.

    Two attributes are read before any method is called. `remote`: whether its address is off
    this machine. `automatic`: whether `provider="auto"` may choose it. Optionally, `needs_consent`
    keeps `auto` from taking a local one unasked, and `alias_of` names whose settings it shares.
    One that makes embeddings also has the methods that `Embeddings` describes.
    """

    @property
    def remote(self) -> bool: ...  # noqa: D102

    @property
    def automatic(self) -> bool: ...  # noqa: D102

    async def model(self, name: str | None) -> Model:
        """Describe a model, or the default one. Raises `NoModelError` if none can be reached."""

    async def complete(self, model: Model, request: Request) -> Reply:
        """Make one call."""

    async def aclose(self) -> None:
        """Close its connections."""
