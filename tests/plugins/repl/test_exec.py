import threading

import psutil
import pytest
from support.fakes import HANG, filler, text_of
from support.interfaces import Mcp, until

from rlm_core import InputError


@pytest.fixture(params=["cpython", "monty"], autouse=True)
def sandbox(request, monkeypatch):
    monkeypatch.setenv("RLM_SANDBOX", request.param)
    return request.param


@pytest.fixture
def run(sandbox, ws):
    ws.load("t", "é first\n" + filler(300))
    return lambda code, **arguments: ws.exec(code, "t", **arguments)


def test_context_is_a_str_and_variables_last_until_it_is_replaced(run, ws, sandbox):
    first = run(
        "n = len(re.findall('Entry', context))\nprint(type(context) is str)\nresult = {'n': n}"
    )
    assert (first["result"], first["stdout"], first["return_code"]) == ({"n": 300}, "True\n", 0)
    assert first["sandbox"] == sandbox
    assert run("result = n + 1")["result"] == 301
    assert ws.job()["jobs"] == []
    ws.load("t", "other")
    assert "NameError" in run("n")["stderr"]
    assert run("context")["result"] == "other"


def test_values_come_back_unchanged(run):
    assert run('result = "1.10"')["result"] == "1.10"
    assert run('result = """a\n  b"""')["result"] == "a\n  b"


def test_helpers(run):
    code = """
found = search("entry 7:", ignore_case=True)
parts = chunk("lines", 100)
result = [found["matches"][0]["line"], get_lines(1, 1), documents()[0]["lines"], get_chunk(parts[3])]
"""
    assert run(code)["result"] == [9, "é first\n", 301, filler(1, 299)]
    for bad in (
        "search('(')",
        "search()",
        "get_lines('x')",
        "get_chunk({'at': [[-9, -1]]})",
        "submit(1)",
    ):
        assert run(bad)["return_code"] == 1


def test_sub_calls_are_charged_to_the_budget(run, ollama):
    ollama.respond = lambda prompt: prompt[-12:].upper()
    reply = run("result = [llm_query('a')] + llm_query_batched([context[:4000] + 'b', 'c'])")
    assert [text[-1] for text in reply["result"]] == ["A", "B", "C"]
    assert (reply["usage"]["calls"], reply["coverage"]["read"]) == (3, 4000)
    stopped = run("for n in range(9):\n    llm_query(str(n))", budget={"calls": 4})
    assert "--budget calls" in stopped["stderr"]
    assert (stopped["status"], len(ollama.prompts)) == ("partial", 7)
    assert run("llm_query('x', provider='mock')")["return_code"] == 1
    assert run("llm_query('new')", dry_run=True)["calls"] == 1


def test_no_sub_query_is_cut(run, ollama):
    assert "Nothing was sent" in run("llm_query(context * 3)")["stderr"]
    ollama.respond = lambda prompt: str(text_of(prompt).count("Entry"))
    reply = run("result = sum(map_chunks('Count.', schema={'type': 'integer'}))")
    assert (reply["result"], reply["coverage"]["skipped"]) == (300, 0)


def test_waiting_for_a_model_does_not_count_against_the_time(run, ollama):
    run("1")
    ollama.respond = lambda prompt: threading.Event().wait(1.5) or "late"
    assert run("result = llm_query('x')", timeout=1)["result"] == "late"


@pytest.mark.parametrize("body", ["pass", "documents()", "llm_query('cached')"])
def test_an_endless_loop_times_out_and_keeps_its_output(run, ollama, body):
    reply = run(f"print('so far')\nwhile True:\n    {body}", timeout=0.5)
    assert (reply["timed_out"], reply["stdout"], reply["return_code"]) == (True, "so far\n", 1)
    assert run("result = 1")["result"] == 1


def test_ten_megabytes_of_output_give_the_total_and_pages(run, mcp):
    pages = mcp.pages("exec", code="print('x' * 10_000_000)", context_name="t")
    assert sum(page["stdout"].count("x") for page in pages) + pages[0]["omitted"] == pytest.approx(
        10**7, abs=9
    )
    pages = mcp.pages("exec", code="print('y' * 50_000)\nresult = context * 3", context_name="t")
    assert "".join(page.get("result", "") for page in pages) == ("é first\n" + filler(300)) * 3
    assert "".join(page.get("stdout", "") for page in pages) == "y" * 50_000 + "\n"


def test_the_server_replies_meanwhile_and_leaves_no_worker(run):
    before = set(psutil.Process().children(recursive=True))
    with Mcp() as mcp:
        mcp("exec", code="1", context_name="t")
        busy = mcp.start("exec", code="while True:\n    pass", context_name="t", timeout=2)
        assert mcp("list_contexts")["total"] == 1
        assert not busy.done()
        assert '"timed_out":true' in busy.result().content[0].text
        mcp("exec", code="1", context_name="t")
        started = set(psutil.Process().children(recursive=True)) - before
    assert len(started) >= 2
    until(lambda: not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in started))


def test_a_cancelled_cell_frees_its_context(run, ws, ollama):
    ollama.script(HANG)
    job = run("llm_query('x')", wait=0)["job_id"]
    until(lambda: ollama.prompts)
    assert ws.job(job, "cancel", wait=30)["status"] in ("partial", "cancelled")
    assert run("result = 2")["result"] == 2
    with pytest.raises(InputError, match="Run its code again"):
        ws.job(job, "resume")
    assert run("while True:\n    pass", wait=0)["status"] == "running"


def test_the_command_line(run, rlm, sandbox):
    assert rlm("exec", "print('a'); result = [len(context)]", "t").stdout == "a\n[13398]\n"
    assert "ZeroDivisionError" in rlm("exec", "1/0", "t", status=1).stdout
    assert sandbox in rlm("doctor", status=1).stdout
