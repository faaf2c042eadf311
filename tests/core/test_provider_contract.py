"""What every provider must do, and what none may."""

import json
import logging
import re
from contextlib import ExitStack, nullcontext

import jsonschema
import pytest
from hypothesis import given, strategies as st
from support.fakes import DROP, Raw, filler
from support.vendors import FAKES, KEY, ask, is_strict, serving

from rlm_core import (
    BadReplyError,
    ConsentError,
    NoModelError,
    ProviderError,
    RefusalError,
    Workspace,
    strict_schema,
)

HTTP = ["ollama", "claude", "openai"]
PERSON = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "age": {"type": "integer", "minimum": 1}},
    "required": ["name"],
}
TREE = {"type": "object", "properties": {"kids": {"type": "array", "items": {"$ref": "#"}}}}
# A schema, a value, and that value as a server that enforces the strict form would give it.
SHAPES = [
    (PERSON, {"name": "Zoë"}, {"name": "Zoë", "age": None}),
    ({"type": "integer", "minimum": 3, "maximum": 9}, 7, {"value": 7}),
    ({"enum": ["yes", "no"]}, "no", {"value": "no"}),
    (
        {"type": "array", "items": {"$ref": "#/$defs/p"}, "minItems": 2, "$defs": {"p": PERSON}},
        [{"name": "a"}, {"name": "b", "age": 2}],
        {"value": [{"name": "a", "age": None}, {"name": "b", "age": 2}]},
    ),
    ({"type": "object", "additionalProperties": {"type": "integer"}}, {"value": 1}, None),
    (TREE, {"kids": [{"kids": []}]}, None),
]


def each(*names):
    return pytest.mark.parametrize("name", names or FAKES)


@pytest.fixture
def server(name, monkeypatch):
    with serving(name, monkeypatch) if name in FAKES else nullcontext() as fake:
        yield fake


def shaped(ws, name, server, schema, *replies):
    """The result of `ask`, where the model gives these replies when it is shown the schema."""
    queue, fact = list(replies), "The otter sleeps in the old boathouse."
    if server:
        shown = json.dumps(schema)
        server.respond = lambda prompt: queue.pop(0) if shown in prompt else fact
    ws.load("t", fact)
    return ws.ask("Where does the otter sleep?", "t", provider=name, schema=schema)


@each(*FAKES, "mock")
def test_a_reply_comes_with_who_gave_it_and_its_usage(ws, name, server):
    if server:
        server.respond = lambda prompt: "Grüße 🦦" if "naïve 文" in prompt else "garbled"
    reply = ask(ws, name, "A naïve 文.")
    assert ("Grüße 🦦" if server else "No real model answered") in reply["response"]
    assert (reply["provider"], reply["coverage"]["read"], reply["usage"]["calls"]) == (name, 1, 1)
    assert reply["usage"]["input_tokens"] > 0 < reply["usage"]["output_tokens"]
    assert ("simulated" in reply) == (name == "mock")


@each(*HTTP)
def test_usage_is_the_servers_count(ws, name, server):
    server.script(server.says("ok", 123))
    usage = ask(ws, name)["usage"]
    assert (usage["input_tokens"], usage["output_tokens"]) == (123, 5)


@each(*FAKES, "mock")
@pytest.mark.parametrize(("schema", "value", "strict"), SHAPES)
def test_any_schema_is_satisfied(ws, name, server, schema, value, strict):
    said = strict if strict and name in ("claude", "openai") else value
    reply = shaped(ws, name, server, schema, json.dumps(said))
    jsonschema.validate(reply["answer"], schema)
    if name != "mock":  # It quotes nothing, and makes up its own value.
        assert (reply["status"], reply["answer"]) == ("completed", value)


@each()
def test_a_bound_holds_though_no_server_enforces_it(ws, name, server):
    replies = '{"name": "a", "age": 0}', '```json\n{"name": "a", "age": 4}\n```'
    assert shaped(ws, name, server, PERSON, *replies)["answer"] == {"name": "a", "age": 4}


