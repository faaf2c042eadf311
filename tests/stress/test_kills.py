"""kill -9 at random moments, and several processes on one store."""

import random
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from support.interfaces import until
from support.stress import Remote, debris, named_texts, processes, times
from support.tickets import ASK, LABELS, labeller, tickets, truth

from rlm_core import verify_store

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="looks for workers in /proc")

LINES = 100_000
MAP = {"instruction": ASK, "context_name": "tickets", "output_name": "out", "labels": LABELS}


def version(number):
    return f"this is version {number}\n" * LINES


def text(ws, name):
    return (
        ws.slice(name)["text"] if name in {row["name"] for row in ws.list()["contexts"]} else None
    )


class Round:
    """Each method prepares a call, and gives it with a check of what may be left of it."""

    def __init__(self, ws, project, number):
        self.ws, self.project, self.number = ws, project, number

    def load(self):
        old, new = text(self.ws, "t"), version(self.number)
        (self.project / "file").write_text(new)

        def check(acknowledged):
            assert text(self.ws, "t") in ([new] if acknowledged else [old, new])

        return "load", {"name": "t", "path": "file"}, check

    def delete(self):
        self.ws.load("t", old := version(self.number))
        self.ws.chunk("t", size=20)

        def check(acknowledged):
            assert (left := text(self.ws, "t")) in ([None] if acknowledged else [old, None])
            assert not left or self.ws.inspect("t")["chunk_count"] == LINES // 20

        return "delete", {"name": "t"}, check

    def index(self):
        self.ws.load("i", f"word {self.number}\n" * 5000)
        arguments = {"name": "i", "query": "word", "filter": "bm25", "options": {"unit": "lines"}}

        def check(_):
            assert self.ws.search(**arguments)["total"] == 5000

        return "search", arguments, check

    def map(self):
        lines = [f"{self.number} {line}" for line in tickets(400, self.number)]
        self.ws.load("tickets", "\n".join(lines))
        old, new, before = self._table(), list(map(truth, lines)), self._jobs()

        def check(acknowledged):
            assert self._table() in ([new] if acknowledged else [old, new])
            for job_id in self._jobs() - before:
                assert self.ws.job(job_id)["status"] in ("died", "completed")
                assert self.ws.job(job_id, "resume")["status"] == "completed"
                assert self._table() == new

        return "map", MAP, check

    def _table(self):
        return [row["result"] for row in self.ws.get_results("out")["results"]]

    def _jobs(self):
        return {row["job_id"] for row in self.ws.job()["jobs"]}


@pytest.mark.parametrize(
    ("kind", "kills"),
    [
        ("load", times(3, 70)),
        ("map", times(3, 70)),
        ("delete", times(3, 70)),
        ("index", times(2, 30)),
    ],
)
def test_a_kill_loses_nothing_acknowledged_and_leaves_nothing(
    ws, ollama, project, store, kind, kills
):
    ollama.window, ollama.respond = 32_768, labeller()
    dice, seen, sessions = random.Random(kind), Counter(), set()
    for number in range(0, kills * 40, 2):
        with Remote() as remote:
            sessions.add(remote.process.pid)
            # A first call, whole, so that the kill does not fall among imports. Its time is a guide.
            operation, arguments, check = getattr(Round(ws, project, number), kind)()
            remote("load", name="small", content="text")
            assert (
                remote("search", name="small", query="t.xt")["total"] == 1
            )  # It now has a worker.
            started = time.monotonic()
            assert "error" not in remote(operation, **arguments)
            seconds = time.monotonic() - started
            check(True)
            operation, arguments, check = getattr(Round(ws, project, number + 1), kind)()
            remote.send(operation, **arguments)
            time.sleep(dice.random() * seconds * dice.choice([0.25, 1]))
            reply = remote.kill()
        left = debris(store, named_texts(store))
        seen.update({"acknowledged" if reply else "cut short": 1, "left something": bool(left)})
        assert "error" not in (reply or {})
        check(bool(reply))
        ws.prune()
        assert debris(store, named_texts(store)) == []
        if seen["cut short"] >= kills and seen["left something"]:
            break
    else:
        pytest.fail(f"Too few kills fell inside a call: {seen}")
    print(kind, dict(seen))
    until(lambda: not sessions & {session for _, _, session in processes()})
    verify_store(ws.store)


def test_locks_that_no_job_claims_are_removed(ws, store):
    """As a kill leaves one between a job's last write and its end."""
    ws.load("t", "x")
    (store / "running").mkdir()
    (store / "running" / "0123456789ab").touch()
    ws.delete("t")
    assert debris(store, ()) == []


RANKED_LINES = {"filter": "bm25", "options": {"unit": "lines"}}


def work(remote, dice, me, acknowledged):
    """One call. Each text is some number of equal lines, the first word of which is that number."""
    name, count = dice.choice("ab"), dice.randrange(1, 300)
    operation, arguments = dice.choice(
        [
            ("load", {"name": name, "content": f"{count} <login>\n" * count}),
            ("load", {"name": name, "content": f"{count % 3 + 1} <login>\n" * (count % 3 + 1)}),
            ("filter", {"name": name, "output_name": dice.choice("ab"), "pattern": "login"}),
            ("delete", {"name": name}),
            ("chunk", {"name": name, "size": 1000}),
            ("get_chunk", {"name": name, "chunk_index": 0}),
            ("slice", {"name": name}),
            ("search", {"name": name, "query": "login"} | dice.choice([{}, RANKED_LINES])),
            ("store_result", {"name": "notes", "result": f"{me} {dice.random()}"}),
            ("map", MAP | {"context_name": name, "output_name": f"out {me}"}),
            ("prune", {"older_than": "1d"}),
        ]
    )
    reply = remote(operation, **arguments)
    if "error" in reply:
        races = ("no context", "has no chunks", "changed during", "was deleted while")
        assert any(race in reply["message"] for race in races), reply
    elif operation == "store_result":
        acknowledged.append(arguments["result"])
    elif operation == "search":
        assert reply["total"] == int(reply["matches"][0]["text"].split()[0])
    elif operation == "map":
        assert reply["counts"]["login"] == reply["coverage"]["total"]
    elif "text" in reply:
        lines = reply["text"].splitlines()
        assert lines == [f"{len(lines)} <login>"] * len(lines)


def test_four_processes_share_one_store(ws, ollama, store):
    ollama.respond, acknowledged = labeller(), []

    def one(me):
        with Remote() as remote:
            step = partial(work, remote, random.Random(me), me, acknowledged)
            for _ in range(times(50, 1500)):
                step()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(one, range(4)))
    assert debris(store, named_texts(store)) == []
    assert sorted(row["result"] for row in ws.get_results("notes")["results"]) == sorted(
        acknowledged
    )
    verify_store(ws.store)
