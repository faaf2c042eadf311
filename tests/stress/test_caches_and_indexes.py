"""Each workload under kills, cancellation, a full disk, several processes, and ten times its size."""

import random
import re
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.embeddings import FakeEmbeddings
from support.interfaces import until
from support.reviews import Reviewer
from support.stress import FULL, Remote, debris, named_texts, processes, small_disk, times
from support.workloads import workloads

from rlm_core import verify_store

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="looks for workers in /proc")

# The other process has restored the version, or refreshed the text that a provider was to embed.
RACES = re.compile(r"no previous version|no context 'output.replaced|while it was being embedded")
SEARCHES = [{}, {"filter": "symbol"}, {"filter": "bm25", "options": {"unit": "lines"}}]


@pytest.fixture(autouse=True)
def server(monkeypatch):
    with FakeEmbeddings() as fake:
        fake.window, fake.respond = 32_768, Reviewer()
        monkeypatch.setenv("OLLAMA_URL", fake.url)
        monkeypatch.setenv("RLM_EMBEDDING_PROVIDER", "ollama")
        monkeypatch.setenv("RLM_EMBEDDING_MODEL", "embedder")
        yield fake


@pytest.fixture(params=workloads())
def workload(request):
    return workloads()[request.param]


def succeed(call, workload, arguments, count):
    reply = call(workload.operation, **arguments)
    assert not reply.keys() & {"error", "failure", "stale"}, reply
    assert workload.outcome(call, reply) == count


def test_kills_and_cancellations(workload, ws, store):
    dice, seen, sessions, size = random.Random(0), Counter(), set(), workload.size // 50
    seconds = 0  # How long the last call took, as a guide to when to stop the next.
    with Remote() as other:
        for version in range(0, times(3, 150), 3):
            with Remote() as remote:
                sessions.add(remote.process.pid)
                # A whole call comes first, so that no stop falls among imports.
                succeed(remote, workload, *workload.prepare(other, version, size))

                arguments, count = workload.prepare(other, version + 1, size)
                before, after = workload.stored(other), seconds * dice.random()
                reply = remote("cancel", after=after, call=[workload.operation, arguments])
                started = time.monotonic()
                if "error" in reply:
                    assert (reply["error"], workload.stored(other)) == ("stopped", before), reply
                    seen["cancelled"] += 1
                    succeed(remote, workload, arguments, count)
                else:
                    assert workload.outcome(other, reply) == count
                seconds = time.monotonic() - started if "error" in reply else after

                arguments, count = workload.prepare(other, version + dice.choice([2, 300]), size)
                before = workload.stored(other)
                remote.send(workload.operation, **arguments)
                time.sleep(seconds * dice.random())
                seen["killed"] += remote.kill() is None
            stored = workload.stored(other)
            assert stored in (before, count)
            if stored == before:
                succeed(other, workload, arguments, count)
            if min(seen["killed"], seen["cancelled"]) >= 10:
                break
    until(lambda: not sessions & {session for _, _, session in processes()})
    ws.prune()
    assert debris(store, named_texts(store)) == []
    verify_store(ws.store)
    print(dict(seen))


def test_a_full_disk(workload, tmp_path, monkeypatch):
    size, failures = workload.size // 80, 0
    with small_disk(tmp_path, monkeypatch) as disk:
        for version in (0, 1):  # From nothing, and then from the earlier version's caches.
            arguments, count = workload.prepare(disk.call, version, size)
            before = workload.stored(disk.call)
            for free in (0, *(round(30_000 * times(4, 1.3) ** n) for n in range(times(5, 24)))):
                disk.leave(free)
                reply = disk.call(workload.operation, **arguments)
                disk.empty()
                if not reply.keys() & {"error", "failure", "stale"}:
                    assert workload.outcome(disk.call, reply) == count
                    break
                failures += 1
                if "stale" not in reply:
                    assert reply.get("failure", reply)["error"] == "store_error", reply
                    assert workload.stored(disk.call) == before
                before = workload.stored(disk.call)
            else:
                succeed(disk.call, workload, arguments, count)
        disk.call("close")
        disk.call("prune")
        assert [path for path in debris(disk.store, ()) if "-" in path] == []
    print({"failures": failures})


def test_processes_that_share_caches_while_the_files_change(workload, store):
    """A file is replaced whole, so each reply must be that of some version."""
    size, rounds = workload.size // 100, times(2, 20)
    if "{}" in workload.file:
        workload.file = workload.file.format(0)
    with Remote() as first, Remote() as second, ThreadPoolExecutor(2) as pool:
        arguments, count = workload.prepare(first, 0, size)
        counts = {count}

        def work(remote):
            reply = remote(workload.operation, **arguments)
            return reply["message"] if "error" in reply else workload.outcome(remote, reply)

        for version in range(1, 2 * rounds, 2):
            running = [pool.submit(work, remote) for remote in (first, second)]
            counts.add(workload.write(version, size, append=False))
            outcomes = [each.result() for each in running]
            for outcome in outcomes:
                assert outcome in counts if isinstance(outcome, int) else RACES.search(outcome)
            arguments, count = workload.prepare(first, version + 1, size, append=False)
            counts.add(count)
        succeed(second, workload, arguments, count)
        for remote in (first, second):
            remote("close")
        first("prune")
    assert debris(store, named_texts(store)) == []


def test_processes_that_evict_each_others_copies(project, store, monkeypatch):
    monkeypatch.setenv("RLM_CACHE_BYTES", "1")
    for count in (1000, 2000, 3000):
        (project / f"{count}.py").write_text("def f(): return otter()\n" * count)

    def work(me):
        dice = random.Random(me)
        with Remote() as remote:
            for _ in range(times(10, 300)):
                count, how = dice.choice([1000, 2000, 3000]), dice.choice(SEARCHES)
                reply = remote("search", path=f"{count}.py", query="otter", limit=1, **how)
                assert reply.get("total") == count, reply
            remote("close")

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))
    assert debris(store, named_texts(store)) == []


def test_a_table_of_results_that_is_replaced_is_never_read_mixed(ws):
    def replace(count):
        ws.store.results.replace("out", [(count, {})] * count, {})

    def read():
        query = "SELECT count(*) AS n, min(value) AS least, max(value) AS most FROM out"
        replies = [remote("sql", query=query) for _ in range(times(5, 150))]
        remote("close")
        return replies

    replace(2000)
    with Remote() as remote, ThreadPoolExecutor(1) as pool:
        reading, dice = pool.submit(read), random.Random(0)
        while not reading.done():
            replace(dice.randrange(2000, 4000))
            time.sleep(dice.random() / 10)
    for reply in reading.result():
        assert (
            "changed during" in reply.get("message", "") or len({*reply["rows"][0].values()}) == 1
        )


@pytest.mark.skipif(not FULL, reason="takes minutes")
def test_ten_times_the_usual_size(workload, project):
    with Remote() as remote:
        for version in (0, 1):
            succeed(remote, workload, *workload.prepare(remote, version, workload.size * 8))
        print({"bytes": sum(path.stat().st_size for path in project.glob("input/*"))})
        remote("prune", older_than="0s")
    for path in project.glob("input/*"):
        path.unlink()
