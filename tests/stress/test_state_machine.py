"""Every operation on the store, with restarts, against a model of it in plain dicts."""

import re
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from hypothesis import settings, strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from support.fakes import text_of
from support.stress import debris, named_texts, times
from support.tickets import labeller

from rlm_core import InputError, NotFoundError, Workspace

WORDS = ["red", "green", "blü"]
names, words = st.sampled_from("abc"), st.sampled_from(WORDS)
texts = st.lists(
    st.sampled_from([f"{a} {b}" for a in WORDS for b in WORDS]), min_size=1, max_size=7
)
picks = st.integers(0, 20)
some_context = precondition(lambda self: any(c.lines for c in self.contexts.values()))


@dataclass
class Context:
    """`lines` are (number in the source, text). `read` is the version of the file that it came from."""

    lines: list
    read: int | None = None
    chunks: list = field(default_factory=list)


def joined(lines):
    return "".join(f"{text}\n" for _, text in lines)


def first_word(text):
    return text.split()[0]


class Machine(RuleBasedStateMachine):
    def __init__(self, ollama):
        super().__init__()
        self.scratch = tempfile.TemporaryDirectory()
        self.store, self.file = (Path(self.scratch.name, name) for name in ("store", "file.txt"))
        self.ollama, self.ws = ollama, Workspace(self.store)
        self.contexts, self.results, self.tables, self.jobs = {}, {}, set(), {}
        self.owners = set()  # (context, question): a reply is cached while any context owns it.
        self.written, self.writes = [], 0

    def teardown(self):
        self.ws.close()
        self.scratch.cleanup()

    def pick(self, number):
        filled = sorted(name for name, context in self.contexts.items() if context.lines)
        return (name := filled[number % len(filled)]), self.contexts[name]

    @initialize(lines=texts)
    def start(self, lines):
        self.write_file(lines, "\n")
        self.load_content("a", lines)
        self.chunk(0, 2)

    @rule()
    def restart(self):
        self.ws.close()
        self.ws = Workspace(self.store)

    @rule(name=names, lines=texts)
    def load_content(self, name, lines):
        self.contexts[name] = Context(list(enumerate(lines, 1)))
        self.ws.load(name, joined(self.contexts[name].lines))

    @rule(lines=texts, end=st.sampled_from(["\n", "\r\n"]))
    def write_file(self, lines, end):
        self.written, self.writes = list(enumerate(lines, 1)), self.writes + 1
        self.file.write_text(joined(self.written), "utf-8", newline=end)

    @rule(name=names)
    def load_path(self, name):
        if not self.ws.load(name, path=self.file).get("reused"):
            self.contexts[name] = Context(self.written, self.writes)
        assert (self.contexts[name].lines, self.contexts[name].read) == (self.written, self.writes)

    @rule(name=names)
    def fail_to_load(self, name):
        with pytest.raises(NotFoundError):
            self.ws.load(name, path=self.file.with_name("missing"))

    @some_context
    @rule(pick=picks, output=names, word=words, mode=st.sampled_from(["keep", "remove"]))
    def filter(self, pick, output, word, mode):
        name, source = self.pick(pick)
        self.ws.filter(name, output, word, mode)
        kept = [line for line in source.lines if (word in line[1]) == (mode == "keep")]
        self.contexts[output] = Context(kept, source.read)

    @some_context
    @rule(pick=picks, output=names, old=words, new=words)
    def transform(self, pick, output, old, new):
        name, source = self.pick(pick)
        self.ws.transform(name, output, "replace", {"pattern": old, "replacement": new})
        lines = [(number, text.replace(old, new)) for number, text in source.lines]
        self.contexts[output] = Context(lines, source.read)

    @some_context
    @rule(pick=picks, size=st.integers(1, 4))
    def chunk(self, pick, size):
        name, context = self.pick(pick)
        context.chunks = [
            joined(context.lines[at : at + size]) for at in range(0, len(context.lines), size)
        ]
        assert self.ws.chunk(name, size=size)["chunk_count"] == len(context.chunks)

    @some_context
    @rule(pick=picks, word=words, how=st.sampled_from(["regex", "substring", "bm25"]))
    def search(self, pick, word, how):
        name, context = self.pick(pick)
        reply = self.ws.search(
            name, word, filter=how, options={"unit": "lines"} if how == "bm25" else None
        )
        found = sorted((match["line"], match["text"]) for match in reply["matches"])
        assert found == [line for line in context.lines if re.search(word, line[1])]
        assert ("stale" in reply) == (context.read not in (None, self.writes))

    @some_context
    @rule(pick=picks, start=picks, more=st.integers(0, 3))
    def slice(self, pick, start, more):
        name, context = self.pick(pick)
        start %= len(context.lines)
        assert self.ws.slice(name, start + 1, start + 1 + more)["text"] == joined(
            context.lines[start : start + 1 + more]
        )

    @rule(name=names, result=words)
    def store_result(self, name, result):
        if name in self.tables:
            with pytest.raises(InputError):
                self.ws.store_result(name, result)
        else:
            self.ws.store_result(name, result)
            self.results.setdefault(name, []).append(result)

    @precondition(lambda self: any(c.chunks for c in self.contexts.values()))
    @rule(pick=picks, query=st.sampled_from("pq"))
    def sub_query_batch(self, pick, query):
        chunked = sorted(name for name, context in self.contexts.items() if context.chunks)
        context = self.contexts[name := chunked[pick % len(chunked)]]
        self.ollama.respond = text_of
        reply = self.paid_once(
            name,
            {(query, chunk) for chunk in context.chunks},
            lambda: self.ws.sub_query_batch(query, name),
            len,
        )
        assert [row["response"] for row in reply["results"]] == [
            chunk.strip() for chunk in context.chunks
        ]

    @some_context
    @rule(pick=picks, output=names)
    def map(self, pick, output):
        name, context = self.pick(pick)
        self.ollama.respond = labeller(first_word)

        def call():
            return self.ws.map("Which colour?", name, output, WORDS, unit="lines")

        def records(prompts):
            return sum(text_of(prompt).count("\n") + 1 for prompt in prompts)

        if output in self.results.keys() - self.tables:
            with pytest.raises(InputError):
                call()
            return
        self.paid_once(name, {("map", text) for _, text in context.lines}, call, records)
        self.results[output] = [first_word(text) for _, text in context.lines]
        self.tables.add(output)

    def paid_once(self, name, questions, call, count):
        self.ollama.prompts.clear()
        reply = call()
        assert count(self.ollama.prompts) == len(questions - {known for _, known in self.owners})
        self.owners |= {(name, question) for question in questions}
        self.jobs[reply["job_id"]] = name, reply
        return reply

    @precondition(lambda self: self.jobs)
    @rule(pick=picks, action=st.sampled_from(["status", "resume", "cancel", "delete"]))
    def job(self, pick, action):
        job_id = list(self.jobs)[pick % len(self.jobs)]
        reply = self.ws.job(job_id, action)
        if action == "delete":
            del self.jobs[job_id]
        else:
            assert reply == self.jobs[job_id][1]

    @rule(name=names, results=st.booleans())
    def delete(self, name, results):
        if name not in self.contexts and not (results and name in self.results):
            with pytest.raises((NotFoundError, InputError)):
                self.ws.delete(name, results)
            return
        self.ws.delete(name, results)
        self.forget(name, results)

    def forget(self, name, results):
        self.contexts.pop(name, None)
        self.jobs = {job_id: job for job_id, job in self.jobs.items() if job[0] != name}
        self.owners = {pair for pair in self.owners if pair[0] != name}
        if results:
            self.results.pop(name, None)
            self.tables.discard(name)

    @rule(everything=st.sampled_from([False, False, True]))
    def prune(self, everything):
        time.sleep(0.02 * everything)
        self.ws.prune("0.001s" if everything else "1d")
        for name in "abc" * everything:
            self.forget(name, results=True)

    @invariant()
    def agrees(self):
        ws = self.ws
        assert [row["name"] for row in ws.list()["contexts"]] == sorted(self.contexts)
        for name, context in self.contexts.items():
            seen = ws.inspect(name)
            assert (seen["preview"], seen["lines"]) == (joined(context.lines), len(context.lines))
            assert [ws.get_chunk(name, n) for n in range(seen["chunk_count"])] == context.chunks
        for name in "abc":
            assert [row["result"] for row in ws.get_results(name)["results"]] == self.results.get(
                name, []
            )
        assert {row["job_id"] for row in ws.job()["jobs"]} == self.jobs.keys()

    @invariant()
    def keeps_nothing_else(self):
        ((replies,),) = self.ws.runtime.store._catalog.query("SELECT count(*) FROM replies")
        assert self.owners or not replies
        assert debris(self.store, named_texts(self.store)) == []


def test_the_store_agrees_with_its_model(ollama):
    counts = settings(max_examples=times(8, 200), stateful_step_count=40)
    run_state_machine_as_test(lambda: Machine(ollama), settings=counts)
