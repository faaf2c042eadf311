import json
import random
import string
from collections import Counter
from datetime import datetime, timedelta

import pytest
from hypothesis import given, strategies as st

from rlm_core import Corpus, InputError
from rlm_plugin_logs.digest_cache import line_templates
from rlm_plugin_logs.digest_lines import digest_lines

CAUSE = "INFO [app] janitor took over shard seven"


def word(chance):
    return "".join(chance.choices(string.ascii_lowercase, k=7))


def stamped(messages):
    start = datetime(2024, 3, 1, 10)
    return [f"{start + timedelta(seconds=n)} {message}" for n, message in enumerate(messages)]


def incident(size=40_000, cause=CAUSE, error="ERROR [db] no connection after", rate=0.1):
    """Routine lines, steady errors and some 400 rare lines. The cause is at three fifths."""
    chance, messages = random.Random(0), []
    for n in range(size):
        draw = chance.random()
        if n == size * 3 // 5:
            messages.append(cause)
        elif n > size * 3 // 5 + 150 and chance.random() < rate:
            messages.append(f"{error} {chance.randrange(999)}ms")
        elif draw < 0.01:
            messages.append("INFO [app] " + " ".join(word(chance) for _ in range(3 + n % 4)))
        elif draw < 0.02:
            messages.append(f"ERROR [db] query timed out after {n % 97}ms")
        elif draw < 0.5:
            messages.append(f"INFO [auth] user {word(chance)} logged in from 10.0.0.{n % 250}")
        else:
            messages.append(f"INFO [web] served request {chance.getrandbits(64):x} in {n % 90}ms")
    return stamped(messages)


def digest(ws, lines, limit=1000):
    ws.load("log", content="\n".join(lines))
    return ws.digest("log", limit=limit)


def suspects(reply):
    return [row for incident in reply["incidents"] for row in incident["suspects"]]


def counts(reply):
    return {row["template"]: row["count"] for row in reply["templates"]}


def test_pages_account_for_every_line_and_the_first_has_the_cause(mcp):
    lines = incident()
    mcp("load_context", name="log", content="\n".join(lines))
    first, *later = pages = mcp.pages("digest", name="log")
    templates = [row for page in pages for row in page["templates"]]
    assert later
    assert sum(row["count"] for row in templates) == first["lines"] == len(lines)
    assert len(templates) == first["total"]
    assert first["errors"] == sum(" ERROR " in line for line in lines)
    for row in templates + first["rare"] + suspects(first) + first["incidents"][0]["symptoms"]:
        assert row["example"] == lines[row["line"] - 1]
    assert lines[24_000] in [row["example"] for row in suspects(first)]
    assert first["rare"]
    assert first["rare_total"] > 300
    assert len(json.dumps(first, separators=(",", ":"))) <= 6000
    assert not {"incidents", "rare"} & later[0].keys()


def test_limit_is_the_number_of_rows_in_each_list(ws):
    reply = digest(ws, incident(), limit=2)
    assert [len(rows) for rows in (reply["templates"], reply["rare"], suspects(reply))] == [2, 2, 2]
    rest = ws.digest("log", cursor=reply["cursor"])
    whole = ws.digest("log", limit=1000)
    assert reply["templates"] + rest["templates"] == whole["templates"]
    assert "cursor" not in rest | whole
    with pytest.raises(InputError, match="limit"):
        ws.digest("log", limit=0)


def test_the_first_page_is_short_however_long_the_lines_and_paths(ws, project):
    folder = project / ("very-long-folder-name-" * 8)
    folder.mkdir()
    for number, name in enumerate("abcdefg"):
        lines = [f"INFO served {n}" for n in range(6000)]
        start, padding = 700 * number + 1000, f'"{name}\\ ' * 200
        lines[start - 20 : start] = [f"INFO {name}{' step' * n} {padding}" for n in range(20)]
        lines[start : start + 50] = [f"ERROR lost{' it' * (n % 5)} {padding}" for n in range(50)]
        (folder / f"{name}.log").write_text("\n".join(stamped(lines)))
    ws.load("log", path=str(folder))
    reply = ws.digest("log")
    text = json.dumps(reply, separators=(",", ":"))
    assert len(text) <= 6000
    assert text.count(folder.name) <= 1
    assert ":null" not in text
    assert len(reply["incidents"]) + reply["more_incidents"] == 7
    assert "continues" not in reply["templates"][0]
    row = suspects(reply)[0]
    line = ws.slice("log", row["line"], row["line"], source=row["source"])["text"]
    assert line.startswith(row["example"].removesuffix("…"))
    assert len(ws.digest("log", limit=10)["incidents"]) == 7


