"""Use an installed wheel as a user would. The argument is the checkout that it was built from."""

import asyncio
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters

from rlm_core import Workspace

RLM = str(Path(sys.executable).with_name("rlm"))


def rlm(*words):
    done = subprocess.run([RLM, *words, "--json"], stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


async def chunk_over_mcp():
    server = StdioServerParameters(command=RLM, args=["serve"], env=dict(os.environ))
    async with Client(server) as client:
        result = await client.call_tool("rlm_chunk_context", {"name": "play", "strategy": "scenes"})
    return json.loads(result.content[0].text)


root = Path(sys.argv[1])
packages = [*root.glob("plugins/*/rlm_plugin_*"), *root.glob("rlm_plugin_*/rlm_plugin_*")]
expected = {package.name.removeprefix("rlm_plugin_"): "bundled" for package in packages}
del expected["cascade"]  # Too heavy to bundle.
plugins = rlm("plugins")["plugins"]
assert {p["name"]: p["origin"] for p in plugins} == expected | {"scenes": "installed"}, plugins
assert all(plugin["status"] == "loaded" for plugin in plugins), plugins

Path("play.html").write_text("<p>SCENE 1</p><p>The key is under the anchor.</p><p>SCENE 2</p>")
assert rlm("load", "play", "play.html")["documents"] == 1
assert rlm("search", "play", "^SCENE")["total"] == 2
assert rlm("chunk", "play", "--strategy", "scenes")["chunk_count"] == 2
assert asyncio.run(chunk_over_mcp())["chunk_count"] == 2
with socket.socket() as nowhere:
    nowhere.bind(("127.0.0.1", 0))
    os.environ["OLLAMA_URL"] = f"http://127.0.0.1:{nowhere.getsockname()[1]}"
    with Workspace() as workspace:
        assert workspace.chunk("play", "scenes")["chunk_count"] == 2
        assert "anchor" in workspace.ask("Where is the key?", "play")["citations"][0]["quote"]
        workspace.load("code", path=root / "dev.py")
        assert workspace.chunk("code", "code", 200)["chunk_count"] > 1
sys.stdout.write("The wheel works.\n")
