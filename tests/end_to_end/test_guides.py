"""The commands of the README and the guides run as written, and print what the pages show.

With UPDATE_DOCS=1, the pages are given the real output instead of being compared with it.

A page's blocks run in order, in a folder that stands in for a clone:

- `console`: each `$` command must print the lines under it. `>` continues a command. There is no
  model unless the block is marked `model`. If it is marked `fails`, its first command must fail.
- `sh` and `python`: the block must succeed, with a model. One marked `skip` is not run, since it
  would install or download something.

.ci/try_wheel.py runs the tutorial in plugins.md, which installs a package.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.fakes import asker, text_of

ROOT = Path(__file__).parents[2]
GUIDES = ["quickstart", "logs", "code", "documents", "tables", "agents"]
PAGES = ["README.md", *(f"docs/{name}.md" for name in GUIDES)]
BLOCK = re.compile(r"(?ms)^```(console|sh|python)\b([^\n]*)\n(.*?)^```$")
COMMAND = re.compile(r"(?m)^\$ .*\n(?:> .*\n)*")
DIFFERS_EACH_RUN = re.compile(r"\b[0-9a-f]{12,}\b|(?<=--cursor )\S+")
# The tests' own environment stands in for the one that dev.py would set up.
PRELUDE = """
set -eo pipefail
trap 'pwd > "$HOME/cwd"' EXIT
python3() { if [ "$1" = dev.py ]; then shift; "$@"; else python "$@"; fi; }
"""
ANSWERS = {
    "What is the rent now?": 'The lease was amended: "From 1 July 2024 the rent is 4,450 euros a month."',
    "Why did orders fail?": 'The database ran out of connections after "config reloaded: max_connections=5".',
    "How often is a payment attempted?": 'Up to three times, since "MAX_ATTEMPTS = 3".',
    "What are the main complaints?": "Parcels do not arrive.",
    "What is the daily ceiling in dollars?": 'There is "a daily ceiling of $10".',
}


def label(record, prompt):
    """What the scripted model makes of one record of a map."""
    if "monthly rent" in prompt:
        rent = re.search(r"(\d),(\d+) euros", record)
        return json.dumps({"rent": rent and int(rent[1] + rent[2])})
    billing = re.search("charged|refund", record)
    if "Is it about billing?" in prompt:
        return "yes" if billing else "no"
    return "billing" if billing else "delivery" if "parcel" in record else "login"


def scripted_model(prompt):
    for question, answer in ANSWERS.items():
        if question in prompt:
            kind = "whole" if question.startswith("Why") else "fact"
            return asker(lambda _, answer=answer: answer, kind)(prompt)
    records = text_of(prompt).splitlines()
    return "\n".join(f"{record.split()[0]} {label(record, prompt)}" for record in records)


class Reader:
    """Someone who types a page's commands into one shell."""

    def __init__(self, folder, model_url, closed_url):
        self.folder, self.urls = folder, {True: model_url, False: closed_url}

    def run(self, code, *, model, fails=False, program=("bash", "-c")):
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        done = subprocess.run(
            [*program, PRELUDE + code if program[0] == "bash" else code],
            cwd=self.folder,
            env=os.environ | {"PATH": path, "OLLAMA_URL": self.urls[model]},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=120,
            check=False,
        )
        assert bool(done.returncode) == fails, f"{code}\n{done.stdout}"
        self.folder = Path((Path.home() / "cwd").read_text().strip())
        return re.sub(r"(?m) +$", "", done.stdout.replace(str(Path.home()), "~"))

    def follow(self, block):
        """The block, with the output that its commands really give."""
        language, marks, code = block[1], block[2].split(), block[3]
        if language == "console":
            shown = ""
            for place, command in enumerate(COMMAND.findall(code)):
                typed, fails = re.sub(r"(?m)^[$>] ", "", command), "fails" in marks and not place
                shown += command + self.run(typed, model="model" in marks, fails=fails)
            return f"```console{block[2]}\n{shown}```"
        if "skip" not in marks:
            program = ("bash", "-c") if language == "sh" else (sys.executable, "-c")
            self.run(code, model=True, program=program)
        return block[0]


@pytest.mark.skipif(sys.platform == "win32", reason="The guides are written for a POSIX shell.")
@pytest.mark.parametrize("name", PAGES)
def test_a_page_shows_what_its_commands_print(name, project, ollama, closed_url):
    for folder in ("docs", "examples"):
        shutil.copytree(ROOT / folder, project / folder)
    ollama.respond, ollama.window = scripted_model, 32_768
    shown = (ROOT / name).read_text("utf-8")
    assert COMMAND.search(shown)
    real = BLOCK.sub(Reader(project, ollama.url, closed_url).follow, shown)
    expected, found = (DIFFERS_EACH_RUN.sub("ID", page) for page in (shown, real))
    if not os.environ.get("UPDATE_DOCS"):
        assert found == expected, "If the new output is right, run this test with UPDATE_DOCS=1."
    elif found != expected:
        (ROOT / name).write_text(real, "utf-8", newline="\n")
