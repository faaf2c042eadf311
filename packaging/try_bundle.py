"""Validate a bundle, then start it by its manifest's command and use it. It needs `npx`.

python3 dev.py python packaging/try_bundle.py FOLDER/rlm-VERSION.mcpb
"""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from mcp import Client, StdioServerParameters


def launch(bundle: Path, folders: list[Path]) -> tuple[list[str], dict[str, str]]:
    """The command and variables of an unpacked bundle, for a user who chose nothing but folders."""
    config = json.loads((bundle / "manifest.json").read_text("utf-8"))["server"]["mcp_config"]
    values = {"${__dirname}": [bundle], "${user_config.folders}": folders}
    words = [str(value) for word in config["args"] for value in values.get(word, [word])]
    return [config["command"], *words], config["env"]


async def use(server: StdioServerParameters, scratch: Path) -> None:
    """The chosen folders can be read, another cannot, and code runs."""
    paths = {"a.txt": False, scratch / "second" / "a.txt": False, scratch / "other" / "a.txt": True}
    async with Client(server, mode="legacy") as client:
        assert "rlm_ask" in [tool.name for tool in (await client.list_tools()).tools]
        for path, refused in paths.items():
            result = await client.call_tool("rlm_load_context", {"name": "a", "path": str(path)})
            assert ("path_not_allowed" in str(result)) == bool(result.is_error) == refused, result
        result = await client.call_tool("rlm_exec", {"code": "context", "context_name": "a"})
        assert "result: second" in str(result), result


def main(archive: Path, scratch: Path) -> None:
    """Work in `scratch`, with a store and settings of its own."""
    bundle = scratch / "Claude Extensions" / "rlm"
    with zipfile.ZipFile(archive) as packed:
        packed.extractall(bundle)
    validate = ["--yes", "@anthropic-ai/mcpb@2.1.2", "validate", str(bundle / "manifest.json")]
    subprocess.run([shutil.which("npx") or "npx", *validate], check=True)
    for name in ("first one", "second", "other"):
        (scratch / name).mkdir()
        (scratch / name / "a.txt").write_text(name)
    (scratch / "config.toml").touch()
    (program, *words), variables = launch(bundle, [scratch / "first one", scratch / "second"])
    variables |= {
        "RLM_CONFIG": str(scratch / "config.toml"),
        "RLM_DATA_DIR": str(scratch / "store"),
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "UV_NO_SOURCES": "true",  # No setting may send uv to the index for the framework.
        "UV_PYTHON": sys.executable,
        "UV_SYSTEM_CERTS": "true",
    }
    asyncio.run(use(StdioServerParameters(command=program, args=words, env=variables), scratch))
    sys.stdout.write("The bundle works.\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
