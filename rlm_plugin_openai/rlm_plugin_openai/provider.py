"""Chat completions, at OpenAI or any server that speaks its API."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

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
    Response,
    TooLongError,
    Usage,
    VendorBatches,
    strict_schema,
    system_with_schema,
    thinking_budget,
)

from .batches import OpenAIBatches, tiers_of
from .dialects import Dialect, cache_rules, cloud_vendor, dialect_for, usable_window, vendor_at
from .discovery import DEFAULT_MODEL, ServedModel, discover, gemini_window, ollama_window
from .llama_slots import LlamaSlots
from .responses import error_for, parse_reply

_HOST = "https://api.openai.com/v1"
_CHAT = "/chat/completions"
_AZURE = (".azure.com", ".azure-api.net", ".azure.us")
_EMBEDDING_MODEL, _EMBEDDING_WINDOW = "text-embedding-3-small", 8192
# Other servers may cut a long text and say nothing, some of them short of the model's window.
_UNKNOWN_WINDOW, _MOST_TRUSTED = 256, 2048
# What a request can do without, by the words with which a server turns it down.
_OPTIONAL_FIELDS = {
    "response_format": "response_format|schema|grammar",
    "temperature": "temperature",
    "prompt_cache_options": "prompt_cache_(?:options|breakpoint)",
    "store": r"\bstore\b",
    "chat_template_kwargs": "chat_template_kwargs",
    "reasoning_effort": "reasoning.effort",
    "reasoning": "reasoning",
    "max_tokens": "use .?max_completion_tokens",
}


class OpenAI:
    """Calls OpenAI with OPENAI_API_KEY, or a compatible server at OPENAI_BASE_URL.

    It also speaks to Azure (`model` is the deployment), Gemini, OpenRouter, vLLM, llama.cpp and LM
    Studio. The window comes from the server or the price list, and is otherwise 4,096. `vendor`
    says whose models a proxy serves. `local`, `thinking_tokens` and `prompt_cache` are as for
    `claude`. OpenAI is told not to store the text. The tiers are standard, flex and batch.
    """

    needs_consent = True  # A loopback server may be a proxy.

    def __init__(  # noqa: PLR0913
        self,
        *,
        url: str | None = None,
        api_key: str | None = None,
        window: Annotated[int, Field(ge=256)] | None = None,
        vendor: str | None = None,
        reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
        | None = None,
        thinking_tokens: Annotated[int, Field(ge=0)] | None = None,
        local: bool | None = None,
        prompt_cache: bool = True,
    ) -> None:
        key = (api_key or os.environ.get("OPENAI_API_KEY", "")).strip()
        address = (url or os.environ.get("OPENAI_BASE_URL") or _HOST).strip()
        self._api, self._root = _endpoints(address, key)
        self.remote = self._api.remote or bool(vendor) or local is False
        self.automatic = self._configured = bool(key) or self._api.url != _HOST
        self._window, self._vendor, self._local = window, vendor, local
        self._effort, self._thinking_tokens = reasoning_effort, thinking_tokens
        self._models: dict[str, tuple[ServedModel, Dialect]] = {}
        self._key, self._caches_prompts = key, prompt_cache
        self._slots: dict[str, LlamaSlots] = {}
        self._refused: set[tuple[str, ...]] = set()

    async def model(self, name: str | None) -> Model:
        """The named model; else the server's only one, or OpenAI's cheapest."""
        if not self._configured:
            raise NoModelError(
                "OpenAI needs a key. Set OPENAI_API_KEY, or OPENAI_BASE_URL for another server."
            )
        host = self._vendor or (vendor_at(self._api.url) if self._api.remote else None)
        if host == "azure" and not name:
            raise InputError("For Azure, give the deployment's name as `model` or RLM_MODEL.")
        if host in ("openai", "azure"):  # Their lists tell nothing that is needed.
            served = ServedModel(name or DEFAULT_MODEL)
        else:
            served = await discover(self._api, self._root, name)
        dialect = dialect_for(served, host, self._effort)
        self._models[served.name] = served, dialect
        if served.kind == "llamacpp":
            self._slots.setdefault(served.name, LlamaSlots(served))
        window = self._window or served.window or await self._vendors_window(host, served.name)
        in_cloud = bool(cloud_vendor(served)) or served.name.endswith((":cloud", "-cloud"))
        remote = self.remote or served.forwarded or (in_cloud and not self._local)
        queued = served.kind in ("llamacpp", "lmstudio", "ollama") or not (served.kind or remote)
        vendor = host or ("openrouter" if served.kind == "openrouter" else cloud_vendor(served))
        return Model(
            served.name,
            window=window,
            remote=remote,
            concurrency=served.slots or (2 if queued else 8),
            queued=queued,
            server=self._api.url,
            revision=f"{served.digest} {dialect} {self._thinking_tokens}",
            vendor=vendor,
            thinking_tokens=thinking_budget(window, self._thinking_tokens, thinks=dialect.thinks),
            prompt_cache=cache_rules(dialect) if self._caches_prompts else None,
            tiers=tiers_of(served.name) if vendor == "openai" and remote else Model.tiers,
        )

    def batches(self) -> VendorBatches:
        """The tier "batch"."""
        return VendorBatches(OpenAIBatches(self._api, lambda got: error_for(got, self._api.url)))

    async def complete(self, model: Model, request: Request) -> Reply:
        """One completion."""
        body, (served, _) = self.request_body(model, request), self._models[model.name]
        if slots := self._slots.get(model.name):
            tokens = request.input_tokens + request.max_tokens + model.thinking_tokens
            response = await slots.send(self._api, _CHAT, body, tokens)
        else:
            response = await self._api.send(_CHAT, body)
        reply = self.read_reply(model, request, body, response)
        if served.kind == "ollama" and reply.usage:
            loaded = await ollama_window(self._root, model.name)
            _check_not_truncated(reply.usage, loaded or model.window, served.window or model.window)
        return reply

    def request_body(self, model: Model, request: Request) -> dict[str, Any]:
        """What to send for a request, without the fields that the server has turned down."""
        served, dialect = self._models[model.name]
        if (model.name, "prompt_cache_options", "") in self._refused:
            dialect = replace(dialect, one_off={})  # Its breakpoints go with it.
        body = _body(model, dialect, request, one_turn=served.kind == "ollama")
        if request.schema and (strict := strict_schema(request.schema)):
            form = {"name": "reply", "strict": True, "schema": strict.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": form}
        for name in [name for name in body if _refusal_key(body, name) in self._refused]:
            if (dropped := body.pop(name)) and name == "max_tokens":
                body["max_completion_tokens"] = dropped
        return body

    def read_reply(
        self, model: Model, request: Request, body: dict[str, Any], response: Response
    ) -> Reply:
        """The reply in the response to `body`, or the error that it stands for."""
        served, dialect = self._models[model.name]
        try:
            reply = parse_reply(
                response, self._api.url, needs_finish_reason=served.kind == "ollama"
            )
        except ProviderError as error:
            if refused := self._remember_refusal(body, response):
                raise BadReplyError(f"{error} The next try will leave out {refused}.") from None
            raise
        text = reply.text
        if dialect.thinks and "<think>" not in text:  # Some chat templates open the tag themselves.
            text = text.split("</think>", 1)[-1]
        if "response_format" in body and (strict := strict_schema(request.schema or {})):
            text = strict.restore(text)
        return replace(reply, text=self._api.without_secrets(text, body))

    async def embedding_model(self, name: str | None) -> Model:
        """The named model, or else OpenAI's cheapest."""
        model = await self.model(name or _EMBEDDING_MODEL)
        if not name and model.vendor != "openai":
            raise InputError(f"Set RLM_EMBEDDING_MODEL to an embedding model of {self._api.url}.")
        served = self._models[model.name][0]
        window = min(served.window or _UNKNOWN_WINDOW, _MOST_TRUSTED)
        is_openai = model.vendor in ("openai", "azure")
        return replace(
            model, window=_EMBEDDING_WINDOW if is_openai else window, revision=served.digest
        )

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

    async def aclose(self) -> None:
        """Close the connections."""
        await self._api.aclose()
        await self._root.aclose()

    async def _vendors_window(self, host: str | None, name: str) -> int:
        """The window of a model that the server's list gives none for."""
        window = usable_window(host, name) if host else None
        if not window and host == "google":
            window = await gemini_window(self._api.url, self._key, name)
        return window or Model.window

    def _remember_refusal(self, body: dict[str, Any], response: Response) -> str | None:
        """Remember a field that the server turned down, unless the user asked for it."""
        for name, words in _OPTIONAL_FIELDS.items():
            named = response.status in (400, 422) and re.search(f"(?i){words}", response.text)
            if name in body and named and not (self._effort and name.startswith("reasoning")):
                self._refused.add(_refusal_key(body, name))
                return name
        return None


