from datetime import datetime, timedelta

import pytest
from hypothesis import given, strategies as st

from rlm_core import LEVELS, NO_ZONE, Corpus, Span, event_fields, events, time_span


def document(*lines, name="text"):
    return next(Corpus.of("\n".join(lines) + "\n", name).documents())


def times(*lines):
    """Each event's time, in UTC where it states a zone."""
    log = events(document(*lines))
    pairs = zip(log.times.tolist(), log.offsets.tolist(), strict=True)
    return [
        time and time - timedelta(minutes=0 if offset == NO_ZONE else offset)
        for time, offset in pairs
    ]


def texts(*lines):
    log = events(document(*lines, name="a.log"))
    return [
        Span(log.document.corpus, *edges).text for edges in zip(log.starts, log.ends, strict=True)
    ]


def levels(*lines):
    return [LEVELS[level] for level in events(document(*lines, name="a.log")).levels]


FULL, YEARLESS = "2024-03-21 14:05:09", "1904-03-21 14:05:09"
STAMPS = {
    "2024-081T14:05:09,250 up": FULL + ".250",
    '"2024-03-21" "14:05:09" "up"': FULL,
    "2024-03-21 15:05:09 CET up": FULL,
    "Thu Mar 21 09:05:09 EST 2024 up": FULL,
    "août 21 14:05:09 host app: up": "1904-08-21 14:05:09",
    "@4000000065fc3e9f0ee6b280 up": FULL + ".250",
    "#+1711029909": FULL,
    "web-1  | 2024-03-21T14:05:09Z 1:M 01 Jan 2020 00:00:00.000 * up": FULL,
    "Main::INFO::2024-03-21 14:05:09,250::up": FULL + ".250",
    "12:05:09 AM up": "1904-01-01 00:05:09",
    '{"date":"2024-03-21","time":"14:05:09"}': FULL,
    '{"at":{"epochSecond":1711029909,"nanoOfSecond":2500000}}': FULL + ".0025",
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
    lines = line, line, "\tat Main.run(Main.java:12)", line
    assert times(*lines) == [datetime.fromisoformat(STAMPS[line])] * 3
    assert events(document(*lines)).has_year == (not STAMPS[line].startswith("1904"))


def test_each_line_is_read_in_its_own_format():
    lines = [line for line, time in STAMPS.items() if time == FULL and line[0] in "2[<l"]
    assert times(*lines * 3) == [datetime.fromisoformat(FULL)] * len(lines) * 3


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
    assert not any(times(text))
    assert time_span(document(text)) is None


@pytest.mark.parametrize(
    "rest",
    [
        "Caused by: expired 2020-01-01 00:00:00",
        "java.lang.X: expired at 2023-01-01 00:00:00\n\tat a.b(C.java:1)",
        "SET timestamp=1709287200;\n\nSELECT 1;",
        "Stack trace:\n#0 /app/b.php(9): run()\n#1 {main}",
        '{"id": 1, "timestamp": "2020-01-01T00:00:00Z"}',
        '{"created_at": "2020-01-01T00:00:00Z", "updated_at": "2021-01-01T00:00:00Z"}',
        "rows:\n  2020-01-01 00:00:00 a\n  2020-01-02 00:00:00 b",
        f"{FULL[:10]}T14:05:09Z stderr F \tat a.b(C.java:1)",
    ],
)
def test_an_event_holds_the_lines_below_it_and_ignores_their_times(rest):
    first, other = f"{FULL} ERROR x", f"{FULL} INFO y"
    assert texts(other, first, rest, "", other) == [other, f"{first}\n{rest}", other]
    assert time_span(document(other, first, rest, other)) == (datetime.fromisoformat(FULL),) * 2


def test_lines_of_other_containers_and_with_levels_of_their_own_are_events():
    lines = [f"db-1  | {FULL} ERROR x", "db-1  | \tat a.b(C.java:1)", "web-1  | up", "WARN late"]
    assert texts(*lines) == ["\n".join(lines[:2]), *lines[2:]]


PYTHON = 'Traceback (most recent call last):\n  File "a.py", line 1\n    fail()\nKeyError: 1'


@pytest.mark.parametrize(
    ("event", "level"),
    [
        ('1.2.3.4 - - [18/May/2015:05:05:49 +0000] "GET /error ERROR HTTP/1.1" 200 8', "info"),
        ('1.2.3.4 - - [18/May/2015:05:05:49 +0000] "GET / HTTP/1.1" 503 8', "error"),
        ('{"PRIORITY": "3", "MESSAGE": "disk is full"}', "error"),
        ('{"PRIORITY": "0", "MESSAGE": "disk is full"}', "error"),
        ('{"msg": "ERROR failed", "user": {"level": "error"}, "level": "info"}', "info"),
        ('{"level": 40, "msg": "x"}', "warning"),
        ('{"msg": "done", "error": null, "failed": 0}', None),
        ('msg="ERROR level=error" level=debug', "debug"),
        ("<11>Mar  1 10:00:00 host app: INFO x", "error"),
        ("Mar  1 10:00:00 host app[1]: connection refused", "error"),
        (f"{FULL} INFO retry failed with an ERROR", "info"),
        (f"info {FULL} retry failed", "info"),
        (f"{FULL} [main] \x1b[33mWARN\x1b[0m failed", "warning"),
        (f"{FULL} [core:crit] x", "error"),
        (f"{FULL} copied /var/error/a.error, 0 failed", None),
        (f"{FULL} slow\n# Killed: 0  Last_errno: 0", None),
        (f"{FULL} org.Main start\nSEVERE: x", "error"),
        (f"{FULL} job ended\n{PYTHON}", "error"),
        (f"{FULL} WARN job ended\n{PYTHON}", "warning"),
        (PYTHON, "error"),
        ("java.io.IOException: gone\n\tat A.b(A.java:1)", "error"),
    ],
)
def test_a_stated_level_wins_and_words_come_last(event, level):
    assert levels(event, event, event) == [level] * 3


@pytest.mark.parametrize(
    ("line", "fields", "message"),
    [
        (
            '1.2.3.4 - - [18/May/2015:05:05:49 +0000] "GET /a?b HTTP/2" 200 - "-" "x y" 0.25',
            {"client": "1.2.3.4", "method": "GET", "path": "/a", "query": "b", "protocol": "HTTP/2"}
            | {"status": "200", "agent": "x y", "duration": "0.25"},
            '"GET',
        ),
        (
            'level=info msg="a \\"b\\" c=d" n=1',
            {"level": "info", "msg": 'a "b" c=d', "n": "1"},
            "a ",
        ),
        (f"{FULL} INFO done (user=ann, ms=5)", {"user": "ann", "ms": "5"}, "done"),
        (
            'web-1  | {"level":"info","msg":"up"}',
            {"container": "web-1", "level": "info", "msg": "up"},
            "up",
        ),
        ("Mar  1 10:00:00 h cron[7]: up", {"host": "h", "program": "cron", "pid": "7"}, "up"),
    ],
)
def test_fields_and_the_start_of_the_message(line, fields, message):
    log = events(document(line))
    assert list(event_fields(log)) == [fields]
    assert line[log.messages[0] :].startswith(message)


def test_enormous_and_deeply_nested_lines():
    nested = '{"a":' * 5000 + "1" + "}" * 5000
    lines = [
        f"{FULL} {'word ' * 400_000}",
        nested,
        f'{{"m": "{"x " * 100_000}", "ts": "{FULL}", "msg": ""}}',
    ]
    assert times(*lines) == [datetime.fromisoformat(FULL)] * 2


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
    assert times(*rows) == [datetime.fromisoformat(FULL)] * 2


def test_the_records_of_a_json_array_have_times():
    lines = ["[", " {", f'  "time": "{FULL}"', " },", ' {"n": 1}', "]"]
    assert times(*lines) == [datetime.fromisoformat(FULL), None]


def test_day_or_month_first_is_settled_by_the_values_and_never_guessed():
    early = "01/02/2024 10:00:00 a"
    assert time_span(document(early, "13/02/2024 10:00:00 b"))[0] == datetime(2024, 2, 1, 10)
    assert time_span(document(early, "01/13/2024 10:00:00 b"))[0] == datetime(2024, 1, 2, 10)
    assert "date_order" in events(document(early, early)).doubt
    assert time_span(document(early, early)) is None


def test_what_a_stamp_lacks_comes_from_the_lines_above():
    found = times("2023-12-31 23:00:00 a", "Jan  1 01:00:00 b")
    assert found == [datetime(2023, 12, 31, 23), datetime(2024, 1, 1, 1)]
    found = times("#Date: 2024-02-28 20:00:00", "23:00:00 a", "01:00:00 b")
    assert found[1:] == [datetime(2024, 2, 28, 23), datetime(2024, 2, 29, 1)]
    first, last = times("Dec 31 00:00:00 a", "Feb 29 00:00:00 b")
    assert last - first == timedelta(60)


def test_the_span_skips_a_banner_and_a_last_trace():
    middle = ["2024-03-21 12:00:00 b"] * 200_000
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
    assert times(line) == [time.replace(microsecond=0)]


@given(st.text('0123456789:-/., TZ+\n{}"Mar', max_size=80))
def test_any_text_can_be_asked(text):
    span = time_span(document(text))
    assert span is None or all(isinstance(time, datetime) for time in span)
