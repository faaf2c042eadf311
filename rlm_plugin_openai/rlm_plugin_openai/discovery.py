"""Finding out what is behind a compatible address, and what it tells of a model."""

import re
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote, urlencode

from rlm_core import Endpoint, InputError, Model, NoModelError, choices, find_ollama_tag

from .responses import error_for

DEFAULT_MODEL = "gpt-6-luna"
LOCAL_ENGINES = ("vllm", "llamacpp", "lmstudio", "ollama")  # These run the model themselves.

_FIX = "Start the server, or correct OPENAI_BASE_URL."
_OWNERS = {"vllm": "vllm", "llamacpp": "llamacpp", "organization_owner": "lmstudio"}
_WINDOW_FIELDS = ("max_model_len", "context_length", "context_window", "max_input_tokens")


@dataclass(frozen=True)
class ServedModel:
    """One model as its server describes it. `kind` is one of `LOCAL_ENGINES`, "openrouter", or empty."""

    name: str
    kind: str = ""
    window: int | None = None
    slots: int | None = None
    thinks: bool = False
    forwarded: bool = False
    digest: str = ""
    trained_window: int | None = None


async def discover(api: Endpoint, root: Endpoint, name: str | None) -> ServedModel:
    """The named model, or the obvious one. `root` is the address without its /v1."""
    response = await api.look_up("/models", _FIX)
    if response.status == 401:
        raise error_for(response, api.url)
    entries = {entry["id"]: entry for entry in response.body.get("data") or () if "id" in entry}
    first: dict[str, Any] = next(iter(entries.values()), {})
    kind = "openrouter" if "top_provider" in first else _OWNERS.get(first.get("owned_by", ""), "")
    if kind == "lmstudio":
        return await _lm_studio(root, entries, name)
    if name is None:
        name = _default_model(api, list(entries)) if "data" in response.body else DEFAULT_MODEL
    # Every one of Ollama's names has a tag.
    may_be_ollama = not kind and entries and all(":" in listed for listed in entries)
    if may_be_ollama and (tags := (await root.look_up("/api/tags", _FIX)).body.get("models")):
        return await _ollama(root, tags, name)
    entry = entries.get(name, {})
    served = ServedModel(name, kind, next(filter(None, map(entry.get, _WINDOW_FIELDS)), None))
    if kind == "llamacpp":
        trained = (entry.get("meta") or {}).get("n_ctx_train")
        return await _llama_cpp(root, replace(served, trained_window=trained))
    if kind == "openrouter":
        return replace(
            served,
            window=(entry.get("top_provider") or {}).get("context_length") or served.window,
            thinks="reasoning" in (entry.get("supported_parameters") or ()),
            forwarded=True,
        )
    return served


async def ollama_window(root: Endpoint, name: str) -> int | None:
    """The window with which Ollama has a model loaded now."""
    loaded = (await root.send("/api/ps")).body
    models = loaded.get("models") if isinstance(loaded, dict) else None
    return next((m.get("context_length") for m in models or () if m["name"] == name), None)


async def gemini_window(address: str, key: str, name: str) -> int | None:
    """What Gemini's own API, which lies beside the compatible one, lets a prompt use."""
    native = Endpoint(address.removesuffix("/openai"), {"x-goog-api-key": key}, [key])
    async with aclosing(native):
        path = f"/models/{quote(name.removeprefix('models/'), safe='')}"
        limit: int | None = (await native.look_up(path, _FIX)).body.get("inputTokenLimit")
    return limit


def _default_model(api: Endpoint, names: list[str]) -> str:
    chat = [name for name in names if "embed" not in name.lower()]
    cheap = [name for name in chat if name.rpartition("/")[2] == DEFAULT_MODEL]
    if len(chat) == 1 or cheap:
        return (cheap or chat)[0]
    advice = f"Choose one with `model` or RLM_MODEL: {choices('', chat)}" if chat else "Load one"
    raise NoModelError(f"{api.url} has {len(chat)} chat models. {advice}.")


async def _llama_cpp(root: Endpoint, served: ServedModel) -> ServedModel:
    """Its model list has only the trained window, and each slot may have a fraction of that."""
    details = (await root.look_up(f"/props?{urlencode({'model': served.name})}", _FIX)).body
    return replace(
        served,
        window=(details.get("default_generation_settings") or {}).get("n_ctx"),
        slots=details.get("total_slots"),
        digest=re.split(r"[/\\]", details.get("model_path") or "")[-1],
    )


async def _lm_studio(root: Endpoint, entries: dict[str, Any], name: str | None) -> ServedModel:
    """Only a loaded model has a known window: others load with less than their largest."""
    details = (await root.look_up("/api/v0/models", _FIX)).body.get("data") or ()
    loaded = {
        m["id"]: m for m in details if m.get("state") == "loaded" and m.get("type") != "embeddings"
    }
    name = name or _default_model(root, list(loaded or entries))
    return ServedModel(name, "lmstudio", loaded.get(name, {}).get("loaded_context_length"))


async def _ollama(root: Endpoint, tags: list[dict[str, Any]], name: str) -> ServedModel:
    """Only a Modelfile's window is sure: /v1 reloads a model that another client had widened."""
    if not (tag := find_ollama_tag(tags, name)):
        raise InputError(f"Ollama has no model {name}. Run `ollama pull {name}`.")
    shown = (await root.look_up("/api/show", _FIX, {"model": tag["name"]})).body
    info = shown.get("model_info") or {}
    fixed = re.search(r"(?m)^num_ctx\s+(\d+)", shown.get("parameters") or "")
    window = int(fixed[1]) if fixed else Model.window
    return ServedModel(
        tag["name"],
        "ollama",
        min(window, info.get(f"{info.get('general.architecture')}.context_length") or window),
        thinks="thinking" in (shown.get("capabilities") or ()),
        forwarded=bool(tag.get("remote_host") or shown.get("remote_host")),
        digest=tag.get("digest", ""),
    )
