"""Use an installed wheel as a user and a plugin author would. The argument is its checkout.

It leaves the environment with the wheel, the example `scenes` and the tools for tests.
"""

import asyncio
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path

from mcp import Client, StdioServerParameters

from rlm_core import Workspace

ROOT, PROGRAMS = Path(sys.argv[1]), Path(sys.executable).parent
KINDS = ["chunker", "filter", "transform", "provider", "installer"]
TOO_HEAVY_TO_BUNDLE = {"cascade", "dask", "embeddings", "ocr"}


def isolate(home, nowhere):
    """Keep only what pip needs to find its index, so that no key or model is within reach."""
    settings = run("python", "-m", "pip", "config", "list")
    found = re.findall(r"(?m)^(?:global|install)\.([\w-]+)='(.*)'$", settings)
    kept = {f"PIP_{name.upper().replace('-', '_')}": v.replace("\\n", " ") for name, v in found}
    kept |= {k: v for k, v in os.environ.items() if re.match(r"(?i)PIP_|SSL_|\w+_proxy$", k)}
    os.environ.clear()
    os.environ.update(kept, HOME=home, PATH=f"{PROGRAMS}:{os.defpath}", OLLAMA_URL=nowhere)


def run(program, *words, status=0):
    done = subprocess.run([PROGRAMS / program, *words], capture_output=True, text=True, check=False)
    assert done.returncode == status, f"{program} {words}\n{done.stdout}{done.stderr}"
    return done.stdout


def pip(*words):
    run("python", "-m", "pip", *words)


def rlm(*words):
    return json.loads(run("rlm", *words, "--json"))


def plugins():
    """Each plugin's origin, and whether it replaces a bundled copy. All must have loaded."""
    rows = rlm("plugins")["plugins"]
    assert not (failed := [row for row in rows if row["status"] != "loaded"]), failed
    origins = {row["name"]: (row["origin"], row["replaces_bundled"]) for row in rows}
    assert len(origins) == len(rows), rows
    return origins


async def chunk_over_mcp():
    server = StdioServerParameters(command="rlm", args=["serve"], env=dict(os.environ))
    async with Client(server) as client:
        result = await client.call_tool("rlm_chunk_context", {"name": "play", "strategy": "scenes"})
    return json.loads(result.content[0].text)


def try_the_wheel_alone():
    packages = [*ROOT.glob("plugins/*/rlm_plugin_*"), *ROOT.glob("rlm_plugin_*/rlm_plugin_*")]
    names = {package.name.removeprefix("rlm_plugin_") for package in packages}
    assert (found := plugins()) == dict.fromkeys(names - TOO_HEAVY_TO_BUNDLE, ("bundled", False)), (
        found
    )
    Path("play.html").write_text("<p>SCENE 1</p><p>The key is under the anchor.</p><p>SCENE 2</p>")
    assert rlm("load", "play", "play.html")["documents"] == 1
    assert rlm("search", "play", "^SCENE")["total"] == 2
    with Workspace() as workspace:
        assert "anchor" in workspace.ask("Where is the key?", "play")["citations"][0]["quote"]
        workspace.load("code", path=ROOT / "dev.py")
        assert workspace.chunk("code", "code", 200)["chunk_count"] > 1


def install_plugins():
    pip("install", ROOT / "rlm_plugin_openai")
    assert plugins()["openai"] == ("installed", True)
    assert re.search(r"(?m)^openai \S+ \(replaces the bundled copy", run("rlm", "plugins"))
    folders = [rlm("plugins", "new", kind, f"my-{kind}")["path"] for kind in KINDS]
    pip("install", "--no-compile", ROOT / "examples/scenes", *(f"{f}[test]" for f in folders))
    found = plugins()
    for name in ("scenes", *(f"my-{kind}" for kind in KINDS)):
        assert found[name] == ("installed", False)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda folder: run("pytest", "-q", folder), folders))