@each(*HTTP)
def test_cut_prose_is_marked(ws, name, server):
    server.script(server.cut("It was the best of"))
    reply = ask(ws, name)
    assert (reply["response"], reply["cut"]) == ("It was the best of", True)


@each(*HTTP)
def test_cut_json_is_no_answer(ws, name, server):
    reply = shaped(ws, name, server, PERSON, *[server.cut('{"name": "a')] * 9)
    assert (reply["status"], reply.get("answer")) == ("partial", None)


@each()
def test_an_empty_reply_is_retried_and_then_a_failure(ws, name, server):
    server.script("", "second try")
    assert ask(ws, name)["response"] == "second try"
    server.script(" \n")
    with pytest.raises(BadReplyError):
        ask(ws, name, "Other text.")


@each("claude", "openai")
def test_a_refusal_is_not_retried(ws, name, server):
    server.script(server.refusal("Not this topic."))
    with pytest.raises(RefusalError, match="Not this topic"):
        ask(ws, name)
    assert len(server.prompts) == 1


@each()
def test_what_the_server_finds_too_long_is_split(ws, name, server):
    def respond(prompt):
        entries = re.findall(r"Entry \d+:", prompt)
        return server.too_long() if len(entries) > 30 else " ".join(entries)

    server.respond = respond
    reply = ask(ws, name, filler(40))
    assert re.findall(r"Entry (\d+)", reply["response"]) == [str(n) for n in range(40)]


@each()
def test_a_passing_fault_is_retried(ws, name, server):
    server.script(server.busy(), "at last")
    assert (ask(ws, name)["response"], len(server.prompts)) == ("at last", 2)


@each(*HTTP)
@pytest.mark.parametrize("fault", [DROP, Raw(200), Raw(200, []), Raw(502, "<html>Bad gateway")])
def test_a_broken_answer_is_retried(ws, name, server, fault):
    server.script(fault, "at last")
    assert ask(ws, name)["response"] == "at last"


@each()
def test_a_fatal_error_is_not_retried(ws, name, server):
    server.script(server.fatal("no such account"))
    with pytest.raises(ProviderError, match="no such account"):
        ask(ws, name)
    assert len(server.prompts) == 1


@each("claude", "openai", "command")
def test_an_echoed_key_reaches_no_result_log_or_file(name, server, store, caplog):
    caplog.set_level(logging.DEBUG)
    server.script(f"Your key is {KEY}.", server.fatal(f"{'Bad key. ' * 36}{KEY} " * 2))
    with Workspace() as ws:
        ws.load("t", filler(2))
        ws.chunk("t", size=1)
        reply = ws.sub_query_batch("q", "t", provider=name, concurrency=1)
        job = ws.job(reply["job_id"])
    assert reply["results"][0]["response"] == "Your key is [key]."
    assert "Bad key" in reply["failure"]["message"]
    files = [path.read_bytes().decode("latin-1") for path in store.rglob("*") if path.is_file()]
    assert not any(KEY[:12] in text for text in [repr([reply, job]), caplog.text, *files])


@pytest.fixture
def clouds(monkeypatch):
    """Keys and addresses for everything but Ollama, which is down."""
    with ExitStack() as stack:
        names = ("claude", "openai", "command")
        yield {name: stack.enter_context(serving(name, monkeypatch)) for name in names}


@pytest.mark.parametrize("allowed", [None, False])
def test_keys_in_the_environment_are_no_consent(clouds, allowed):
    with Workspace(allow_network=allowed) as ws:
        for model in (None, "claude-haiku-5-5", "small"):
            with pytest.raises(NoModelError, match=r"RLM_PROVIDER.*RLM_ALLOW_NETWORK=1"):
                ask(ws, "auto", model=model)
    assert clouds["claude"].paths == clouds["openai"].paths == clouds["command"].prompts == []


