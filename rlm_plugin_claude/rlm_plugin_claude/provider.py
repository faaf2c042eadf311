"""Anthropic's Messages API."""

import json
import os
import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal
from urllib.parse import quote

from pydantic import Field

from rlm_core import (
    BadReplyError,
    Endpoint,
    InputError,
    Model,
    ModelError,
    NoModelError,
    PromptCacheRules,
    ProviderError,
    RefusalError,
    Reply,
    Request,
    Response,
    Usage,
    VendorBatches,
    listed_window,
    strict_schema,
    system_with_schema,
    thinking_budget,
)

from .batches import ClaudeBatches, tiers_of

DEFAULT_MODEL = "claude-haiku-5-5"

_HOST = "https://api.anthropic.com"
_VERSION = "2026-10-21"
_THINKS_BY_DEFAULT = re.compile(r"claude-[a-z]+-[5-9]")
_TOO_LONG = ("prompt is too long", "exceed context limit", "exceeds the available context")
_OUT_OF_CREDIT = ("spend_limit_reached", "credit balance is too low", "API usage limits")
_FIXES = {
    401: "Set ANTHROPIC_API_KEY to a valid key.",
    403: "Check that the key in ANTHROPIC_API_KEY may use this model.",
    404: "Check the model's name and ANTHROPIC_BASE_URL.",
}
_NEEDS_WORKSPACE = (
    "Set ANTHROPIC_WORKSPACE_ID to the id (wrkspc_...) of a workspace that the key may use."
)
_WORKSPACE_HEADER = "anthropic-workspace-id"
_CACHE_SECONDS = 300
# The shortest prefix that a family caches, in tokens; the first match holds.
_CACHE_MINIMUMS = (
    (r"haiku-4-5|opus-4-[56]", 4096),
    (r"opus-4-7|3-(?:5-)?haiku", 2048),
    (r"(?:haiku|sonnet)-5-\d\b|(?:opus|fable|mythos)-5|claude-[a-z]+-[6-9]", 512),
    (r"", 1024),
)
_STOPS: dict[str, Literal["length", "refusal"]] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
}


@dataclass(frozen=True)
class _Traits:
    """What a model supports. Its repr is in cache keys, so renaming anything here loses the cache."""

    thinking_off: bool
    low_effort: bool
    thinks: bool
    structured: bool
    longest_reply: int | None


