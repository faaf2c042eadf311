"""After a change, a log gives what a fresh load gives, and only the changed part is read again."""

import json
import random
from datetime import datetime, timedelta

import pytest

from rlm_core import Corpus, InputError, Workspace, event_fields, events, field_columns
from rlm_core.kit import segments
from rlm_core.kit.logs import event_cache, fields, line_pattern, scanning, segment_cache
from rlm_core.kit.logs.model import PER_EVENT
from rlm_plugin_logs import masking
from rlm_plugin_tables import log_staging

SEGMENT = 8192
QUERIES = (
    "SELECT date_trunc('minute', time), count(*) FROM {} WHERE level = 'error' GROUP BY 1 ORDER BY 1",
    "SELECT path, quantile_cont(took, 0.95) FROM {} GROUP BY 1 ORDER BY 1",
    "SELECT rowid, source, line, time, took, template FROM {} WHERE took % 50 = 0 ORDER BY 1",
)


def log(start, count):
    chance, lines = random.Random(start), []
    for n in range(start, start + count):
        time = datetime(2024, 3, 1) + timedelta(seconds=n)
        said = "ERROR lost\n\tat A.b" if chance.random() < 0.05 else "INFO served"
        first, *trace = said.split("\n")
        lines += [f"{time} {first} path=/{chance.choice('abc')} took={n % 700}", *trace]
    return "".join(line + "\n" for line in lines)


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def answers(ws, name):
    found = ws.search(name, "2024-03-01 00:24..00:27", filter="time")
    digest = ws.digest(name, limit=50)
    return (
        [digest[key] for key in ("lines", "errors", "templates", "incidents")],
        (found["total"], found["matches"]),
        [ws.sql(query.format(name))["rows"] for query in QUERIES],
    )


def afresh(folder):
    with Workspace(folder.parent / "other") as other:
        other.load("logs", path=".")
        return answers(other, "logs")


@pytest.fixture
def read(monkeypatch):
    """The bytes that each costly step has read, and the rows that were staged, with small segments."""
    sizes = {"scan": [], "mask": [], "fields": [], "rows": []}

    def spy(module, name, step, size=lambda block: block.size):
        real = getattr(module, name)

        def counted(first, *more, **named):
            sizes[step].append(size(first))
            return real(first, *more, **named)

        monkeypatch.setattr(module, name, counted)

    for module in (segments, scanning, fields):
        monkeypatch.setattr(module, "SEGMENT_BYTES", SEGMENT)
    for module in (segment_cache, event_cache):
        monkeypatch.setattr(module, "_WORTH_KEEPING", 1)
    spy(scanning, "_scan_block", "scan")
    spy(masking, "_mask_blocks", "mask")
    spy(fields, "_formatted", "fields")
    spy(log_staging, "_csv", "rows", lambda columns: len(columns[0]))
    return sizes


def rotate(folder):
    (folder / "app.log").rename(folder / "app.log.1")
    (folder / "app.log").write_text(log(1500, 20))


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new, 1))


CHANGES = {
    "append": lambda folder: append(folder / "web.log", log(1500, 20)),
    "append to the first": lambda folder: append(folder / "app.log", log(1500, 20)),
    "half a line": lambda folder: append(folder / "web.log", "2024-03-01 00:26:00 ERR"),
    "a trace for the last event": lambda folder: append(folder / "web.log", "ValueError: x\n"),
    "edit": lambda folder: edit(folder / "app.log", "INFO", "WARN"),
    "rotation": rotate,
    "truncation": lambda folder: (folder / "web.log").write_text(log(1500, 20)),
}


@pytest.fixture
def folder(ws, project, read):
    for name, start in (("app.log", 0), ("web.log", 1)):
        (project / name).write_text(log(start, 1499))
    ws.load("logs", path=".", follow=True)
    answers(ws, "logs")
    for sizes in read.values():
        assert sum(sizes) > 2900
        sizes.clear()
    return project


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_redoes_its_own_segments_and_agrees_with_a_fresh_load(ws, folder, read, change):
    CHANGES[change](folder)
    found = answers(ws, "logs")
    for step in ("scan", "mask", "fields"):
        assert 0 < sum(read[step]) < 3 * SEGMENT
    if change == "append":
        assert sum(read["rows"]) == 20
    assert found == afresh(folder)
    assert sum(read["scan"]) > 8 * SEGMENT


