"""A real process is killed at each step of a batch, and no call is lost or made twice.

The vendor's stand-in kills it while it waits for the answer to that step, so no timing is involved.
"""

import threading
from collections import Counter

import pytest
from support.fakes import DROP
from support.tickets import ASK, LABELS, labeller, tickets, truth
from support.vendor_batches import batching

from rlm_core import Workspace
from rlm_core.jobs import batch_polling
from rlm_core.kit import batch_lifecycle
from rlm_core.store.spending import today

RECORDS = tickets(300)
MAP = ["map", ASK, "r", "out", "--labels", ",".join(LABELS), "--tier", "batch"]
# Each step, and whether the vendor has carried it out by the time of the kill.
BOTH = [("create", False), ("create", True), ("state", True), ("results", True)]
BOTH += [("delete", False), ("delete", True)]
KILLS = [(provider, *kill) for provider in ("claude", "openai") for kill in BOTH]
KILLS += [("openai", "upload", False), ("openai", "upload", True)]


@pytest.fixture
def vendor(provider, monkeypatch):
    monkeypatch.setattr(batch_polling, "_FIRST_PAUSE", 0.01)
    monkeypatch.setattr(batch_lifecycle, "_SECONDS_TO_APPEAR", 0)
    with batching(provider, monkeypatch) as server, Workspace() as ws:
        server.respond = labeller()
        ws.load("r", "\n".join(RECORDS))
        yield server


def kill_at(vendor, rlm, words, step, carried_out):
    reached, killed = threading.Event(), threading.Event()

    def intercept(name, act):
        if name != step or reached.is_set():
            return act()
        if carried_out:
            act()
        reached.set()
        killed.wait()
        return DROP

    vendor.intercept = intercept
    with rlm.start(*words) as process:
        try:
            assert reached.wait(120)
        finally:
            process.kill()
            process.wait()
            killed.set()


def check(vendor, ws, reply, calls=3):
    assert (reply["status"], reply["counts"]) == ("completed", Counter(map(truth, RECORDS)))
    assert len(vendor.prompts) == len(set(vendor.prompts)) == calls
    assert vendor.kept == []
    paid = [ws.store.calls.usage(job["job_id"]) for job in ws.job()["jobs"]]
    assert sum(usage["calls"] for usage in paid) == calls
    assert ws.runtime.spending.spent(today())[0] == pytest.approx(
        sum(usage["cost"] for usage in paid)
    )


@pytest.mark.parametrize(("provider", "step", "carried_out"), KILLS)
def test_a_kill_at_each_step(vendor, rlm, step, carried_out):
    kill_at(vendor, rlm, MAP, step, carried_out)
    with Workspace() as ws:
        (job,) = ws.job()["jobs"]
        check(vendor, ws, ws.job(job["job_id"], wait=120))
    assert len(vendor.submitted) == 1


@pytest.mark.parametrize("provider", ["claude", "openai"])
def test_the_same_command_after_a_kill_pays_nothing_again(vendor, rlm):
    kill_at(vendor, rlm, MAP, "create", True)
    with Workspace() as ws:
        check(vendor, ws, ws.map(ASK, "r", "out", LABELS, tier="batch"))
    assert len(vendor.submitted) == 1


@pytest.mark.parametrize(("provider", "carried_out"), [("claude", False), ("openai", True)])
def test_a_kill_in_a_replay_that_has_taken_the_first_rounds_values(vendor, rlm, carried_out):
    whole = vendor.respond
    vendor.respond = lambda prompt: whole(prompt).partition("\n")[2] or whole(prompt)
    with Workspace() as ws:
        job_id = ws.map(ASK, "r", "out", LABELS, tier="batch", wait=0)["job_id"]
        kill_at(vendor, rlm, ["job", job_id], "create", carried_out)
        check(vendor, ws, ws.job(job_id, wait=120), calls=6)


@pytest.mark.parametrize(("provider", "carried_out"), [("claude", False), ("openai", True)])
def test_a_kill_while_cancelling(vendor, rlm, carried_out):
    vendor.slow = True
    with Workspace() as ws:
        job_id = ws.map(ASK, "r", "out", LABELS, tier="batch", wait=0)["job_id"]
        vendor.work(1)
        kill_at(vendor, rlm, ["job", job_id, "--action", "cancel"], "cancel", carried_out)
        assert (ws.job(job_id)["status"], vendor.submitted[0].cancelled) == ("cancelled", True)
        vendor.slow = False
        check(vendor, ws, ws.job(job_id, "resume"))
