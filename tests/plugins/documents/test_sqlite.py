import gzip
import io
import random
import sqlite3
from contextlib import closing

import pytest
from support.office import load, zipped

from rlm_core import Cancellation, LimitError, StoppedError, UnreadableError, Workspace

ONE_ROW = "CREATE TABLE t(a); INSERT INTO t VALUES (1);"
WAL = "PRAGMA journal_mode = WAL;"


def numbers(count):
    return f"WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n LIMIT {count}) SELECT i FROM n"


@pytest.fixture
def database(tmp_path):
    def build(script):
        with closing(sqlite3.connect(path := tmp_path / "built")) as db:
            db.executescript(script)
        return path.read_bytes()

    return build


@pytest.fixture
def writer(project):
    with closing(sqlite3.connect(project / "a.db", isolation_level=None)) as db:
        yield db


def test_each_table_is_json_lines(ws, project, database):
    data = database("""
        CREATE TABLE "Größe ""`"(id INTEGER PRIMARY KEY AUTOINCREMENT, "a {b}" TEXT, x REAL, y);
        INSERT INTO "Größe ""`" VALUES (1, 'é' || char(10), 2, x'010203'), (2, NULL, 9e999, -9e999),
            (3, CAST(x'41ff' AS TEXT), 0.1, 9007199254740993);
        CREATE TABLE keyed(k PRIMARY KEY) WITHOUT ROWID; INSERT INTO keyed VALUES ('b'), ('a');
    """)
    assert load(ws, project, {"data": data}) == (
        {
            'data!/Größe "`': (
                '{"id": 1, "a {b}": "é\\n", "x": 2.0, "y": "[blob, 3 bytes]"}\n'
                '{"id": 2, "a {b}": null, "x": "Infinity", "y": "-Infinity"}\n'
                '{"id": 3, "a {b}": "A\ufffd", "x": 0.1, "y": 9007199254740993}\n'
            ),
            "data!/keyed": '{"k": "a"}\n{"k": "b"}\n',
        },
        {},
    )


def test_long_tables_are_whole_and_can_be_summed(ws, project, database):
    script = f"CREATE TABLE a AS {numbers(50_000)}; CREATE TABLE b AS {numbers(2)}"
    (project / "a.sqlite").write_bytes(database(script))
    ws.load("t", path="a.sqlite")
    assert ws.slice("t", source="a.sqlite!/b")["text"] == '{"i": 1}\n{"i": 2}\n'
    reply = ws.reduce(
        "t", source="a.sqlite!/a", sql="SELECT count(*) AS n, sum(i) AS s FROM results"
    )
    assert reply["rows"] == [{"n": 50_000, "s": 1_250_025_000}]


def test_what_would_have_to_be_run_is_reported(ws, project, database):
    data = database(f"""
        CREATE TABLE t(a, b AS (a + 1), c AS (a + 2) STORED); INSERT INTO t VALUES (1);
        CREATE TABLE empty(a);
        CREATE VIEW endless AS {numbers(-1)};
        PRAGMA writable_schema = ON;
        INSERT INTO sqlite_master VALUES
            ('table', 'v', 'v', 0, 'CREATE VIRTUAL TABLE v USING unknown(a)'),
            ('table', 'v', 'v', 2, 'CREATE TABLE IF NOT EXISTS v(a)');
    """)
    assert load(ws, project, {"a.db": data}) == (
        {"a.db!/t": '{"a": 1, "c": 3}\n'},
        {
            "a.db!/t": "its column b is computed and not stored",
            "a.db!/empty": "the table has no rows",
            "a.db!/endless": "it is a view, which is never run; copy its rows to a table",
            "a.db!/v": "it is a virtual table, which is never run; copy its rows to a table",
        },
    )


@pytest.mark.parametrize("mode", ["", WAL])
@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda data: zipped({"a.db": data})])
@pytest.mark.parametrize("path", ["-", "packed"])
def test_a_database_is_read_from_an_archive_or_a_pipe(project, database, mode, pack, path):
    (project / "packed").write_bytes(data := pack(database(mode + ONE_ROW)))
    with Workspace(stdin=io.BytesIO(data)) as ws:
        skipped = ws.load("t", path=path)["skipped"]
        assert ws.slice("t")["text"] == '{"a": 1}\n'
    on_disk = pack is bytes and path != "-"
    warned = ["not read from an archive or a pipe" in item["reason"] for item in skipped]
    assert warned == ([True] if mode and not on_disk else [])
    assert [file.name for file in project.iterdir()] == ["packed"]


