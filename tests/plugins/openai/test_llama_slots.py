"""llama-server's slots, which may share one cache without saying so."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.fakes import Raw, filler
from support.vendors import FakeOpenAI

from rlm_core import count_tokens

WINDOW, SLOTS = 2048, 4
OVERFLOW = Raw(500, {"error": {"code": 500, "message": "Context size has been exceeded."}})


class FakeLlama(FakeOpenAI):
    """Every call in a slot fails when they pass `cache` together. A call waits for the slot it names.

    A call stays in its slot until `company` calls have been there together, once.
    """

    def __init__(self, cache, trained=8192, company=SLOTS, inflation=1):
        super().__init__()
        self.extensions = {"chat_template_kwargs", "id_slot"}
        self.offer({"id": "m", "owned_by": "llamacpp", "meta": {"n_ctx_train": trained}})
        self.routes["/props"] = {
            "default_generation_settings": {"n_ctx": WINDOW},
            "total_slots": SLOTS,
        }
        self.cache, self.company, self.inflation = cache, company, inflation
        self.change, self.slots, self.crashes, self.most = threading.Condition(), {}, 0, 0

    def play(self, body, prompt):
        super().play(body, prompt)
        wanted = {body["id_slot"]} if "id_slot" in body else set(range(SLOTS))
        with self.change:
            slot = min(self.change.wait_for(lambda: wanted - self.slots.keys()))
            self.slots[slot], crashes = count_tokens(prompt) * self.inflation, self.crashes
            self.most = max(self.most, len(self.slots))
            self.change.notify_all()
            self.change.wait_for(lambda: self.most >= self.company, 20)
        time.sleep(0.05)
        with self.change:
            if crashes == self.crashes and sum(self.slots.values()) > self.cache:
                self.crashes += 1
                self.slots = dict.fromkeys(self.slots, 0)
            del self.slots[slot]
            self.change.notify_all()
            return "ok" if crashes == self.crashes else OVERFLOW

    @property
    def slots_named(self):
        return {request["id_slot"] for request in self.requests if "id_slot" in request}


def scan(ws, monkeypatch, llama, lines, queries="a"):
    monkeypatch.setenv("OPENAI_BASE_URL", llama.url)
    ws.load("t", filler(lines * 12))
    ws.chunk("t", "lines", size=lines)
    with llama, ThreadPoolExecutor() as jobs:
        replies = jobs.map(lambda query: ws.sub_query_batch(query, "t", provider="openai"), queries)
        assert [reply["successful"] for reply in replies] == [12] * len(queries)


@pytest.mark.parametrize(("cache", "lines"), [(WINDOW * SLOTS, 80), (WINDOW, 10)])
def test_a_server_with_room_uses_every_slot(ws, monkeypatch, cache, lines):
    scan(ws, monkeypatch, llama := FakeLlama(cache), lines)
    assert (llama.most, len(llama.requests), llama.slots_named) == (SLOTS, 12, set())


@pytest.mark.parametrize(("lines", "slots"), [(80, {0}), (30, {0, 1})])
def test_after_one_overflow_calls_take_as_many_slots_as_fit(ws, monkeypatch, lines, slots):
    scan(ws, monkeypatch, llama := FakeLlama(WINDOW, inflation=1.3), lines)
    assert (llama.crashes, llama.slots_named) == (1, slots)


@pytest.mark.parametrize(("cache", "slots"), [(WINDOW * 2, {0, 1}), (WINDOW, {0})])
def test_a_cache_of_unknown_size_is_found_by_halving(ws, monkeypatch, cache, slots):
    scan(ws, monkeypatch, llama := FakeLlama(cache, trained=WINDOW), 90)
    assert llama.crashes <= 5
    assert max(slots) <= max(llama.slots_named) <= 1


def test_two_jobs_queue_for_the_same_slot(ws, monkeypatch):
    scan(ws, monkeypatch, llama := FakeLlama(WINDOW), 80, "ab")
    assert llama.slots_named == {0}
