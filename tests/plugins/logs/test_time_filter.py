import json
from datetime import datetime

import pytest

from rlm_core import InputError

LOG = """A banner
2024-03-01 09:59:59,999 INFO é
2024-03-01 10:00:00,000 ERROR b
  at Main.run
Caused by: expired on 2020-01-01 00:00:00
2024-03-02 23:30:00,000 INFO out of order
2024-03-01 11:30:59,500 INFO c
2024-03-01 11:31:00,000 INFO d"""


def found(ws, text, query, **options):
    ws.load("log", content=text)
    reply = ws.search("log", query, filter="time", options=options, limit=100)
    return [match["line"] for match in reply["matches"]]


def in_folder(ws, project, files, query, **options):
    for name, text in files.items():
        (project / name).write_text(text)
    ws.load("all", path=".")
    reply = ws.search("all", query, filter="time", options=options)
    return [f"{match['source']}:{match['line']}" for match in reply["matches"]]


@pytest.mark.parametrize(
    ("query", "lines"),
    [
        ("2024-03-01 10:00..2024-03-01 11:30", [3, 4, 5, 7]),
        ("2024-03-01T10:00 .. 11:30:59.4", [3, 4, 5]),
        ("2024-03-02..", [6]),
        ("..2024-03-01", [2, 3, 4, 5, 7, 8]),
        ("2024-03-02", [6]),
        ("11:00..", [6, 7, 8]),
        ("..9:59", [2]),
        ("23:00..9:59", [2, 6]),
        ("2020-01-01", []),
    ],
)
def test_time_ranges(ws, query, lines):
    assert found(ws, LOG, query) == lines


@pytest.mark.parametrize(
    "query",
    [
        "..",
        "yesterday",
        "01/02/2024..",
        "2024-13-01",
        "25:00..",
        "2024-03-02..2024-03-01",
        "10:00..2024-03-01",
    ],
)
def test_a_bad_range_is_refused(ws, query):
    with pytest.raises(InputError, match=r"range such as|earlier time first"):
        found(ws, LOG, query)


def test_a_range_without_a_zone_means_the_clock_that_the_lines_show(ws):
    text = "".join(
        f'h - - [01/Mar/2024:{hour:02}:30:00 -0700] "GET /" 200 5\n' for hour in (3, 10, 18)
    )
    assert found(ws, text, "2024-03-01 10:00..11:00") == [2]
    assert "-07:00" in ws.search("log", "10:00..11:00", filter="time")["times"]
    assert found(ws, text, "2024-03-01 10:00Z..11:00") == [1]
    assert found(ws, text, "2024-03-01 10:00..11:00", zone="UTC") == [1]
    assert found(ws, text, "19:00+02:00..20:00") == [2]


def test_a_range_with_a_zone_needs_that_of_the_lines(ws):
    query = "2024-03-01T12:00+02:00..2024-03-01T10:01Z"
    with pytest.raises(InputError, match="option zone"):
        found(ws, LOG, query)
    assert found(ws, LOG, query, zone="UTC") == [3, 4, 5]
    assert found(ws, LOG, "2024-03-01T09:00Z", zone="Europe/Paris") == [3, 4, 5]
    assert found(ws, "2024-07-01 10:00:00 a", "2024-07-01T08:00Z", zone="Europe/Paris") == [1]
    with pytest.raises(InputError, match="not a time zone"):
        found(ws, LOG, query, zone="Mars/Base")


def test_files_in_different_zones_stop_until_one_is_chosen(ws, project):
    files = {"a.log": "2024-03-01T10:00:00Z a\n", "b.log": "2024-03-01T12:00:00+02:00 b\n"}
    with pytest.raises(InputError, match=r"UTC in a.log, \+02:00 in b.log.*option zone"):
        in_folder(ws, project, files, "10:00..10:30")
    assert in_folder(ws, project, files, "12:00..12:30", zone="+02:00") == ["a.log:1", "b.log:1"]
    assert in_folder(ws, project, files, "10:00Z") == ["a.log:1", "b.log:1"]


def test_summer_time_and_files_without_a_zone_do_not_stop_a_plain_range(ws, project):
    files = {
        "a.log": "2024-03-31T01:00:00+01:00 a\n2024-03-31T10:00:00+02:00 b\n",
        "a.log.1": "2024-03-30T10:00:00+01:00 c\n",
        "b.log": "2024-03-30 10:00:00 d\n",
    }
    assert in_folder(ws, project, files, "10:00") == ["a.log:2", "a.log.1:1", "b.log:1"]


def test_a_row_never_inherits_a_time_and_keeps_all_its_lines(ws):
    text = 'id,note,closed_at\n1,a,2024-03-01 10:00:00\n2,open,\n3,"two\nlines",2 Mar 2024\n4,d,2024-04-01\n'
    assert found(ws, text, "2024-03-01") == [2]
    assert found(ws, text, "2024-03-02") == [4, 5]
    assert "closed_at" in ws.filter("log", "day", "2024-03-01", filter="time")["times"]
    assert found(ws, '{"ts": "2024-03-01T10:00:00Z"}\n{"n": 1}\n', "2024-03-01") == [1]


