import pytest

from rlm_core import InputError

FILES = {
    "app.log": "Starting\n2024-03-01 11:00:01 ERROR boom r1\n\tat A.b(A.java:1)\n\n2024-03-01 11:00:05 INFO ok\n",
    "api.jsonl": '{"ts":"2024-03-01T10:00:00Z","msg":"got r1"}\n{"ts":1709287204,"level":"warn","msg":"slow"}\n',
    "sys.log": "Mar  1 11:00:02 h cron[1]: ran r1",
    "jobs.csv": 'note,done_at\n"two\nlines",2024-03-01T12:00:03+02:00\n',
    "empty.log": "",
}
ORDER = "jobs.csv:1 api.jsonl:1 app.log:1 app.log:2 app.log:3 app.log:4 sys.log:1 jobs.csv:2 jobs.csv:3 api.jsonl:2 app.log:5".split()


def load(ws, project, files):
    for name, text in files.items():
        (project / name).write_text(text)
    ws.load("logs", path=".")


def places(ws, name, query="^", **more):
    return [f"{m['source']}:{m['line']}" for m in ws.search(name, query, **more)["matches"]]


@pytest.fixture
def merged(ws, project):
    load(ws, project, FILES)
    return ws.transform("logs", "all", "timeline", options={"zone": "+01:00"})


def test_events_come_whole_in_true_order_under_their_own_file_and_line(ws, merged):
    assert places(ws, "all") == ORDER
    assert places(ws, "all", "r1") == ["api.jsonl:1", "app.log:2", "sys.log:1"]
    assert "+01:00" in merged["times"]
    assert "done_at" in merged["times"]


def test_a_timeline_is_filtered_and_queried_with_the_options_that_made_it(ws, merged):
    assert places(ws, "all", "2024-03-01 11:00:02..11:00:04", filter="time") == ORDER[6:10]
    rows = ws.sql("SELECT source, line, second(time) AS s, level FROM 'all' WHERE hour(time) = 11")[
        "rows"
    ]
    assert [tuple(row.values()) for row in rows] == [
        ("api.jsonl", 1, 0, None),
        ("app.log", 2, 1, "error"),
        ("sys.log", 1, 2, None),
        ("jobs.csv", 2, 3, None),
        ("api.jsonl", 2, 4, "warning"),
        ("app.log", 5, 5, "info"),
    ]
    assert [f"{r['source']}:{r['line']}" for r in ws.sql('FROM "all/lines"')["rows"]] == ORDER


def test_what_is_made_from_a_timeline_keeps_the_sources(ws, merged):
    ws.filter("all", "some", "r1")
    assert places(ws, "some", "11:00:01..", filter="time") == ["app.log:2", "sys.log:1"]
    ws.transform("all", "again", "timeline")
    assert places(ws, "again") == ORDER
    assert places(ws, "all", "*.jsonl", filter="path") == ["api.jsonl:1", "api.jsonl:2"]
    assert places(ws, "all", "3", filter="lines") == ["app.log:3", "jobs.csv:3"]
    ws.transform("all", "short", "digest")
    assert places(ws, "short", "boom") == ["app.log:2"]
    digest = ws.digest("all")
    assert digest["errors"] == 1
    assert "state no zone" not in str(digest)


def test_a_timeline_is_sliced_and_counted_by_source(ws, merged):
    text = ws.slice("all", 4, 5, source="app.log", numbers=True)["text"]
    assert [line.split(": ")[0] for line in text.splitlines()] == ORDER[5:]
    with pytest.raises(InputError, match="none in that range"):
        ws.slice("all", 9, source="app.log")
    counts = ws.search("all", "2024", count_by="source")["counts"]
    assert {"source": "app.log", "count": 2, "lines": [2, 5]} in counts
    with pytest.raises(InputError, match="filter path"):
        ws.search("all", "r1", glob="app.log")


def test_logs_without_a_zone_beside_one_with_need_the_option(ws, project):
    files = {"a.log": "2024-03-01 10:00:00 a\n", "b.log": "2024-03-01 05:30:00 b\n"}
    load(ws, project, files)
    ws.transform("logs", "all", "timeline")
    assert places(ws, "all") == ["b.log:1", "a.log:1"]
    load(ws, project, {"c.log": "2024-03-01T11:15:00+01:00 c\n"})
    with pytest.raises(InputError, match=r"a.log, b.log state no zone.*zone.*\+01:00"):
        ws.transform("logs", "all", "timeline")
    ws.transform(
        "logs", "all", "timeline", options={"zone": {"a.log": "UTC", "b*": "America/New_York"}}
    )
    assert places(ws, "all") == ["a.log:1", "c.log:1", "b.log:1"]


