"""`rlm bench speed` runs, and the programs agree. Nothing here depends on how long they take."""

import os
import shutil
import sys

import pytest
from support import pdfs

from rlm_core import InputError
from rlm_plugin_bench.speed import GENERATED, TIMED, generated, inputs, report, steps


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(generated, "FILES", 1000)
    monkeypatch.setattr(inputs, "_SETTLING_SECONDS", 0)


def failures(result):
    return [c for cells in result["columns"].values() for c in cells.values() if "failed" in c]


@pytest.mark.parametrize("kind", GENERATED)
def test_every_step_works_through_mcp_and_in_python(ws, kind):
    reply = ws.bench_speed([kind], only=["MCP", "Python", "re", "DuckDB"], runs=2)
    (result,) = reply["inputs"]
    columns = result["columns"]
    assert (reply["success"], failures(result)) == (True, [])
    assert columns["MCP"].keys() - columns["Python"].keys() == {"start"}
    if kind == "table":
        assert columns["MCP"]["sql"]["totals"] == columns["DuckDB"]["sql"]["totals"] != [0]
    else:
        assert any(columns["re"]["search by path"]["totals"])
        assert {
            cells["search by path after an append"]["totals"][0]
            for name, cells in columns.items()
            if name != "DuckDB"
        } == {1}


def test_each_operation_that_can_be_named_has_a_step(project):
    (project / "a.py").write_text("def a(): pass")
    assert {s.operation for kind in GENERATED for s in steps.steps(kind, project)} == set(TIMED)


def test_the_command_prints_a_table(rlm):
    flags = "--inputs", "services", "--only", "command", "--operations", "slice,transform"
    output = rlm("bench", "speed", *flags, "--runs", "1").stdout
    labels = [row.split(" | ")[0] for row in output.splitlines()]
    assert labels == ["| services, 1MB", "| ---", "| load", "| timeline", "| slice by path"]
    assert "failed" not in output


def test_real_files_are_copied_and_left_as_they_are(ws, project):
    (logs := project / "my logs").mkdir()
    (logs / "a.log").write_text(
        "2024-03-01 10:00:00 ERROR OutOfMemory\n2024-03-01 10:01:00 INFO up"
    )
    (logs / "b.gz").write_bytes(b"\x1f\x8b OutOfMemory")
    before = {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in logs.iterdir()}
    reply = ws.bench_speed(
        real=["services=my logs"], only=["Python", "re"], runs=1, cpu=sys.platform == "linux"
    )
    (result,) = reply["inputs"]
    assert (reply["success"], failures(result)) == (True, [])
    assert result["columns"]["Python"]["search by path"]["totals"] == [1]
    assert before == {f: (f.read_bytes(), f.stat().st_mtime_ns) for f in logs.iterdir()}


@pytest.mark.parametrize(
    ("program", "column", "given", "label"),
    [
        ("rg", "ripgrep", {"inputs": ["tree"], "operations": ["search"]}, "symbol by path"),
        ("sort", "sort", {"inputs": ["services"]}, "timeline"),
        ("pdftotext", "pdftotext", {"real": ["documents=a.pdf"]}, "load"),
    ],
)
def test_an_ordinary_tool_is_timed_on_its_job(ws, project, program, column, given, label):
    if os.name != "posix" or not shutil.which(program):
        pytest.skip(f"needs {program}")
    (project / "a.pdf").write_bytes(pdfs.document(pdfs.at(72, 72, "A connection was reset.")))
    (result,) = ws.bench_speed(only=[column], runs=1, **given)["inputs"]
    assert failures(result) == []
    assert "seconds" in result["columns"][column][label]


def test_the_steps_that_a_tool_wins_are_listed_with_the_worst_first():
    times = {
        "MCP": {"a": 2, "b": 10, "c": 1},
        "ripgrep": {"a": 1, "b": 1, "c": 3},
        "re": {"c": 0.1},
    }
    columns = {name: {k: {"seconds": s} for k, s in own.items()} for name, own in times.items()}
    result = {"input": "log", "size": "1MB", "columns": columns, "differ": []}
    table, worst = report.show({"cpu": False, "inputs": [result]}).split("\n\n")
    assert table.endswith("| c | 1 s | 3 s | 100 ms | 3.0 |")
    assert worst.splitlines()[2:] == [
        "| log, 1MB: b | 10 s | 0.1 |",
        "| log, 1MB: a | 2 s | 0.5 |",
    ]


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
        {"inputs": ["documents"]},
        {"real": ["a.log"]},
        {"real": ["logs=."]},
        {"real": ["table=missing.csv"]},
    ],
)
def test_bad_arguments_are_refused_before_anything_runs(ws, given):
    with pytest.raises(InputError):
        ws.bench_speed(**given)
