import json
import os
import sys
from pathlib import Path

import jsonschema
import psutil
import pytest
from support.interfaces import until
from support.vendors import KEY, ask, asking, call

from rlm_core import (
    InputError,
    Message,
    ModelError,
    ModelTimeoutError,
    NoModelError,
    ProviderError,
    Request,
    Workspace,
)

# Starts a child that outlives it, and writes down both process ids.
PARENT = """
import os, subprocess, sys, time
child = subprocess.Popen([sys.executable, "-ISc", "import time; time.sleep(120)"])
with open(sys.argv[1], "w") as ids:
    print(os.getpid(), child.pid, file=ids)
print("done", flush=True)
time.sleep(float(sys.argv[2]))
"""


def running(code, *arguments, **options):
    words = [sys.executable, "-ISc", code, *map(str, arguments)]
    return Workspace(providers={"command": {"run": words, **options}})


def all_ended(ids):
    try:
        return psutil.Process(int(ids[0])).status() == psutil.STATUS_ZOMBIE and all_ended(ids[1:])
    except psutil.NoSuchProcess:
        return all_ended(ids[1:])
    except IndexError:
        return True


def test_arguments_arrive_as_written_and_it_starts_in_an_empty_folder(project):
    (project / "settings.json").write_text("{}")
    words = ["$HOME", "a b; c", "*", "{model}"]
    with running(
        "import json, os, sys; print(json.dumps([sys.argv[1:], os.listdir()]))", *words
    ) as ws:
        assert json.loads(ask(ws, "command")["response"]) == [words, []]


def test_the_whole_conversation_and_the_schema_are_on_standard_input():
    turns = Message("user", "é" * 200_000), Message("assistant", "two"), Message("user", "three")
    with running("import sys; sys.stdout.buffer.write(sys.stdin.buffer.read())") as ws:
        _, reply = call(ws, "command", Request(turns, "Be brief.", schema={"type": "null"}))
    assert reply.text.startswith("Be brief.")
    assert reply.text.endswith(
        f'{{"type": "null"}}\n\n[user]\n{"é" * 200_000}\n\n[assistant]\ntwo\n\n[user]\nthree\n'
    )


def test_a_program_need_not_read_its_input():
    with running("print('ok')") as ws:
        assert call(ws, "command", asking("x" * 1_000_000))[1].text == "ok\n"


def test_a_model_argument_is_refused(tmp_path):
    with (
        running("import sys; open(sys.argv[1], 'w')", tmp_path / "ran") as ws,
        pytest.raises(InputError, match="takes no model"),
    ):
        ask(ws, "command", model="--verbose")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("run", "kind"),
    [
        ("", NoModelError),
        ("no-such-program", NoModelError),
        ("./tool", NoModelError),
        ("a 'b", InputError),
    ],
)
def test_a_bad_setting_is_named(ws, project, monkeypatch, run, kind):
    (project / "tool").touch(0o755)
    monkeypatch.setenv("RLM_COMMAND_RUN", run)
    with pytest.raises(kind, match="RLM_COMMAND_RUN"):
        ask(ws, "command")


def test_a_time_out_ends_the_program_and_its_children(tmp_path):
    with (
        running(PARENT, tmp_path / "ids", 120, timeout=2) as ws,
        pytest.raises(ModelTimeoutError, match="RLM_COMMAND_TIMEOUT"),
    ):
        call(ws, "command", asking())
    assert until(lambda: all_ended((tmp_path / "ids").read_text().split()))


def test_cancelling_ends_the_program_and_its_children(tmp_path):
    ids = tmp_path / "ids"
    with running(PARENT, ids, 120) as ws:
        ws.load("t", "text")
        job = ws.call(
            "sub_query", {"query": "q", "context_name": "t", "provider": "command"}, wait=0
        )
        started = until(lambda: ids.exists() and ids.read_text().split())
        ws.job(job["job_id"], "cancel")
        assert until(lambda: all_ended(started))


@pytest.mark.skipif(os.name == "nt", reason="Windows has no process groups")
def test_a_child_left_behind_does_not_hold_up_the_reply(tmp_path):
    with running(PARENT, tmp_path / "ids", 0, timeout=30) as ws:
        assert ask(ws, "command")["response"] == "done"
    assert until(lambda: all_ended((tmp_path / "ids").read_text().split()))


def test_endless_output_is_a_failure():
    with (
        running("while True: print('y' * 999)") as ws,
        pytest.raises(ModelError, match="RLM_COMMAND_MAX_OUTPUT"),
    ):
        ask(ws, "command")


def test_a_key_among_the_arguments_is_not_shown():
    with running("import sys; sys.exit(f'usage: {sys.argv}')", "--api-key", KEY) as ws:
        with pytest.raises(ProviderError, match=r"usage.*\[key\]"):
            ask(ws, "command")
        assert KEY not in repr(call(ws, "command")[0])


def test_editing_the_script_changes_the_revision(tmp_path):
    script = tmp_path / "model.py"
    script.touch()
    with Workspace(providers={"command": {"run": [sys.executable, str(script)]}}) as ws:
        before, _ = call(ws, "command")
        os.utime(script, (1, 1))
        assert call(ws, "command")[0].revision != before.revision
    assert before.name == Path(sys.executable).stem


def test_mock_is_deterministic_offline_and_never_bears_a_real_name():
    with Workspace(allow_network=False) as ws:
        first, again, other = (call(ws, "mock", asking(text))[1].text for text in "aab")
        assert ask(ws, "mock", model="gpt-6-luna")["model"] == "mock"
    assert first == again != other


@pytest.mark.parametrize(
    "schema",
    [
        {},
        {"const": None},
        {"type": "string", "minLength": 40},
        {"type": "string", "maxLength": 3},
        {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
        {"type": "integer", "exclusiveMaximum": -7, "multipleOf": 7},
        {"type": ["boolean", "null"]},
        {"type": "array", "prefixItems": [{"const": 1}], "items": {"enum": ["a"]}, "minItems": 3},
        {
            "allOf": [
                {"required": ["a"]},
                {"properties": {"b": {"type": "integer"}}, "required": ["b"]},
            ]
        },
        {
            "properties": {"next": {"anyOf": [{"$ref": "#"}, {"type": "null"}]}},
            "required": ["next"],
        },
    ],
)
def test_mock_satisfies_a_schema(ws, schema):
    _, reply = call(ws, "mock", asking(schema=schema))
    assert jsonschema.Draft202012Validator(schema).is_valid(json.loads(reply.text))
