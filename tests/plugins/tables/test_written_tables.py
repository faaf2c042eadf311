"""One known table, written in many human ways, never gives another number."""

import csv
import io
import random
from collections import Counter
from datetime import date, timedelta
from decimal import Decimal

import pytest

from rlm_core import Corpus, InputError, TableReading, table_of

REGIONS = ["East", "West", "North", "Süd", "Île-de-France", "東京"]
PAYEES = [
    "Shell",
    "Aldi",
    "Dim sum",
    "Total Wine",
    "O'Neil",
    'Pipe 5"',
    "Smith, J",
    "Café",
    "Acme",
    "Bo",
]
TOTAL_WORDS = [
    "Total",
    "TOTAL:",
    "Summe",
    "All",
    "Yhteensä",
    "Σύνολο",
    "合計",
    "Jumlah",
    "المجموع",
    "",
]
FOOTERS = [
    "Source: finance",
    "* Figures are provisional and may be revised",
    "Exported from the ledger on 1 May",
]
DATES = [
    "%Y-%m-%d",
    "%m/%d/%Y",
    "%d/%m/%Y",
    "%d.%m.%Y",
    "%d %b %Y",
    "%B %d, %Y",
    "%Y/%m/%d 13:45",
    "%d-%b-%y",
]
CUT = date(2024, 1, 1)


def known_rows(rng):
    top, places = rng.choice([100, 1000, 50_000]), rng.choice([0, 2, 2])
    low, step = rng.choice([1, 1, 1, -top // 4]), rng.choice([1, 1, 1, 5])
    count, blank = rng.choice([3, 4, 6, 10, 20, 40, 120]), rng.choice([0, 0, 0.3])
    rows = [
        {
            "region": rng.choice(REGIONS[: 1 + count // 3]),
            "payee": "" if rng.random() < blank else rng.choice(PAYEES),
            "day": date(2023, 1, 1) + timedelta(rng.randrange(700)),
            "qty": rng.randint(1, 12),
            "amount": Decimal(rng.randrange(low * 10**places, top * 10**places, step)).scaleb(
                -places
            ),
        }
        for _ in range(count)
    ]
    return (
        sorted(rows, key=lambda row: row[rng_key])
        if (rng_key := rng.choice(["region", "day", "amount", None]))
        else rows
    )


def with_summaries(rng, rows, labelled):
    """Subtotals under or above each group, a total at either end, or both."""
    word, how = (
        rng.choice(TOTAL_WORDS),
        rng.choice(["foot", "foot", "head", "groups", "both", "pivot"]),
    )
    rounding = rng.choice([0, 0, 0, 1]) * Decimal(1).scaleb(rows[0]["amount"].as_tuple().exponent)

    def total(members, label):
        amount = sum(row["amount"] for row in members) + rounding * (len(members) > 2)
        return {labelled: label, "qty": sum(row["qty"] for row in members), "amount": amount}

    if how in ("foot", "head"):
        return [*rows, total(rows, word)] if how == "foot" else [total(rows, word), *rows]
    written = []
    for region in dict.fromkeys(row["region"] for row in rows):
        members = [row for row in rows if row["region"] == region]
        subtotal = total(members, f"{region} {word}".strip())
        written += [subtotal, *members] if how == "pivot" else [*members, subtotal]
    return written + [total(rows, word)] * (how != "groups")


def write(rng, rows, columns):
    delimiter, dates = rng.choice(",,;\t|"), rng.choice(DATES)
    comma, grouped = delimiter != "," and rng.random() < 0.5, rng.random() < 0.4
    unit, brackets = rng.choice(["{}", "{}", "{} €" if comma else "${}"]), rng.random() < 0.3

    def cell(name, value):
        if name == "amount":
            text = format(abs(value), ",f" if grouped else "f")
            text = unit.format(text.translate(str.maketrans(".,", ",.")) if comma else text)
            return text if value >= 0 else f"({text})" if brackets else f"-{text}"
        return value.strftime(dates) if isinstance(value, date) else value

    lines = [[cell(name, row.get(name, "")) for name in columns] for row in rows]
    empty = rng.choice([[], [""] * len(columns)])
    for _ in range(rng.choice([0, 0, 0, 2])):
        lines.insert(rng.randrange(len(lines) + 1), empty)
    lines.insert(0, [rng.choice([str, str.upper, str.title])(name) for name in columns])
    if rng.random() < 0.3:
        lines = [["Ledger for the year", *empty[1:]], *[empty] * rng.randrange(2), *lines]
    if rng.random() < 0.3:
        lines += [*[empty] * rng.randrange(2), [rng.choice(FOOTERS), *empty[1:]]]
    text = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator="\n").writerows(lines)
    return text.getvalue()


def example(seed, summaries):
    """The true rows, the columns that were written, and the text."""
    rng = random.Random(seed)
    rows, first = known_rows(rng), rng.choice(["region", "payee"])
    others = [
        name for name in ("region", "payee", "day", "qty") if name != first and rng.random() < 0.6
    ]
    columns = [first, *rng.sample([*others, "amount"], len(others) + 1)]
    if first == "payee":  # A record has its first cell.
        rows = [row | {"payee": row["payee"] or "Bo"} for row in rows]
    return (
        rows,
        columns,
        write(rng, with_summaries(rng, rows, first) if summaries else rows, columns),
    )


def outcome(seed, summaries):
    rows, _, text = example(seed, summaries)
    table = table_of(next(Corpus.of(text, "t.csv").documents()))
    try:
        with TableReading().active():
            return "right" if len(list(table.records())) == len(rows) else "wrong"
    except InputError:
        return "stop"


@pytest.mark.parametrize(("summaries", "most_stops"), [(False, 0.01), (True, 0.4)])
def test_the_records_are_found_or_the_reader_stops(summaries, most_stops):
    outcomes = {seed: outcome(seed, summaries) for seed in range(1000)}
    assert [seed for seed, found in outcomes.items() if found == "wrong"] == []
    assert Counter(outcomes.values())["stop"] < len(outcomes) * most_stops


@pytest.mark.parametrize("summaries", [False, True])
def test_sums_and_counts_are_right_or_the_call_names_the_option(ws, project, summaries):
    stops = []
    for seed in range(1000, 1060):
        rows, columns, text = example(seed, summaries)
        (project / "t.csv").write_text(text, encoding="utf-8")
        ws.load("t", path="t.csv")
        where = f"WHERE day >= '{CUT}'" if "day" in columns and seed % 2 else ""
        amounts = [row["amount"] for row in rows if not where or row["day"] >= CUT]
        try:
            found = ws.sql(f"SELECT count(*) AS n, coalesce(sum(amount), 0) AS s FROM t {where}")[
                "rows"
            ]
        except InputError as error:
            stops.append(str(error))
        else:
            assert found == [{"n": len(amounts), "s": float(sum(amounts))}], text
    assert [stop for stop in stops if "Set `" not in stop] == []
    assert len(stops) < (30 if summaries else 6)
