"""Against a real llama-server with a small window and its default slots. `.ci/llama-server` starts one."""

from collections import Counter

import pytest
from support.fakes import filler

pytestmark = [
    pytest.mark.live,
    pytest.mark.xdist_group("live"),
    pytest.mark.usefixtures("live_llama"),
]


def outcomes(ws, reply):
    return Counter(call["outcome"] for call in ws.job(reply["job_id"], "trace")["calls"])


def test_a_scan_whose_chunks_overflow_the_shared_cache_together(ws):
    ws.load("t", f"{filler(30)}The parrot was named Bartholomew.\n{filler(30, 30)}")
    reply = ws.ask("What was the parrot named?", "t", strategy="scan", provider="openai")
    print(reply, outcomes(ws, reply))
    assert (reply["coverage"]["read"], "failure" in reply) == (1, False)
    assert 0 < outcomes(ws, reply)["provider_unavailable"] <= 8


def test_a_map(ws):
    reviews = ["I love it!", "Terrible, it broke.", "Wonderful service.", "Awful and slow."]
    story = "I ordered it in the spring, it came in a plain box, and I have used it since. " * 12
    ws.load("t", "\n".join(f"{story}{review}" for review in [*reviews, "Great.", "Bad."]))
    labels = ["positive", "negative"]
    reply = ws.map("Is the review positive or negative?", "t", "out", labels, provider="openai")
    print(reply, outcomes(ws, reply))
    assert (reply["status"], sum(reply["counts"].values())) == ("completed", 6)
