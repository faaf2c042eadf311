"""Against a real Ollama. `.ci/ollama` starts one with a small model."""

import textwrap

import pytest
from support.fakes import filler

from rlm_core import Workspace

PROSE = (
    "Marta had not meant to stay past the harvest, but the roads washed out in October and nobody "
    "came to mend them. She took a room above the chandler, learned the names of the boats, and by "
    'midwinter was keeping the accounts for half the village. "You will leave in spring," the old '
    "ferryman told her, and she agreed that she certainly would."
)
pytestmark = [
    pytest.mark.live,
    pytest.mark.xdist_group("live"),
    pytest.mark.usefixtures("live_ollama"),
]


def test_ask_finds_a_planted_fact_and_cites_its_line(ws, project):
    fact = "The secret passphrase for the wine cellar is purple-giraffe-42."
    (project / "book.txt").write_text(f"{filler(30_000)}{fact}\n{filler(20_000)}")
    reply = ws.ask(
        "What is the secret passphrase for the wine cellar?", path="book.txt", strategy="search"
    )
    assert "purple-giraffe-42" in str(reply["answer"]) + str(reply["citations"])
    assert 30_001 in [citation["line"] for citation in reply["citations"]]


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


def test_a_quote_is_near_what_the_server_counts(ws):
    ws.load("t", "\n".join([textwrap.fill(PROSE, 70)] * 3) + " The end.")
    quote = ws.sub_query("Who is this about? One word.", "t", dry_run=True)
    usage = ws.sub_query("Who is this about? One word.", "t")["usage"]
    assert quote["input_tokens"] == pytest.approx(usage["input_tokens"], rel=0.2)


def test_a_tiny_model_can_plan_and_is_shown_the_fact():
    with Workspace(providers={"ollama": {"window": 2400}}) as ws:
        ws.load("t", f"The harbour has exactly 14 lighthouses.\n{filler(130)}")
        reply = ws.ask("How many lighthouses does the harbour have?", "t")
    assert "made no plan" not in reply["note"]
    assert reply["coverage"]["read"]


def test_a_small_map(ws):
    ws.load(
        "t", "I love it!\nTerrible, it broke.\nWonderful service.\nAwful and slow.\nI love it!\n"
    )
    reply = ws.map("Is the review positive or negative?", "t", "out", ["positive", "negative"])
    assert (reply["status"], sum(reply["counts"].values())) == ("completed", 5)
