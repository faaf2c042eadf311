import json
import re
import threading

import pytest
from support.fakes import filler, text_of
from support.interfaces import Mcp


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_the_workflow_over_stdio_survives_a_restart(mode, project, ollama):
    ollama.respond = lambda prompt: text_of(prompt).splitlines()[0]
    (project / "book.txt").write_text(filler(500))
    with Mcp(mode) as mcp:
        assert (mcp.client.protocol_version >= "2026-07-28") == (mode == "auto")
        assert "rlm_search" in mcp.client.instructions
        assert mcp("load_context", name="book", path="book.txt")["lines"] == 500
        assert mcp("chunk_context", name="book", size=50)["chunk_count"] == 10
        assert mcp("search", name="book", query="Entry 77:")["matches"][0]["line"] == 78
    with Mcp(mode) as mcp:
        assert mcp.text("get_chunk", name="book", chunk_index=3) == filler(50, 150)
        reply = mcp("sub_query", query="First line?", context_name="book", chunk_index=3)
    assert reply["response"] == filler(1, 150).strip()
    assert (reply["provider"], reply["model"], reply["requested_provider"]) == (
        "ollama",
        "gemma3:4b",
        "auto",
    )


def test_every_operation_is_a_tool_a_command_and_a_method(mcp, ws, rlm):
    tools, usage = {tool.name: tool for tool in mcp.tools()}, rlm("--help").stdout
    assert len(tools) == sum(not operation.local for operation in ws.operations.values()) >= 15
    for name, operation in ws.operations.items():
        assert f"\n  {operation.command} " in usage
        parameters = getattr(ws, name).__signature__.parameters
        if operation.local:
            assert "No tool is called" in mcp.error(name)["message"]
        else:
            unlisted = set(parameters) ^ set(tools[operation.tool].input_schema["properties"])
            assert unlisted <= {"concurrency", "wait", "seed", "lease", "map_tokens"}
    assert "wait" in tools["rlm_job"].input_schema["properties"]
    assert "concurrency" in tools["rlm_sub_query_batch"].input_schema["properties"]
    listing = [tool.model_dump_json(by_alias=True, exclude_none=True) for tool in tools.values()]
    assert len(",".join(listing)) < 18_000
    assert len(mcp.client.instructions) < 2000


def test_only_deleting_is_destructive_and_only_local_work_is_closed(mcp):
    hints = {tool.name.removeprefix("rlm_"): tool.annotations for tool in mcp.tools()}
    writing = {name: hint for name, hint in hints.items() if not hint.read_only_hint}
    assert [name for name in writing if writing[name].destructive_hint is not False] == [
        "delete_context"
    ]
    closed = {name for name in hints if hints[name].open_world_hint is False}
    assert {"search", "load_context", "chunk_context", "filter_context", "transform"} < closed
    assert not closed & {"ask", "map", "sql", "job", "setup_ollama"}
    assert not writing.keys() & {"search", "ask"}


def test_an_object_with_free_keys_says_so(mcp):
    def objects(schema):
        if schema.get("type") == "object":
            yield schema
        for part in (*schema.get("anyOf", ()), *filter(None, [schema.get("items")])):
            yield from objects(part)

    free = {
        (name, part.get("additionalProperties"))
        for tool in mcp.tools()
        for name, schema in tool.input_schema["properties"].items()
        for part in objects(schema)
    }
    assert {(name, True) for name in ("schema", "where", "options", "results", "budget")} < free
    assert all(allowed for _, allowed in free)


def test_a_job_is_deleted_only_by_the_destructive_tool(mcp, ollama):
    mcp("load_context", name="t", content="x")
    job_id = mcp("sub_query", query="q", context_name="t")["job_id"]
    (tool,) = (tool for tool in mcp.tools() if tool.name == "rlm_job")
    assert "delete" not in tool.input_schema["properties"]["action"]["enum"]
    assert "rlm_delete_context" in mcp.error("job", job_id=job_id, action="delete")["message"]
    for both_or_neither in ({}, {"name": "t", "job_id": job_id}):
        assert "exactly one" in mcp.error("delete_context", **both_or_neither)["message"]
    assert mcp("job")["total"] == 1
    assert mcp("delete_context", job_id=job_id) == {"status": "deleted", "job_id": job_id}
    assert (mcp("job")["total"], mcp("list_contexts")["total"]) == (0, 1)


def test_errors_have_a_code_and_a_fix(mcp):
    assert mcp.error("inspect_context", name="t", preview=5) == {
        "error": "invalid_argument",
        "message": "rlm_inspect_context: 'preview' is not known; valid names: preview_chars, name, path, map_tokens.",
    }
    assert "rlm_search" in mcp.error("serach")["message"]
    assert len(mcp.error("search", name="t", query="x", **{"y" * 50_000: 1})["message"]) < 2100


