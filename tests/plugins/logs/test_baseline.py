import json
from datetime import datetime, timedelta

import pytest

from rlm_core import InputError, NotFoundError

USUAL = {"INFO served request #": 600, "INFO cache hit #": 300, "INFO stats max=50 busy=#": 60}


def log(counts, day=1, hours=1):
    start = datetime(2024, 3, day, 10)
    events = sorted(
        (start + timedelta(seconds=n * hours * 3600 // count), message.replace("#", str(n)))
        for message, count in counts.items()
        for n in range(count)
    )
    return "".join(f"{time:%b %d %H:%M:%S} {message}\n" for time, message in events)


def compare(ws, new, old, **options):
    ws.load("new", content=new)
    ws.load("old", content=old)
    return ws.digest("new", baseline="old", **options)


def test_each_sort_of_difference(ws, rlm):
    old = log(USUAL | {"INFO backup done": 9, "WARN slow #": 5})
    new = log(
        {
            "INFO served request #": 620,
            "INFO cache hit #": 20,
            "INFO stats max=5 busy=#": 60,
            "WARN slow #": 80,
            "ERROR lost #\n\tat A.b(A.java:1)": 2,
        },
        day=2,
    )
    reply = compare(ws, new, old)
    rows = reply["differences"]
    assert [(r["change"], r.get("count"), r.get("baseline"), r.get("level")) for r in rows] == [
        ("new", 2, None, "error"),
        ("more", 80, 5, "warning"),
        ("less", 20, 300, None),
        ("value", 60, 60, None),
        ("gone", None, 9, None),
    ]
    assert rows[3]["detail"] == "max changed from 50 to 5"
    for row in rows:
        text = old if row["change"] == "gone" else new
        assert text.splitlines()[row["line"] - 1] == row["example"]
    assert (reply["total"], reply["gone"], reply["baseline_lines"]) == (5, 1, 974)
    assert "max changed from 50 to 5" in rlm("digest", "new", "--baseline", "old").stdout


def test_a_longer_run_is_no_difference_and_a_flood_is_only_one(ws):
    longer = log({message: count * 10 for message, count in USUAL.items()}, day=2, hours=10)
    assert compare(ws, longer, log(USUAL))["differences"] == []
    flood = compare(ws, log(USUAL | {"INFO cache hit #": 30_000}), log(USUAL))
    assert [(row["change"], row["count"]) for row in flood["differences"]] == [("more", 30_000)]


def test_both_logs_get_the_same_templates(ws):
    users = "ana bo chen dara eli femi gus hana".split()
    old = log({f"INFO session opened for {user} today": 5 for user in users})
    assert compare(ws, log({"INFO session opened for ivo today": 40}), old)["total"] == 0


def test_a_burst_of_new_lines_is_folded_unless_there_is_a_limit(ws):
    new = log(USUAL | {"INFO starting" + " part" * n: 1 for n in range(40)})
    reply = compare(ws, new, log(USUAL))
    assert [row.get("more_kinds") for row in reply["differences"]] == [None, None, 37]
    assert (reply["total"], reply["new"], reply.get("cursor")) == (40, 40, None)
    assert len(ws.digest("new", baseline="old", limit=50)["differences"]) == 40


def test_the_first_page_is_short_and_the_cursor_gives_the_rest(mcp):
    mcp("load_context", name="new", content=log({"ERROR" + " no" * n: 2 for n in range(1, 61)}))
    mcp("load_context", name="old", content=log(USUAL))
    pages = mcp.pages("digest", name="new", baseline="old")
    assert len(json.dumps(pages[0], separators=(",", ":"))) < 3000
    assert sum(len(page["differences"]) for page in pages) == pages[0]["total"] == 63


def test_a_baseline_that_is_empty_changed_or_missing(ws, project):
    assert compare(ws, log(USUAL), "")["new"] == 3
    assert compare(ws, "", log(USUAL))["gone"] == 3
    cursor = compare(ws, log(USUAL), "INFO other", limit=1)["cursor"]
    (project / "old.log").write_text(log(USUAL))
    ws.load("old", path="old.log")
    with pytest.raises(InputError, match="cursor"):
        ws.digest("new", baseline="old", limit=1, cursor=cursor)
    (project / "old.log").write_text("changed")
    reply = ws.digest("new", baseline="old")
    assert (reply["total"], reply["baseline_stale"]) == (0, True)
    with pytest.raises(NotFoundError, match="absent"):
        ws.digest("new", baseline="absent")


@pytest.mark.parametrize("form", ["{} {}", "\x1b[2K\x1b[38;5;240m\x1b[1m{}\x1b(B\x1b[m {}"])
def test_colours_hide_no_value_and_make_no_time_one(ws, form):
    def run(day, most):
        lines = (
            form.format(f"2024-03-0{day} 10:00:{n:02}.{day}00 INFO", f"\x1b[1mmax\x1b[K={most}")
            for n in range(20)
        )
        return "\n".join(lines)

    (row,) = compare(ws, run(2, 5), run(1, 50))["differences"]
    assert row["detail"] == "max changed from 50 to 5"
