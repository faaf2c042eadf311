"""A provider with several addresses."""

import threading
import time

import pytest
from support.fakes import DROP, HANG, FakeOllama, Raw, chat, filler, text_of

from rlm_core import ConsentError, InputError, NoModelError, Workspace


def echo(prompt):
    time.sleep(0.005)
    return text_of(prompt)


@pytest.fixture
def pair(monkeypatch):
    with FakeOllama() as one, FakeOllama() as other:
        one.respond = other.respond = echo
        monkeypatch.setenv("RLM_OLLAMA_URL", f"{one.url}, {other.url.removeprefix('http://')}")
        yield one, other


def batch(count=60, **how):
    with Workspace() as ws:
        ws.load("t", filler(count))
        ws.chunk("t", size=1)
        reply = ws.sub_query_batch("q", "t", **how)
    assert [row["response"] for row in reply["results"]] == filler(count).splitlines()
    return reply


def down(server):
    """Has it drop every request. Gives the function that brings it back."""
    server.route = lambda *_: DROP
    return lambda: vars(server).pop("route")


def test_calls_are_spread_and_all_servers_work_at_once(pair):
    together = threading.Barrier(4, timeout=30)
    for server in pair:
        server.respond = lambda prompt: (together.wait(), text_of(prompt))[1]
    batch(4)
    assert [len(server.prompts) for server in pair] == [2, 2]


@pytest.mark.parametrize(
    "fault",
    [
        DROP,
        "",
        chat("cut", done=False),
        Raw(503, {"error": "busy"}, {"retry-after": 300}),
        Raw(404, {"error": "no model"}),
    ],
)
def test_a_run_carries_on_when_a_server_dies(pair, fault):
    one, other = pair
    one.respond = lambda prompt: echo(prompt) if len(one.prompts) < 5 else fault
    assert batch()["status"] == "completed"
    assert len(other.prompts) == 56
    assert len(one.prompts) < 20


def test_a_server_that_hangs_loses_its_calls_to_the_other(pair, monkeypatch):
    monkeypatch.setenv("RLM_TIMEOUT", "1")
    pair[0].script(HANG)
    assert batch(20)["status"] == "completed"


def test_a_server_that_was_away_joins_later_and_the_cache_does_not_care(pair):
    one, other = pair
    revive = down(one)

    def respond(prompt):
        if len(other.prompts) == 1:
            revive()
        time.sleep(0 if one.prompts else 0.1)
        return text_of(prompt)

    other.respond = respond
    batch(200)
    assert one.prompts
    down(other)
    assert batch(200)["usage"]["calls"] == 0


@pytest.mark.parametrize("change", [{"digest": "other"}, {"remote_host": "https://ollama.com"}])
def test_a_server_that_comes_back_different_gets_no_text(pair, change, caplog):
    one, other = pair
    revive = down(one)
    one.models[0] |= change

    def respond(prompt):
        if len(other.prompts) == 1:
            revive()
        time.sleep(0 if "no more calls" in caplog.text else 0.1)
        return text_of(prompt)

    other.respond = respond
    batch(200, model="gemma3:4b")
    assert "no more calls" in caplog.text
    assert one.prompts == []


def test_the_smallest_window_holds_for_all(pair):
    pair[1].window = 1024
    batch()
    assert {body["options"]["num_ctx"] for server in pair for body in server.requests} == {1024}


def test_servers_with_different_weights_or_none_at_all_are_refused(pair):
    pair[1].models[0]["digest"] = "other"
    with pytest.raises(InputError, match="Server 2 of `url` has another version of gemma3:4b"):
        batch()
    for server in pair:
        down(server)
    with pytest.raises(NoModelError):
        batch()


def test_one_model_off_the_machine_makes_the_whole_list_so(pair, monkeypatch):
    pair[1].models[0]["remote_host"] = "https://ollama.com"
    monkeypatch.setenv("RLM_ALLOW_NETWORK", "0")
    with pytest.raises(ConsentError):
        batch(provider="ollama", model="gemma3:4b")
    assert not any(server.prompts for server in pair)


def test_the_doctor_names_a_server_that_is_down(pair):
    down(pair[1])
    with Workspace() as ws:
        (problem,) = (row["detail"] for row in ws.doctor()["checks"] if not row["ok"])
    assert problem.startswith("Server 2 of `url` is left out for now: Ollama does not answer")
