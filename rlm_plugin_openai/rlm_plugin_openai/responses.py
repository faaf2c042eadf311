"""Turning a server's HTTP response into a reply or an error."""

from dataclasses import replace
from typing import Any, Literal

from rlm_core import ModelError, RefusalError, Reply, Response, Tier, UnavailableError, Usage

_TOO_LONG = (
    "context_length_exceeded",
    "string_above_max_length",
    "Request too large for",  # Over the tokens allowed in a minute, so waiting would never help.
    "maximum context length",
    "maximum model length",
    "exceed_context_size_error",
    "exceeds the available context",
    "exceeds the context length",
    "than the context length",
    "larger context length",
    "input token count",
    "prompt is too long",
)
_OUT_OF_CREDIT = (
    "insufficient_quota",
    "credit_balance_exhausted",
    "spend_limit_exceeded",
    "usage_limit_exceeded",
)
_FILTERED = ('"content_filter"', '"content_policy_violation"', '"invalid_prompt"', "flagged_input")
_FIXES = {
    401: "Set OPENAI_API_KEY to a key for this server.",
    403: "Check that the key in OPENAI_API_KEY may use this model.",
    404: "Check the model's name, and OPENAI_BASE_URL, which usually ends in /v1.",
}
_STOPS: dict[str | None, Literal["length", "refusal"]] = {
    "length": "length",
    "model_length": "length",
    "content_filter": "refusal",
}
_INTERRUPTED = ("error", "abort", "insufficient_system_resource")


def error_for(response: Response, server: str) -> ModelError:
    """The error for a response that holds no reply."""
    inner = response.body.get("error") if isinstance(response.body, dict) else None
    code = inner.get("code") if isinstance(inner, dict) else None
    if response.status == 200 and isinstance(code, int):  # OpenRouter sends its headers early.
        response = replace(response, status=code)
    if response.status in (400, 403) and any(mark in response.text for mark in _FILTERED):
        return RefusalError(f"The content filter of {server} blocked this text.")
    return response.error(server, _TOO_LONG, _OUT_OF_CREDIT, _FIXES)


def parse_reply(response: Response, server: str, *, needs_finish_reason: bool) -> Reply:
    """The reply in a response. With `needs_finish_reason`, one without a finish reason broke off."""
    body = response.body
    if response.status != 200 or not isinstance(body, dict) or not body.get("choices"):
        raise error_for(response, server)
    choice = body["choices"][0]
    message, reason = choice.get("message") or {}, choice.get("finish_reason")
    if reason in _INTERRUPTED or choice.get("error") or (needs_finish_reason and not reason):
        raise UnavailableError(f"{server} stopped before its reply was complete.")
    usage = _usage(body.get("usage"))
    tier: Tier = "flex" if body.get("service_tier") == "flex" else "standard"
    if message.get("refusal"):
        return Reply(message["refusal"], usage, "refusal", tier=tier)
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    return Reply(content, usage, _STOPS.get(reason, "end"), tier=tier)


def _usage(counts: dict[str, Any] | None) -> Usage | None:
    if not counts or not (read := counts.get("prompt_tokens")):
        return None
    # Gemini counts thinking only in the total.
    written = max(counts.get("completion_tokens") or 0, (counts.get("total_tokens") or 0) - read)
    cache = counts.get("prompt_tokens_details") or {}
    return Usage(
        read, written, cache.get("cached_tokens") or 0, cache.get("cache_write_tokens") or 0
    )
