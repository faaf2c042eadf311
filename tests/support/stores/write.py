"""Writes tests/support/stores/format-N.zip: a small store that every later version must open whole.

    python3 dev.py python tests/support/stores/write.py

Run it once for each new format, and keep the earlier archives. test_store_formats.py says what
they hold. The inputs are piped in, so that no path of this machine is recorded.
"""

import io
import os
import sys
import tempfile
import zipfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from support.fakes import FakeOllama, Raw, text_of
from support.office import pdf, zipped
from support.tickets import ASK, LABELS, labeller, tickets

from rlm_core import Workspace
from rlm_core.store.catalog import VERSION


def fill(store, model):
    files = {
        "report.pdf": pdf("First page", "An otter on page two"),
        "notes.txt": "Grüße\r\nNo otter\r\n",
    }
    prices = {"gemma3:4b": {"input": 0, "output": 100}}
    with Workspace(store, stdin=io.BytesIO(zipped(files)), prices=prices) as ws:
        ws.load("documents", path="-")
        ws.filter("documents", "otters", "otter")
        ws.load("tickets", "\n".join(tickets(6)))
        ws.chunk("tickets", size=2)
        ws.store_result("notes", "1.10", {"chunk": 1})
        ws.store_result("notes", {"a": [1]})
        model.respond = labeller()
        ws.map(ASK, "tickets", "labels", LABELS)
        model.respond = text_of
        ws.sub_query_batch("Finished?", "tickets")
        model.respond = lambda prompt: Raw(401) if "Ticket 4" in prompt else text_of(prompt)
        assert ws.sub_query_batch("Unfinished?", "tickets", concurrency=1)["successful"] == 2


def main():
    target = Path(__file__).resolve().with_name(f"format-{VERSION}.zip")
    with tempfile.TemporaryDirectory() as home, FakeOllama() as model:
        os.environ.clear()
        os.environ.update(HOME=home, OLLAMA_URL=model.url)
        fill(store := Path(home, "store"), model)
        with zipfile.ZipFile(target, "x", zipfile.ZIP_DEFLATED) as archive:
            for path in sorted(store.rglob("*")):
                if path.is_file() and path.suffix != ".reserve":
                    assert home.encode() not in path.read_bytes()
                    archive.writestr(path.relative_to(store).as_posix(), path.read_bytes())


if __name__ == "__main__":
    main()
