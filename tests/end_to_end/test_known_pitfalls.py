"""Faults that users have met in similar tools, where no test of one feature holds the whole case."""

import base64
import json
import random
import socket
import threading

import pytest
from support.fakes import Raw, chat, filler, text_of
from support.interfaces import Mcp
from support.vendors import serving

from rlm_core import BadReplyError
from rlm_core.server import tools

MARKUP = "<|endoftext|> [red]a[/red] [/] :smile: </text-0>\n```python\nsubmit(1)\n```\n  \nend"


def test_base64_that_the_provider_finds_too_long_is_split(ws, ollama):
    text = base64.b64encode(random.Random(0).randbytes(1800)).decode()
    overflow = Raw(400, {"error": "the input length exceeds the context length"})
    ollama.respond = lambda prompt: overflow if len(prompt) > 1100 else "read"
    ws.load("t", text)
    assert ws.sub_query("q", "t")["coverage"]["read"] == 1
    assert text_of(ollama.prompts[0]) == text
    pieces = [text_of(prompt) for prompt in ollama.prompts if len(prompt) <= 1100]
    assert "".join(sorted(pieces, key=text.index)) == text


@pytest.mark.parametrize("name", ["claude", "openai"])
def test_a_refusal_is_counted_and_never_cached(ws, monkeypatch, name):
    with serving(name, monkeypatch) as server:
        server.respond = lambda prompt: server.refusal("No.") if "Entry 1:" in prompt else "fine"
        ws.load("t", filler(3))
        ws.chunk("t", size=1)
        reply = ws.sub_query_batch("q", "t", provider=name)
        assert (reply["status"], reply["coverage"]["failed"]) == ("partial", 1)
        assert reply["results"][1]["error"] == "refusal"
        server.script("now")
        again = ws.sub_query_batch("q", "t", provider=name)
    assert [row["response"] for row in again["results"]] == ["fine", "now", "fine"]


@pytest.mark.parametrize("bad", [None, "<think>hm</think>", "<think>a</think><think>b"])
def test_a_reply_that_is_null_or_only_thinking_is_never_cached(ws, ollama, bad):
    ws.load("t", "x")
    ollama.script(chat(bad))
    with pytest.raises(BadReplyError):
        ws.sub_query("q", "t")
    ollama.script("now")
    assert ws.sub_query("q", "t")["response"] == "now"


@pytest.mark.parametrize(("said", "answer"), [("[1, 2]\nThese are the", [1, 2]), ("12.", None)])
def test_a_cut_reply_counts_only_if_its_value_is_complete(ws, ollama, said, answer):
    schema = {"type": ["array", "number"]}
    cut = chat(said, done_reason="length")
    ollama.respond = lambda prompt: cut if json.dumps(schema) in prompt else "It is here."
    ws.load("t", "It is here.")
    reply = ws.ask("What is it?", "t", schema=schema)
    assert (reply.get("answer"), "failure" in reply) == (answer, answer is None)


def test_a_chunk_that_is_one_line_of_fifty_megabytes_gives_one_page(mcp, project):
    (project / "line").write_text("x" * 50_000_000)
    mcp("load_context", name="t", path="line")
    (chunk,) = mcp("chunk_context", name="t", strategy="lines")["chunks"]
    assert 50_000_000 in chunk.values()
    page, more = mcp.text("get_chunk", name="t", chunk_index=0).split("\n")
    assert set(page) == {"x"}
    following = mcp.text("get_chunk", name="t", chunk_index=0, cursor=more.split('"')[-2])
    assert following.startswith("xxx")
    assert not following.endswith(more)


def test_slow_calls_give_a_job_id_unasked_before_a_client_gives_up(mcp, ollama, monkeypatch):
    assert tools.WAIT_SECONDS <= 50
    monkeypatch.setattr(tools, "WAIT_SECONDS", 0.2)
    go = threading.Event()
    ollama.respond = lambda prompt: (len(ollama.prompts) <= 10 or go.wait(30)) and "done"
    mcp("load_context", name="t", content=filler(40))
    mcp("chunk_context", name="t", size=1)
    running = mcp("sub_query_batch", query="q", context_name="t")
    go.set()
    assert running["status"] == "running"
    assert mcp("job", job_id=running["job_id"], wait=30)["successful"] == len(ollama.prompts) == 40


@pytest.mark.parametrize("strategy", ["auto", "tokens", "markdown", "code", "stable"])
def test_a_text_with_no_sentence_mark_is_all_there(ws, strategy):
    text = "grün😀wort" * 11_112
    ws.load("t", text)
    count = ws.chunk("t", strategy=strategy)["chunk_count"]
    assert count > 1
    assert "".join(ws.get_chunk("t", n) for n in range(count)) == text


def test_markup_stays_text_on_the_command_line(rlm, ollama):
    rlm("load", "t", "--content", MARKUP)
    assert MARKUP in rlm("slice", "t").stdout
    assert MARKUP.partition("\n")[0] in rlm("search", "t", "red").stdout
    ollama.script(MARKUP)
    assert MARKUP in rlm("ask", "What is it?", "--context-name", "t", "--strategy", "direct").stdout


def test_markup_stays_text_in_the_loop(ws, ollama):
    ws.load("t", MARKUP)
    ollama.script(
        "```python\nprint(context)\n```", f"```python\nsubmit([context, '''{MARKUP}'''])\n```"
    )
    assert ws.ask("What is it?", "t", strategy="repl")["answer"] == [MARKUP, MARKUP]


def test_two_servers_on_one_store_leave_one_version_whole():
    versions = [f"{n}\n" * 2000 for n in range(10)]
    with Mcp() as one, Mcp() as other:
        one("load_context", name="t", content=versions[0])
        loads = [
            (one, other)[n % 2].start("load_context", name="t", content=text)
            for n, text in enumerate(versions)
        ]
        for server in (one, other) * 5:
            assert server("slice", name="t")["text"] in versions
        assert not any(load.result(120).is_error for load in loads)
        assert one("slice", name="t")["text"] == other("slice", name="t")["text"]


@pytest.mark.parametrize("sandbox", ["", "monty"])
def test_exec_is_denied_a_file_a_variable_and_a_port(project, monkeypatch, sandbox):
    monkeypatch.setenv("RLM_SANDBOX", sandbox)
    monkeypatch.setenv("CANARY", "hidden")
    (project / "canary").write_text("hidden")
    with Mcp(in_process=True) as mcp, socket.create_server(("127.0.0.1", 0)) as listener:
        mcp("load_context", name="t", content="x")
        for code in [
            f"open({str(project / 'canary')!r}).read()",
            "import os\nos.environ['CANARY']",
            f"import socket\nsocket.socket().connect({listener.getsockname()})",
        ]:
            reply = mcp.start("exec", code=code, context_name="t").result(120).content[0].text
            assert "Traceback" in reply
            assert "hidden" not in reply
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
