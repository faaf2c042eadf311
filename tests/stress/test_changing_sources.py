"""Source files that change while they are loaded."""

import os
import threading
from itertools import count

import pytest
from support.office import zipped
from support.stress import debris, named_texts, times

from rlm_core import UnreadableError
from rlm_core.store.draft import Draft

pytestmark = pytest.mark.skipif(os.name != "posix", reason="replaces files that are open")

OLD, NEW = (f"{word} line\n" * 300_000 for word in ("old", "new"))


@pytest.fixture(params=["just written", "long at rest"])
def file(request, project, monkeypatch):
    if request.param == "long at rest":
        monkeypatch.setattr("rlm_core.loading.snapshot._FRESH_SECONDS", 0)
    (project / "a.log").write_text(OLD)
    return project / "a.log"


@pytest.fixture
def midway(monkeypatch):
    """Has something happen once a load has stored its first block, or after every block."""
    write = Draft._write

    def arrange(change, *, always=False):
        def changing(*arguments):
            write(*arguments)
            if not always:
                monkeypatch.setattr(Draft, "_write", write)
            change()

        monkeypatch.setattr(Draft, "_write", changing)

    return arrange


def overwrite(file, text, mode="r+"):
    with file.open(mode) as opened:
        opened.write(text)


def keep_time(file):
    before = file.stat()
    overwrite(file, NEW)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def replace(file):
    file.with_name("other").write_text(NEW)
    file.with_name("other").replace(file)


CHANGES = {
    "overwritten": (lambda file: overwrite(file, NEW), NEW),
    "overwritten, with its time put back": (keep_time, NEW),
    "rewritten longer": (lambda file: file.write_text(NEW + NEW), NEW + NEW),
    "rewritten shorter": (lambda file: file.write_text(NEW[:1_800_000]), NEW[:1_800_000]),
    "truncated": (lambda file: os.truncate(file, 90), OLD[:90]),
    "replaced": (replace, OLD),
    "removed": (lambda file: file.unlink(), OLD),
}


@pytest.mark.parametrize("how", CHANGES)
def test_one_whole_version_is_stored(ws, file, midway, store, how):
    change, expected = CHANGES[how]
    midway(lambda: change(file))
    assert ws.load("t", path=file)["skipped"] == []
    reply = ws.slice("t")
    assert (reply["text"] == expected, "stale" in reply) == (True, expected is OLD)
    assert debris(store, named_texts(store)) == []


def test_a_log_that_never_stops_growing_loads_and_says_so(ws, file, midway):
    midway(lambda: overwrite(file, "more\n", "a"), always=True)
    (skipped,) = ws.load("t", path=file)["skipped"]
    reply = ws.slice("t")
    assert (file.read_text().startswith(reply["text"]), reply["stale"]) == (True, True)
    assert reply["text"].startswith(OLD)
    assert skipped["reason"].endswith(f"after byte {len(reply['text']):,}")


def test_a_file_that_never_rests_is_refused_or_reported(ws, file, midway, project):
    ws.load("t", "kept")
    (project / "b.txt").write_text("steady\n")
    versions = count()
    midway(lambda: overwrite(file, f"{next(versions):8}"), always=True)
    with pytest.raises(UnreadableError, match="kept being rewritten"):
        ws.load("t", path=file)
    assert ws.slice("t")["text"] == "kept"
    assert [row["source"] for row in ws.load("t", path=".")["skipped"]] == ["a.log"]
    assert ws.slice("t")["text"] == "steady\n"


def test_an_archive_that_is_rewritten_gives_the_members_of_one_version(ws, project, midway):
    archive = project / "a.zip"
    old, new = (zipped({f"{n}.txt": text[:90_000] for n in range(3)}, 0) for text in (OLD, NEW))
    archive.write_bytes(old)
    midway(lambda: archive.write_bytes(new))
    assert ws.load("t", path=archive)["documents"] == 3
    assert (ws.search("t", "old")["total"], ws.search("t", "new", limit=1)["total"]) == (0, 30_000)


def test_a_file_that_vanishes_before_its_turn_is_reported(ws, file, midway, project):
    (project / "b.txt").write_text("soon gone")
    midway((project / "b.txt").unlink)
    assert ws.load("t", path=".")["skipped"] == [
        {"source": "b.txt", "reason": "it vanished during the load"}
    ]


def test_a_real_writer_never_gets_two_versions_mixed(ws, project):
    file, stop = project / "a.log", threading.Event()
    file.write_text(OLD)

    def rewrite():
        for number in count():
            overwrite(file, (NEW, OLD)[number % 2], "w")
            if stop.wait((0.002, 0.01, 0.15)[number % 3]):
                return

    (writer := threading.Thread(target=rewrite)).start()
    try:
        for _ in range(times(8, 60)):
            try:
                ws.load("t", path=file)
            except UnreadableError:
                continue
            reply = ws.search("t", "old", limit=1), ws.search("t", "new", limit=1)
            assert not (reply[0]["total"] and reply[1]["total"])
    finally:
        stop.set()
        writer.join()