def test_more_of_a_usual_error_is_an_incident(ws):
    reply = digest(ws, incident(error="ERROR [db] query timed out after"))
    (found,) = reply["incidents"]
    assert 24_100 < found["symptoms"][0]["line"] < 24_250
    assert 100 < found["expected"] < 200
    assert 24_001 in [row["line"] for row in found["suspects"]]


def outage(size=30_000):
    """Two kinds of error, one with a trace, from line 15,001 to 18,000. A third comes all day."""
    chance, events = random.Random(1), []
    for n in range(size):
        if n == 14_900:
            events.append(CAUSE)
        elif n == 14_998:
            events.append(f"INFO [web] compacted table {n}")
        elif n == 14_999 or chance.random() < 0.004:
            events.append(f"ERROR [mail] bounce number {n}")
        elif 15_000 <= n < 18_000 and n % 10 == 0:
            events.append(
                f"ERROR [db] read {n} failed\njava.io.IOException: gone\n\tat A.b(A.java:1)"
            )
        elif 15_000 <= n < 18_000 and n % 25 == 1:
            events.append(f"ERROR [web] gave up on {n}")
        elif chance.random() < 0.003:
            events.append(f"INFO [web] compacted table {n}")
        else:
            events.append(f"INFO [web] served{' again' * (n % 9)} request {n}")
    return stamped(events)


def test_an_incident_has_its_period_and_the_errors_that_rose(ws, rlm):
    events = outage()
    reply = digest(ws, events)
    (found,) = reply["incidents"]
    assert (found["start"], found["end"]) == (events[15_000][:19], events[17_990][:19])
    assert [(row["example"], row["count"], row.get("detail")) for row in found["symptoms"]] == [
        (
            events[15_000].split("\n")[0],
            sum("[db]" in e for e in events),
            "java.io.IOException: gone",
        ),
        (events[15_001], sum("gave up" in event for event in events), None),
    ]
    assert found["errors"] == sum(row["count"] for row in found["symptoms"])
    assert reply["errors"] == sum(" ERROR " in event for event in events)
    assert [row["line"] for row in found["suspects"]] == [14_901]
    assert f"{found['start']} to {found['end']}" in rlm("digest", "log").stdout


@pytest.mark.parametrize("layout", ["one file", "newest first", "rotated", "side by side"])
def test_an_error_has_its_first_and_last_time(ws, project, layout):
    lines = [event.split("\n")[0] for event in outage()]
    files = {
        "one file": {"a.log": lines},
        "newest first": {"a.log": lines[::-1]},
        "rotated": {"a.log": lines[16_000:], "a.log.1": lines[:16_000]},
        "side by side": {"a.log": lines[16_000:], "b.log": lines[:16_000]},
    }
    for name, own in files[layout].items():
        (project / name).write_text("\n".join(own))
    ws.load("log", path=".")
    (row,) = [row for row in ws.digest("log")["templates"] if "[db]" in row["template"]]
    assert (row["first"], row["last"]) == (lines[15_000][:19], lines[17_990][:19])


def test_a_time_shows_no_year_that_the_log_lacks(ws):
    lines = ["Dec 31 23:00:00 h a: ERROR lost 1", "Jan  1 01:00:00 h a: ERROR lost 2"]
    (row,) = digest(ws, lines)["templates"]
    assert (row["first"], row["last"]) == ("12-31 23:00:00", "01-01 01:00:00")


PYTHON = 'Traceback (most recent call last):\n  File "a.py", line 1\n    fail()\nKeyError: 1'
JAVA = "java.io.IOException: gone\n\tat A.b(A.java:1)"


@pytest.mark.parametrize(
    ("event", "errors", "warnings"),
    [
        (f"ERROR x\n{JAVA}\nCaused by: a.BException: y\n\t... 3 more", 1, 0),
        (f"ERROR x\n{PYTHON}\n\nDuring handling of the above exception, more:\n\n{PYTHON}", 1, 0),
        (f"WARN x\n{JAVA}", 0, 1),
        (f"INFO x\n{JAVA}", 0, 0),
        (f"INFO x\n{PYTHON}", 1, 0),
        (f"2024-03-01 10:00:00 INFO x\n{PYTHON}", 1, 0),
        (PYTHON, 1, 0),
        (JAVA, 1, 0),
        ("ERROR x\n  ERROR y\nconnection refused", 3, 0),
    ],
)
def test_errors_are_counted_as_events(ws, event, errors, warnings):
    reply = digest(ws, [event] * 20)
    assert (reply["errors"], reply["warnings"]) == (20 * errors, 20 * warnings)


