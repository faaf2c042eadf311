import os
import re
import socket

import pytest
from hypothesis import HealthCheck, settings
from support.fakes import FakeOllama
from support.interfaces import Cli, Mcp

from rlm_core import Workspace

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.register_profile(
    "deep", settings.get_profile("quick"), derandomize=False, max_examples=20_000
)
settings.load_profile("quick")

SCRUBBED = (
    "RLM_",
    "OLLAMA_",
    "ANTHROPIC_",
    "OPENAI_",
    "AZURE_",
    "CLAUDE_",
    "XDG_",
    "APPDATA",
    "LOCALAPPDATA",
    "CODEX_",
    "PYTHONUNBUFFERED",
)
LIVE_URL = os.environ.get("RLM_TEST_OLLAMA_URL")
LIVE_LLAMA_URL = os.environ.get("RLM_TEST_LLAMA_URL")
LIVE_REQUIRED = os.environ.get("RLM_TEST_REQUIRE_LIVE")


@pytest.fixture(scope="session")
def closed_url():
    """A loopback port that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch, closed_url):
    """Every test works in an empty project, with an empty home folder and no model."""
    for name in os.environ:
        if name.startswith(SCRUBBED) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for folder in ("home", "project"):
        (tmp_path / folder).mkdir()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.setenv("RLM_DATA_DIR", str(tmp_path / "store"))
    for name in ("OLLAMA_URL", "ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"):
        monkeypatch.setenv(name, closed_url)
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def ws():
    with Workspace() as workspace:
        yield workspace


@pytest.fixture
def ollama(monkeypatch):
    with FakeOllama() as server:
        monkeypatch.setenv("OLLAMA_URL", server.url)
        yield server


@pytest.fixture
def live_ollama(monkeypatch):
    if not LIVE_URL:
        (pytest.fail if LIVE_REQUIRED else pytest.skip)("RLM_TEST_OLLAMA_URL is not set")
    monkeypatch.setenv("OLLAMA_URL", LIVE_URL)
    return LIVE_URL


@pytest.fixture
def live_llama(monkeypatch):
    if not LIVE_LLAMA_URL:
        (pytest.fail if LIVE_REQUIRED else pytest.skip)("RLM_TEST_LLAMA_URL is not set")
    monkeypatch.setenv("OPENAI_BASE_URL", LIVE_LLAMA_URL)
    return LIVE_LLAMA_URL


@pytest.fixture
def rlm():
    return Cli()


@pytest.fixture
def mcp():
    with Mcp(in_process=True) as client:
        yield client


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lay out a distribution as pip does, where this process and its children will find it."""
    site = tmp_path / "site"
    site.mkdir()
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv(
        "PYTHONPATH", os.pathsep.join([str(site), *filter(None, [os.getenv("PYTHONPATH")])])
    )

    def add(name, source):
        module = re.sub(r"\W", "_", f"plugin_{name}_{tmp_path.name}")
        (site / f"{module}.py").write_text(source)
        (info := site / f"{module}-1.2.dist-info").mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.2\n")
        (info / "entry_points.txt").write_text(f"[rlm.plugins]\n{name} = {module}\n")

    return add
