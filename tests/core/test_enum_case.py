"""A label in the wrong letter case is the label, wherever that leaves no doubt."""

import json

import pytest
from support.fakes import text_of
from support.vendors import FAKES, serving

from rlm_core import BadReplyError, Reply, Request, fit_to_schema, validate_reply

MOOD = {"enum": ["Very good", "bad"]}


def fields(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


PETS = {"anyOf": [fields(kind={"const": "cat"}, mood=MOOD), fields(kind={"const": "dog"}, age={})]}
TWINS = {"oneOf": [fields(kind={"const": "a"}, x={}), fields(kind={"const": "A"}, y={})]}


@pytest.mark.parametrize(
    ("schema", "given", "stored"),
    [
        (MOOD, "Very Good", "Very good"),
        ({"const": "Straße"}, "STRASSE", "Straße"),
        ({"enum": ["US", "us"]}, "us", "us"),
        ({"enum": [1, None, "x"]}, "X", "x"),
        ({"items": {"$ref": "#/$defs/m"}, "$defs": {"m": MOOD}}, ["BAD", "bad"], ["bad", "bad"]),
        ({"prefixItems": [{}, MOOD]}, ["BAD", "BAD"], ["BAD", "bad"]),
        ({"additionalProperties": {"anyOf": [MOOD, {"type": "null"}]}}, {"K": "Bad"}, {"K": "bad"}),
        ({"anyOf": [MOOD, {"type": "string"}]}, "BAD", "BAD"),
        (
            fields(enum={"const": "on"}, b={"const": "On"}),
            {"enum": "On", "b": "on"},
            {"enum": "on", "b": "On"},
        ),
        (PETS, {"kind": "Cat", "mood": "Bad"}, {"kind": "cat", "mood": "bad"}),
        (PETS, {"kind": "Dog", "mood": "Bad", "age": 1}, {"kind": "dog", "mood": "Bad", "age": 1}),
    ],
)
def test_a_label_gets_the_schemas_case(schema, given, stored):
    before = json.dumps(given)
    assert fit_to_schema(given, schema) == (stored, None)
    assert json.dumps(given) == before


@pytest.mark.parametrize(
    ("schema", "given"),
    [
        ({"enum": ["US", "us"]}, "Us"),
        ({"anyOf": [{"const": "US"}, {"const": "us"}]}, "Us"),
        (TWINS, {"kind": "a", "y": 1}),
        (MOOD, "good"),
        ({"propertyNames": MOOD}, {"BAD": 1}),
        ({"items": MOOD, "uniqueItems": True}, ["bad", "BAD"]),
    ],
)
def test_a_doubtful_label_is_refused(schema, given):
    assert fit_to_schema(given, schema)[1]


def test_a_second_value_in_another_case_is_still_a_rival():
    request = Request((), schema={"items": MOOD})
    assert validate_reply(request, Reply('["bad"] so ["BAD"]')).value == ["bad"]
    with pytest.raises(BadReplyError, match="several"):
        validate_reply(request, Reply('["bad"] or ["VERY GOOD"]'))


@pytest.mark.parametrize("provider", FAKES)
def test_it_costs_no_second_try_with_any_provider(ws, monkeypatch, provider):
    ws.load("t", "It was very good.")
    with serving(provider, monkeypatch) as server:
        server.script('{"mood": "Very Good"}')
        reply = ws.ask(
            "How was it?", "t", provider=provider, schema=fields(mood=MOOD), strategy="scan"
        )
    assert reply["answer"] == {"mood": "Very good"}
    assert len(set(server.prompts)) == len(server.prompts) <= 2


def test_an_optional_field_that_claude_sent_as_null_is_still_left_out(ws, monkeypatch):
    cat = {"type": "object", "properties": {"mood": MOOD, "age": {"type": "integer"}}}
    schema = {"anyOf": [cat | {"required": ["mood"]}, {"type": "null"}]}
    ws.load("t", "The cat is in a bad mood.")
    with serving("claude", monkeypatch) as claude:
        claude.script('{"value": {"mood": "Bad", "age": null}}')
        reply = ws.ask("The cat?", "t", provider="claude", schema=schema, strategy="scan")
    assert reply["answer"] == {"mood": "bad"}


def test_a_map_and_the_loop_store_the_schemas_case(ws, ollama):
    ws.load("t", "one\ntwo\n")
    ollama.respond = lambda prompt: "\n".join(
        f'{line[:3]} {{"mood": "BAD"}}' for line in text_of(prompt).split("\n")
    )
    assert ws.map("Mood?", "t", "out", schema=fields(mood=MOOD))["usage"]["calls"] == 1
    assert [row["result"] for row in ws.get_results("out")["results"]] == [{"mood": "bad"}] * 2
    ollama.script("```python\nsubmit('BAD' if context else '')\n```")
    assert ws.ask("Mood?", "t", strategy="repl", schema=MOOD)["answer"] == "bad"
