"""The provider `dask`, on a real scheduler and real worker processes, all on loopback."""

import json
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack

import psutil
import pytest
from support.dask_cluster import Cluster, Node, Site, echo
from support.fakes import DROP, HANG, Raw, filler, text_of
from support.interfaces import until

from rlm_core import (
    BudgetError,
    ConsentError,
    InputError,
    NoModelError,
    ProviderError,
    Workspace,
)

pytest.importorskip("distributed")

LABELS = ["even", "odd"]


def parity(prompt):
    rows = (line.split(" ", 1) for line in text_of(prompt).split("\n"))
    return "\n".join(f"{name} {LABELS[int(text.split()[1][:-1]) % 2]}" for name, text in rows)


@pytest.fixture(scope="module")
def processes(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def cluster(processes, monkeypatch):
    processes.mend()
    monkeypatch.setenv("RLM_DASK_SCHEDULER", processes.address)
    return processes


@pytest.fixture
def lines(ws):
    ws.load("t", filler(40))
    ws.chunk("t", size=1)
    return filler(40).splitlines()


def batch(ws, **how):
    return ws.sub_query_batch("q", "t", **{"provider": "dask"} | how)


def responses(reply):
    return [row["response"] for row in reply["results"]]


def trace(ws, reply):
    return [call["outcome"] for call in ws.job(reply["job_id"], "trace")["calls"]]


def connections(site):
    """How many connections the worker has open to its Ollama."""
    found = psutil.Process(site.node.process.pid).net_connections()
    return sum(c.raddr[1:] == (site.ollama.server_port,) for c in found)


def test_calls_are_spread_and_share_the_cache_with_a_local_run(ws, cluster, lines, ollama, mcp):
    reply = mcp("sub_query_batch", query="q", context_name="t", provider="dask")
    assert (responses(reply), reply["provider"], reply["model"]) == (lines, "dask", "gemma3:4b")
    assert sum(cluster.calls) == reply["usage"]["calls"] == 40
    assert min(cluster.calls) >= 10
    local = batch(ws, provider="ollama")
    assert (local["results"], local["usage"]["cache_hits"]) == (reply["results"], 40)
    assert ollama.prompts == []
    for node in (cluster.scheduler, *(site.node for site in cluster.sites)):
        assert "nothing of note" not in node.log.read_text("utf-8", "replace")
        assert not list(node.home.rglob("*rlm*"))
        sockets = psutil.Process(node.process.pid).net_connections()
        assert {s.laddr.ip for s in sockets} == {"127.0.0.1"}


@pytest.mark.parametrize(("concurrency", "at_once"), [(None, 4), (40, 40)])
def test_calls_at_once_follow_the_cluster_and_need_no_threads(
    ws, cluster, lines, concurrency, at_once
):
    together = threading.Barrier(at_once, timeout=30)
    cluster.respond(lambda prompt: (together.wait(), echo(prompt))[1])
    reply = batch(ws, chunk_indices=list(range(at_once)), concurrency=concurrency)
    assert (responses(reply), cluster.calls) == (lines[:at_once], [at_once // 2] * 2)


def test_the_budget_and_the_quote_hold(ws, cluster, lines):
    assert batch(ws, dry_run=True)["calls"] == 40
    with pytest.raises(BudgetError):
        batch(ws, budget={"calls": 10})
    assert cluster.calls == [0, 0]


def test_each_worker_uses_its_own_key_and_never_gives_it_away(ws, cluster, lines, monkeypatch):
    monkeypatch.setenv("RLM_DASK_PROVIDER", "openai")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-the-users-own-key")
    assert responses(batch(ws)) == lines
    for site in cluster.sites:
        assert site.openai.prompts
        assert {h["authorization"] for h in site.openai.headers} == {f"Bearer {site.key}"}
        site.openai.script(site.openai.fatal(f"{site.key} is revoked"))
    with pytest.raises(ProviderError, match=r"Dask worker tcp:.*\[key\] is revoked"):
        ws.sub_query("another", "t", 0, provider="dask")


def test_errors_keep_their_kind_and_their_pause(ws, cluster, lines):
    cluster.respond(lambda _: Raw(429, {"error": "later"}, {"retry-after": 3600}))
    reply = batch(ws, chunk_indices=[0])
    assert (trace(ws, reply), list(cluster.calls)) == (["rate_limited"] * 2, [1, 1])


def test_a_worker_whose_server_is_down_rests(ws, cluster, lines):
    cluster.sites[0].ollama.script(DROP)
    assert responses(batch(ws)) == lines
    assert cluster.calls[0] < 20


def test_a_worker_without_the_model_joins_in_once_it_has_it(ws, cluster, lines, caplog):
    one, two = (site.ollama for site in cluster.sites)
    models, two.models = two.models, []

    def respond(prompt):
        two.models = models
        time.sleep(0 if two.prompts else 0.3)
        return echo(prompt)

    one.respond = respond
    assert responses(batch(ws)) == lines
    assert two.prompts
    assert "left out for now" in caplog.text


@pytest.mark.parametrize("change", [{"digest": "def"}, {"name": "gemma3:12b"}])
def test_workers_must_agree_on_the_model(ws, cluster, lines, change):
    cluster.sites[1].ollama.models[0] |= change
    with pytest.raises(InputError, match=r"Dask worker .* has .* answers would differ"):
        batch(ws)
    assert cluster.calls == [0, 0]


def test_it_is_used_only_when_named(ws, cluster, lines, monkeypatch):
    with Workspace(allow_network=True) as willing, pytest.raises(NoModelError):
        batch(willing, provider="auto")
    with Workspace(allow_network=False) as wary, pytest.raises(ConsentError):
        batch(wary)
    assert cluster.calls == [0, 0]
    with Workspace(provider="dask") as chosen:
        assert responses(batch(chosen, provider="auto", chunk_indices=[0])) == lines[:1]


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ('provider = "dask"', InputError, "RLM_DASK_PROVIDER"),
        (
            'provider = "openai"\nallow_network = false\nproviders.openai.local = false',
            ConsentError,
            "Nothing was sent",
        ),
    ],
)
def test_a_workers_own_settings_apply(ws, cluster, lines, settings, error, message):
    with ExitStack() as stack:
        for site in cluster.sites:
            folder = "Library/Application Support" if sys.platform == "darwin" else ".config"
            (path := site.home / folder / "rlm" / "config.toml").parent.mkdir(parents=True)
            path.write_text(settings)
            stack.callback(path.parent.rmdir)
            stack.callback(path.unlink)
        with pytest.raises(error, match=message):
            batch(ws)


@pytest.mark.parametrize("how", ["cancel", "kill"])
def test_stopping_a_job_stops_its_calls(ws, cluster, lines, rlm, how):
    cluster.respond(lambda _: HANG)
    with rlm.start("sub-query-batch", "q", "t", "--provider", "dask") as process:
        until(lambda: cluster.calls == [2, 2])
        before = [connections(site) for site in cluster.sites]
        process.kill() if how == "kill" else ws.job(ws.job()["jobs"][0]["job_id"], "cancel")
        process.communicate()
    for site, count in zip(cluster.sites, before, strict=True):
        until(lambda site=site, count=count: connections(site) <= count - 2)
    assert cluster.calls == [2, 2]


def test_a_worker_without_rlm_is_named(ws, cluster, lines, tmp_path):
    (tmp_path / "rlm_core.py").write_text("raise ModuleNotFoundError('No module named rlm_core')")
    with Site(tmp_path / "bare") as bare:
        bare.start(cluster.address, PYTHONPATH=str(tmp_path))
        with pytest.raises(InputError, match=f"{bare.joined()}: It cannot run rlm.*Install"):
            batch(ws)
    assert cluster.calls == [0, 0]


@pytest.mark.parametrize("operation", ["batch", "map"])
def test_a_killed_worker_changes_no_result(ws, cluster, lines, ollama, operation):
    def run(provider):
        if operation == "batch":
            reply = batch(ws, provider=provider, refresh=True)
            return reply, reply["results"]
        reply = ws.map("Even or odd?", "many", provider, LABELS, provider=provider, refresh=True)
        rows = ws.reduce(provider, sql="select line, value from results order by line")
        return reply, (reply["counts"], {**rows, "name": None})

    def fatal(prompt):
        if len(victim.ollama.prompts) < 3:
            return respond(prompt)
        victim.node.process.kill()
        return DROP

    ws.load("many", filler(2000))
    respond = ollama.respond = echo if operation == "batch" else parity
    cluster.respond(respond)
    victim = cluster.sites[0]
    victim.ollama.respond = fatal
    (local, expected), (reply, found) = run("ollama"), run("dask")
    assert victim.node.process.wait(30) != 0
    assert (reply["status"], reply["coverage"], found) == ("completed", local["coverage"], expected)
    lost = trace(ws, reply).count("answer_lost")
    assert local["usage"]["calls"] < sum(cluster.calls) <= reply["usage"]["calls"]
    assert reply["usage"]["calls"] == local["usage"]["calls"] + lost


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGSTOP")
def test_dask_does_not_repeat_a_call_on_a_restarted_worker(ws, cluster, lines, rlm):
    """The job is paused, so Dask hands the old tasks to the successor before rlm can drop them."""
    victim, port = cluster.sites[0], cluster.sites[0].joined().rpartition(":")[2]
    victim.ollama.script(HANG)
    words = ["sub-query-batch", "q", "t", "--provider", "dask", "--concurrency", "2", "--json"]
    with rlm.start(*words) as process:
        until(lambda: victim.ollama.prompts)
        process.send_signal(signal.SIGSTOP)
        try:
            victim.kill()
            victim.ollama.respond, before = echo, cluster.calls[0]
            victim.start(cluster.address, "--worker-port", port)
            victim.joined()
            time.sleep(1.5)
            assert cluster.calls[0] == before
        finally:
            process.send_signal(signal.SIGCONT)
        reply = json.loads(process.communicate()[0])
    assert responses(reply) == lines
    assert 40 < sum(cluster.calls) <= reply["usage"]["calls"]


def test_losing_the_cluster_stops_the_job_and_keeps_its_work(ws, cluster, lines, monkeypatch):
    def fatal(prompt):
        if sum(cluster.calls) < 10:
            return echo(prompt)
        cluster.scheduler.process.kill()
        return HANG

    monkeypatch.setenv("RLM_DASK_PATIENCE", "1")
    cluster.respond(fatal)
    reply = batch(ws)
    cluster.scheduler.kill()
    assert reply["status"] == "partial"
    assert "no longer answers" in json.dumps(reply)
    assert 0 < reply["successful"] < sum(cluster.calls) <= reply["usage"]["calls"]


def test_a_cluster_without_workers(ws, lines, tmp_path, monkeypatch):
    scheduler = Node(tmp_path / "scheduler", "scheduler", "--port", "0")
    try:
        monkeypatch.setenv("RLM_DASK_SCHEDULER", scheduler.says("Scheduler at:"))
        monkeypatch.setenv("RLM_DASK_PATIENCE", "1")
        with pytest.raises(NoModelError, match="has no worker"):
            batch(ws)
    finally:
        scheduler.kill()


def test_no_scheduler(ws, lines, closed_url, monkeypatch):
    monkeypatch.setenv("RLM_DASK_PATIENCE", "0.2")
    with pytest.raises(InputError, match="Set RLM_DASK_SCHEDULER"):
        batch(ws)
    for address in (closed_url.replace("http", "tcp"), closed_url):
        monkeypatch.setenv("RLM_DASK_SCHEDULER", address)
        with pytest.raises(NoModelError, match="No Dask scheduler answers"):
            batch(ws)


def test_loading_the_plugin_does_not_import_dask():
    code = "import sys, rlm_plugin_dask as p; p.Dask(); print({'dask', 'distributed'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
