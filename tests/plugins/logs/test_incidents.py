import math
import random
from datetime import datetime, timedelta

import pytest
from support import incidents

START, LENGTH, ONSET = datetime(2024, 5, 6, 23), 7200, 5000


def times(gap, start=0, end=LENGTH):
    chance = random.Random(f"{gap} {start}")
    while (start := start + chance.expovariate(1 / gap)) < end:
        yield start


def text(events, zone="", hours=0):
    start = START + timedelta(hours=hours)
    return "".join(
        f"{(start + timedelta(seconds=at)).isoformat('T', 'milliseconds')}{zone} {message}\n"
        for at, message in sorted(events)
    )


def routine(end=LENGTH):
    events = [(at, f"INFO handled request {int(at * 77) % 9973}") for at in times(2, end=end)]
    return events + [(at, "ERROR upstream reset") for at in times(180, end=end)]


def failures(onset=ONSET, message="ERROR no answer"):
    return [(at, message) for at in times(3, onset, onset + 400)]


def digest(ws, events):
    ws.load("log", content=text(events))
    return ws.digest("log")


@pytest.mark.parametrize("incident", incidents.INCIDENTS)
def test_the_first_page_shows_the_cause(ws, project, incident):
    causes = incidents.write(incident, 0, project)
    ws.load("shop", path=".")
    reply = ws.digest("shop")
    (found,) = reply["incidents"]
    assert found["logs"] == 2
    assert {row["source"] for row in found["symptoms"]} == {"access.log", "api.log"}
    assert any(row["example"] in causes for row in found["suspects"])
    assert "state no zone" in reply["note"]


def test_a_quiet_day_has_no_incident(ws, project):
    incidents.write(incidents.quiet, 0, project)
    ws.load("shop", path=".")
    reply = ws.digest("shop")
    assert reply["errors"] > 50
    assert reply["incidents"] == []
    assert "silent" not in reply


SIGNS = {
    "build changed from 1.4.2 to 1.4.3": [
        (at, f"INFO pod-{at % 2} build=1.4.{3 if at % 2 and at > ONSET - 90 else 2}")
        for at in range(0, LENGTH, 3)
    ],
    "free fell from": [
        (at, f"INFO memory free={max(5, 4000 - at * 4000 // ONSET + at % 7)}MB")
        for at in range(0, LENGTH, 30)
    ],
    "the last such line with node-3": [
        (at + n, f"INFO heartbeat from node-{n}")
        for at in range(0, LENGTH, 10)
        for n in range(5)
        if n != 3 or at < ONSET - 100
    ],
    "such lines then stopped": [(at, "INFO keys renewed") for at in range(0, ONSET - 700, 300)],
    "such lines in the last": [
        (at, "INFO export requested") for at in (*times(60), *times(0.3, ONSET - 120))
    ],
    "29 more unusual kinds follow": [
        (ONSET - 9 + n / 10, "INFO stopping" + " part" * n) for n in range(30)
    ],
    "shares 10.0.0.7": [(ONSET - 60, "INFO drained 10.0.0.7"), (ONSET - 30, "INFO swept it all")],
}


@pytest.mark.parametrize("why", SIGNS)
def test_each_sign_puts_its_line_first(ws, why):
    events = routine() + SIGNS[why] + failures(message="ERROR no answer from 10.0.0.7")
    (found,) = digest(ws, events)["incidents"]
    assert why in found["suspects"][0]["why"]


def test_the_hour_of_a_timestamp_is_no_shared_word(ws):
    (found,) = digest(ws, [*routine(), (ONSET - 5, "INFO swept it all"), *failures()])["incidents"]
    assert "swept" in str(found["suspects"][0])
    assert "shares" not in found["suspects"][0]["why"]


def test_midnight_and_a_growing_id_are_no_suspects(ws):
    events = [(n * 2, f"INFO order {n} placed") for n in range(3600)] + failures(3700)
    lines = (
        f"{START + timedelta(seconds=at):%b %d %H:%M:%S} {what}" for at, what in sorted(events)
    )
    ws.load("log", content="\n".join(lines))
    assert ws.digest("log")["incidents"][0]["suspects"] == []