@pytest.mark.parametrize("content", ['{"a":1}', "null", "[1]", "1.10"])
def test_text_that_looks_like_json_stays_text(mcp, content):
    mcp("load_context", name="t", content=content)
    assert mcp("slice", name="t")["text"] == content


def test_a_search_that_matches_everything_gives_the_total_and_pages(mcp):
    mcp("load_context", name="t", content=filler(100_000))
    assert mcp("search", name="t", query="e")["total"] == 100_000
    pages = mcp.pages("search", name="t", query="00:", limit=10**6)
    assert [m["line"] for page in pages for m in page["matches"]] == list(range(101, 100_000, 100))
    assert len(pages) > 1
    mcp("load_context", name="t", content="other 00:")
    assert (
        "changed"
        in mcp.error("search", name="t", query="00:", cursor=pages[0]["cursor"])["message"]
    )


def test_five_thousand_chunks_are_paged(mcp):
    mcp("load_context", name="t", content=filler(5000))
    pages = mcp.pages("chunk_context", name="t", size=1)
    assert pages[0]["chunk_count"] == 5000
    assert [chunk["index"] for page in pages for chunk in page["chunks"]] == list(range(5000))


def test_one_enormous_line_comes_in_pages(mcp):
    line = '😀"\\\x01é' * 20_000
    mcp("load_context", name="t", content=line)
    mcp("chunk_context", name="t")
    assert "".join(page["text"] for page in mcp.pages("slice", name="t")) == line
    assert line.startswith(mcp("inspect_context", name="t", preview_chars=10**6)["preview"])
    parts, cursor = [], None
    while cursor or not parts:
        text = mcp.text("get_chunk", name="t", chunk_index=0, cursor=cursor)
        part, cursor = re.fullmatch(r'(.*?)(?:\n\[There is more.*"(.+)"\])?', text).groups()
        parts.append(part)
    assert "".join(parts) == line


def test_a_result_larger_than_a_page_comes_in_parts(mcp):
    for result in ("small", "big\n" * 20_000, {"k": "v" * 30_000}, "last"):
        mcp("store_result", name="r", result=result)
    whole = [""]
    for page in mcp.pages("get_results", name="r"):
        for row in page["results"]:
            whole[-1] += row["result"]
            whole += [] if "continues" in row else [""]
    assert whole[:2] + whole[3:] == ["small", "big\n" * 20_000, "last", ""]
    assert json.loads(whole[2]) == {"k": "v" * 30_000}


def test_a_batch_is_paged_without_asking_again(mcp, ollama):
    ollama.respond = lambda prompt: text_of(prompt) * 40
    mcp("load_context", name="t", content=filler(60))
    mcp("chunk_context", name="t", size=1)
    pages = mcp.pages("sub_query_batch", query="q", context_name="t")
    assert [row["chunk_index"] for page in pages for row in page["results"]] == list(range(60))
    assert len(pages) > 1
    assert len(ollama.prompts) == 60


def test_slow_work_gives_a_job_id_and_then_its_result(mcp, ollama):
    go = threading.Event()
    ollama.respond = lambda prompt: go.wait(30) and "done"
    mcp("load_context", name="t", content=filler(40))
    mcp("chunk_context", name="t", size=1)
    running = mcp("sub_query_batch", query="q", context_name="t", wait=0.1)
    assert running["status"] == "running"
    assert mcp("job")["jobs"][0]["status"] == "running"
    go.set()
    done = mcp("job", job_id=running["job_id"], wait=30)
    assert (done["status"], done["successful"]) == ("completed", 40)


def test_calls_that_wait_do_not_hold_up_the_others(mcp, ollama):
    together = threading.Barrier(41, timeout=30)
    ollama.respond = lambda prompt: str(together.wait())
    mcp("load_context", name="t", content="x")
    waiting = [mcp.start("sub_query", query=f"q{n}", context_name="t") for n in range(40)]
    assert mcp("list_contexts")["total"] == 1
    together.wait()
    assert all('"completed"' in call.result().content[0].text for call in waiting)


def test_a_merged_chunk_comes_in_pages_with_its_sources(mcp, project):
    for n in range(600):
        (project / f"{'long-name-' * 9}{n:03}").write_text(f"word{n}\n")
    mcp("load_context", name="t", path=".")
    assert mcp("chunk_context", name="t", merge=10**6)["chunk_count"] == 1
    text, cursor = "", None
    while cursor or not text:
        page = mcp.text("get_chunk", name="t", chunk_index=0, cursor=cursor)
        text, cursor = text + page, next(iter(re.findall(r'cursor="(.+)"', page)), None)
    assert re.findall(r"(\d+)\]\nword(\d+)", text) == [(f"{n:03}", str(n)) for n in range(600)]