def test_examples_are_real_lines_and_the_counts_add_up(mcp):
    text = "\n".join([*outage(), *["INFO " + "so long " * 30] * 5, "INFO goodbye"])
    mcp("load_context", name="log", content=text)
    reply, lines = mcp("digest", name="log"), text.split("\n")
    for row in reply["templates"]:
        assert lines[row["line"] - 1].startswith(row["example"].removesuffix("…"))
    assert sum(row["example"].endswith("…") for row in reply["templates"]) == 1
    assert (reply["rare_total"], [row["example"] for row in reply["rare"]]) == (1, ["INFO goodbye"])
    assert sum(row["count"] for row in reply["templates"]) == len(lines)


def test_a_value_that_an_error_always_has_is_named_and_a_remedy_is_linked(ws, rlm):
    lines = [f"node-{n % 9} INFO served {n}" for n in range(20_000)]
    lines[10_000:12_000:2] = [f"node-7 ERROR {n} threads are too many" for n in range(1000)]
    lines[10_001:12_001:2] = [f"node-{n % 5} ERROR no block after {n} ms" for n in range(1000)]
    lines[5:20_000:2000] = ["node-3 ERROR cannot push to 10.0.0.1"] * 10
    lines[11_950] = "node-7 INFO reverted to revision 4"
    reply = digest(ws, stamped(lines))
    (found,) = reply["incidents"]
    for rows in (found["symptoms"], reply["templates"]):
        threads, block = (next(r for r in rows if w in r["example"]) for w in ("threads", "block"))
        assert (threads["same_in_sample"], threads["sampled"]) == (["node-7"], 200)
        assert not any(key.startswith("same") for key in block)
    (push,) = [row for row in reply["templates"] if "push" in row["template"]]
    assert push["same_in_all"] == ["node-3", "10.0.0.1"]
    assert [row["line"] for row in found["before_end"]] == [11_951]
    shown = rlm("digest", "log").stdout
    assert "[in all 200 sampled: node-7]" in shown
    assert "reverted" in shown.split("Just before it ended")[1].split("Templates")[0]
    assert "before_end" not in digest(ws, stamped(lines[:12_000]))["incidents"][0]


def test_steady_errors_are_no_incident(ws):
    reply = digest(ws, incident(rate=0))
    assert reply["incidents"] == []


def test_a_cause_of_a_kind_seen_before_is_shown_with_its_own_line(ws):
    lines = incident(cause="INFO [app] config reloaded: pool=2")
    for n in (5, 9000):
        lines[n] = lines[n][:20] + "INFO [app] config reloaded: pool=50"
    top = suspects(digest(ws, lines))[0]
    assert top["example"] == lines[24_000]
    assert top["why"].startswith("pool changed from 50 to 2")


def test_a_log_with_its_newest_line_first(ws):
    reply = digest(ws, incident()[::-1])
    assert any(row["example"].endswith(CAUSE) for row in suspects(reply)[:5])


def test_a_cause_in_another_file_is_found_by_the_clock(ws, project):
    lines = incident()
    (project / "app.log").write_text("\n".join(line for line in lines if "[app]" in line))
    (project / "web.log").write_text("\n".join(line for line in lines if "[app]" not in line))
    ws.load("logs", path=str(project))
    reply = ws.digest("logs")
    (cause,) = [row for row in suspects(reply) if row["example"].endswith(CAUSE)]
    assert cause["source"].endswith("app.log")
    assert cause["line"] == sum("[app]" in line for line in lines[:24_001])
    assert reply["incidents"][0]["symptoms"][0]["source"].endswith("web.log")


def test_values_merge_but_outcomes_and_event_names_do_not(ws):
    chance = random.Random(0)
    lines = [f"Jun {n} 10:00:00 sshd: login of {word(chance)} succeeded" for n in range(1, 21)]
    lines += ["Jul 1 10:00:00 sshd: login of bob failed"]
    names = ["started", "stopped", "paused", "resumed", "queued", "done"]
    lines += [
        json.dumps({"level": "info", "msg": name, "user": word(chance), "job": word(chance)})
        for name in names * 50
    ]
    assert counts(digest(ws, lines)) == {
        "<*> sshd: login of <*> succeeded": 20,
        "<*> sshd: login of bob failed": 1,
    } | {f'{{"level": "info", "msg": "{n}", "user": "<*>", "job": "<*>"}}': 50 for n in names}


