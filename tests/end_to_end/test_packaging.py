"""The bundle and the checksums, without the network. packaging/try_bundle.py installs the real one."""

import hashlib
import json
import os
import runpy
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from support import interfaces

from rlm_core import __version__

PACKAGING = Path(__file__).parents[2] / "packaging"
START = PACKAGING / "bundle" / "start.py"
VARIABLES = json.loads(START.with_name("manifest.json").read_text())["server"]["mcp_config"]["env"]


def refusal(script, *words):
    done = subprocess.run(
        [sys.executable, script, *words], input="", capture_output=True, text=True, check=False
    )
    assert done.returncode
    assert "Traceback" not in done.stderr
    return done.stderr


def test_the_bundle_takes_the_framework_from_the_wheel_inside_it(project):
    build = runpy.run_path(str(PACKAGING / "build.py"))
    (project / build["WHEEL"]).write_bytes(b"wheel")
    build["build_bundle"](project)
    build["write_checksums"](project)

    with zipfile.ZipFile(project / f"rlm-{__version__}.mcpb") as bundle:
        manifest = json.loads(bundle.read("manifest.json"))
        settings = tomllib.loads(bundle.read("pyproject.toml").decode())
        assert bundle.read(settings["tool"]["uv"]["sources"]["rlm-framework"]["path"]) == b"wheel"
        assert manifest["server"]["entry_point"] in bundle.namelist()
    assert manifest["version"] == settings["project"]["version"] == __version__
    files = sorted(file for file in project.iterdir() if file.name != "SHA256SUMS")
    assert (project / "SHA256SUMS").read_text().splitlines() == [
        f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}" for file in files
    ]


def test_nothing_is_built_for_a_wrong_tag_or_into_a_used_folder(project):
    assert __version__ in refusal(PACKAGING / "build.py", "new", "--tag", "v99")
    (project / "old.whl").touch()
    assert "not an empty folder" in refusal(PACKAGING / "build.py", ".")
    assert [file.name for file in project.iterdir()] == ["old.whl"]


@pytest.mark.parametrize("unfilled", [None, "", " "])
def test_the_bundle_reads_only_the_chosen_folders(project, monkeypatch, ollama, unfilled):
    (project / ".git").mkdir()
    for name in ("first one", "second", "."):
        (project / name).mkdir(exist_ok=True)
        (project / name / "a.txt").write_text(name)
    for name, placeholder in VARIABLES.items():
        monkeypatch.setenv(name, placeholder if unfilled is None else unfilled)
    arguments = [str(START), str(project / "first one"), str(project / "second")]
    server = interfaces.StdioServerParameters(
        command=sys.executable, args=arguments, env=dict(os.environ)
    )
    monkeypatch.setattr(interfaces, "StdioServerParameters", lambda **_: server)
    with interfaces.Mcp() as mcp:
        load = "load_context"
        assert mcp(load, name="a", path="a.txt")["length"] == len("first one")
        assert mcp(load, name="a", path=str(project / "second"))["length"] == len("second")
        assert mcp.error(load, name="a", path=str(project / "a.txt"))["error"] == "path_not_allowed"
        reply = mcp("sub_query", query="Well?", context_name="a")
    assert (reply["provider"], reply["model"]) == ("ollama", "gemma3:4b")


@pytest.mark.parametrize("words", [[], [""], ["${user_config.folders}"]])
def test_the_bundle_asks_for_a_folder(words):
    assert "Choose at least one folder" in refusal(START, *words)


def test_a_folder_is_never_split_into_two_others():
    assert "Rename it" in refusal(START, f"logs{os.pathsep}old")
