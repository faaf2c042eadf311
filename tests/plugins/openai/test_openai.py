import json
import logging

import pytest
from support.fakes import Raw
from support.vendors import KEY, ask, asking, call, serving

from rlm_core import (
    ConsentError,
    InputError,
    Message,
    NoModelError,
    ProviderError,
    RateLimitError,
    RefusalError,
    Request,
    TooLongError,
    UnavailableError,
    Usage,
    Workspace,
)
from rlm_plugin_openai.dialects import vendor_at

NUMBERS = {"type": "array", "items": {"type": "integer"}}


@pytest.fixture
def server(monkeypatch):
    with serving("openai", monkeypatch) as fake:
        yield fake


def be_ollama(server, loaded=4096, shown=None, **tag):
    server.offer({"id": "tiny:latest", "owned_by": "library"})
    server.routes["/api/tags"] = {"models": [{"name": "tiny:latest", "digest": "abc", **tag}]}
    server.routes["/api/show"] = shown or {}
    server.routes["/api/ps"] = {"models": [{"name": "tiny:latest", "context_length": loaded}]}


@pytest.mark.parametrize(
    ("name", "effort", "thinks", "explicit", "window"),
    [
        (None, "none", False, True, 922_000),
        ("gpt-6.1-sol", "low", True, True, 922_000),
        ("gpt-5.4-mini", "none", False, False, 272_000),
        ("gpt-4o", None, False, False, 128_000),
        ("unheard-of", None, False, False, 4096),
    ],
)
def test_openai_is_asked_as_each_model_requires(server, name, effort, thinks, explicit, window):
    with Workspace(providers={"openai": {"vendor": "openai"}}) as ws:
        model, _ = call(ws, "openai", asking(max_tokens=100), name)
        call(ws, "openai", Request((Message("user", "Start. End.", cache_until=6),)), name)
    first, marked = server.requests
    assert (model.name, model.window) == (name or "gpt-6-luna", window)
    assert (model.vendor, model.remote, bool(model.thinking_tokens)) == ("openai", True, thinks)
    assert first["max_completion_tokens"] == 100 + model.thinking_tokens
    assert (first.get("reasoning_effort"), "temperature" in first) == (effort, not thinks)
    assert ("prompt_cache_options" in first, "max_tokens" in first) == (explicit, False)
    assert ("prompt_cache_breakpoint" in json.dumps(marked), first["store"]) == (explicit, False)
    assert server.headers[0]["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(
    ("url", "vendor"),
    [
        ("https://api.openai.com/v1", "openai"),
        ("https://eu.api.openai.com/v1", "openai"),
        ("https://mtls-us.api.openai.com/v1", "openai"),
        ("https://eu.api.host.invalid/v1", None),
        ("https://mine.openai.azure.com/openai/v1", "azure"),
        ("https://openrouter.ai/api/v1", "openrouter"),
        ("https://generativelanguage.googleapis.com/v1beta/openai", "google"),
        ("https://host.invalid/v1", None),
    ],
)
def test_a_vendor_is_known_by_its_address(url, vendor):
    assert vendor_at(url) == vendor  # A look-up in a table: it connects to nothing.


@pytest.mark.parametrize(
    ("name", "window"),
    [
        ("gemini-3.1-pro-preview", 1_048_576),  # Only other hosts' entries have its window.
        ("models/gemini-3.1-pro-preview", 1_048_576),
        ("models/gemini-3.5-flash", 1_000_000),
    ],
)
def test_gemini_has_its_window_and_its_price_and_is_not_sent_store(server, name, window):
    with Workspace(providers={"openai": {"vendor": "google"}}) as ws:
        assert call(ws, "openai", model=name)[0].window == window
        assert ask(ws, "openai", model=name)["usage"]["cost"] > 0
    assert (server.requests[0]["model"], "store" in server.requests[0]) == (name, False)


def test_gemini_is_asked_for_the_window_of_a_model_that_is_not_listed(server):
    server.routes["/v1beta/models/gemini-99"] = {"inputTokenLimit": 777_000}
    options = {"vendor": "google", "url": f"{server.url}/v1beta/openai"}
    with Workspace(providers={"openai": options}) as ws:
        assert call(ws, "openai", model="models/gemini-99")[0].window == 777_000
        assert server.headers[-1]["x-goog-api-key"] == KEY
        assert call(ws, "openai", model="gemini-98")[0].window == 4096


def test_store_goes_to_openais_models_behind_a_proxy_unless_that_refuses_it(ws, server):
    refused = server.error(400, None, "Unknown parameter: 'store'.")
    server.respond = lambda prompt: refused if "store" in server.requests[-1] else "ok"
    assert ask(ws, "openai", model="gpt-6-luna")["response"] == "ok"
    assert [request.get("store") for request in server.requests] == [False, None]


