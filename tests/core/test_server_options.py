"""HTTP, chosen tools, logs, prompts and resources."""

import json
import re
import socket
import stat
from contextlib import asynccontextmanager, contextmanager

import httpx2
import pytest
from mcp import MCPError
from mcp.client.streamable_http import streamable_http_client
from support.fakes import filler
from support.interfaces import Mcp

TOKEN = "a-token-of-the-test-suite"
HELLO = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    },
}


@contextmanager
def serving(rlm, *flags):
    """The server's address, and a list that gets its log once it has ended."""
    log = []
    with rlm.start("serve", "--http", "--port", 0, "--log-format", "json", *flags) as process:
        try:
            log.append(json.loads(process.stderr.readline()))
            yield log[0]["url"], log
        finally:
            process.terminate()
            out, errors = process.communicate(timeout=30)
    assert out == b""
    assert process.returncode == 0, errors
    log += map(json.loads, errors.splitlines())


@asynccontextmanager
async def transport(url):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {TOKEN}"}, trust_env=False) as http,
        streamable_http_client(url, http_client=http) as streams,
    ):
        yield streams


def status(url, **headers):
    headers |= {"Accept": "application/json, text/event-stream"}
    return httpx2.post(url, json=HELLO, headers=headers, trust_env=False).status_code


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_the_tools_work_over_http_and_the_log_holds_no_text(mode, rlm, monkeypatch):
    monkeypatch.setenv("RLM_TOKEN", TOKEN)
    with serving(rlm) as (url, log):
        assert url.startswith("http://127.0.0.1:")
        with Mcp(mode, server=transport(url)) as mcp:
            assert (
                mcp("load_context", name="t", content="private words\n" * 400_000)["lines"]
                == 400_000
            )
            assert mcp("search", name="t", query="private")["total"] == 400_000
            assert mcp.error("load_context", name="t", path=__file__)["error"] == "path_not_allowed"
    calls = [(row["tool"], row["outcome"]) for row in log if "tool" in row]
    assert calls == [
        ("rlm_load_context", "loaded"),
        ("rlm_search", "ok"),
        ("rlm_load_context", "path_not_allowed"),
    ]
    assert not re.search(f"private|{TOKEN}", json.dumps(log))


def test_http_refuses_without_the_token_or_from_a_strange_host_or_origin(rlm, store):
    flags = "--allow-host", "rlm.example", "--allow-origin", "https://app.example/"
    with serving(rlm, *flags) as (url, log):
        token = (store / "token").read_text()
        assert log[0]["token"] == str(store / "token")
        assert stat.S_IMODE((store / "token").stat().st_mode) == 0o600
        right = {"Authorization": f"Bearer {token}"}
        assert status(url) == 401
        assert httpx2.get(url, trust_env=False).status_code == 401
        for wrong in ("Bearer", f"Bearer {token[:-1]}", token, "Bearer é".encode()):
            assert status(url, Authorization=wrong) == 401
        assert status(url, **right) == 200
        assert status(url, **right, Host="evil.example") == 421
        assert status(url, **right, Host="rlm.example:443") == 200
        assert status(url, **right, Origin="https://evil.example") == 403
        assert status(url, **right, Origin="null") == 403
        assert status(url, **right, Origin="https://app.example") == 200
    with serving(rlm) as (url, _):
        assert status(url, **right) == 200


def test_bad_arguments_to_serve_name_the_fix(rlm, monkeypatch):
    assert "go with --http" in rlm("serve", "--port", 1, status=2).stderr
    assert "Tools: search" in rlm("serve", "--tools", "serch", status=2).stderr
    assert "at least one" in rlm("serve", "--tools", ",", status=2).stderr
    assert "empty" in rlm("serve", "--http", "--host", "", status=2).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "another --host or --port" in rlm("serve", "--http", "--port", port, status=2).stderr
    monkeypatch.setenv("RLM_TOKEN", "hunter2")
    message = rlm("serve", "--http", status=2).stderr
    assert "16" in message
    assert "hunter2" not in message


def test_only_the_chosen_tools_are_served_or_spoken_of(ws):
    ws.load("t", "text")
    with Mcp(flags=["--tools", "search,rlm_load_context", "--tools", "ask"]) as mcp:
        served = {tool.name for tool in mcp.tools()}
        assert served == {"rlm_search", "rlm_load_context", "rlm_ask", "rlm_job"}
        assert set(re.findall(r"rlm_\w+", mcp.client.instructions)) == served - {"rlm_load_context"}
        assert "No tool is called" in mcp.error("slice", name="t")["message"]
        assert mcp.portal.call(mcp.client.list_prompts).prompts == []
        with pytest.raises(MCPError, match="no such resource"):
            mcp.portal.call(mcp.client.read_resource, "rlm://contexts/t/lines/1-1")


def test_prompts_take_the_users_words_as_text(mcp):
    prompts = mcp.portal.call(mcp.client.list_prompts).prompts
    assert [p.name for p in prompts] == ["answer", "explore_code", "find_cause", "label_records"]
    for prompt in prompts:
        given = {argument.name: '{path} "x"\n' for argument in prompt.arguments}
        (message,) = mcp.portal.call(mcp.client.get_prompt, prompt.name, given).messages
        assert message.content.text.count(r'"{path} \"x\"\n"') == 2
    with pytest.raises(MCPError, match="takes path and question"):
        mcp.portal.call(mcp.client.get_prompt, "answer", {"path": "x"})
    with pytest.raises(MCPError, match="Prompts: "):
        mcp.portal.call(mcp.client.get_prompt, "nope")


@pytest.mark.parametrize("name", ["book", "src/a b%20?#😀/lines/1-2", ".."])
def test_contexts_are_resources(mcp, name):
    def read(uri):
        return mcp.portal.call(mcp.client.read_resource, uri).contents[0].text

    mcp("load_context", name=name, content=filler(300))
    mcp("chunk_context", name=name)
    (resource,) = mcp.portal.call(mcp.client.list_resources).resources
    assert json.loads(read(resource.uri))["name"] == resource.name == name
    assert json.loads(read(f"{resource.uri}/lines/3-4"))["text"] == filler(2, 2)
    assert read(f"{resource.uri}/chunks/1") == filler(100, 100)
    assert len(mcp.portal.call(mcp.client.list_resource_templates).resource_templates) == 3
    with pytest.raises(MCPError, match="Valid indices: 0 to 2"):
        read(f"{resource.uri}/chunks/3")
    with pytest.raises(MCPError, match="no context 'other'"):
        read("rlm://contexts/other")


def test_a_map_is_served_with_the_tools_that_finish_it_and_no_advice_names_others(ws):
    ws.load("t", filler(2000))
    with Mcp(flags=["--tools", "map,inspect,sub_query"]) as mcp:
        served = {tool.name.removeprefix("rlm_") for tool in mcp.tools()}
        assert served == {"map", "map_claim", "map_complete", "job", "inspect_context", "sub_query"}
        assert "next" not in mcp("inspect_context", name="t")