def test_many_appends_and_then_every_change(ws, folder):
    for n in range(18):
        append(folder / "web.log", log(1500 + n, 1))
        assert ws.sql("SELECT count(*) n, max(rowid) m FROM logs")["rows"] == [
            {"n": 2999 + n, "m": 2999 + n}
        ]
    for change in CHANGES.values():
        change(folder)
        found = answers(ws, "logs")
    assert found == afresh(folder)


def test_a_kept_value_that_a_crash_cut_short_is_made_again(ws, folder):
    with ws.runtime.open("logs") as context:
        files = list(context.corpus.path.parent.glob("*-logs*/*"))
    assert files
    for file in files:
        file.write_bytes(file.read_bytes()[:20])
    CHANGES["append"](folder)
    assert answers(ws, "logs") == afresh(folder)


def arrays(text):
    found = events(next(Corpus.of(text, "a.log").documents()))
    return [getattr(found, name).tobytes() for name in PER_EVENT]


def test_worker_processes_read_the_same(monkeypatch, read):
    alone = arrays(text := log(0, 600).replace("INFO", "info"))
    monkeypatch.setattr(scanning, "_WORTH_WORKERS", 1)
    monkeypatch.setattr(scanning, "most_workers", lambda: 2)
    assert arrays(text) == alone


def test_the_commonest_lines_are_read_as_the_full_pattern_reads_them(monkeypatch):
    parts = (
        ["", "["],
        ["2024-03-01 ", "2024-03-01T", "2024-13-01 "],
        ["10:00:59", "24:00:00", "10:00:60"],
        ["", ".123", ",1", ".1234567890", "Z", ".5Z", "+01:00"],
        [" ", "] ", "  ", " ["],
        ["INFO", "ERROR", "ERR", "WARNING", "INFORM", "INFO2", "Info"],
        [" ", "] ", ": ", ":  ", " | ", "=", "]]", ""],
        [
            "x failed",
            "",
            '{"level": "debug"}',
            'a [01/Mar/2024:10:00:00 +0000] "GET /" 500 1',
            "k=v",
        ],
    )
    chance = random.Random(0)
    text = "".join("".join(map(chance.choice, parts)) + "\n" for _ in range(20_000))
    quick = arrays(text)
    monkeypatch.setattr(line_pattern, "_ISO", "(*FAIL)")
    monkeypatch.setattr(scanning, "_pattern", scanning._pattern.__wrapped__)
    assert arrays(text) == quick


@pytest.mark.parametrize(
    "values",
    [
        ["k=1", 'k="a k=2 \\" b"', 'm="k=3"', "k=a,,", "(k=4)", "k=", "xk=5", "k=6 k=7", 'k="open'],
        ["k=1", "K=2", "é=1"],
        ["k=1", '{"k": [1]}', "{k=2}"],
    ],
)
def test_fields_in_bulk_are_those_of_each_event(values):
    text = "".join(f"2024-03-01 10:00:00 INFO {a} {b}\n k=9\n" for a in values for b in values)
    found = events(next(Corpus.of(text, "a.log").documents()))
    ((count, columns),), each = field_columns(found, {"k"}), list(event_fields(found))
    assert count == len(values) ** 2
    assert columns == {
        key: [own.get(key) for own in each] for key in "kK" if any(key in own for own in each)
    }


def test_fields_that_depend_on_others_are_read_with_them(ws):
    records = [{"day": "01/02/2024", "due": "13/02/2024", "line": 7, "http": {"code": 200}}]
    stamp = {"ts": "2024-03-01T10:00:00Z", "level": "info"}
    ws.load("t", "".join(json.dumps(stamp | record) + "\n" for record in records * 3))
    (whole,) = ws.sql("FROM t LIMIT 1")["rows"]
    for name in ("day", "field_line", "http"):
        assert ws.sql(f"SELECT {name} FROM t LIMIT 1")["rows"] == [{name: whole[name]}]
    with pytest.raises(InputError, match=r"has: .*due"):
        ws.sql("SELECT http.code, dew FROM t")
