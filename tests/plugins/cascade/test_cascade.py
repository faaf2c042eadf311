import asyncio
import random
import subprocess
import sys
from dataclasses import dataclass, field
from math import comb

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from rlm_core import BudgetError, Labelling, SetupError
from rlm_plugin_cascade import cascade, rlm_labellers
from rlm_plugin_cascade.audit import audit_risk, draw, error_bound
from rlm_plugin_cascade.calibration import Calibration

TOPICS = ["billing", "delivery", "login"]


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with threadpool_limits(1):
        yield


@dataclass
class Job:
    """Texts, and a model that gives `truth[i]`; None is a failure."""

    texts: list
    truth: list
    weights: list = None
    labels: list = field(default_factory=lambda: TOPICS)
    embed: object = None

    def __post_init__(self):
        self.weights = self.weights or [1] * len(self.texts)

    async def arun(self, accuracy=0.95, seed=0):
        self.rounds = []

        async def ask(indices):
            self.rounds.append(list(indices))
            return [self.truth[index] for index in indices]

        guesses = await cascade(
            Labelling(self.texts, self.weights, self.labels, accuracy, seed, ask, self.embed)
        )
        self.asked = [index for indices in self.rounds for index in indices]
        assert sorted([*self.asked, *guesses.labels]) == list(range(len(self.texts)))
        assert all(self.rounds)
        assert len(self.rounds) <= 38
        return guesses

    def run(self, **options):
        return asyncio.run(self.arun(**options))

    def agreement(self, guesses):
        agreed = sum(
            weight
            for index, (label, weight) in enumerate(zip(self.truth, self.weights, strict=True))
            if label is not None and guesses.labels.get(index, label) == label
        )
        return agreed / sum(self.weights)


def tickets(count=2000, noise=0.0, failing=0.0):
    """One word of each ticket tells its topic. The share `noise` is labelled at random."""
    dice = random.Random(1)
    texts, truth = [], []
    for number in range(count):
        topic = dice.choice(TOPICS)
        texts.append(f"ticket {number} w{dice.randrange(50)} {topic}{dice.randrange(20)}")
        label = dice.choice(TOPICS) if dice.random() < noise else topic
        truth.append(None if dice.random() < failing else label)
    return Job(texts, truth)


def told_only_by_meaning(noise=0.0, blur=0.2):
    """Texts with no word in common, and vectors that lie around their topic's."""
    job, dice = tickets(noise=noise), np.random.default_rng(0)
    topics = [[topic in text for topic in TOPICS] + [3] * 5 for text in job.texts]
    job.texts = [dice.bytes(6).hex() for _ in topics]
    vectors = dict(zip(job.texts, dice.normal(topics, blur), strict=True))

    async def embed(texts):
        return [vectors[text] / np.linalg.norm(vectors[text]) for text in texts]

    job.embed = embed
    return job


def test_embeddings_teach_what_words_cannot():
    async def no_model(_):
        raise SetupError("There is no model.")

    job = told_only_by_meaning()
    guesses = job.run()
    assert len(job.asked) <= 500
    assert job.run() == guesses
    job.embed = no_model
    assert job.run().labels == {}


def test_the_guarantee_holds_with_embeddings():
    job = told_only_by_meaning(noise=0.03, blur=0.3)
    for seed in range(8):
        guesses = job.run(seed=seed)
        assert guesses.labels
        assert job.agreement(guesses) >= guesses.agreement >= 0.95


def test_embeddings_that_are_all_the_same_do_no_harm():
    async def embed(texts):
        return [[0.6, 0.8]] * len(texts)

    job = tickets()
    job.embed = embed
    assert job.agreement(job.run()) >= 0.95
    assert len(job.asked) <= 700


def test_the_hook_declares_the_cascade_without_heavy_imports():
    assert rlm_labellers() == {"cascade": cascade}
    code = "import sys, rlm_plugin_cascade; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_learnable_labels_are_mostly_guessed_after_a_final_audit():
    job = tickets()
    guesses = job.run()
    assert len(job.asked) <= 500
    assert 0.95 <= guesses.agreement <= job.agreement(guesses)
    assert guesses.audited == len(job.rounds[-1]) > 0


@pytest.mark.parametrize(
    ("job", "accuracy"),
    [
        (tickets(noise=1), 0.95),
        (tickets(noise=1), 0.6),
        (tickets(150), 0.95),
        (tickets(1), 0.95),
        (tickets(0), 0.95),
        (tickets(), 0.9995),
        (tickets(), 1.0),
    ],
    ids=["random", "random, low target", "few", "one", "none", "near 1", "1"],
)
def test_everything_is_asked_when_guessing_cannot_pay(job, accuracy):
    guesses = job.run(accuracy=accuracy)
    assert (guesses.labels, guesses.agreement, guesses.audited) == ({}, 1, 0)