def _endpoints(address: str, key: str) -> tuple[Endpoint, Endpoint]:
    """The API, and the server's own routes beside it. A bare host gets the usual path."""
    Endpoint(address)  # Refuses what is no address.
    parts = urlsplit(address)
    azure = (parts.hostname or "").endswith(_AZURE)
    path = parts.path.rstrip("/").removesuffix(_CHAT)
    path = path or ("/openai/v1" if azure else "/v1")
    headers = {"api-key": key} if azure else {"authorization": f"Bearer {key}"}
    api, root = (
        Endpoint(parts._replace(path=own).geturl(), headers if key else {}, [key])
        for own in (path, path.removesuffix("/v1"))
    )
    return api, root


def _body(model: Model, dialect: Dialect, request: Request, *, one_turn: bool) -> dict[str, Any]:
    marker = {"prompt_cache_breakpoint": {"mode": "explicit"}} if dialect.one_off else {}
    turns = [{"role": m.role, "content": m.blocks(marker)} for m in request.messages]
    if one_turn and turns[1:]:  # Ollama drops early turns without a trace. A cut turn shows.
        whole = "\n\n".join(f"[{turn['role']}]\n{turn['content']}" for turn in turns)
        turns = [{"role": "user", "content": whole}]
    system = system_with_schema(request)  # Some servers take `response_format` and ignore it.
    if system:
        turns.insert(0, {"role": "system", "content": system})
    return {
        "model": model.name,
        "messages": turns,
        dialect.limit_field: request.max_tokens + model.thinking_tokens,
        **({"temperature": request.temperature} if dialect.temperature else {}),
        **dialect.fields,
        **({"service_tier": "flex"} if model.tier == "flex" else {}),
        **dialect.one_off,
        # Without this, a project's settings may have OpenAI keep the text. Gemini refuses the field.
        **({"store": False} if model.vendor == "openai" else {}),
    }


def _refusal_key(body: dict[str, Any], name: str) -> tuple[str, ...]:
    """What a refusal of this field applies to. One schema may be refused and another taken."""
    return body["model"], name, json.dumps(body[name]) if name == "response_format" else ""


def _check_not_truncated(usage: Usage, loaded: int, usual: int) -> None:
    """Ollama cuts a long prompt to its window, or in later versions to half, and says nothing.

    The `usual` window counts too, since another client may have reloaded the model meanwhile.
    """
    read = usage.input_tokens
    for window in (loaded, usual):
        at_a_cut = 0 <= window - read <= 4 or 0 <= read - window // 2 <= 4
        if at_a_cut or read + usage.output_tokens > loaded:
            raise TooLongError(
                f"Ollama cut the prompt to fit its window of {window:,} tokens. Set "
                "RLM_OPENAI_WINDOW to that, or use the provider `ollama`, which can widen it."
            )