ROWS = [{"birth_date": "1990-01-01", "created_at": "2024-03-01 10:00:00"}] * 2


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(",".join(row) for row in [ROWS[0], *map(dict.values, ROWS)]),
        "\n".join(map(json.dumps, ROWS)),
    ],
)
def test_a_record_with_several_times_needs_the_field(ws, text):
    with pytest.raises(InputError, match="time_field to one of birth_date, created_at"):
        found(ws, text, "2024-03-01")
    assert len(found(ws, text, "2024-03-01", time_field="created_at")) == 2
    assert found(ws, text, "2024-03-01", time_field="birth_date") == []
    with pytest.raises(InputError, match="field 'other'"):
        found(ws, text, "2024-03-01", time_field="other")


def test_the_field_may_be_nested_or_a_pair_of_logfmt(ws):
    nested = '{"ts": "2020-01-01T00:00:00Z", "job": {"end": "2024-03-01T10:00:00Z"}}\n' * 2
    assert found(ws, nested, "2024-03-01", time_field="job.end") == [1, 2]
    assert found(
        ws, "ts=2020-01-01T00:00:00Z end=2024-03-01T10:00:00Z", "2024-03-01", time_field="end"
    ) == [1]


def test_a_written_time_goes_before_a_number_in_mid_line(ws):
    text = "".join(
        f"- {1709316000 + 60 * n} 2024.03.01 n1 Mar 1 10:0{n}:00 n1 cron: x\n" for n in range(3)
    )
    assert found(ws, text, "2024-03-01 10:00..10:01") == [1, 2]


def test_the_format_may_change_in_a_large_file(ws):
    text = (
        "2024-03-01 10:00:00 INFO a long and padded line\n" * 30_000
        + '{"ts":"2024-03-02T03:00:00Z","msg":"x"}\n'
    )
    assert found(ws, text, "2024-03-02") == [30_001]
    assert found(ws, text, "03:00") == [30_001]  # From the events that are kept beside the text.


def test_a_filter_leaves_no_line_under_the_time_of_another_event(ws):
    ws.load("log", content=LOG)
    ws.filter("log", "some", "é|Caused")
    assert ws.search("some", "2024-03-01", filter="time")["total"] == 1


def test_a_log_without_years(ws):
    text = "Dec 30 10:00:00 a\nDec 31 10:00:00 b\nJan  1 10:00:00 c\nJan  2 10:00:00 d"
    assert found(ws, text, "2023-12-31..2024-01-01") == [2, 3]
    assert found(ws, text, "2023-12-31..") == [2, 3, 4]
    assert found(ws, text, "..2024-01-01") == [1, 2, 3]
    assert found(ws, text, "2023-10-01..") == [1, 2, 3, 4]
    assert found(ws, text, "2024-02-01..") == []
    with pytest.raises(InputError, match="option year"):
        found(ws, text, "2023-06-01..")
    assert found(ws, text, "2023-06-01..", year=2023) == [1, 2, 3, 4]
    assert found(ws, text, "2023-06-01..", year=2022) == []
    months = [f"{datetime(2024, month, 9):%b %d} 10:00:00 x" for month in range(1, 13)]
    assert found(ws, "\n".join(months), "2024-03-01..") == list(range(3, 13))
    assert found(ws, "\n".join(months[::-1]), "2024-03-01..") == list(range(1, 11))


def test_a_log_without_years_takes_that_of_the_logs_beside_it(ws, project):
    files = {"a.log": "2024-03-01 10:00:00 a\n", "b.log": "Mar  1 10:00:00 h b: x\n"}
    assert in_folder(ws, project, files, "2024-03-01") == ["a.log:1", "b.log:1"]
    assert in_folder(ws, project, files, "2023-03-01") == []


def test_a_log_without_dates(ws):
    text = "10:00:00.1 INFO a\n11:00:00.1 INFO b"
    assert found(ws, text, "10:30..") == [2]
    with pytest.raises(InputError, match="no dates"):
        found(ws, text, "2024-03-01")


def test_an_ambiguous_date_takes_an_option_unless_any_line_settles_it(ws):
    text = "01/02/2024 10:00:00 a\n02/01/2024 11:00:00 b\n"
    with pytest.raises(InputError, match=r"line 1 .*2024-01-02.*2024-02-01.*date_order"):
        found(ws, text, "2024-02-01")
    assert found(ws, text, "2024-02-01", date_order="dmy") == [1]
    assert found(ws, text, "2024-02-01", date_order="mdy") == [2]
    assert found(ws, text, "10:30..") == [2]
    assert found(ws, text * 9000 + "13/02/2024 10:00:00 c", "2024-02-01")[:2] == [1, 3]


def test_documents_without_stamps_match_nothing_and_only_those_are_an_error(ws, project):
    assert (
        len(in_folder(ws, project, {"a.log": LOG, "b.txt": "Notes\n", "c.log": ""}, "11:31..")) == 2
    )
    with pytest.raises(InputError, match="No timestamps"):
        ws.search("all", "11:31..", filter="time", glob="*.txt")
