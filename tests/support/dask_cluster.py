"""A real Dask scheduler and worker processes, all on loopback."""

import os
import subprocess
import sys
from contextlib import ExitStack

from support.fakes import FakeOllama, text_of
from support.interfaces import until
from support.vendors import FakeOpenAI

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def echo(prompt):
    return text_of(prompt)


class Node:
    """A Dask process with a home folder and an environment of its own."""

    def __init__(self, home, kind, *words, **environment):
        home.mkdir(exist_ok=True)
        self.home, self.log = home, home.with_suffix(".log")
        kept = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
        folders = dict.fromkeys(["HOME", "USERPROFILE", "DASK_TEMPORARY_DIRECTORY"], str(home))
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", f"distributed.cli.dask_{kind}", *words, *LOOPBACK],
                env=kept | folders | environment,
                cwd=home,
                stdout=log,
                stderr=log,
            )

    def says(self, words):
        def found():
            assert self.alive, self.log.read_text("utf-8", "replace")
            return (
                words in (log := self.log.read_text("utf-8", "replace"))
                and log.split(words)[1].split()[0]
            )

        return until(found)

    @property
    def alive(self):
        return self.process.poll() is None

    def kill(self):
        self.process.kill()
        self.process.wait()


class Site(ExitStack):
    """A worker, with model servers and a key that no other process knows."""

    def __init__(self, home):
        super().__init__()
        self.home, self.node, self.key = home, None, f"sk-key-of-{home.name}-0123456789"
        self.ollama = self.enter_context(FakeOllama())
        self.openai = self.enter_context(FakeOpenAI())
        self.callback(self.kill)

    def start(self, scheduler, *words, **environment):
        self.node = Node(
            self.home,
            "worker",
            *[scheduler, "--no-nanny", "--nthreads", "1", *words],
            OLLAMA_URL=self.ollama.url,
            OPENAI_BASE_URL=self.openai.url,
            OPENAI_API_KEY=self.key,
            **environment,
        )

    def joined(self):
        self.node.says("Registered to:")
        return self.node.says("Start worker at:")

    def kill(self):
        if self.node:
            self.node.kill()


class Cluster(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.scheduler = folder, None
        self.sites = [self.enter_context(Site(folder / name)) for name in ("one", "two")]
        self.callback(lambda: self.scheduler and self.scheduler.kill())

    def mend(self):
        """Start whatever is not running, and give the model servers a clean slate."""
        if not (self.scheduler and self.scheduler.alive):
            self.scheduler = Node(self.folder / "scheduler", "scheduler", "--port", "0")
            self.address = self.scheduler.says("Scheduler at:")
            for site in self.sites:
                site.kill()
        for site in self.sites:
            if not (site.node and site.node.alive):
                site.start(self.address)
            site.ollama.models = [{"name": "gemma3:4b", "size": 3, "digest": "abc"}]
            for server in (site.ollama, site.openai):
                server.prompts.clear()
                server.respond = echo
        for site in self.sites:
            site.joined()

    def respond(self, respond):
        for site in self.sites:
            site.ollama.respond = respond

    @property
    def calls(self):
        return [len(site.ollama.prompts) for site in self.sites]
