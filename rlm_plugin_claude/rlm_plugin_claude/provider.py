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
    ProviderError,
    RefusalError,
    Reply,
    Request,
    Response,
    Usage,
    listed_window,
    strict_schema,
    system_with_schema,
    thinking_budget,
)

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
    """Calls Claude with ANTHROPIC_API_KEY, at Anthropic or at ANTHROPIC_BASE_URL."""

    def __init__(
        self,
        *,
        url: str | None = None,
        api_key: str | None = None,
        window: Annotated[int, Field(ge=256)] | None = None,
        thinking_tokens: Annotated[int, Field(ge=0)] | None = None,
        local: bool | None = None,
    ) -> None:
        key = (api_key or os.environ.get("ANTHROPIC_API_KEY", "")).strip()
        address = (url or os.environ.get("ANTHROPIC_BASE_URL") or _HOST).strip()
        address = re.sub(r"/v1/?(?=\?|$)", "", address)
        headers = {"anthropic-version": _VERSION}
        if key:
            headers["authorization"] = f"Bearer {key}"
        if key and address.rstrip("/") != _HOST:  # Some gateways read only the older header.
            headers["x-api-key"] = key
        self._endpoint = Endpoint(address, headers, [key])
        # What takes a key on loopback is most likely a gateway to the cloud.
        self.remote = self._endpoint.remote or (bool(key) if local is None else not local)
        self._has_key, self._local = bool(key), local
        self._window, self._thinking_tokens = window, thinking_tokens
        self._traits: dict[str, _Traits] = {}
        self._refused_schemas: set[str] = set()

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
        )

    async def complete(self, model: Model, request: Request) -> Reply:
        """One message. The API takes no temperature."""
        traits, schema_key = self._traits[model.name], json.dumps(request.schema)
        enforce = traits.structured and schema_key not in self._refused_schemas
        strict = strict_schema(request.schema) if request.schema and enforce else None
        body = _body(model, traits, request, strict.schema if strict else None)
        response = await self._endpoint.send("/v1/messages", body)
        message = response.body
        if response.status != 200 or not isinstance(message, dict) or "content" not in message:
            error = _error(response)
            about_schema = re.search("(?i)schema|output_config|grammar", response.text)
            if strict and isinstance(error, ProviderError) and about_schema:
                self._refused_schemas.add(schema_key)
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
        if response.status in (401, 402, 429):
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


def _body(
    model: Model, traits: _Traits, request: Request, schema: dict[str, Any] | None
) -> dict[str, Any]:
    turns: list[dict[str, Any]] = [{"role": m.role, "content": m.content} for m in request.messages]
    if request.continued:  # A write costs a quarter more, so only a prefix that returns is cached.
        block = {"type": "text", "text": turns[-1]["content"]}
        turns[-1]["content"] = [block | {"cache_control": {"type": "ephemeral"}}]
    output: dict[str, Any] = {"effort": "low"} if traits.low_effort else {}
    if schema:
        output["format"] = {"type": "json_schema", "schema": schema}
    limit = request.max_tokens + model.thinking_tokens
    body = {
        "model": model.name,
        "max_tokens": min(limit, traits.longest_reply or limit),
        "system": request.system if schema else system_with_schema(request),
        "messages": turns,
        "thinking": {"type": "disabled"} if traits.thinking_off else None,
        "output_config": output,
    }
    return {name: value for name, value in body.items() if value}


def _usage(counts: dict[str, Any] | None) -> Usage | None:
    if not counts:
        return None
    fresh, read, written, output = (
        counts.get(f"{kind}_tokens") or 0
        for kind in ("input", "cache_read_input", "cache_creation_input", "output")
    )
    return Usage(fresh + read + written, output, read, written)


def _error(response: Response) -> ModelError:
    if response.status == 400 and "blocked by content filtering" in response.text:
        return RefusalError("Claude's content filter blocked the reply.")
    return response.error("Claude", _TOO_LONG, _OUT_OF_CREDIT, _FIXES)