def test_the_revision_is_still_that_of_stored_replies(ws, server):
    assert call(ws, "openai", model="gpt-6-luna")[0].revision == (
        " Dialect(limit_field='max_completion_tokens', temperature=True, thinks=False, "
        "fields={'reasoning_effort': 'none'}, one_off={'prompt_cache_options': {'mode': 'explicit'}}) None"
    )


def test_azure_needs_a_deployment(server):
    options = {"openai": {"vendor": "azure"}}
    with Workspace(providers=options) as ws, pytest.raises(InputError, match="deployment"):
        ask(ws, "openai")


def test_an_unknown_server_gets_only_what_all_take(ws, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.delenv("OPENAI_API_KEY")
    model, _ = call(ws, "openai", asking())
    assert (model.name, model.window, model.remote, model.vendor) == ("small", 4096, False, None)
    assert server.requests[0].keys() == {"model", "messages", "max_tokens", "temperature"}
    assert "authorization" not in server.headers[0]


def test_several_models_need_a_name(ws, server):
    server.offer({"id": "a"}, {"id": "text-embedding-x"})
    assert ask(ws, "openai")["model"] == "a"
    server.offer({"id": "a"}, {"id": "b"})
    with pytest.raises(NoModelError, match="RLM_MODEL: a, b"):
        ask(ws, "openai")


def test_vllm_tells_its_window_and_is_told_not_to_think(ws, server, monkeypatch):
    server.extensions = {"chat_template_kwargs"}
    server.offer({"id": "Qwen/Qwen3-8B", "owned_by": "vllm", "max_model_len": 40_960})
    assert call(ws, "openai", asking())[0].window == 40_960
    assert server.requests[0]["chat_template_kwargs"] == {"enable_thinking": False}
    monkeypatch.setenv("RLM_OPENAI_WINDOW", "9000")
    assert call(ws, "openai")[0].window == 9000


def test_llama_cpp_has_the_window_of_a_slot(ws, server):
    server.offer({"id": "gpt-4", "owned_by": "llamacpp", "meta": {"n_ctx_train": 131_072}})
    server.routes["/props"] = {"default_generation_settings": {"n_ctx": 2048}, "total_slots": 3}
    model, _ = call(ws, "openai")
    assert (model.window, model.concurrency, model.queued, model.remote) == (2048, 3, True, False)


def test_lm_studio_uses_the_loaded_model_and_its_loaded_window(ws, server):
    server.offer(*({"id": name, "owned_by": "organization_owner"} for name in "ab"))
    idle = {"id": "a", "state": "not-loaded", "max_context_length": 131_072}
    loaded = idle | {"id": "b", "state": "loaded", "loaded_context_length": 8192}
    server.routes["/api/v0/models"] = {"data": [idle, loaded]}
    assert [call(ws, "openai", model=name)[0].window for name in (None, "a")] == [8192, 4096]


def test_openrouter_is_remote_and_may_not_shorten_a_prompt(ws, server):
    server.extensions = {"plugins", "reasoning"}
    entry = {"id": "x/y:free", "context_length": 99_000, "top_provider": {"context_length": 64_000}}
    server.offer(entry | {"supported_parameters": ["reasoning"]})
    model, _ = call(ws, "openai", asking(max_tokens=10))
    (request,) = server.requests
    assert (model.window, model.remote, model.vendor) == (64_000, True, "openrouter")
    assert request["plugins"] == [{"id": "context-compression", "enabled": False}]
    assert (request["reasoning"], request["max_tokens"]) == ({"effort": "low"}, 10 + 4096)


def test_ollama_has_its_modelfiles_window_and_is_sent_one_turn(ws, server):
    be_ollama(server, 8192, {"parameters": "num_ctx   8192", "capabilities": ["thinking"]})
    turns = Message("user", "one"), Message("assistant", "two"), Message("user", "three")
    model, _ = call(ws, "openai", Request(turns), "tiny")
    (request,) = server.requests
    assert (model.window, request["reasoning_effort"], request["max_tokens"]) == (
        8192,
        "none",
        1024,
    )
    assert server.prompts == ["[user]\none\n\n[assistant]\ntwo\n\n[user]\nthree"]


@pytest.mark.parametrize(("loaded", "read"), [(4096, 4096), (4096, 2050), (700, 700), (9000, 4096)])
def test_a_prompt_that_ollama_cut_is_no_answer(ws, server, loaded, read):
    be_ollama(server, loaded)
    server.script(server.says("invented", read))
    with pytest.raises(TooLongError, match="cut the prompt"):
        call(ws, "openai", asking())


def test_offline_allows_a_local_server_but_no_cloud_model_behind_it(server):
    with Workspace(allow_network=False) as ws:
        for name in ("gpt-6-luna", "anthropic/claude-haiku-5-5", "gemini-3-pro", "o3", "big:cloud"):
            with pytest.raises(ConsentError):
                ask(ws, "openai", model=name)
        be_ollama(server, remote_host="https://host.invalid")
        with pytest.raises(ConsentError):
            ask(ws, "openai")
        assert server.prompts == []
        server.offer({"id": "openai/gpt-oss-20b"})
        assert ask(ws, "openai")["response"] == "ok"


def test_with_consent_auto_takes_a_server_that_is_remote(server):
    with Workspace(providers={"openai": {"local": False}}) as ws, pytest.raises(NoModelError):
        ask(ws, "auto")
    assert server.paths == []
    with Workspace(providers={"openai": {"local": False}}, allow_network=True) as ws:
        assert ask(ws, "auto")["provider"] == "openai"


def test_cached_and_thinking_tokens_are_counted(ws, server):
    details = {"cached_tokens": 900, "cache_write_tokens": 80}
    server.script(server.says("ok", 1000, prompt_tokens_details=details, total_tokens=1300))
    assert call(ws, "openai", asking())[1].usage == Usage(1000, 300, 900, 80)


def test_thinking_without_its_opening_tag_is_no_part_of_the_reply(ws, server):
    server.script("Let me see.</think>\nParis")
    assert ask(ws, "openai", model="DeepSeek-R1-Distill")["response"] == "Paris"
    assert ask(ws, "openai")["response"] == "Let me see.</think>\nParis"


def test_an_option_that_changes_replies_changes_the_revision(ws, server, monkeypatch):
    before, _ = call(ws, "openai")
    monkeypatch.setenv("RLM_OPENAI_REASONING_EFFORT", "high")
    after, _ = call(ws, "openai")
    assert before.revision != after.revision
    assert (server.url in after.server, KEY in repr(after)) == (True, False)
    server.script(server.error(400, None, "Unsupported value for reasoning_effort"))
    with pytest.raises(ProviderError, match="reasoning_effort"):
        ask(ws, "openai")


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ("response_format", "This response_format type is unavailable now"),
        ("temperature", "Unsupported value: 'temperature' does not support 0 with this model."),
        ("max_tokens", "'max_tokens' is not supported. Use 'max_completion_tokens' instead."),
    ],
)
def test_a_field_that_the_server_turns_down_is_left_out_next_time(ws, server, field, message):
    refused = server.error(400, None, message)
    server.respond = lambda prompt: refused if field in server.requests[-1] else "[3]"
    ws.load("t", "[3]")
    assert ws.ask("Which?", "t", provider="openai", schema=NUMBERS)["answer"] == [3]
    assert sum(field in request for request in server.requests) == 1
    assert all({"max_tokens", "max_completion_tokens"} & sent.keys() for sent in server.requests)


