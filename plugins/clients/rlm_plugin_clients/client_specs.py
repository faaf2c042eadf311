"""What each client calls things, and where it keeps its files."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from rlm_core import System

Scope = Literal["user", "project"]


@dataclass(frozen=True)
class Locations:
    """A client's files in one scope. Of several, the one that exists is used, else the first.

    `header` is the front matter of an instructions file that is rlm's alone. `settings` holds hooks.
    The client reads `fallback` only while it has no instructions file. Instructions that are found in
    a `former` file are moved.
    """

    configs: tuple[Path, ...]
    skills: Path | None = None
    instructions: tuple[Path, ...] = ()
    header: str = ""
    settings: Path | None = None
    fallback: Path | None = None
    former: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Client:
    """`table` holds its servers, and a new entry starts with `defaults`.

    `project` is how the server learns its project: the client's own `variable`, a `placeholder`
    that the client fills in, the `directory` that it is started in, or not at all.
    `env` is an entry's key for variables. Without `has_args`, its command is a list of words.
    """

    name: str
    title: str
    table: str
    paths: Callable[[System], Mapping[Scope, Locations]]
    project: Literal["variable", "placeholder", "directory", "none"]
    defaults: Mapping[str, str | int] = field(default_factory=dict)
    env: str = "env"
    has_args: bool = True


def env_folder(system: System, variable: str, default: str) -> Path:
    """The folder that a variable names, else one under the home folder."""
    return expand_path(system, system.environment.get(variable) or f"~/{default}")


def expand_path(system: System, given: str) -> Path:
    """A path as the user typed it, made absolute."""
    path = Path(given)
    return system.home.joinpath(*path.parts[1:]) if path.parts[:1] == ("~",) else path.absolute()


def _application_data(system: System) -> Path:
    if system.platform == "win32":
        return env_folder(system, "APPDATA", "AppData/Roaming")
    if system.platform == "darwin":
        return system.home / "Library/Application Support"
    return env_folder(system, "XDG_CONFIG_HOME", ".config")


def _claude_code(system: System) -> dict[Scope, Locations]:
    """The instructions are a rule, since a CLAUDE.md would keep it from reading AGENTS.md."""
    user, project = env_folder(system, "CLAUDE_CONFIG_DIR", ".claude"), system.project
    return {
        "user": Locations(
            (env_folder(system, "CLAUDE_CONFIG_DIR", "") / ".claude.json",),
            user / "skills",
            (user / "rules/rlm.md",),
            settings=user / "settings.json",
            former=(user / "CLAUDE.md",),
        ),
        "project": Locations(
            (project / ".mcp.json",),
            project / ".claude/skills",
            (project / ".claude/rules/rlm.md",),
            settings=project / ".claude/settings.json",
            former=(project / "CLAUDE.md", project / ".claude/CLAUDE.md"),
        ),
    }


def _claude_desktop(system: System) -> dict[Scope, Locations]:
    name = "Claude/claude_desktop_config.json"
    # The packaged Windows app sees its private copy of APPDATA in front of the real one.
    packages = env_folder(system, "LOCALAPPDATA", "AppData/Local") / "Packages"
    private = sorted(packages.glob(f"Claude_*/LocalCache/Roaming/{name}"))
    return {"user": Locations((*private, _application_data(system) / name))}


def _codex(system: System) -> dict[Scope, Locations]:
    user, project = env_folder(system, "CODEX_HOME", ".codex"), system.project
    return {
        "user": Locations(
            (user / "config.toml",), system.home / ".agents/skills", (user / "AGENTS.md",)
        ),
        "project": Locations(
            (project / ".codex/config.toml",), project / ".agents/skills", (project / "AGENTS.md",)
        ),
    }


def _opencode(system: System) -> dict[Scope, Locations]:
    def paths(root: Path, skills: str, fallback: Path) -> Locations:
        configs = root / "opencode.json", root / "opencode.jsonc"
        return Locations(configs, root / skills, (root / "AGENTS.md",), fallback=fallback)

    user = env_folder(system, "XDG_CONFIG_HOME", ".config") / "opencode"
    return {
        "user": paths(user, "skills", system.home / ".claude/CLAUDE.md"),
        "project": paths(system.project, ".opencode/skills", system.project / "CLAUDE.md"),
    }


def _cursor(system: System) -> dict[Scope, Locations]:
    user, project = system.home / ".cursor", system.project / ".cursor"
    rule = (project / "rules/rlm.mdc",)
    return {
        "user": Locations((user / "mcp.json",), user / "skills"),
        "project": Locations(
            (project / "mcp.json",), project / "skills", rule, "alwaysApply: true"
        ),
    }


def _vscode(system: System) -> dict[Scope, Locations]:
    user, project = system.home / ".copilot", system.project
    return {
        "user": Locations(
            (_application_data(system) / "Code/User/mcp.json",),
            user / "skills",
            (user / "instructions/rlm.instructions.md",),
            'applyTo: "**"',
        ),
        "project": Locations(
            (project / ".vscode/mcp.json",),
            project / ".github/skills",
            (project / ".github/copilot-instructions.md",),
        ),
    }


_STDIO = {"type": "stdio"}
# A tool replies within 45 seconds unless it is asked to wait longer.
_CODEX = {"startup_timeout_sec": 60, "tool_timeout_sec": 300}
_OPENCODE: dict[str, str | int] = {"type": "local", "timeout": 300_000}

CLIENTS = (
    Client("claude-code", "Claude Code", "mcpServers", _claude_code, "variable", _STDIO),
    Client("claude-desktop", "Claude Desktop", "mcpServers", _claude_desktop, "none"),
    Client("codex", "Codex", "mcp_servers", _codex, "directory", _CODEX),
    Client(
        "opencode",
        "OpenCode",
        "mcp",
        _opencode,
        "directory",
        _OPENCODE,
        env="environment",
        has_args=False,
    ),
    Client("cursor", "Cursor", "mcpServers", _cursor, "placeholder", _STDIO),
    Client("vscode", "VS Code", "servers", _vscode, "placeholder", _STDIO),
)
