"""Each stated limit, at it and just past it, in a process with little memory and processor time.

A case is one call that depends on `n`. Limits that are costly to reach are lowered first.
"""

import json
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")

CHILD = """
import gzip, json, resource, sys
from pathlib import Path
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
from rlm_core import RLMError, Workspace
from rlm_core.loading import file_reader as reader
from rlm_core.store import chunks
from rlm_plugin_transforms import sorting

def file(name, data, layers=0):
    for _ in range(layers):
        data = gzip.compress(data)
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(data)
    return name

def folder(count):
    return [file(f"{count}/{n}.txt", b"x") for n in range(count)] and str(count)

def loaded(text):
    return ws.load("in", text)["name"]

def table():
    ws.store_result("rows", "x")
    return "rows"

def stored():
    return ws.slice("t")["text"], ws.get_chunk("t", 0), ws.get_results("t")["count"]

settings, prepare, call, limit = json.loads(sys.argv[1])
with Workspace(**settings) as ws:
    ws.load("t", "old")
    ws.chunk("t")
    exec(prepare)
    before, n = stored(), limit + 1
    try:
        eval(call)
    except RLMError as error:
        print(error)
    assert stored() == before
    n = limit
    eval(call)
"""


def case(name, limit, message, call, prepare="", **settings):
    return pytest.param([settings, prepare, call, limit], message, id=name)


@pytest.mark.parametrize(
    ("job", "message"),
    [
        case("bytes of a text", 999, "RLM_MAX_BYTES", "ws.load('t', 'x' * (n - 1) + '\\n')", max_bytes=999),
        case("bytes of a file", 999, "RLM_MAX_BYTES", "ws.load('t', path=file('a', b'x' * (n - 1) + b'\\n'))", max_bytes=999),
        case("files", 50, "RLM_MAX_FILES", "ws.load('t', path=folder(n))", max_files=50),
        case("nesting", 6, "RLM_MAX_NESTING", "ws.load('t', path=file('a.gz', b'x', n))"),
        case("expansion", 10**6, "RLM_MAX_EXPANSION", "ws.load('t', path=file('a.gz', b'x' * n, 1))", "reader.FREE_EXPANSION = 10**6"),
        case("name", 500, "500", "ws.load('é' * n, 'x')"),
        case("metadata", 8000, "8,000", "ws.store_result('t', 'x', {'k': 'é' * (n - 8)})"),
        case("chunks", 999, "999", "ws.chunk('t', 'chars', 1 + (n == 999))", "ws.load('t', 'x' * 1998); ws.chunk('t'); chunks.MOST_CHUNKS = 999"),
        case("lines to sort", 999, "999 lines", "ws.transform(loaded('x\\n' * n), 't', 'sort')", "sorting.MOST_LINES = 999"),
        case("bytes to sort", 999, "999 bytes", "ws.transform(loaded('x' * (n - 1) + '\\n'), 't', 'sort')", "sorting.MOST_BYTES = 999"),
        case("pattern", 200_000, "200,000", "ws.transform('t', 't', 'extract', {'pattern': 'a' * n})"),
        case("statement", 20_000, "20,000", "ws.reduce(table(), sql='select 1'.rjust(n))"),
    ],
)  # fmt: skip
def test_a_limit_is_reached_and_past_it_nothing_changes(job, message, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # Each of numpy's threads reserves memory.
    command = [sys.executable, "-c", CHILD, json.dumps(job)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0, done.stderr
    assert message in done.stdout