HARMLESS = {
    "retries": [(at + n, "ERROR hook failed") for at in times(500) for n in range(6)],
    "start-up": [(n / 9, f"{'WARN' if n % 5 else 'ERROR'} option {n} is old") for n in range(30)],
    "a finished job": [(at, "INFO migrated a batch") for at in range(0, LENGTH // 2, 10)],
    "a busy hour": [
        (at, "INFO page viewed" if n % 50 else "ERROR bad input")
        for n, at in enumerate(t for t in times(0.2) if t * 97 % 1 < 0.2 + math.sin(t / 2300) ** 6)
    ],
    "a wrong clock": [(-1.7e9, "INFO booting")],
}


@pytest.mark.parametrize("noise", HARMLESS)
def test_noise_is_no_incident(ws, noise):
    reply = digest(ws, routine() + HARMLESS[noise])
    assert reply["incidents"] == []
    assert "silent" not in reply


def test_without_times_a_flood_does_not_make_the_rest_an_incident(ws):
    flood = [(at, "INFO row imported") for at in times(0.02, 3000, 3400)]
    ws.load("log", content="\n".join(message for _, message in sorted(routine() + flood)))
    assert ws.digest("log")["incidents"] == []


def test_a_busy_log_does_not_hide_its_cause_among_other_rare_lines(ws):
    chance, letters = random.Random(0), "abcdefghijklmnopqrstuvwxyz"
    words = ["".join(chance.choices(letters, k=6)) for _ in range(1600)]
    odd = [(n * 18, "INFO " + " ".join(words[n * 4 :][:4])) for n in range(400)]
    events = [*routine(), *odd, (ONSET - 1, "INFO lease moved"), *failures()]
    (found,) = digest(ws, [(at / 20, message) for at, message in events])["incidents"]
    assert any("lease moved" in row["example"] for row in found["suspects"])


def test_each_incident_has_its_own_suspects(ws):
    causes = [(1980, "INFO lease moved"), (4980, "INFO shard sealed")]
    events = routine() + causes + failures(2000) + failures(5000, "ERROR write refused")
    found = sorted(digest(ws, events)["incidents"], key=lambda incident: incident["start"])
    assert [each["suspects"][0]["example"][24:] for each in found] == [what for _, what in causes]


def test_a_log_that_ends_in_one_error_has_crashed(ws):
    leak = [(at, f"INFO rss={200 + at // 3 + at % 41}MB") for at in range(0, ONSET, 30)]
    (found,) = digest(ws, [*routine(ONSET), *leak, (ONSET, "FATAL exiting")])["incidents"]
    assert found["errors"] == 1
    assert found["suspects"][0]["why"].startswith("rss rose from")


def test_a_log_that_falls_silent_is_named_without_any_errors(ws, project, rlm):
    (project / "web.log").write_text(text(routine()))
    (project / "jobs.log").write_text(text((at, "INFO polled") for at in range(0, 4000, 5)))
    ws.load("log", path=".")
    reply = ws.digest("log")
    assert reply["incidents"] == []
    assert [(row["source"], row["line"]) for row in reply["silent"]] == [("jobs.log", 800)]
    assert "Fell silent" in rlm("digest", "log").stdout


@pytest.mark.parametrize("merged", [False, True])
def test_logs_in_several_zones_share_one_clock(ws, project, merged):
    other = [*routine(), (ONSET - 20, "INFO lease moved")]
    (project / "web.log").write_text(text(routine() + failures(), "+02:00", hours=2))
    (project / "db.log").write_text(text(other, "-05:00", hours=-5))
    ws.load("log", path=".")
    if merged:
        ws.transform("log", "merged", "timeline")
    (found,) = ws.digest("merged" if merged else "log")["incidents"]
    assert found["start"].startswith("2024-05-07 00:23")
    top = found["suspects"][0]
    assert (top["source"], top["line"]) == ("db.log", sorted(other).index(other[-1]) + 1)


def test_the_note_counts_files_of_one_name_apart(ws, project):
    for host, zone in [("a", ""), ("b", ""), ("c", ""), ("d", "Z")]:
        (project / host).mkdir()
        (project / host / "web.log").write_text(text(routine(60), zone))
    ws.load("log", path=".")
    assert "web.log and 2 more state no zone" in ws.digest("log")["note"]


def test_a_line_without_a_zone_stays_among_its_neighbours(ws, project):
    web = text(routine() + failures(), "Z").replace("Z ERROR no answer", " ERROR no answer")
    (project / "web.log").write_text(web)
    (project / "db.log").write_text(text(routine(), "-05:00", hours=-5))
    ws.load("log", path=".")
    assert [found["start"][:16] for found in ws.digest("log")["incidents"]] == ["2024-05-07 00:23"]


@pytest.mark.parametrize("stamp", ["", "01/02/2024 10:00:00 "])
def test_without_certain_times_the_lines_are_the_clock(ws, stamp):
    events = sorted([*routine(), (ONSET - 20, "INFO lease moved"), *failures()])
    ws.load("log", content="\n".join(stamp + message for _, message in events))
    reply = ws.digest("log")
    (found,) = reply["incidents"]
    assert "start" not in found
    assert found["suspects"][0]["why"].endswith("lines before")
    assert ("several ways" in reply.get("note", "")) == bool(stamp)


def test_an_error_just_before_a_dense_burst_begins_the_incident(ws):
    flood = [(ONSET + n / 400, "INFO handled request 1") for n in range(1, 200)]
    errors = [(ONSET + 1 + n / 50, "ERROR no answer") for n in (-50, *range(20))]
    (incident,) = digest(ws, [*routine(), *flood, *errors])["incidents"]
    assert (incident["errors"], incident["start"]) == (21, "2024-05-07 00:23:20")