def test_verbs_stay_apart_though_as_many_users_or_hosts_merge(ws):
    words = "boot halt wait bootAll addMember netBoot drain".split()
    lines = [
        f"node-{n} action start 17092872{n} 1 {words[n % 7]} (command {n})" for n in range(10, 80)
    ]
    lines += [f"session opened for user {words[n % 7]} by {n}" for n in range(70)]
    for message in ("cron: job has run", "ntp: clock was set back"):
        lines += [f"{n} {host} {message}" for n, host in enumerate(["ash", "elm", "oak"])]
    assert counts(digest(ws, lines)) == {
        "session opened for user <*> by <*>": 70,
        "<*> <*> cron: job has run": 3,
        "<*> <*> ntp: clock was set back": 3,
    } | {f"<*> action start <*> {verb} (command <*>)": 10 for verb in words}


def test_programs_hosts_and_optional_values_do_not_split_a_template(ws):
    programs = ["a.exe", "b.exe", "c.exe", "a.exe *64"]
    lines = [
        f"{program} - {host}.example.com:443 close, {sent} sent in all"
        for program in programs
        for host in ("mail", "www")
        for sent in ("5 bytes", "5120 bytes (5 KB)")
    ]
    lines += [f"{program} - x.example.com:80 could not be reached" for program in programs[:2]]
    reply = digest(ws, lines)
    assert [row["count"] for row in reply["templates"]] == [16, 2]
    assert ".exe" not in "".join(counts(reply))


def test_each_line_has_the_number_of_its_template():
    templates, numbers = line_templates(Corpus.of("b 1\na 1\nERROR c\n\tat D.e()\na 2"))
    assert [templates[n].text for n in numbers] == [
        "b <*>",
        "a <*>",
        "ERROR c",
        "at D.e()",
        "a <*>",
    ]
    assert [t.continuations for t in templates] == [0, 0, 0, 1]


PHP = """[2024-03-01 10:00:00] local.ERROR: Uncaught TypeError: bad id in /app/a.php:3
Stack trace:
#0 /app/b.php(9): run()
  thrown {"exception":"[object] (FatalError(code: 0): Uncaught TypeError: bad id)"}"""
SLOW_QUERY = """# Time: 2024-03-01T10:00:00.000000Z
# User@Host: app[app] @ localhost []  Id: 2
# Schema: shop  Last_errno: 0  Killed: 0
SELECT * FROM stock;"""
JOURNAL = '{"__REALTIME_TIMESTAMP": "1709287200000000", "PRIORITY": "%d", "MESSAGE": "disk state"}'
ACCESS = '192.0.2.1 - - [18/May/2015:05:05:49 +0000] "GET /help/error-codes.html HTTP/1.1" 200 8600'


@pytest.mark.parametrize(
    ("lines", "errors"),
    [([PHP], 1), ([SLOW_QUERY] * 3, 0), ([JOURNAL % n for n in (6, 3, 6)], 1), ([ACCESS] * 2, 0)],
)
def test_what_a_log_states_decides_its_errors(ws, lines, errors):
    reply = digest(ws, lines)
    assert reply["errors"] == errors
    assert sum(row["count"] for row in reply["templates"] if "level" in row) == errors


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ('1.2.3.4 "GET / HTTP/1.1" 200 5', '1.2.3.4 "GET / HTTP/1.1" 503 5'),
        ("done status=200", "done status=500"),
        ("I0301 10:00:00.1 7 a.go:1] sync", "E0301 10:00:00.1 7 a.go:1] sync"),
        ("03-01 10:00:00.1 7 8 D Tag: x", "03-01 10:00:00.1 7 8 E Tag: x"),
        ('{"level":30,"msg":"x"}', '{"level":50,"msg":"x"}'),
        ('{"msg":"no error","level":"info"}', '{"msg":"x","level":"error"}'),
        ("INFO retried after an error", "the mount failed"),
        ("\x1b[32mINFO\x1b[0m x", "\x1b[31mERROR\x1b[0m x"),
    ],
)
def test_errors_are_told_from_other_lines(ws, good, bad):
    reply = digest(ws, [good, good, bad])
    assert [(r["count"], r.get("level")) for r in reply["templates"]] == [(1, "error"), (2, None)]


