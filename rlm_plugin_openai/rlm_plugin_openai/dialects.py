"""What each server and family of models takes in a request."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from rlm_core import PromptCacheRules, listed_window

from .discovery import LOCAL_ENGINES, ServedModel

# Models whose weights are not published, so that they cannot be running on this machine.
_CLOUD_ONLY = {
    "openai": r"(?:ft:)?(?:(?:chat)?gpt-(?:[3-9]|chat)|o[134](?:-|$))",
    "anthropic": r"(?:\w+\.)*claude-",
    "google": r"gemini-",
    "x-ai": r"grok-[3-9]",
}
# The least effort that a family takes; the first match holds. None: it has no such setting.
_EFFORTS = (
    (r"(?:ft:)?(?:chat)?gpt-(?:[34]|.*chat)|gemini-(?:1|2\.0)", None),
    (r"gpt-.*-(?:codex|pro)", "low"),
    (r"gpt-5\.\d|gpt-6-luna|gemini-2\.5-flash", "none"),
    (r"gpt-5", "minimal"),
    (r"gpt-(?:[6-9]|oss)|o[134](?:-|$)|gemini-", "low"),
)
_ALWAYS_THINKS = re.compile(r"gpt-oss|\br1\b|qwq|thinking|(?<!non-)reason|magistral")
_PAYS_FOR_CACHE_WRITES = re.compile(r"gpt-(?:5\.[6-9]|[6-9])")
_KEPT_FOR_OUTPUT = 128_000
_SHORTEST_CACHED = 1024


@dataclass(frozen=True)
class Dialect:
    """How to ask one model. `fields` go into every request, and so does `one_off`, which keeps
    OpenAI from writing to its prompt cache anywhere but at the core's breakpoints.

    Its repr is in cache keys, so renaming anything here loses the cache.
    """

    limit_field: str = "max_tokens"
    temperature: bool = True
    thinks: bool = False
    fields: dict[str, Any] = field(default_factory=dict)
    one_off: dict[str, Any] = field(default_factory=dict)


def cloud_vendor(served: ServedModel) -> str | None:
    """The vendor of a model that is only to be had from the cloud."""
    if served.kind in LOCAL_ENGINES:  # People give local models such names, to please programs.
        return None
    return next(
        (vendor for vendor, form in _CLOUD_ONLY.items() if re.match(form, _base_name(served))), None
    )


def dialect_for(served: ServedModel, host: str | None, effort: str | None) -> Dialect:
    """The dialect with the least thinking, or the user's `effort`. `host` is the address's vendor."""
    name = _base_name(served)
    least = next((least for form, least in _EFFORTS if re.match(form, name)), None)
    always = bool(_ALWAYS_THINKS.search(name))
    if served.kind == "openrouter":
        effort = effort or ((least or "low") if served.thinks else None)
        # It would otherwise drop the middle of a long prompt for a model with a small window.
        fields: dict[str, Any] = {"plugins": [{"id": "context-compression", "enabled": False}]}
        fields |= {"reasoning": {"effort": effort}} if effort else {}
        return Dialect(thinks=effort not in (None, "none"), fields=fields)
    fields = {}
    if served.kind in LOCAL_ENGINES:
        least = "low" if "gpt-oss" in name else "none" if served.thinks and not always else None
        if served.kind in ("vllm", "llamacpp") and not effort:
            fields["chat_template_kwargs"] = {"enable_thinking": False}
    if effort := effort or least:
        fields["reasoning_effort"] = effort
    thinks = always or effort not in (None, "none")
    if host not in ("openai", "azure") and cloud_vendor(served) != "openai":
        return Dialect(thinks=thinks, fields=fields)
    explicit = {"prompt_cache_options": {"mode": "explicit"}}
    one_off = explicit if _PAYS_FOR_CACHE_WRITES.match(name) else {}
    return Dialect("max_completion_tokens", not thinks, thinks, fields, one_off)


def vendor_at(url: str) -> str | None:
    """The id in genai-prices of the vendor whose own address, or regional one, this is."""
    from genai_prices.data_snapshot import get_snapshot  # noqa: PLC0415

    for address in (url, re.sub(r"(?<=://)[\w-]+\.(?=api\.)", "", url)):
        with suppress(LookupError):
            return get_snapshot().find_provider(None, None, address).id
    return None


def cache_rules(dialect: Dialect) -> PromptCacheRules | None:
    """OpenAI's prompt cache. Models that take no breakpoints cache by themselves, at no charge."""
    if dialect.limit_field != "max_completion_tokens":  # The model is not OpenAI's.
        return None
    return PromptCacheRules(_SHORTEST_CACHED, 1800 if dialect.one_off else 300)


def usable_window(vendor: str, name: str) -> int | None:
    """The listed window, less what OpenAI does not let a prompt use."""
    window = listed_window(vendor, name)
    if window and window >= 400_000 and re.match(r"gpt-[5-9]", name):
        return window - _KEPT_FOR_OUTPUT
    return window


def _base_name(served: ServedModel) -> str:
    return served.name.lower().rpartition("/")[2]