def test_a_server_that_ignores_the_format_still_sees_the_schema(ws, server):
    server.script("[1, 2]")
    assert call(ws, "openai", asking(schema=NUMBERS))[1].text == "[1, 2]"
    assert json.dumps(NUMBERS) in server.requests[0]["messages"][0]["content"]


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (400, {"error": {"code": 400, "type": "exceed_context_size_error"}}, TooLongError),
        (400, {"message": "This model's maximum context length is 4096 tokens."}, TooLongError),
        (400, [{"error": {"message": "The input token count exceeds the maximum"}}], TooLongError),
        (200, {"error": "Try to load the model with a larger context length"}, TooLongError),
        (429, {"error": {"message": "Request too large for m on tokens per min"}}, TooLongError),
        (429, {"error": {"type": "insufficient_quota"}}, ProviderError),
        (429, {"error": {"code": "project_spend_limit_exceeded"}}, ProviderError),
        (429, {"error": {"code": "slow_down"}}, RateLimitError),
        (200, {"error": {"code": 429, "message": "upstream"}}, RateLimitError),
        (200, {"error": {"code": 402, "message": "no credit"}}, ProviderError),
        (503, {"error": {"message": "Loading model"}}, UnavailableError),
        (400, {"error": {"code": "content_filter"}}, RefusalError),
        (
            200,
            {"choices": [{"finish_reason": "error", "message": {"content": "a"}}]},
            UnavailableError,
        ),
    ],
)
def test_each_servers_errors_are_sorted(ws, server, status, body, kind):
    server.script(Raw(status, body))
    with pytest.raises(kind):
        call(ws, "openai", asking())


@pytest.mark.parametrize("key", ["x", "lm-studio", "not-needed-at-all"])
def test_a_placeholder_key_does_not_falsify_a_reply(ws, server, monkeypatch, key):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    text = "Six boxes, x and lm-studio are not-needed-at-all."
    server.script(server.too_long(), text)
    with pytest.raises(TooLongError):
        call(ws, "openai", asking())
    assert ask(ws, "openai", text)["response"] == text


def test_a_password_in_the_address_is_sent_and_never_shown(ws, server, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url.replace("//", "//me:hunter2@") + "/v1?v=1")
    server.script(server.fatal("hunter2 is wrong"))
    with pytest.raises(ProviderError, match="OPENAI_API_KEY") as raised:
        ask(ws, "openai")
    assert server.headers[-1]["authorization"] == "Basic bWU6aHVudGVyMg=="
    assert server.paths[-1] == "/v1/chat/completions?v=1"
    assert "hunter2" not in f"{raised.value} {caplog.text}"
