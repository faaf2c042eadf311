"""The bundle and the checksums, without the network. packaging/try_bundle.py installs the real one."""

import hashlib
import json
import os
import re
import runpy
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support import interfaces

from rlm_core import __version__

ROOT = Path(__file__).parents[2]
PACKAGING = ROOT / "packaging"
CORE = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
PLUGINS = sorted(
    [*ROOT.glob("plugins/*/pyproject.toml"), *ROOT.glob("rlm_plugin_*/pyproject.toml")]
)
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
    (framework,) = map(Requirement, settings["project"]["dependencies"])
    assert framework.url == f"file:///${{PROJECT_ROOT}}/{build['WHEEL']}"
    assert settings["project"]["requires-python"] == CORE["requires-python"]
    assert manifest["version"] == settings["project"]["version"] == __version__
    files = sorted(file for file in project.iterdir() if file.name != "SHA256SUMS")
    assert (project / "SHA256SUMS").read_text().splitlines() == [
        f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}" for file in files
    ]


@pytest.mark.parametrize(
    "file",
    [ROOT / "pyproject.toml", *PLUGINS, *ROOT.glob("examples/*/pyproject.toml")],
    ids=lambda file: str(file.relative_to(ROOT)),
)
def test_no_package_asks_a_registry_for_one_of_ours(file):
    settings = tomllib.loads(file.read_text())
    lists = [
        settings["project"]["dependencies"],
        settings["build-system"]["requires"],
        *settings["project"].get("optional-dependencies", {}).values(),
        *settings.get("dependency-groups", {}).values(),
    ]
    names = [canonicalize_name(Requirement(line).name) for lines in lists for line in lines]
    assert [name for name in names if name.startswith("rlm")] == []


def test_no_advice_installs_one_of_ours_by_name():
    by_name = re.compile(r"(?:pipx? install|uv tool install|uv add|uvx)(?: -[\w-]+)* [\"']?rlm\b")
    assert by_name.search("pip install -U 'rlm-framework[plot]'")
    folders = ["docs", "examples", "packaging", "plugins", "rlm_*"]
    files = [
        *ROOT.glob("*.md"),
        *(file for folder in folders for file in ROOT.glob(f"{folder}/**/*")),
    ]
    texts = [file for file in files if file.suffix in (".py", ".md", ".tmpl", ".json")]
    assert [file for file in texts if by_name.search(file.read_text("utf-8"))] == []


@pytest.mark.parametrize("core", [None, ""], ids=["missing", "too old"])
def test_a_plugin_that_is_not_bundled_says_that_it_needs_the_core(project, core):
    if core is not None:
        (project / "rlm_core.py").write_text(core)
    bundled = {f"rlm_plugin_{name}" for name in CORE["entry-points"]["rlm.bundled"]}
    packages = [next(file.parent.glob("rlm_plugin_*/")) for file in PLUGINS]
    separate = [package for package in packages if package.name not in bundled]
    assert separate
    for package in separate:
        code = f"import sys; sys.path.append({str(package.parent)!r}); import {package.name}"
        done = subprocess.run(
            [sys.executable, "-S", "-c", code], capture_output=True, text=True, check=False
        )
        assert "needs rlm-framework in the same environment" in done.stderr, package.name


def test_every_package_stops_at_the_newest_python_that_is_tested():
    workflow = (ROOT / ".github" / "workflows" / "test.yml").read_text()
    oldest, *_, newest = json.loads(re.search(r"python: (\[.*\])", workflow)[1])
    allowed = {
        file: tomllib.loads(file.read_text())["project"]["requires-python"] for file in PLUGINS
    }
    assert CORE["requires-python"] == f">={oldest},<3.{int(newest[2:]) + 1}"
    assert allowed == dict.fromkeys(PLUGINS, CORE["requires-python"])


@pytest.mark.parametrize(("minor", "lacks_wheels"), [(10, False), (15, True)])
def test_dev_py_says_what_to_do_on_another_python(project, monkeypatch, minor, lacks_wheels):
    monkeypatch.setenv("RLM_DEV_VENV", str(project / "venv"))
    main = runpy.run_path(str(ROOT / "dev.py"))["main"]
    with monkeypatch.context() as patch, pytest.raises(SystemExit) as stop:  # noqa: PT012
        patch.setattr(sys, "version_info", (3, minor, 0))
        main(["rlm", "list"])
    assert f"3.11 to 3.14, and this is 3.{minor}" in str(stop.value)
    assert "`python3.14 dev.py`" in str(stop.value)
    assert ("no wheels" in str(stop.value)) == lacks_wheels
    assert list(project.iterdir()) == []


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
        assert "first one" in mcp.text("slice", path="a.txt")
        assert "text: second" in mcp.text("slice", path=str(project / "second" / "a.txt"))
        assert "path_not_allowed" in mcp.text(load, True, name="a", path=str(project / "a.txt"))
        mcp.text(load, name="a", path="a.txt")
        assert "gemma3:4b" in mcp.text("sub_query", query="Well?", context_name="a")


@pytest.mark.parametrize("words", [[], [""], ["${user_config.folders}"]])
def test_the_bundle_asks_for_a_folder(words):
    assert "Choose at least one folder" in refusal(START, *words)


def test_a_folder_is_never_split_into_two_others():
    assert "Rename it" in refusal(START, f"logs{os.pathsep}old")
