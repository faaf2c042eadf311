import subprocess

import pytest
from support.fakes import filler


def test_commands_print_for_people_and_as_json(rlm, project):
    (project / "a.log").write_text("ok\n[red]Error[/red] -x\nok")
    assert "lines: 3" in rlm("load", "t", "a.log").stdout
    assert (
        rlm("search", "t", "-i", "error").stdout
        == "a.log:2: [red]Error[/red] -x\n1 of 1 matching lines\n"
    )
    assert "a.log:2" in rlm("search", "t", "--", "-x").stdout
    assert rlm("slice", "t", 1, 1).stdout == rlm("slice", "t", "--end", 1).stdout == "ok\n"
    assert rlm.json("chunk", "t", "--size", 2, "-o", "overlap=1")["chunk_count"] == 2
    assert rlm("get-chunk", "t", 1).stdout == "[red]Error[/red] -x\nok"
    rlm("store-result", "r", '{"a": 1}', "--metadata", '{"n": 2}')
    assert rlm.json("get-results", "r")["results"] == [{"result": '{"a": 1}', "metadata": {"n": 2}}]


def test_lists_of_numbers(rlm, ws, ollama):
    ws.load("t", filler(5))
    ws.chunk("t", size=1)
    reply = rlm.json("sub-query-batch", "q", "t", "--chunk-indices", "0,2", "--chunk-indices", 4)
    assert [row["chunk_index"] for row in reply["results"]] == [0, 2, 4]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["serach"], 2, "search"),
        (["search"], 2, "rlm search --help"),
        (["search", "t", "x", "--limit", "many"], 2, "limit"),
        (["chunk", "t", "-o", "[1]"], 2, "KEY=VALUE"),
        (["inspect", "t"], 1, "no context 't'"),
    ],
)
def test_errors_go_to_standard_error_with_a_status(rlm, words, status, message):
    done = rlm(*words, status=status)
    assert done.stdout == ""
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_help_touches_nothing(rlm, store):
    assert "--strategy" in rlm("ask", "--help").stdout
    assert not store.exists()


def test_a_closed_pipe_is_not_an_error(rlm, ws):
    ws.load("t", filler(50_000))
    with rlm.start("slice", "t", stdin=subprocess.DEVNULL) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_settings_come_from_the_environment_then_the_users_file(rlm, monkeypatch, tmp_path):
    (tmp_path / "config.toml").write_text('disable_plugins = ["ollama"]')
    monkeypatch.setenv("RLM_CONFIG", str(tmp_path / "config.toml"))

    def disabled():
        return {p["name"] for p in rlm.json("plugins")["plugins"] if p["status"] == "disabled"}

    assert disabled() == {"ollama"}
    monkeypatch.setenv("RLM_DISABLE_PLUGINS", "filters, chunkers")
    assert disabled() == {"filters", "chunkers"}
    monkeypatch.setenv("RLM_ALLOW_NETWORK", "perhaps")
    assert "allow_network" in rlm("list", status=2).stderr