def test_the_hour_that_comes_twice_is_in_true_order(ws, project):
    load(
        ws,
        project,
        {"a.log": "2024-10-27T02:10:00+01:00 a\n", "b.log": "2024-10-27T02:50:00+02:00 b\n"},
    )
    for options in ({}, {"zone": "Europe/Paris"}):
        ws.transform("logs", "all", "timeline", options=options)
        assert places(ws, "all") == ["b.log:1", "a.log:1"]


def test_a_year_that_the_other_logs_do_not_settle_is_asked_for(ws, project):
    load(ws, project, {"a.log": "2024-03-01 10:00:00 a\n", "b.log": "Sep  1 10:00:00 h b: x\n"})
    with pytest.raises(InputError, match="option year"):
        ws.transform("logs", "all", "timeline")
    ws.transform("logs", "all", "timeline", options={"year": 2023})
    assert places(ws, "all") == ["b.log:1", "a.log:1"]


def test_json_records_become_lines_and_text_without_times_comes_last(ws, project):
    array = '[{"time": "2024-03-01 10:00:02"}, {\n"time": "2024-03-01 10:00:00"}]'
    load(ws, project, {"README": "Notes\n", "a.json": array, "b.log": "2024-03-01 10:00:01 b\n"})
    assert "README" in ws.transform("logs", "all", "timeline")["times"]
    assert places(ws, "all") == ["a.json:1", "b.log:1", "a.json:1", "README:1"]
    assert places(ws, "all", "10:00:02", filter="time") == ["a.json:1"]


def test_fine_interleaving_makes_one_document(ws, project):
    def log(odd):
        return "".join(
            f"{1709287200 + 2 * n + odd}.000 INFO step {n} of a long job\n" for n in range(20_000)
        )

    load(ws, project, {"a.log": log(0), "b.log": log(1)})
    assert ws.transform("logs", "all", "timeline")["documents"] == 1
    for _ in range(2):  # The second time, its events are read from beside the text.
        assert places(ws, "all", "2024-03-01 10:00:03..10:00:04", filter="time") == [
            "b.log:2",
            "a.log:3",
        ]


def test_sorting_by_time(ws):
    ws.load(
        "log", content="Mar  1 10:00:00 ERROR a\n\tat b\nFeb  1 10:00:00 c\nApr  1 10:00:00 d\n"
    )
    for reverse, lines in ((False, [3, 1, 2, 4]), (True, [4, 1, 2, 3])):
        ws.transform("log", "sorted", "sort", options={"key": "time", "reverse": reverse})
        assert [match["line"] for match in ws.search("sorted", "^")["matches"]] == lines


def test_a_neighbour_from_another_file_names_that_file(ws, merged):
    (match,) = ws.search("all", "boom", around=3)["matches"]
    assert match["after_lines"] == [3, 4, "sys.log:1"]


def test_a_range_gives_no_year_to_a_log_that_stands_beside_others(ws, project):
    load(
        ws,
        project,
        {"a.log": "2024-09-01 11:00:01 INFO a\n", "b.log": "Mar  1 11:00:02 h cron[1]: b"},
    )
    with pytest.raises(InputError, match="option year"):
        ws.search("logs", "2015-01-01..2015-12-31", filter="time")


def test_an_incident_without_a_year_starts_in_the_second_of_its_first_line(ws):
    lines = [f"03-17 16:{n // 60:02}:{n % 60:02}.207  1  2 I Tag: all is well" for n in range(900)]
    lines[600:600] = ["03-17 16:10:00.100  1  2 E Tag: it broke"] * 40
    ws.load("phone", "\n".join(lines))
    assert ws.digest("phone")["incidents"][0]["start"] == "03-17 16:10:00"


@pytest.mark.parametrize(
    ("stamp", "options", "start"),
    [
        ("2024-03-01T10:{}:00+01:00", {"zone": "UTC"}, "2024-03-01 09:30:00"),
        ("01/03/2024 10:{}:00", {"date_order": "dmy"}, "2024-03-01 10:30:00"),
        ("Mar  1 10:{}:00", {"year": 2021}, "2021-03-01 10:30:00"),
    ],
)
def test_a_timeline_of_one_log_keeps_its_options(ws, stamp, options, start):
    lines = [f"{stamp.format(n)} {'ERROR boom' if n == 30 else 'INFO ok'}" for n in range(10, 50)]
    ws.load("one", content="\n".join(lines))
    ws.transform("one", "ordered", "timeline", options=options)
    assert ws.search("ordered", f"{start}..", filter="time")["total"] == 20
    assert start in str(ws.digest("ordered"))
