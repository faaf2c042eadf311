"""Users' patterns mean the same in every component, and stop when the call is cancelled."""

import gzip
import itertools
import re
import threading
from contextlib import contextmanager
from unittest.mock import patch

import psutil
import pytest

from rlm_core import Cancellation, Corpus, InputError, StoppedError, check_cancelled
from rlm_plugin_filters import rlm_filters

USES = {
    "search": lambda ws, p: ws.search("t", p),
    "extract": lambda ws, p: ws.transform("t", "out", "extract", {"pattern": p}),
    "sort": lambda ws, p: ws.transform("t", "out", "sort", {"key": p}),
    "chunk": lambda ws, p: ws.chunk("t", "regex", options={"pattern": p}),
}


@contextmanager
def cancelled_at(module, checks=0):
    """Cancel the call once a module has checked for that so many times."""
    cancellation, count = Cancellation(), itertools.count()

    def check():
        if next(count) == checks:
            cancellation.cancel(StoppedError("The call was cancelled."))
        check_cancelled()

    with (
        patch(f"{module}.check_cancelled", check),
        cancellation.active(),
        pytest.raises(StoppedError),
    ):
        yield


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize(
    ("pattern", "message"), [(r"\p{L}", "not a valid"), ("[[:digit:]]", "POSIX")]
)
def test_every_component_refuses_the_same_patterns(ws, use, pattern, message):
    ws.load("t", "a1\n")
    with pytest.raises(InputError, match=message):
        USES[use](ws, pattern)


@pytest.mark.parametrize("body", ["(?:ab?c)", "(ab?c)", "(?:ab+c|d)", "(?:(?:ab?c)++d)"])
@pytest.mark.parametrize("repeat", ["*+", "?+", "{0,3}+"])
def test_a_possessive_group_gives_back_a_try_that_fails(ws, body, repeat):
    pattern, lines = f"^{body}{repeat}ab$", ["ab", "abcab", "acab", "abcdab", "aab", "abab"]
    atomic = re.compile(f"^(?>{body}){repeat}ab$")
    expected = [line for line in lines if atomic.search(line)]
    ws.load("t", "\n".join(lines))
    assert [match["text"] for match in ws.search("t", pattern)["matches"]] == expected
    USES["extract"](ws, pattern)
    assert ws.slice("out")["text"].split() == expected
    assert USES["chunk"](ws, pattern)["chunk_count"] == len(expected)


@pytest.mark.parametrize("use", USES)
def test_cancelling_ends_the_worker(ws, use):
    def workers():
        children = psutil.Process().children()
        return {child for child in children if "worker_process" in " ".join(child.cmdline())}

    ws.load("t", "a" * 80 + "!")
    USES[use](ws, "(a)")
    before = workers()
    cancellation = Cancellation()
    threading.Timer(0.3, cancellation.cancel, [StoppedError("The call was cancelled.")]).start()
    with cancellation.active(), pytest.raises(StoppedError):
        USES[use](ws, r"^(a+)+(?!!|a)")
    assert workers() < before
    assert ws.search("t", "a")["total"] == 1


def test_cancelling_leaves_no_part_of_a_ranked_index(ws, tmp_path):
    ws.load("t", "some words\n" * 20_000)
    with cancelled_at(rlm_filters.__module__ + ".word_index", 2):
        ws.search("t", "words", filter="bm25")
    assert list(tmp_path.rglob("texts/*/text"))
    assert not [*tmp_path.rglob("index-*"), *tmp_path.rglob("scratch-*")]
    assert ws.search("t", "words", filter="bm25", options={"unit": "lines"})["total"] == 20_000


@pytest.mark.parametrize(("name", "module"), [("a.html", "html_text"), ("a.txt.gz", "streams")])
def test_a_cancelled_loader_stops_the_load(ws, project, name, module):
    page = b"<p>Some words</p>"
    (project / name).write_bytes(gzip.compress(page) if name.endswith(".gz") else page)
    (project / "b.txt").write_text("plain")
    with cancelled_at(f"rlm_plugin_documents.{module}"):
        ws.load("t", path=".")


def test_text_that_is_not_stored_is_searched():
    (hits,) = rlm_filters()["regex"](Corpus.of("a\nb\n"), "b")
    assert list(hits.offsets) == [3]
