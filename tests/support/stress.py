"""What the stress tests share. RLM_STRESS=1 runs them at their full counts.

As a program, this is a workspace in a process of its own: a line of JSON in, a line out.
"""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

from rlm_core import RLMError, Workspace


def times(quick, full):
    return full if FULL else quick


FULL = bool(os.environ.get("RLM_STRESS"))


class Remote:
    """Calls to that program. It leads a session, by which its workers can be found."""

    def __init__(self, *before):
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            [*map(str, before), sys.executable, __file__],
            stdin=pipe,
            stdout=pipe,
            text=True,
            start_new_session=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def send(self, operation, /, **arguments):
        print(json.dumps([operation, arguments]), file=self.process.stdin, flush=True)

    def __call__(self, operation, /, **arguments):
        self.send(operation, **arguments)
        return json.loads(self.process.stdout.readline())

    def kill(self):
        """Gives the reply that it had sent by then, if any."""
        if self.process.returncode is not None:
            return None
        self.process.kill()
        said = self.process.communicate()[0]
        return json.loads(said) if said.endswith("\n") else None


def processes():
    """The id, parent and session of each living process. Linux only."""
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, parent, _, session = path.read_text().rpartition(")")[2].split()[:4]
            if state != "Z":
                yield int(path.parent.name), int(parent), int(session)


def named_texts(store):
    with closing(sqlite3.connect(store / "catalog.sqlite")) as db:
        return {row[0] for row in db.execute("SELECT hash FROM contexts")}


def debris(store, named):
    """Whatever is in a store, but neither a catalog nor part of one of the `named` texts."""
    found = [path for path in store.glob("texts/*") if path.name not in named]
    found += [
        path
        for path in store.glob("texts/*/*")
        if path.name not in ("text", "origins", "shared")
        and not path.name.startswith(("index-", "earlier-"))
    ]
    found += store.glob("running/*")
    kept = ("texts", "running", "catalog.", "spending.")
    found += [path for path in store.iterdir() if not path.name.startswith(kept)]
    return sorted(path.relative_to(store).as_posix() for path in found)


def _serve():
    with Workspace() as workspace:
        for line in sys.stdin:
            operation, arguments = json.loads(line)
            try:
                reply = (
                    workspace.close()
                    if operation == "close"
                    else workspace.call(operation, arguments)
                )
            except RLMError as error:
                reply = error.reply()
            print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    _serve()
