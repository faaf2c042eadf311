"""`rlm install` and `rlm uninstall`: setting rlm up in MCP clients."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal

from pydantic import Field

from rlm_core import (
    Action,
    Call,
    Components,
    Finding,
    System,
    about,
    hookimpl,
    operation,
    show_setup,
)

from .client_specs import CLIENTS, Client, Scope

_Name = Annotated[
    Literal["claude-code", "claude-desktop", "codex", "opencode", "cursor", "vscode"],
    about("The MCP client to change."),
]
_Scope = Annotated[Scope, about("Change all your projects, or only this one.")]
_Allow = Annotated[
    list[str] | None,
    about("A folder that the server may read besides the project. It can be repeated."),
]
_Kilobytes = Annotated[
    int | None,
    Field(ge=0, description="Add the hook, for reads larger than this many KB (default 10)"),
]
_DryRun = Annotated[bool, about("Show the changes without making them")]


@operation(effect="replace", local=True, show=show_setup)
def install(  # noqa: PLR0913
    call: Call,
    /,
    client: _Name,
    scope: _Scope = "user",
    allow: _Allow = None,
    skill: Annotated[bool, about("Add a skill that teaches the agent the tools")] = False,
    instructions: Annotated[bool, about("Add a few lines to the agent's instructions")] = False,
    hook: Annotated[bool, about("Add a Claude Code hook that advises on large reads")] = False,
    hook_kb: _Kilobytes = None,
    dry_run: _DryRun = False,
) -> dict[str, Any]:
    """Add the server to an MCP client. It is safe to run twice; restart the client afterwards."""
    extras = {"skill": skill, "instructions": instructions, "hook": hook, "hook_kb": hook_kb}
    return call.install(client, {"scope": scope, "allow": allow} | extras, dry_run=dry_run)


@operation(effect="replace", local=True, show=show_setup)
def uninstall(
    call: Call, /, client: _Name, scope: _Scope = "user", dry_run: _DryRun = False
) -> dict[str, Any]:
    """Remove the server, skill, instructions and hook from an MCP client. Stored data is kept."""
    return call.install(client, {"scope": scope, "remove": True}, dry_run=dry_run)


def _installer(client: Client) -> Callable[..., Any]:
    def plan(  # noqa: PLR0913
        system: System,
        /,
        *,
        scope: Scope = "user",
        allow: str | list[str] | None = None,
        skill: bool = False,
        instructions: bool = False,
        hook: bool = False,
        hook_kb: _Kilobytes = None,
        remove: bool = False,
    ) -> Iterator[Action]:
        from .install_steps import Target, install_steps, uninstall_steps  # noqa: PLC0415

        target = Target(system, client, scope)
        if remove:
            return uninstall_steps(target)
        folders = [allow] if isinstance(allow, str) else allow or []
        asked = {"skill": skill, "instructions": instructions, "hook": hook or hook_kb is not None}
        return install_steps(target, folders, [extra for extra in asked if asked[extra]], hook_kb)

    plan.__doc__ = f"Adds the server to {client.title}."
    return plan


def _check(call: Call, /) -> Iterator[Finding]:
    """Checks the MCP clients in which rlm is installed."""
    from .doctor import findings  # noqa: PLC0415

    return findings(call.system)


@hookimpl
def rlm_installers() -> Components:
    """Declare an installer for each client."""
    return {client.name: _installer(client) for client in CLIENTS}


@hookimpl
def rlm_operations() -> Components:
    """Declare `install` and `uninstall`."""
    return {"install": install, "uninstall": uninstall}


@hookimpl
def rlm_checks() -> Components:
    """Declare the check of the clients."""
    return {"clients": _check}
