"""Against a real Ollama. `.ci/ollama` starts one with a small model."""

import pytest
from fakes import filler

from rlm_core import Workspace

pytestmark = [
    pytest.mark.live,
    pytest.mark.xdist_group("live"),
    pytest.mark.usefixtures("live_ollama"),
]


def test_ask_finds_a_planted_fact_and_cites_its_line(rlm, project):
    fact = "The secret passphrase for the wine cellar is purple-giraffe-42."
    (project / "book.txt").write_text(f"{filler(30_000)}{fact}\n{filler(20_000)}")
    reply = rlm.json("ask", "What is the secret passphrase for the wine cellar?", "book.txt")
    assert "purple-giraffe-42" in reply["answer"]
    assert reply["citations"][0]["line"] == 30_001


def test_a_schema_is_followed(ws):
    ws.load("t", "The lighthouse keeper's parrot was named Bartholomew. <|endoftext|>")
    schema = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
    assert (
        "Bartholomew" in ws.ask("What was the parrot named?", "t", schema=schema)["answer"]["name"]
    )


def test_a_prompt_that_only_the_server_finds_too_long_is_split():
    with Workspace(providers={"ollama": {"window": 512}}) as ws:
        ws.load("t", "".join(chr(0x9E00 + n) for n in range(250)))
        reply = ws.sub_query("Which language is this?", "t")
    assert reply["parts"] > 1
    assert reply["coverage"]["read"] == 1