class Claude:
    """Calls Claude with ANTHROPIC_API_KEY, at Anthropic or at ANTHROPIC_BASE_URL.

    `workspace_id` (or ANTHROPIC_WORKSPACE_ID) is for a key that belongs to no single workspace. Set
    `window` behind a gateway without `/v1/models`, where it is 4,096. `thinking_tokens` is added to
    each reply's limit for a model that must think. `local` says whether a loopback server runs the
    model itself. With `prompt_cache`, a prefix is cached at the vendor only if it is likely to be
    sent again. The tiers are standard and batch.
    """

    def __init__(  # noqa: PLR0913
        self,
        *,
        url: str | None = None,
        api_key: str | None = None,
        window: Annotated[int, Field(ge=256)] | None = None,
        thinking_tokens: Annotated[int, Field(ge=0)] | None = None,
        local: bool | None = None,
        workspace_id: str | None = None,
        prompt_cache: bool = True,
    ) -> None:
        key = (api_key or os.environ.get("ANTHROPIC_API_KEY", "")).strip()
        address = (url or os.environ.get("ANTHROPIC_BASE_URL") or _HOST).strip()
        address = re.sub(r"/v1/?(?=\?|$)", "", address)
        headers = {"anthropic-version": _VERSION}
        if key:
            headers["authorization"] = f"Bearer {key}"
        if key and address.rstrip("/") != _HOST:  # Some gateways read only the older header.
            headers["x-api-key"] = key
        if workspace := (workspace_id or os.environ.get("ANTHROPIC_WORKSPACE_ID", "")).strip():
            headers[_WORKSPACE_HEADER] = workspace
        self._endpoint = Endpoint(address, headers, [key])
        # What takes a key on loopback is most likely a gateway to the cloud.
        self.remote = self._endpoint.remote or (bool(key) if local is None else not local)
        self._has_key, self._local = bool(key), local
        self._window, self._thinking_tokens = window, thinking_tokens
        self._traits: dict[str, _Traits] = {}
        self._refused_schemas: set[str] = set()
        self._caches_prompts = prompt_cache

    @property
    def automatic(self) -> bool:
        """Only as a remote provider, which `auto` takes only with consent."""
        return self._has_key and self.remote

    async def model(self, name: str | None) -> Model:
        """The named model or the cheapest, as the server describes it."""
        name = name or DEFAULT_MODEL
        if not self._has_key and self._endpoint.url == _HOST:
            raise NoModelError("Claude needs a key. Set ANTHROPIC_API_KEY.")
        description = await self._look_up(name)
        name = description.get("id") or name
        traits = self._traits[name] = _traits(name, description)
        window = self._window or description.get("max_input_tokens")
        if not window and self._endpoint.url == _HOST:
            window = listed_window("anthropic", name)
        window = window or Model.window
        remote = self.remote or ("claude" in name.lower() and not self._local)
        return Model(
            name,
            window=window,
            remote=remote,
            concurrency=8 if remote else 2,
            queued=not remote,
            server=self._endpoint.url,
            revision=f"{traits} {self._thinking_tokens}",
            vendor="anthropic" if remote else None,
            thinking_tokens=thinking_budget(window, self._thinking_tokens, thinks=traits.thinks),
            prompt_cache=_cache_rules(name) if remote and self._caches_prompts else None,
            tiers=tiers_of(description) if remote else Model.tiers,
        )

    def batches(self) -> VendorBatches:
        """The tier "batch"."""
        return VendorBatches(ClaudeBatches(self._endpoint, _error))

    async def complete(self, model: Model, request: Request) -> Reply:
        """One message. The API takes no temperature."""
        body = self.request_body(model, request)
        return self.read_reply(
            model, request, body, await self._endpoint.send("/v1/messages", body)
        )

    def request_body(self, model: Model, request: Request) -> dict[str, Any]:
        """What to send for a request, without what the server has turned down."""
        traits = self._traits[model.name]
        enforce = traits.structured and json.dumps(request.schema) not in self._refused_schemas
        strict = strict_schema(request.schema) if request.schema and enforce else None
        marker = {"cache_control": {"type": "ephemeral"}} if self._caches_prompts else {}
        output: dict[str, Any] = {"effort": "low"} if traits.low_effort else {}
        if strict:
            output["format"] = {"type": "json_schema", "schema": strict.schema}
        limit = request.max_tokens + model.thinking_tokens
        body = {
            "model": model.name,
            "max_tokens": min(limit, traits.longest_reply or limit),
            "system": request.system if strict else system_with_schema(request),
            "messages": [{"role": m.role, "content": m.blocks(marker)} for m in request.messages],
            "thinking": {"type": "disabled"} if traits.thinking_off else None,
            "output_config": output,
        }
        return {name: value for name, value in body.items() if value}

    def read_reply(
        self,
        model: Model,  # noqa: ARG002
        request: Request,
        body: dict[str, Any],
        response: Response,
    ) -> Reply:
        """The reply in the response to `body`, or the error that it stands for."""
        enforced = "format" in body.get("output_config", ())
        strict = strict_schema(request.schema or {}) if enforced else None
        message = response.body
        if response.status != 200 or not isinstance(message, dict) or "content" not in message:
            error = _error(response)
            refused = response.text if isinstance(error, ProviderError) else ""
            if request.uses_prompt_cache and "cache_control" in refused:
                self._caches_prompts = False
                raise BadReplyError(f"{error} The next try will do without the prompt cache.")
            if strict and re.search("(?i)schema|output_config|grammar", refused):
                self._refused_schemas.add(json.dumps(request.schema))
                raise BadReplyError(f"{error} The next try will put the schema in the prompt.")
            raise error
        blocks = message["content"] or ()
        text = "".join(block["text"] for block in blocks if block.get("type") == "text")
        stop = message.get("stop_reason") or ""
        if stop == "refusal":
            text = (message.get("stop_details") or {}).get("explanation") or text
        if stop == "schema_enforcement_failed":  # Paid for, but not to be used.
            text = ""
        text = self._endpoint.without_secrets(strict.restore(text) if strict else text, body)
        return Reply(text, _usage(message.get("usage")), _STOPS.get(stop, "end"))

    async def aclose(self) -> None:
        """Close the connections."""
        await self._endpoint.aclose()

    async def _look_up(self, name: str) -> dict[str, Any]:
        """The server's description of a model, which is empty where a gateway lacks the route."""
        path = f"/v1/models/{quote(name, safe='')}"
        response = await self._endpoint.look_up(path, "Check ANTHROPIC_BASE_URL and the network.")
        if response.status in (401, 402, 429) or _is_about_workspace(response):
            raise _error(response)
        if response.status == 404 and f"model: {name}" in response.text:
            raise InputError(f"Claude has no model {name}. Name another, such as {DEFAULT_MODEL}.")
        return dict(response.body)


class ClaudeSdk(Claude):
    """The provider `claude`, under the name that massive-context-mcp gave it."""

    alias_of = "claude"
    automatic = False


def _traits(name: str, description: dict[str, Any]) -> _Traits:
    def supports(*path: str) -> bool:
        node = description
        for step in ("capabilities", *path):
            node = node.get(step) or {}
        return bool(node.get("supported"))

    known = bool(description.get("capabilities"))
    can_think = supports("thinking") if known else bool(_THINKS_BY_DEFAULT.search(name))
    off = can_think and supports("thinking", "types", "disabled")
    return _Traits(
        thinking_off=off,
        low_effort=can_think and not off and supports("effort", "low"),
        thinks=can_think and not off,
        structured=supports("structured_outputs"),
        longest_reply=description.get("max_tokens"),
    )


def _cache_rules(name: str) -> PromptCacheRules:
    least = next(tokens for family, tokens in _CACHE_MINIMUMS if re.search(family, name))
    return PromptCacheRules(least, _CACHE_SECONDS)


def _usage(counts: dict[str, Any] | None) -> Usage | None:
    if not counts:
        return None
    fresh, read, written, output = (
        counts.get(f"{kind}_tokens") or 0
        for kind in ("input", "cache_read_input", "cache_creation_input", "output")
    )
    return Usage(fresh + read + written, output, read, written)


def _is_about_workspace(response: Response) -> bool:
    return response.status in (400, 403, 404) and _WORKSPACE_HEADER in response.text


def _error(response: Response) -> ModelError:
    if _is_about_workspace(response):
        return response.error("Claude", fixes={response.status: _NEEDS_WORKSPACE})
    if response.status == 400 and "blocked by content filtering" in response.text:
        return RefusalError("Claude's content filter blocked the reply.")
    return response.error("Claude", _TOO_LONG, _OUT_OF_CREDIT, _FIXES)
