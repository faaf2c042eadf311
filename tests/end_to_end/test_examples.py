import subprocess
import sys
from pathlib import Path

import pytest
from support.fakes import filler, finder, text_of

EXAMPLES = Path(__file__).parents[2] / "examples"


def example(name, *words, status=0):
    command = [sys.executable, "-X", "utf8", EXAMPLES / f"{name}.py", *words]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=False)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


@pytest.fixture(params=["no model", "model"])
def model(request):
    return request.getfixturevalue("ollama") if request.param == "model" else None


def test_the_log_example_finds_the_change_before_the_errors(project, model):
    lines = [f"INFO served request {n}" for n in range(500)]
    lines += ["INFO config reloaded: pool_size=2"]
    lines += [f"ERROR no connection after {n}ms" for n in range(200)]
    (project / "app.log").write_text("".join(f"2024-03-01 10:00:00 {line}\n" for line in lines))
    if model:
        model.script('The cause is "config reloaded: pool_size=2".')
    output = example("log", "app.log")
    assert output.startswith("701 lines of 3 kinds; 200 errors")
    assert "200  line 502: " in output
    assert "  line 501: " in output.split("Seen just before")[1]
    assert ("[completed] The cause is" if model else "not an answer") in output
    assert "app.log:501: " in output


def test_the_repository_example_cites_the_file(project, model):
    (project / "src").mkdir()
    (project / "src" / "net.py").write_text("import os\n\nretries = 7  # TODO: a setting\n")
    (project / "src" / "notes.txt").write_text(filler(2000))
    if model:
        model.respond = finder("retries =")
    output = example("repository", "src", "What is the number of retries?")
    assert output.startswith("2 files, 2,003 lines")
    assert "TODO or FIXME: 1\n  src/net.py:3: " in output
    assert "src/net.py:3: " in output.partition("[completed]" if model else "[evidence]")[2]


def test_the_book_example_reads_only_the_passages_with_the_name(project, model):
    text = f"{filler(1000)}\nKaratáev shared his potatoes.\n\n{filler(1000, 1000)}"
    (project / "book.txt").write_text(text, "utf-8")
    if model:
        model.script('We read that "Karatáev shared his potatoes."')
    output = example("book", "book.txt", "Karataev")
    assert output.startswith("Karataev is on 1 of 2,003 lines")
    assert ("[completed]" if model else "[evidence]") in output
    assert "line 1002: Karatáev shared" in output
    if model:
        assert "Entry 500:" not in "".join(model.prompts)


@pytest.mark.parametrize("rows", [6, 3000])
def test_the_table_example_counts_values_and_topics(project, model, rows):
    bodies = ["Refund please", "Refund please", "Password lost"] * (rows // 3)
    if rows > 6:  # Equal records are asked about once, so only distinct ones are worth sampling.
        bodies = [f"{body} {n % 1000}" for n, body in enumerate(bodies)]
    (project / "t.csv").write_text(
        "id,body\n" + "".join(f"{n},{b}\n" for n, b in enumerate(bodies))
    )
    if model:
        model.respond = lambda prompt: "\n".join(
            f"{line.split()[0]} {'billing' if 'Refund' in line else 'login'}"
            for line in text_of(prompt).splitlines()
        )
    output = example("table", "t.csv", "body", "billing", "login")
    top = "4,Refund please\n2,Password lost" if rows == 6 else "2,Refund please 0\n"
    assert output.startswith(f"count,body\n{top}")
    if not model:
        assert "The topics were not counted" in output
    elif rows == 6:
        assert "4  billing" in output
    else:
        low, high = output.partition("billing [")[2].partition("]")[0].split(",")
        assert int(low) < 2000 < int(high)


@pytest.mark.parametrize("words", ["log", "repository why", "book who", "table body a b"])
def test_a_missing_file_is_one_line_and_no_traceback(words):
    name, *rest = words.split()
    (line,) = example(name, "absent.txt", *rest, status=1).splitlines()
    assert "absent.txt" in line