def install_plugins_before_the_core():
    """In an empty environment, pip takes nothing from an index on which a stranger has our name."""
    index, python = Path("index").resolve(), str(Path("bare/bin/python").resolve())
    index.mkdir()
    with zipfile.ZipFile(index / "rlm_framework-99-py3-none-any.whl", "w") as stranger:
        info = "rlm_framework-99.dist-info"
        stranger.writestr(
            f"{info}/METADATA", "Metadata-Version: 2.1\nName: rlm-framework\nVersion: 99\n"
        )
        stranger.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        stranger.writestr(f"{info}/RECORD", "")
    pip("wheel", "--no-deps", "--wheel-dir", index, ROOT / "plugins/trace", ROOT / "plugins/ocr")
    run("python", "-m", "venv", "--without-pip", "bare")
    install = ["--python", python, "install", "--no-index", "--find-links", index]
    pip(*install, "rlm-plugin-trace")
    pip(*install, "--no-deps", "rlm-plugin-ocr")  # Its libraries are large.
    listed = run("python", "-m", "pip", "--python", python, "list", "--format", "freeze")
    assert re.findall(r"(?m)^(.*)==", listed) == ["rlm-plugin-ocr", "rlm-plugin-trace"], listed
    done = subprocess.run(
        [python, "-c", "import rlm_plugin_ocr"], capture_output=True, text=True, check=False
    )
    assert "needs rlm-framework in the same environment" in done.stderr, done.stderr


def try_the_plugins():
    assert rlm("chunk", "play", "--strategy", "scenes")["chunk_count"] == 2
    assert asyncio.run(chunk_over_mcp())["chunk_count"] == 2
    with Workspace() as workspace:
        assert workspace.chunk("play", "my-chunker", 1, {"marker": "SCENE"})["chunk_count"] == 2
    assert rlm("search", "play", "anchor key", "--filter", "my-filter")["total"] == 1
    rlm("transform", "play", "masked", "my-transform")
    assert rlm("search", "masked", "SCENE #")["total"] == 2
    assert rlm("setup", "my-installer")["actions_taken"]
    assert Path(".gitignore").read_text() == "*.har\n"


def try_the_providers():
    from rlm_core.testing import JsonServer, Raw  # noqa: PLC0415  It needs what pip has just added.

    def answer(path, body):
        if path != "/v1/chat/completions":
            return Raw(404)
        heard = "anchor" in body["messages"][-1]["content"]
        return {"choices": [{"message": {"content": f"Heard: {heard}"}, "finish_reason": "stop"}]}

    with JsonServer(answer) as server:
        for provider, variable in (
            ("openai", "OPENAI_BASE_URL"),
            ("my-provider", "RLM_MY_PROVIDER_URL"),
        ):
            os.environ[variable] = f"{server.url}/v1"
            reply = rlm("sub-query", "Where?", "play", "--provider", provider, "--model", "small")
            assert (reply["provider"], reply["response"]) == (provider, "Heard: True")
            del os.environ[variable]


def follow_the_tutorial():
    """Run each `sh` block, and find each line of a `text` block in what the last one printed.

    A block with a title is a file, or a change to one.
    """
    page, printed = (ROOT / "docs/plugins.md").read_text("utf-8"), ""
    tutorial = page[page.index("\n## Tutorial\n") : page.index("\n## Installing\n")]
    blocks = re.findall(r"(?ms)^```(\w*) ?([^\n]*)\n(.*?)^```$", tutorial)
    assert blocks
    for language, note, code in blocks:
        file = Path(note.removeprefix("title=").strip('"'))
        if language == "sh":
            printed = shell(code, fails=note == "fails")
        elif language == "text":
            assert all(line in printed for line in code.splitlines()), f"{code}\nnot in\n{printed}"
        elif language == "diff":
            old, new = ("\n".join(re.findall(rf"(?m)^\{sign}(.*)", code)) for sign in "-+")
            assert old in file.read_text("utf-8"), code
            file.write_text(file.read_text("utf-8").replace(old, new), "utf-8")
        else:
            file.write_text(code, "utf-8")


def shell(code, fails):
    """What some commands print. The folder in which they end becomes ours."""
    command = ["bash", "-ec", f"{code}\npwd"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert bool(done.returncode) == fails, code + done.stdout + done.stderr
    if not fails:
        os.chdir(done.stdout.splitlines()[-1])
    return done.stdout


with tempfile.TemporaryDirectory() as scratch, chdir(scratch), socket.socket() as closed:
    closed.bind(("127.0.0.1", 0))
    isolate(scratch, f"http://127.0.0.1:{closed.getsockname()[1]}")
    try_the_wheel_alone()
    install_plugins_before_the_core()
    install_plugins()
    try_the_plugins()
    try_the_providers()
    Path("empty").mkdir()
    os.chdir("empty")
    follow_the_tutorial()
    added = ["openai", "releases", *(f"my-{kind}" for kind in KINDS)]
    pip("uninstall", "--yes", *(f"rlm-plugin-{name}" for name in added))
    assert plugins()["openai"] == ("bundled", False)
sys.stdout.write("The wheel works.\n")
