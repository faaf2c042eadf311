"""The OpenAI plugin against a real Ollama's /v1."""

import json

import jsonschema
import pytest
from support.vendors import asking, call

from rlm_core import TooLongError, Workspace

pytestmark = [pytest.mark.live, pytest.mark.xdist_group("live")]

MODEL = "smollm2:135m"


@pytest.fixture(autouse=True)
def _compatible(live_ollama, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{live_ollama}/v1")


def test_a_local_model_answers_offline():
    with Workspace(allow_network=False, providers={"openai": {"window": 512}}) as ws:
        ws.load("t", "The lighthouse keeper's parrot was named Bartholomew.")
        reply = ws.sub_query("What was the parrot named?", "t", provider="openai", model=MODEL)
    assert "Bartholomew" in reply["response"]
    assert 30 < reply["usage"]["input_tokens"] < 150


def test_the_output_limit_is_obeyed(ws):
    _, reply = call(ws, "openai", asking("Tell a long story.", max_tokens=3), MODEL)
    assert (reply.stop, reply.usage.output_tokens) == ("length", 3)


@pytest.mark.parametrize(
    "schema",
    [
        {"enum": ["red", "green"]},
        {
            "type": "object",
            "properties": {"ripe": {"type": "boolean"}, "colour": {"enum": ["red"]}},
        },
    ],
)
def test_a_schema_is_enforced(ws, schema):
    _, reply = call(ws, "openai", asking("Describe a tomato.", max_tokens=60, schema=schema), MODEL)
    assert jsonschema.Draft202012Validator(schema).is_valid(json.loads(reply.text))


def test_a_prompt_that_the_server_cuts_is_no_answer(ws):
    """By our estimate it fits, and the server's count is too high to raise a doubt."""
    request = asking(
        "The code is OTTER. " + "".join(chr(0x9E00 + n) for n in range(2200)), max_tokens=1
    )
    assert request.input_tokens < call(ws, "openai", model=MODEL)[0].window
    with pytest.raises(TooLongError, match="cut the prompt"):
        call(ws, "openai", request, MODEL)
