from support.source_files import SOURCES

from rlm_core.kit.contracts import chunkers


def test_workers_make_the_same_chunks(ws, project, monkeypatch):
    for name, (text, *_) in SOURCES.items():
        (project / name).write_text(text * 8 + "é", "utf-8")
    (project / "b.md").write_text("# A heading\n\nSome words.\n" * 50)
    ws.load("t", path=".")

    def chunks():
        count = ws.chunk("t", strategy="auto", size=200)["chunk_count"]
        return [ws.get_chunk("t", index) for index in range(count)]

    alone, sent, send = chunks(), [], chunkers.map_in_workers
    monkeypatch.setattr(chunkers, "_LEAST_SHARED_BYTES", 0)
    monkeypatch.setattr(
        chunkers, "map_in_workers", lambda f, calls, say: send(f, sent.extend(calls) or sent, say)
    )
    assert chunks() == alone
    assert len(sent) == len(SOURCES)