def test_committed_rows_in_the_log_are_read_and_no_file_is_touched(ws, project, store, writer):
    writer.executescript(f"{WAL} {ONE_ROW} BEGIN; INSERT INTO t VALUES (2);")
    before = {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in project.iterdir()}
    ws.load("t", path="a.db")
    assert ws.slice("t")["text"] == '{"a": 1}\n'
    assert {
        file: (file.read_bytes(), file.stat().st_mtime_ns) for file in project.iterdir()
    } == before
    assert list(store.rglob("database*")) == []


def test_later_rows_in_the_log_are_noticed_and_reloaded(ws, writer):
    writer.executescript(WAL + ONE_ROW)
    ws.load("t", path="a.db")
    writer.execute("INSERT INTO t VALUES (2)")
    assert ws.inspect("t")["stale"] is True
    ws.load("t", path="a.db")
    assert ws.slice("t")["text"] == '{"a": 1}\n{"a": 2}\n'


def test_a_log_that_is_a_link_is_refused(ws, project, database):
    (project / "a.db").write_bytes(database(WAL + ONE_ROW))
    (project / "other").write_text("other")
    (project / "a.db-wal").symlink_to("other")
    with pytest.raises(UnreadableError, match=r"a\.db-wal cannot be read \(it is a symbolic link"):
        ws.load("t", path="a.db")


def test_an_unfinished_write_is_refused(ws, writer):
    writer.executescript(
        f"{ONE_ROW} PRAGMA cache_size = 1; BEGIN; INSERT INTO t {numbers(50_000)};"
    )
    with pytest.raises(UnreadableError, match="unfinished write"):
        ws.load("t", path="a.db")


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda data: data[:5000], "damaged or encrypted"),
        (lambda data: data[:-4096] + b"\xff" * 4096, "damaged or encrypted"),
        (lambda data: data[:16] + random.Random(0).randbytes(8176), "damaged or encrypted"),
        (lambda data: random.Random(0).randbytes(8192), "binary"),
    ],
    ids=["cut short", "last table", "encrypted after its header", "wholly encrypted"],
)
def test_a_damaged_or_encrypted_database_is_refused(ws, project, database, damage, reason):
    (project / "a.db").write_bytes(damage(database(f"{ONE_ROW} CREATE TABLE u AS {numbers(9)}")))
    with pytest.raises(UnreadableError, match=reason):
        ws.load("t", path="a.db")


def test_the_tables_together_count_towards_the_size_limit(project, database, monkeypatch):
    monkeypatch.setattr("rlm_core.loading.load.FREE_EXPANSION", 12_000_000)
    monkeypatch.setenv("RLM_MAX_EXPANSION", "10")
    script = "".join(
        f"CREATE TABLE {name}({'x' * 4000}); INSERT INTO {name} {numbers(2000)};" for name in "ab"
    )
    (project / "a.db").write_bytes(database(script))
    with Workspace() as ws, pytest.raises(LimitError, match="RLM_MAX_EXPANSION"):
        ws.load("t", path="a.db")


def test_a_cancelled_load_stops_within_a_table(ws, project, store, database, monkeypatch):
    (project / "a.db").write_bytes(database(f"CREATE TABLE t AS {numbers(1000)}"))
    cancellation, connect, seen = Cancellation(), sqlite3.connect, []

    def watch(cursor, row):
        seen.append(row)
        if row == (10,):
            cancellation.cancel(StoppedError("Cancelled."))
        return row

    def watched(target, *arguments, **options):
        db = connect(target, *arguments, **options)
        if str(target).endswith("database?mode=ro"):
            db.row_factory = watch
        return db

    monkeypatch.setattr(sqlite3, "connect", watched)
    with cancellation.active(), pytest.raises(StoppedError):
        ws.load("t", path="a.db")
    assert (seen[-1], list(store.rglob("database*"))) == ((10,), [])