def test_agreement_is_by_weight():
    job = tickets()
    for index in range(0, 2000, 100):
        job.weights[index] = 10**6
        job.truth[index] = TOPICS[TOPICS.index(job.truth[index]) - 1]
    for seed in range(5):
        guesses = job.run(seed=seed)
        assert guesses.labels
        assert job.agreement(guesses) >= guesses.agreement >= 0.95


def test_failures_count_as_disagreements():
    job = tickets(failing=0.01)
    guesses = job.run()
    assert guesses.labels
    assert 0.95 <= guesses.agreement <= job.agreement(guesses) < 1


@pytest.mark.parametrize("failing", [0.1, 1])
def test_too_many_failures_leave_no_guesses(failing):
    job = tickets(failing=failing)
    guesses = job.run()
    assert guesses.labels == {}
    assert guesses.agreement == job.agreement(guesses) < 0.95


def test_an_error_from_ask_reaches_the_caller():
    async def ask(indices):
        raise BudgetError("spent")

    job = tickets()
    with pytest.raises(BudgetError):
        asyncio.run(cascade(Labelling(job.texts, job.weights, TOPICS, 0.95, 0, ask)))


def test_a_seed_fixes_the_run_even_beside_other_jobs():
    jobs = [tickets(noise=0.03) for _ in range(4)]
    alone = jobs[0].run(seed=7)

    async def together():
        return await asyncio.gather(
            jobs[1].arun(seed=7), jobs[2].arun(seed=7), jobs[3].arun(seed=8)
        )

    first, second, other = asyncio.run(together())
    assert alone == first == second != other
    assert jobs[0].rounds == jobs[1].rounds == jobs[2].rounds


@pytest.mark.parametrize(
    "write",
    [
        lambda number, topic: (
            chr(0x4E00 + number) + "請求配送登録"[2 * topic : 2 * topic + 2] + "です"
        ),
        lambda number, topic: "💳📦🔑"[topic] + f"{number:b}".replace("0", "!").replace("1", "?"),
        lambda number, topic: f"{number} {'x' * 5000} {TOPICS[topic]}",
    ],
    ids=["no spaces", "no words", "long"],
)
def test_other_kinds_of_text_are_learned(write):
    job = Job([write(n, n % 3) for n in range(1000)], [TOPICS[n % 3] for n in range(1000)])
    guesses = job.run()
    assert len(guesses.labels) >= 400
    assert job.agreement(guesses) >= 0.95


def test_a_model_that_gives_one_label_is_guessed():
    assert set(Job(tickets().texts, ["login"] * 2000).run().labels.values()) == {"login"}


def test_a_label_late_in_sorted_input_is_found():
    texts = [f"{'login' if n >= 1850 else 'billing'} {n}" for n in range(2000)]
    job = Job(texts, [text.split()[0] for text in texts])
    assert job.agreement(job.run()) == 1


def test_seeded_runs_meet_the_target():
    job = tickets(1500, noise=0.04)
    runs = [job.run(seed=seed) for seed in range(20)]
    assert sum(bool(guesses.labels) for guesses in runs) >= 15
    assert sum(job.agreement(guesses) >= 0.95 for guesses in runs) >= 19


def test_the_audit_holds_when_the_forecast_is_far_too_hopeful(monkeypatch):
    monkeypatch.setattr(Calibration, "chances", lambda self, margins: np.zeros(len(margins)))
    job = tickets(1200, noise=0.11)
    assert sum(job.agreement(job.run(seed=seed)) >= 0.95 for seed in range(20)) >= 19


@pytest.mark.parametrize(("records", "drawn"), [(60, 20), (200, 50), (30, 30)])
def test_the_bound_is_exact(records, drawn):
    def at_most(wrong, total):
        ways = sum(comb(total, k) * comb(records - total, drawn - k) for k in range(wrong + 1))
        return ways / comb(records, drawn)

    for wrong in range(drawn + 1):
        plausible = [total for total in range(records + 1) if at_most(wrong, total) > 0.035]
        assert error_bound(records, drawn, wrong, 0.035) == max(plausible)


def test_audits_share_the_risk():
    assert sum(map(audit_risk, range(20))) <= 0.05


def test_records_are_drawn_by_weight_without_replacement():
    drawn = draw(np.array([1, 5, 2]), 8, np.random.default_rng(0))
    assert np.bincount(drawn).tolist() == [1, 5, 2]
