"""Shortcuts to a document, to its chunks, and to a question put to each chunk."""

from hypothesis import strategies as st
from support.fakes import filler

from rlm_core import Corpus

NAMES = st.sampled_from(["text", "a.csv", "a.tsv", "a.json", "a.jsonl", "a.log", "a.md", "a.py"])


def document(text, name="text"):
    return next(Corpus.of(text, name).documents())


def chunks_of(ws, text, strategy, size=None, **options):
    ws.load("t", text)
    count = ws.chunk("t", strategy, size, options)["chunk_count"]
    return [ws.get_chunk("t", index) for index in range(count)]


def batch(ws, chunks, **arguments):
    ws.load("t", filler(chunks))
    ws.chunk("t", size=1)
    return ws.sub_query_batch("q", "t", **arguments)