def test_lines_too_varied_for_templates_are_counted_and_said_to_be(ws):
    chance = random.Random(0)
    lines = [" ".join(word(chance) for _ in range(1 + n % 9)) for n in range(30_000)]
    lines += ["ERROR disk full"]
    reply = digest(ws, lines)
    assert counts(reply) == {"<...>": 30_000, "ERROR disk full": 1}
    assert "30,000 lines" in reply["note"]


def test_empty_text_and_an_enormous_line(ws, mcp):
    assert digest(ws, [])["templates"] == []
    mcp("load_context", name="big", content="a 1\n" + 'é"x ' * 300_000 + "\na 2")
    rows = mcp("digest", name="big")["templates"]
    assert [(row["count"], row["line"]) for row in rows] == [(2, 1), (1, 2)]
    assert rows[1]["example"].endswith("…")


@given(st.lists(st.text("ab1 =,:.é\t\x00\x01\x02\x03\x04", max_size=12), max_size=40))
def test_any_lines_are_each_counted_once(lines):
    text = "".join(f"{line}\n" for line in lines)
    total = 0
    for batch in digest_lines(Corpus.of(text)):
        for entry, number in zip(batch.texts, batch.numbers, strict=True):
            label, real = entry[1:].split("] ", 1)
            assert real == lines[number - 1]
            total += 1 if label == "once" else int(label.split()[0])
    assert total == len(lines)


def test_a_filtered_context_keeps_its_line_numbers_and_a_changed_file_is_stale(ws, project):
    (project / "a.log").write_text("skip\nkeep 1\nskip\nkeep 2\nkeep on\n")
    ws.load("log", path="a.log")
    ws.filter("log", "kept", "keep")
    assert [(r["count"], r["line"]) for r in ws.digest("kept")["templates"]] == [(2, 2), (1, 5)]
    (project / "a.log").write_text("other")
    assert ws.digest("log")["stale"] is True


def test_the_transform_gives_each_template_once_in_order_of_importance(ws):
    lines = incident()
    reply = digest(ws, lines)
    assert ws.transform("log", "short", "digest")["lines"] == reply["total"]
    entries = ws.slice("short")["text"].splitlines()
    changes = len(suspects(reply))
    (cause,) = [entry for entry in entries[:changes] if entry.endswith(lines[24_000])]
    assert cause.startswith("[once; just before errors rose: new, ")
    errors = Counter(line.split()[4] for line in lines if " ERROR " in line)
    assert entries[changes].startswith(f"[{errors['no']:,} lines like this] ")
    assert entries[changes + 1].startswith(f"[{errors['query']:,} lines like this] ")
    assert entries[changes + 2].startswith("[once] ")
    assert " lines like this] " in entries[-1]
    assert ws.search("short", "janitor")["matches"][0]["line"] == 24_001


def test_the_command_line(rlm, project):
    (project / "a.log").write_text("\n".join(incident(2000, rate=0.3)))
    rlm("load", "log", "a.log")
    shown = rlm("digest", "log").stdout
    assert shown.startswith("2,000 lines")
    assert CAUSE in shown.split("Suspects")[1].split("Rare lines")[0]


@pytest.mark.parametrize(
    "names",
    [
        ["app.log.10", "app.log.2", "app.log.1", "app.log"],
        ["app.1.log", "app.2.log", "app.3.log", "app.log"],
        ["app-2024-02-27.log", "app-2024-02-28.log", "app-2024-02-29.log", "app.log"],
        ["a.log", "b.log", "c.log", "d.log"],
    ],
)
def test_a_rise_that_begins_with_a_new_file_of_the_same_log(ws, project, names):
    messages = [f"INFO served request {n}" for n in range(2999)] + [CAUSE]
    lines = stamped(messages + [f"ERROR no connection after {n}ms" for n in range(1000)])
    for number, name in enumerate(names):
        (project / name).write_text("\n".join(lines[number * 1000 :][:1000]))
    ws.load("log", path=".")
    reply = ws.digest("log")
    (found,) = reply["incidents"]
    rows = found["symptoms"] + found["suspects"][:1]
    assert [(row["source"], row["line"]) for row in rows] == [(names[3], 1), (names[2], 1000)]
    assert not any("this log" in row["why"] for row in reply.get("silent", ()))
