from datetime import datetime

import pytest
from hypothesis import given, strategies as st

from rlm_core import Corpus, time_reader, time_span


def document(*lines):
    return next(Corpus.of("\n".join(lines) + "\n").documents())


FULL, YEARLESS = "2024-03-21 14:05:09", "1904-03-21 14:05:09"
STAMPS = {
    "2024-03-21 14:05:09 INFO up": FULL,
    "2024-03-21 14:05:09,250 - INFO up": FULL + ".250",
    "2024-03-21T14:05:09.123456789Z up": FULL + ".123456",
    "2024-03-21T16:05:09+02:00 up": FULL,
    "2024-03-21 08:35:09 -0530 up": FULL,
    "2024-03-21 15:05:09.5+01 LOG: up": FULL + ".500",
    "2024-03-21 14:05:09 -12 degrees": FULL,
    "2024-03-21 14:05 up": "2024-03-21 14:05",
    "2024-03-21\xa014:05:09 up": FULL,
    "20240321T140509Z up": FULL,
    "20240321-14:05:09:606|Step|up": FULL + ".606",
    "2024/03/21 14:05:09 [error] 7#7: open() failed": FULL,
    "[2024-03-21 14:05:09] production.ERROR: x": FULL,
    "\x1b[32m2024-03-21 14:05:09\x1b[0m up": FULL,
    "INFO  [main] 2024-03-21 14:05:09 up": FULL,
    "<34>1 2024-03-21T14:05:09Z host app - up": FULL,
    'level=info time="2024-03-21T14:05:09Z" msg=up': FULL,
    "api.log.1.2017-05-16_13:53:08 2024-03-21 14:05:09 up": FULL,
    "Mar 21 14:05:09 host sshd[1]: connection at Fri Jun 17 07:07:00 2005": YEARLESS,
    "Feb 29 00:00:01 host cron: up": "1904-02-29 00:00:01",
    "Mar  1 14:05:09 host cron: up": "1904-03-01 14:05:09",
    '10.1.2.3 - - [21/Mar/2024:07:05:09 -0700] "GET / HTTP/1.1" 200 5': FULL,
    "[Thu Mar 21 14:05:09.5 2024] [core:error] x": FULL + ".500",
    "1:M 21 Mar 2024 14:05:09.000 * Ready": FULL,
    "Mar 21, 2024 2:05:09 PM org.apache.Main start": FULL,
    "03-21 14:05:09.811  1702  2395 D WindowManager: x": YEARLESS + ".811",
    "I0321 14:05:09.000001    7 main.go:3] up": YEARLESS + ".000001",
    "240321 140509 148 INFO dfs.DataNode: up": FULL,
    "1711029909 up": FULL,
    "1711029909.25 up": FULL + ".250",
    "1711029909250 up": FULL + ".250",
    "type=LOGIN msg=audit(1711029909.250:24): up": FULL + ".250",
    "21/03/2024 14:05:09 up": FULL,
    "3/21/2024 2:05:09 PM up": FULL,
    "21.03.2024 14:05:09 up": FULL,
    "14:05:09.250 [main] INFO up": "1904-01-01 14:05:09.250",
    '{"due":"2030-01-01 00:00:00","ts":1711029909.25}': FULL + ".250",
    '{"job":{"time":"2030-01-01T00:00:00Z"},"time":"2024-03-21T14:05:09Z"}': FULL,
    '{"msg":"' + "x" * 500 + '","@timestamp":"2024-03-21T14:05:09Z"}': FULL,
    '{"t":{"$date":"2024-03-21T14:05:09.000+00:00"},"s":"I"}': FULL,
}


@pytest.mark.parametrize("line", STAMPS, ids=lambda line: ascii(line[:40]))
def test_formats(line):
    read = time_reader(document(line, line, "\tat Main.run(Main.java:12)", line))
    assert read(line) == datetime.fromisoformat(STAMPS[line])
    assert read("\tat Main.run(Main.java:12)") is None
    assert read.has_year == (not STAMPS[line].startswith("1904"))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Plain words.\nAnd more.",
        "import os\n# Changed on 2024-03-21 14:05:09\nx = 1\ny = 2",
        "numpy 1.2.10\nscipy 1.11.12\nrich 3.4.15",
        "10.1.12.13 up\n10.1.12.14 down",
        "9999-99-99 99:99:99 x\n2024-13-45 10:00:00 y",
    ],
)
def test_text_without_stamps(text):
    assert time_reader(document(text)) is None
    assert time_span(document(text)) is None


def test_a_time_inside_a_continuation_line_is_no_stamp():
    lines = ["2024-03-21 14:05:09 ERROR x", "Caused by: expired 2020-01-01 00:00:00"]
    assert time_reader(document(lines[0], lines[0], *lines, lines[0]))(lines[1]) is None


@pytest.mark.parametrize(
    "rows",
    [
        [
            "id,born,timestamp",
            "1,1990-01-01,2024-03-21 14:05:09",
            "2,1991-01-01,2024-03-21 14:05:09",
        ],
        ["note;Date;Time", '"a;b";21.03.2024;14:05:09', "c;21.03.2024;14:05:09"],
        ["id,created_at,n", "1200000000,1711029909,4", "1200000001,1711029909,5"],
    ],
)
def test_a_tables_time_column(rows):
    read = time_reader(document(*rows))
    assert [read(row) for row in rows] == [None, *[datetime.fromisoformat(FULL)] * 2]


def test_day_or_month_first_is_settled_by_the_values_and_never_guessed():
    early = "01/02/2024 10:00:00 a"
    assert time_span(document(early, "13/02/2024 10:00:00 b"))[0] == datetime(2024, 2, 1, 10)
    assert time_span(document(early, "01/13/2024 10:00:00 b"))[0] == datetime(2024, 1, 2, 10)
    assert time_reader(document(early, early)).orders == ("mdy", "dmy")
    assert time_span(document(early, early)) is None


def test_the_span_skips_a_banner_and_a_last_trace():
    middle = ["2024-03-21 12:00:00 b"] * 40_000
    log = document("Banner", "2024-03-21 10:00:00 a", *middle, f"{FULL} c", "  at x")
    assert time_span(log) == (datetime(2024, 3, 21, 10), datetime.fromisoformat(FULL))


@given(
    st.datetimes(datetime(2002, 1, 1), datetime(2032, 1, 1)),
    st.sampled_from(
        ["%Y-%m-%dT%H:%M:%S", "%d/%b/%Y:%H:%M:%S", "%y%m%d %H%M%S", "%b %d, %Y %I:%M:%S %p", "%c"]
    ),
)
def test_what_is_written_is_read_back(time, form):
    line = f"{time:{form}} 17 workers"
    assert time_reader(document(line))(line) == time.replace(microsecond=0)


@given(st.text('0123456789:-/., TZ+\n{}"Mar', max_size=80))
def test_any_text_can_be_asked(text):
    span = time_span(document(text))
    assert span is None or all(isinstance(time, datetime) for time in span)
