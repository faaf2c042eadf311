import json

import pytest
from anthropic.types import Message
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from support.fakes import Raw
from support.vendors import KEY, ask, asking, call, conforms, serving

from rlm_core import (
    ConsentError,
    InputError,
    ModelError,
    NoModelError,
    ProviderError,
    RateLimitError,
    Usage,
    Workspace,
)

NUMBERS = {"type": "array", "items": {"type": "integer", "maximum": 9}}


@pytest.fixture
def claude(monkeypatch):
    with serving("claude", monkeypatch) as server:
        yield server


def test_the_check_against_the_sdk_fails_what_it_should(claude):
    turn = {"role": "user", "content": "hi"}
    good = {"model": "m", "max_tokens": 1, "messages": [turn]}
    assert conforms(good, MessageCreateParamsNonStreaming)
    for bad in (
        good | {"temperature": 0},
        good | {"max_tokens": "1"},
        good | {"messages": [turn | {"extra": 1}]},
        good | {"output_config": {"effort": "none"}},
        {"model": "m", "messages": [turn]},
    ):
        assert not conforms(bad, MessageCreateParamsNonStreaming)
    assert not conforms(claude.says("x").body | {"extra": 1}, Message)


@pytest.mark.parametrize("name", ["claude", "claude-sdk"])
def test_the_cheapest_model_is_asked_without_thinking_or_cache_writes(ws, claude, name):
    assert ask(ws, name)["model"] == "claude-haiku-5-5"
    assert claude.requests[0]["thinking"] == {"type": "disabled"}
    assert "cache_control" not in json.dumps(claude.requests)
    headers = claude.headers[-1]
    assert (headers["authorization"], headers["x-api-key"]) == (f"Bearer {KEY}", KEY)
    assert headers["anthropic-version"] == "2026-10-21"


def test_a_model_that_must_think_gets_low_effort_and_room_for_it(ws, claude):
    claude.offer("claude-opus-5-6", can_stop_thinking=False)
    model, _ = call(ws, "claude", asking(max_tokens=100), "claude-opus-5-6")
    (request,) = claude.requests
    assert request["max_tokens"] == 100 + model.thinking_tokens > 100
    assert (request["output_config"], "thinking" in request) == ({"effort": "low"}, False)


def test_cached_tokens_are_counted(ws, claude):
    cached = {"cache_read_input_tokens": 900, "cache_creation_input_tokens": 80}
    claude.script(claude.says("ok", 20, **cached))
    _, reply = call(ws, "claude", asking())
    assert reply.usage == Usage(1000, 5, 900, 80)


@pytest.mark.parametrize("route", ["/v1/models/claude-haiku-5-5", None])
def test_a_key_of_several_workspaces_names_one(ws, claude, monkeypatch, route):
    why = "anthropic-workspace-id is required when authenticating with an identity-linked API key"
    refused, routes = claude.error(400, "invalid_request_error", why), dict(claude.routes)
    claude.routes |= {route: refused}
    claude.respond = lambda prompt: (
        "ok" if claude.headers[-1]["anthropic-workspace-id"] else refused
    )
    monkeypatch.setenv("ANTHROPIC_WORKSPACE_ID", " ")
    with pytest.raises(ProviderError, match="Set ANTHROPIC_WORKSPACE_ID"):
        ask(ws, "claude")
    assert not any("anthropic-workspace-id" in headers for headers in claude.headers)
    claude.routes = routes
    for name, value in (
        ("ANTHROPIC_WORKSPACE_ID", "wrkspc_1"),
        ("RLM_CLAUDE_WORKSPACE_ID", "wrkspc_2"),
    ):
        monkeypatch.setenv(name, value)
        assert ask(ws, "claude", value)["response"] == "ok"
        assert [headers["anthropic-workspace-id"] for headers in claude.headers[-2:]] == [value] * 2


@pytest.mark.parametrize(
    ("name", "least"),
    [("haiku-5-5", 512), ("sonnet-5", 1024), ("sonnet-5-6", 512), ("haiku-4-5-20251001", 4096)],
)
def test_each_family_has_its_shortest_cached_prefix(ws, claude, name, least):
    assert call(ws, "claude", model=f"claude-{name}")[0].prompt_cache.min_tokens == least