@pytest.mark.parametrize(
    ("settings", "chosen"),
    [
        ({"allow_network": True}, "claude"),
        ({"provider": "openai"}, "openai"),
        ({"provider": "command"}, "command"),
    ],
)
def test_consent_lets_auto_go_further(clouds, settings, chosen):
    with Workspace(**settings) as ws:
        assert ask(ws, "auto")["provider"] == chosen


def test_auto_prefers_ollama_even_with_consent(clouds, ollama):
    with Workspace(allow_network=True) as ws:
        assert ask(ws, "auto")["provider"] == "ollama"


@each("command")
def test_auto_never_takes_command_or_mock(name, server):
    options = {"command": {"local": True}}
    with Workspace(allow_network=True, providers=options) as ws, pytest.raises(NoModelError):
        ask(ws, "auto")
    assert server.prompts == []


@each("claude", "command")
def test_offline_refuses_what_may_be_remote_until_it_is_declared_local(name, server, monkeypatch):
    with Workspace(allow_network=False) as ws:
        with pytest.raises(ConsentError):
            ask(ws, name)
        assert server.prompts == []
        monkeypatch.setenv(f"RLM_{name.upper()}_LOCAL", "1")
        assert ask(ws, name)["response"] == "ok"


@st.composite
def cases(draw, depth=0):
    """A schema, a value that satisfies it, and the value with a null for each absent property."""
    kind = draw(st.sampled_from(["leaf", "array", "object", "union"][: 4 if depth < 3 else 1]))
    if kind == "leaf":
        leaves = [
            ({"type": "string", "maxLength": 9}, "x"),
            ({"type": ["integer", "null"]}, None),
            ({"enum": [1, "a", None]}, None),
            ({"const": False}, False),
        ]
        schema, value = draw(st.sampled_from(leaves))
        return schema, value, value
    schema, value, filled = draw(cases(depth + 1))
    if kind == "array":
        return {"type": "array", "items": schema}, [value], [filled]
    if kind == "union":
        return {"anyOf": [{"type": "number"}, schema]}, value, filled
    name = draw(st.sampled_from(["value", "type", "$ref", "properties"]))
    whole = {"type": "object", "properties": {name: schema, "absent": {"type": "boolean"}}}
    required = [name] * draw(st.booleans())
    return whole | {"required": required}, {name: value}, {name: filled, "absent": None}


@given(cases())
def test_the_strict_form_admits_a_value_and_gives_it_back(case):
    schema, value, filled = case
    strict = strict_schema(schema)
    said = filled if schema.get("type") == "object" else {"value": filled}
    assert is_strict(strict.schema)
    assert jsonschema.Draft202012Validator(strict.schema).is_valid(said)
    assert json.loads(strict.restore(json.dumps(said))) == value


@each()
def test_the_loop_runs_over_every_wire_format(ws, name, server):
    """With a child of a child, compaction, a reply that only talks, and one with invented output."""
    turns = iter(range(99))

    def respond(prompt):
        if "Write notes" in prompt:
            return "Only printing so far."
        if level := re.search(r"Question: level (\d)", prompt):
            deeper = "rlm_query('level 2', 'y')" if level[1] == "1" else "llm_query('leaf?')"
            return f"```python\nsubmit('<' + {deeper})\n```"
        if "briefing" not in prompt:
            return "leaf"
        if (turn := next(turns)) == 0:
            return "I am finished. FINAL(wrong)"
        if "Only printing" in prompt:
            return "```python\nsubmit(rlm_query('level 1', 'x'))\n```"
        padding = "# " + "so " * 2500
        return f"```python\nsubmit = {turn}\nprint(context){padding}\n```\nOutput: 1\n```python\nsubmit(1)\n```"

    server.respond, server.window = respond, 32_000  # Only Ollama's is too small as it is.
    ws.load("t", filler(2000))
    reply = ws.ask(
        "q", "t", provider=name, strategy="repl", budget={"depth": 2}, options={"turns": 40}
    )
    assert (reply["status"], reply["answer"]) == ("completed", "<<leaf")
