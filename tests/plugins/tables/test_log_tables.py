import json

import pytest

from rlm_core import InputError, Workspace

APP = '2024-03-01 10:00:01 ERROR lost order 1\n\tat "A".b\x1fn\n2024-03-01 10:01:00 INFO paid ms=12 line=9\n'
WEB = "".join(
    f'1.2.3.4 - - [01/Mar/2024:10:00:{n:02} +0100] "GET /{"ab"[n % 2]}?n={n} HTTP/1.1" {503 if n == 3 else 200} 5 "-" "x" {n + 1}.500\n'
    for n in range(4)
)
API = "".join(
    json.dumps({"time": f"2024-03-01T10:0{n}:00+01:00", "level": level, "msg": "x", "ms": n}) + "\n"
    for n, level in enumerate([30, 50])
)
BY_MINUTE = "SELECT date_trunc('minute', time), count(*) FROM logs WHERE level = 'error' GROUP BY 1 ORDER BY 1"


def rows(ws, query, **more):
    return [tuple(row.values()) for row in ws.sql(query, **more)["rows"]]


@pytest.fixture
def folder(ws, project):
    for name, text in {"app.log": APP, "web.log": WEB, "api.jsonl": API}.items():
        (project / name).write_text(text)
    ws.load("logs", path=".")


def test_a_folder_of_formats_is_one_table(ws, folder):
    assert rows(ws, BY_MINUTE) == [("2024-03-01 10:00:00", 2), ("2024-03-01 10:01:00", 1)]
    assert "+01:00" in ws.sql(BY_MINUTE)["times"]
    assert rows(
        ws, "SELECT path, max(duration) FROM logs WHERE status < 600 GROUP BY 1 ORDER BY 1"
    ) == [("/a", 3.5), ("/b", 4.5)]
    assert rows(ws, "SELECT sum(l.ms) FROM logs l") == [(13,)]
    assert rows(ws, 'SELECT count(*) FROM "logs/web.log"') == [(4,)]
    assert rows(ws, 'SELECT count(*) FROM "logs/lines"') == [(9,)]


def test_a_row_is_an_event_and_a_field_never_hides_a_column(ws, folder):
    first, second = ws.sql('FROM "logs/app.log"')["rows"]
    assert list(first)[:6] == ["source", "line", "time", "level", "template", "text"]
    assert first["text"] == APP.rsplit("\n", 2)[0]
    assert (second["line"], second["field_line"]) == (3, 9)
    assert rows(ws, 'SELECT level, field_level FROM "logs/api.jsonl"') == [
        ("info", 30),
        ("error", 50),
    ]


def test_templates_are_the_digests(ws, folder):
    digest = {row["template"] for row in ws.digest("logs")["templates"]}
    assert {template for (template,) in rows(ws, "SELECT template FROM logs")} <= digest
    assert "lost order" in rows(ws, "SELECT template FROM logs WHERE source = 'app.log'")[0][0]


def test_only_the_columns_in_use_are_made(ws, folder):
    def made():
        return len(list(ws.runtime.store.folder.rglob("rows.parquet")))

    rows(ws, BY_MINUTE)
    rows(ws, "SELECT l.level, count(*) AS n FROM logs l GROUP BY ALL ORDER BY n")
    assert made() == 1
    rows(ws, "SELECT count(*) FROM logs WHERE text LIKE '%lost%'")
    assert made() == 2


def test_a_level_in_another_spelling_is_refused(ws, folder):
    with pytest.raises(InputError, match="'warning' for 'WARN'"):
        ws.sql("SELECT count(*) FROM logs WHERE level IN ('error', 'WARN')")
    assert rows(ws, "SELECT count(*) FROM logs WHERE level IN ('error', 'fatal')") == [(3,)]


def test_zones_stop_only_a_query_that_uses_the_time(ws, project, folder):
    (project / "db.log").write_text("2024-03-01T09:00:30Z ERROR x\n")
    ws.load("logs", path=".")
    with pytest.raises(InputError, match="option zone"):
        ws.sql(BY_MINUTE)
    assert rows(ws, "SELECT count(*) FROM logs WHERE level = 'error'") == [(4,)]
    assert "option zone" in ws.sql("FROM logs")["times"]
    assert rows(ws, BY_MINUTE, options={"zone": "+01:00"})[0] == ("2024-03-01 10:00:00", 3)
    for wrong in ({"zones": "UTC"}, {"year": "soon"}, {"zone": "Mars/Base"}):
        with pytest.raises(InputError, match=r"option|time zone"):
            ws.sql(BY_MINUTE, options=wrong)


def test_a_date_cannot_be_compared_with_times_that_have_no_year(ws):
    ws.load("logs", content="Mar  1 10:00:00 h a: ERROR x\n")
    assert rows(ws, BY_MINUTE) == [("1904-03-01 10:00:00", 1)]
    query = "SELECT count(*) FROM logs WHERE time > '2024-01-01'"
    with pytest.raises(InputError, match="option year"):
        ws.sql(query)
    assert rows(ws, query, options={"year": 2024}) == [(1,)]


def test_json_that_is_no_log_and_the_short_form_keep_their_columns(ws, folder):
    ws.load("game", content='{"time": "2024-03-01T10:00:00Z", "level": 3}\n' * 2)
    assert rows(ws, "SELECT sum(level) FROM game") == [(6,)]
    assert ws.reduce("logs", source="api.jsonl", where={"level": 50})["matched"] == 1
    assert ws.reduce("logs", where={"level": "error"})["matched"] == 3


def test_without_the_logs_plugin_there_is_no_template(ws, folder, monkeypatch):
    monkeypatch.setenv("RLM_DISABLE_PLUGINS", "logs")
    with Workspace() as bare:
        assert list(bare.sql('FROM "logs/app.log"')["rows"][0])[:5] == [
            "source",
            "line",
            "time",
            "level",
            "text",
        ]


PLANT = r"""
from rlm_core import LogFormat, hookimpl

@hookimpl
def rlm_log_formats():
    pattern = r"(?P<level>!|\.) (?P<unit>[^|]*)\|(?P<time>[^|]*)\| "
    return {"plant": LogFormat(pattern, "%Hh%M %d~%m~%Y", {"!": "error", ".": "info"})}
"""


def test_a_plugin_adds_a_format(ws, install):
    ws.load(
        "logs",
        content="! pump 1|10h05 01~03~2024| dry\n. valve\n. pump 2|10h06 01~03~2024| failed\n",
    )
    assert list(ws.sql("FROM logs")["rows"][0]) == ["source", "line", "page", "text"]
    install("plant", PLANT)
    with Workspace() as extended:
        assert rows(extended, "SELECT time, level, unit FROM logs") == [
            ("2024-03-01 10:05:00", "error", "pump 1"),
            ("2024-03-01 10:06:00", "info", "pump 2"),
        ]


def test_a_value_ends_at_a_bracket_that_it_did_not_open_and_a_folder_is_a_table(ws, project):
    (project / "logs").mkdir()
    for n in (1, 2):
        line = f"2024-03-01 10:00:0{n} INFO [Peer[id={n}]/0:2181:Main@7] ran call=f(x) ids=[1,2]\n"
        (project / "logs" / f"{n}.log").write_text(line * 3)
    rows = ws.sql("SELECT DISTINCT id, call, ids FROM logs ORDER BY 1", path="logs")["rows"]
    assert rows == [{"id": n, "call": "f(x)", "ids": "[1,2]"} for n in (1, 2)]
