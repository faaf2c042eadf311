"""What the stress tests share. RLM_STRESS=1 runs them at their full counts.

As a program, this is a workspace in a process of its own: a line of JSON in, a line out.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from rlm_core import RLMError, StoppedError, Workspace
from rlm_core.cancellation import Cancellation


def times(quick, full):
    return full if FULL else quick


FULL = bool(os.environ.get("RLM_STRESS"))
MOUNT = ("unshare", "-Urm", "sh", "-c", 'mount -t tmpfs -o size=24m none "$0" && exec "$@"')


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


class Disk:
    def __init__(self, remote, store):
        self.call = remote
        remote("close")  # It answers only once the file system is mounted.
        self.root = Path(f"/proc/{remote.process.pid}/root{store.parent}")
        self.store = self.root / store.name

    def leave(self, free):
        """Fill it but for so many bytes."""
        assert shutil.disk_usage(self.root).total < 1 << 25, "This is the machine's own disk."
        with (self.root / "filler").open("ab", 0) as file:
            with suppress(OSError):
                while True:
                    file.write(bytes(1 << 16))
            file.truncate(max(0, file.tell() - free))

    def empty(self):
        (self.root / "filler").unlink()

    def debris(self):
        names = [row["name"] for row in self.call("list")["contexts"]]
        names += [row["version"] for row in self.call("restore")["versions"]]
        return debris(self.store, {self.call("inspect", name=name)["hash"] for name in names})


@contextmanager
def small_disk(tmp_path, monkeypatch):
    """A store on a small file system, mounted where only one process sees it."""
    import pytest

    (folder := tmp_path / "disk").mkdir()
    probe = [*MOUNT, folder, "true"]
    if (
        not shutil.which("unshare")
        or subprocess.run(probe, capture_output=True, check=False).returncode
    ):
        pytest.skip("cannot mount a file system here")
    monkeypatch.setenv("RLM_DATA_DIR", str(folder / "store"))
    with Remote(*MOUNT, folder) as remote:
        yield Disk(remote, folder / "store")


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


def _perform(workspace, operation, arguments):
    """Besides the operations, there are `close`, and `cancel`, which stops a `call` some seconds `after`."""
    if operation == "close":
        return workspace.close()
    if operation != "cancel":
        return workspace.call(operation, arguments)
    cancellation = Cancellation()
    threading.Timer(arguments["after"], cancellation.cancel, [StoppedError("Cancelled.")]).start()
    with cancellation.active():
        return workspace.call(*arguments["call"])


def _serve():
    with Workspace() as workspace:
        for line in sys.stdin:
            try:
                reply = _perform(workspace, *json.loads(line))
            except RLMError as error:
                reply = error.reply()
            print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    _serve()