def test_the_window_is_the_users_or_the_servers_or_small(ws, claude, monkeypatch):
    model, _ = call(ws, "claude")
    assert (model.window, model.vendor, model.remote) == (200_000, "anthropic", True)
    assert claude.url == model.server
    assert KEY not in repr(model)
    claude.routes.clear()
    assert call(ws, "claude")[0].window == 4096
    monkeypatch.setenv("RLM_CLAUDE_WINDOW", "9000")
    assert call(ws, "claude")[0].window == 9000


def test_a_busy_server_is_not_taken_for_one_with_a_small_window(ws, claude):
    claude.routes["/v1/models/claude-haiku-5-5"] = claude.busy()
    with pytest.raises(RateLimitError):
        call(ws, "claude")


def test_a_schema_is_enforced_where_possible_and_otherwise_asked_for(ws, claude):
    claude.offer("old", structured=False)
    claude.script('{"value": [1]}', "[1]")
    for name in (None, "old"):
        assert call(ws, "claude", asking(schema=NUMBERS), name)[1].text == "[1]"
    enforced, asked = claude.requests
    items = enforced["output_config"]["format"]["schema"]["properties"]["value"]["items"]
    assert items == {"type": "integer", "description": '{"maximum": 9}'}
    assert ("output_config" in asked, json.dumps(NUMBERS) in asked["system"]) == (False, True)


def test_a_schema_that_the_server_turns_down_goes_into_the_prompt(ws, claude):
    refused = claude.error(400, "invalid_request_error", "Schema is too complex for compilation.")
    claude.respond = lambda prompt: refused if "output_config" in claude.requests[-1] else "[3]"
    ws.load("t", "[3]")
    assert ws.ask("Which?", "t", provider="claude", schema=NUMBERS)["answer"] == [3]


def test_a_reply_that_failed_enforcement_is_discarded(ws, claude):
    claude.script(claude.says("[1]", stop="schema_enforcement_failed"))
    _, reply = call(ws, "claude", asking(schema=NUMBERS))
    assert (reply.text, reply.usage.output_tokens) == ("", 5)


@pytest.mark.parametrize(
    ("status", "kind", "message", "extra"),
    [
        (429, "rate_limit_error", "", {"details": {"error_code": "enforced_spend_limit_reached"}}),
        (429, "rate_limit_error", "", {"error_code": "contract_spend_limit_reached"}),
        (402, "billing_error", "Payment failed", {}),
        (400, "invalid_request_error", "Your credit balance is too low", {}),
    ],
)
def test_a_spend_cap_is_fatal(ws, claude, status, kind, message, extra):
    claude.script(claude.error(status, kind, message, **extra))
    with pytest.raises(ProviderError, match="Add credit"):
        ask(ws, "claude")
    assert len(claude.requests) == 1


def test_the_server_is_obeyed_on_when_to_retry(ws, claude):
    slow = claude.error(429, "rate_limit_error", "Slow", {"retry-after": 7})
    claude.script(slow, Raw(500, {}, {"x-should-retry": "false"}))
    with pytest.raises(RateLimitError) as raised:
        call(ws, "claude", asking())
    assert raised.value.retry_after == 7
    with pytest.raises(ModelError, match="500"):
        ask(ws, "claude")
    assert len(claude.requests) == 2


def test_mistakes_are_named_before_any_text_is_sent(ws, claude, monkeypatch, closed_url):
    claude.routes["/v1/models/nope"] = claude.error(404, "not_found_error", "model: nope")
    with pytest.raises(InputError, match="no model nope"):
        ask(ws, "claude", model="nope")
    claude.routes["/v1/models/claude-haiku-5-5"] = claude.fatal("invalid x-api-key")
    with pytest.raises(ProviderError, match="ANTHROPIC_API_KEY"):
        ask(ws, "claude")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", closed_url)
    with pytest.raises(NoModelError, match="ANTHROPIC_BASE_URL"):
        ask(ws, "claude")
    assert claude.prompts == []


def test_an_address_and_a_key_may_be_written_loosely(ws, claude, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{claude.url}/v1/")
    monkeypatch.setenv("ANTHROPIC_API_KEY", f"{KEY}\n")
    assert ask(ws, "claude")["response"] == "ok"


def test_without_a_key_a_loopback_server_is_local_unless_the_model_is_claude(claude, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    with Workspace(allow_network=False) as ws:
        with pytest.raises(ConsentError):
            ask(ws, "claude")
        assert claude.prompts == []
        assert ask(ws, "claude", model="qwen3")["response"] == "ok"
