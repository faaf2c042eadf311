"""The command line and an MCP client, as tests use them."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from rlm_core import Workspace
from rlm_core.server import make_server

COMMAND = [sys.executable, "-P", "-m", "rlm_core"]


class Cli:
    def __call__(self, *words, stdin="", status=0):
        done = subprocess.run(
            [*COMMAND, *map(str, words)],
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=120,
            check=False,
        )
        assert done.returncode == status, done.stderr
        return done

    def json(self, *words, **how):
        return json.loads(self(*words, "--json", **how).stdout)

    def start(self, *words, stdin=subprocess.DEVNULL):
        pipe = subprocess.PIPE
        return subprocess.Popen([*COMMAND, *map(str, words)], stdin=stdin, stdout=pipe, stderr=pipe)


class Mcp(ExitStack):
    """The SDK's client. Unless `in_process`, it talks to `rlm serve` over stdio."""

    def __init__(self, mode="legacy", in_process=False, flags=(), server=None):
        super().__init__()
        if in_process:
            server = make_server(self.enter_context(Workspace(confined=True)))
        elif server is None:
            arguments = [*COMMAND[1:], "serve", *flags]
            server = StdioServerParameters(command=COMMAND[0], args=arguments, env=dict(os.environ))
        self.portal = self.enter_context(start_blocking_portal())
        self.client = self.enter_context(
            self.portal.wrap_async_context_manager(Client(server, mode=mode))
        )

    def start(self, tool, /, progress=None, **arguments):
        call = partial(self.client.call_tool, f"rlm_{tool}", arguments, progress_callback=progress)
        return self.portal.start_task_soon(call)

    def text(self, tool, /, is_error=False, **arguments):
        result = self.start(tool, **arguments).result(120)
        (block,) = result.content
        assert bool(result.is_error) == is_error, block.text
        assert len(block.text) <= 24_000
        assert result.structured_content is None
        return block.text

    def __call__(self, tool, /, **arguments):
        return json.loads(self.text(tool, **arguments))

    def error(self, tool, /, **arguments):
        return self(tool, is_error=True, **arguments)

    def pages(self, tool, /, **arguments):
        pages = [self(tool, **arguments)]
        while "cursor" in pages[-1]:
            pages.append(self(tool, **arguments, cursor=pages[-1]["cursor"]))
        return pages

    def tools(self):
        return self.portal.call(self.client.list_tools).tools


def until(condition):
    """Wait for something that another thread or process is about to do."""
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return value
