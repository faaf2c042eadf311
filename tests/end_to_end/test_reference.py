import runpy
from pathlib import Path

import pytest

from rlm_core.settings import Settings

GENERATOR = Path(__file__).parents[2] / "docs" / "reference.py"


@pytest.fixture
def reference():
    return runpy.run_path(str(GENERATOR))


def test_the_reference_is_up_to_date(reference):
    assert reference["PAGE"].read_text("utf-8") == reference["render"](), (
        f"docs/reference.md is out of date. Run: {reference['COMMAND']}"
    )


def test_it_ignores_the_users_settings_and_plugins(reference, project, monkeypatch):
    before = reference["render"]()
    (project / "stranger.py").write_text(
        "from rlm_core import hookimpl\n"
        "@hookimpl\n"
        "def rlm_chunkers(): return {'strange': lambda document: []}\n"
    )
    (info := project / "stranger-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: stranger\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[rlm.plugins]\nstranger = stranger\n")
    monkeypatch.syspath_prepend(project)
    monkeypatch.setenv("RLM_DISABLE_PLUGINS", "logs")
    monkeypatch.setenv("RLM_MAX_COST", "77")
    assert "stranger" in [plugin.entry.name for plugin in reference["first_party"]().plugins]
    assert reference["render"]() == before


def test_it_has_every_tool_and_describes_every_setting(reference, mcp):
    page = reference["render"]()
    assert [tool.name for tool in mcp.tools() if f"`{tool.name}`" not in page] == []
    assert [name for name, field in Settings.model_fields.items() if not field.description] == []
