"""`rlm bench quality`, on small data sets in the formats of the public ones."""

import csv
import random
import shutil

import pytest
from support import pdfs

from rlm_core import InputError


def write_csv(path, *rows):
    path.parent.mkdir(exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


@pytest.fixture
def trec(project):
    dice, starts = random.Random(0), {"HUM": "Who built", "LOC": "Where is", "NUM": "How tall is"}
    labels = dice.choices(list(starts), k=1200)
    lines = (f"{label}:other {starts[label]} tower {n} ?\n" for n, label in enumerate(labels))
    (project / "trec_train_5500.label").write_text("".join(lines))


def test_a_kind_that_the_digest_merges_away_counts_against_it(rlm, project):
    (project / "a.log").write_text("served 1\nserved 2\nserved 3\nshutting down now\n")
    write_csv(project / "a.log_structured.csv", ["EventId"], ["E1"], ["E1"], ["E2"], ["E3"])
    assert (
        rlm("bench", "quality", "digest", ".").stdout.splitlines()[2]
        == "| a.log | 3 | 2 | 2 | 0.67 |"
    )


@pytest.mark.usefixtures("trec")
def test_a_map_is_exact_with_a_careful_and_a_careless_model(ws):
    reply = ws.bench_quality("map", ".", seeds=2)
    (row,) = reply["rows"]
    assert "no model" in reply["simulated"]
    assert row["Data"] == "TREC (1,200 records, 3 labels)"
    assert row["Careful model"].startswith("Exact")
    assert row["Careless model"].startswith("Exact")
    assert row["Careless model"] != row["Careful model"]
    assert ws.list()["contexts"] == []


@pytest.mark.usefixtures("trec")
def test_the_cascade_saves_only_where_labels_can_be_learned(ws):
    pytest.importorskip("rlm_plugin_cascade")
    learned, noise = ws.bench_quality("cascade", ".", seeds=1)["rows"]
    assert int(learned["Asked, mean"]) < 600
    assert noise["Asked, mean"] == "1,200"
    assert learned["Target met"] == noise["Target met"] == "1/1"


def test_sql_agrees_with_the_labels(ws, project):
    films = "taken_3", "ant_man_and_the_wasp_quantumania"
    rows = [
        [films[n % 2], n, f"Review {n}.", "POSITIVE" if n % 3 else "NEGATIVE", ["A", "1/5"][n % 2]]
        for n in range(30)
    ]
    head = ["id", "reviewId", "reviewText", "scoreSentiment", "originalScore"]
    write_csv(project / "sembench_movie/Reviews.csv", head, *rows)
    rows = ws.bench_quality("sql", ".")["rows"]
    assert [(row["Exact"], row["Calls"] > 0) for row in rows] == [(True, True)] * 8


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
def test_the_rows_of_a_table_agree_with_pdftotext(ws, project):
    table = [["Year", "2023", "2024"], ["Sales", "1,200", "1,350"], ["Costs", "900", "950"]]
    (project / "a.pdf").write_bytes(pdfs.document(pdfs.grid(table, [72, 300, 400])))
    assert ws.bench_quality("pdf", ".")["rows"] == [{"File": "a.pdf", "Rows": 3, "Agree": 3}]


@pytest.mark.parametrize("subject", ["digest", "map", "cascade", "sql"])
def test_a_folder_without_the_data_is_refused(ws, subject):
    with pytest.raises(InputError, match=r"no labelled data|Cannot read"):
        ws.bench_quality(subject, ".")


def test_a_table_without_its_labels_is_refused(ws, project):
    write_csv(project / "banking77_train.csv", ["text"], ["Hello"])
    with pytest.raises(InputError, match="lacks the column category"):
        ws.bench_quality("map", ".")
