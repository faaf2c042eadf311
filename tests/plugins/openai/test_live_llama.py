"""Against a real llama-server with a small window and its default slots. `.ci/llama-server` starts one."""

import pytest
from support.fakes import filler

pytestmark = [
    pytest.mark.live,
    pytest.mark.xdist_group("live"),
    pytest.mark.usefixtures("live_llama"),
]


def test_a_scan_whose_chunks_overflow_the_shared_cache_together(ws):
    ws.load("t", f"{filler(30)}The parrot was named Bartholomew.\n{filler(30, 30)}")
    reply = ws.ask("What was the parrot named?", "t", strategy="scan", provider="openai")
    assert (reply["coverage"]["read"], "failure" in reply) == (reply["coverage"]["total"], False)
    outcomes = [call["outcome"] for call in ws.job(reply["job_id"], "trace")["calls"]]
    assert 0 < outcomes.count("provider_unavailable") <= 8


def test_a_map(ws):
    ws.load("t", "I love it!\nTerrible, it broke.\nWonderful service.\nAwful and slow.\n")
    labels = ["positive", "negative"]
    reply = ws.map("Is the review positive or negative?", "t", "out", labels, provider="openai")
    assert (reply["status"], sum(reply["counts"].values())) == ("completed", 4)
