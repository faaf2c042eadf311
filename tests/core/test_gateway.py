import threading

import pytest
from support.fakes import DROP, HANG, Raw, chat, filler, text_of
from support.texts import batch

from rlm_core import (
    BadReplyError,
    Endpoint,
    InputError,
    ModelTimeoutError,
    TooLongError,
    Workspace,
)

OVERFLOW = Raw(400, {"error": "the input length exceeds the context length"})


def test_text_over_the_window_is_refused_with_both_sizes(ws, ollama):
    ws.load("t", "The code word is OTTER.\n" + filler(1500))
    with pytest.raises(TooLongError, match=r"about 2\d,\d+ tokens.*4,096"):
        ws.sub_query("Code word?", "t")
    assert ollama.prompts == []
    assert ws.job()["jobs"] == []


def test_a_batch_splits_a_chunk_over_the_window(ws, ollama):
    ws.load("t", filler(1500))
    ws.chunk("t", size=2000)
    reply = ws.sub_query_batch("q", "t", concurrency=1)
    assert (reply["status"], reply["results"][0]["parts"]) == ("completed", len(ollama.prompts))
    assert sorted("".join(map(text_of, ollama.prompts)).splitlines()) == sorted(
        filler(1500).splitlines()
    )


@pytest.mark.parametrize("overflow", [OVERFLOW, chat("invented", read=100)])
def test_a_piece_that_the_provider_finds_too_long_is_split(ws, ollama, overflow):
    text = "".join(chr(0x4E00 + n) for n in range(2400))
    ollama.respond = lambda prompt: overflow if len(prompt) > 1100 else text_of(prompt)
    ws.load("t", text)
    reply = ws.sub_query("q", "t")
    assert "".join(c for c in reply["response"] if not c.isascii()) == text
    assert reply["coverage"] == {"total": 1, "read": 1, "failed": 0, "skipped": 0, "unit": "chunks"}


@pytest.mark.parametrize(
    "bad", [chat(""), chat(None), chat("<think>hm</think> "), chat("loop", done=False), Raw(200)]
)
def test_a_reply_without_an_answer_is_retried_and_then_a_counted_failure(ws, ollama, bad):
    ollama.script(bad, "second try")
    assert batch(ws, 1)["results"] == [{"chunk_index": 0, "response": "second try"}]
    ollama.respond = lambda prompt: bad if "Entry 1:" in prompt else "fine"
    reply = batch(ws, 3)
    assert (reply["status"], reply["successful"], reply["failed"]) == ("partial", 2, 1)
    assert reply["results"][1]["error"] == "bad_reply"
    with pytest.raises(BadReplyError):
        ws.sub_query("q", "t", 1)


def test_cut_prose_is_kept_and_marked(ws, ollama):
    ollama.script(chat("It was the best of", done_reason="length"))
    assert batch(ws, 1)["results"] == [
        {"chunk_index": 0, "response": "It was the best of", "cut": True}
    ]


@pytest.mark.parametrize("fault", [Raw(429, {"error": "slow"}, {"retry-after": 0}), Raw(503), DROP])
def test_passing_faults_are_waited_out(ws, ollama, fault):
    ollama.respond = lambda prompt: fault if 5 <= len(ollama.prompts) <= 9 else "ok"
    reply = batch(ws, 20, concurrency=4)
    assert (reply["status"], reply["successful"]) == ("completed", 20)


def test_a_provider_that_never_answers_is_a_failure(ollama):
    ollama.script(HANG)
    with Workspace(timeout=0.1) as ws:
        ws.load("t", "x")
        with pytest.raises(ModelTimeoutError, match="RLM_TIMEOUT"):
            ws.sub_query("q", "t")
        reply = batch(ws, 200, concurrency=8)
    assert reply["status"] == "partial"
    assert reply["coverage"]["skipped"] > 100  # It gave up, without trying every chunk.


def test_a_fatal_error_stops_the_run_and_keeps_what_was_done(ws, ollama):
    ollama.script("a", "b", Raw(404, {"error": "model was removed"}))
    reply = batch(ws, 50, concurrency=1)
    assert (reply["status"], reply["coverage"]["read"], reply["coverage"]["skipped"]) == (
        "partial",
        2,
        48,
    )
    assert "model was removed" in reply["failure"]["message"]
    assert len(ollama.prompts) <= 4


def test_concurrency_is_reached_and_not_passed(ws, ollama):
    together = threading.Barrier(12, timeout=30)
    ollama.respond = lambda prompt: str(together.wait())
    assert batch(ws, 36, concurrency=12)["successful"] == 36
    assert ollama.peak == 12


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"concurrency": 0}, "greater than or equal to 1"),
        ({"chunk_indices": [0, -2]}, "0 to 1"),
        ({"provider": "nope"}, "ollama"),
        ({"model": "nope"}, "ollama pull nope"),
    ],
)
def test_bad_arguments_cost_nothing(ws, ollama, arguments, message):
    with pytest.raises(InputError, match=message):
        batch(ws, 2, **arguments)
    assert ollama.prompts == []


def test_text_stays_text_in_a_prompt(ws, ollama):
    batch(ws, 1)
    text = f"<|endoftext|> ```python\n{{query}} %s [red] {ollama.prompts[0]}"
    ws.load("t", text)
    ws.sub_query("q {0}", "t")
    assert text_of(ollama.prompts[1]) == text
    assert ollama.prompts[1].count(ollama.prompts[1][1:10]) == 2


@pytest.mark.parametrize(
    ("host", "remote"),
    [
        ("127.0.0.2", False),
        ("[::1]", False),
        ("localhost", False),
        ("localhost.invalid", True),
        ("127.0.0.1.invalid", True),
        ("localhost@host.invalid", True),
    ],
)
def test_only_loopback_counts_as_this_machine(host, remote):
    assert Endpoint(f"http://{host}:1").remote is remote  # Making one connects to nothing.


def test_loopback_calls_ignore_proxies(ws, ollama, monkeypatch, closed_url):
    monkeypatch.setenv("HTTP_PROXY", closed_url)
    assert batch(ws, 1)["successful"] == 1


def test_a_passing_fault_while_choosing_the_model_is_waited_out(ws, ollama, monkeypatch):
    faults, route = [Raw(503)], ollama.route
    monkeypatch.setattr(
        ollama,
        "route",
        lambda path, *rest: faults.pop() if faults and "show" in path else route(path, *rest),
    )
    assert (batch(ws, 1)["successful"], faults) == (1, [])
