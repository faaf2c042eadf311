"""`rlm bench speed` runs, and its contestants agree. Nothing here depends on how long they take."""

import pytest

from rlm_core import InputError
from rlm_plugin_bench.speed import inputs, report


def test_every_step_works_through_mcp_and_in_python_on_every_input(ws, monkeypatch):
    monkeypatch.setattr(inputs, "FILES", 1000)
    monkeypatch.setattr("rlm_plugin_bench.speed.timing._MOST_RUNS", 1)
    reply = ws.bench_speed(only=["MCP", "Python", "re"])
    assert reply["success"]
    for result in reply["inputs"]:
        columns = result["columns"]
        assert [
            cell for cells in columns.values() for cell in cells.values() if "failed" in cell
        ] == []
        assert columns["MCP"].keys() - columns["Python"].keys() == {"start"}
        assert columns["MCP"]["five searches"]["totals"] == columns["re"]["five searches"]["totals"]
        assert any(columns["re"]["five searches"]["totals"])


def test_the_command_prints_a_table(rlm):
    flags = "--inputs", "log", "--only", "command", "--operations", "slice"
    rows = rlm("bench", "speed", *flags).stdout.splitlines()
    assert [row.split(" | ")[0] for row in rows] == ["| log, 1MB", "| ---", "| load", "| slice"]


def test_totals_that_differ_are_reported():
    columns = {"MCP": {"s": {"totals": [1]}}, "re": {"s": {"totals": [2]}}, "peer": {"s": {}}}
    assert report.disagreements(columns) == ["s: {'MCP': [1], 're': [2]}"]


@pytest.mark.parametrize(
    "given",
    [
        {"sizes": ["5"]},
        {"only": ["grep"]},
        {"peers": "."},
        {"logs": "."},
        {"operations": ["serch"]},
    ],
)
def test_bad_arguments_are_refused_before_anything_runs(ws, given):
    with pytest.raises(InputError):
        ws.bench_speed(**given)
