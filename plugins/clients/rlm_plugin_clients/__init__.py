"""`rlm install` and `rlm uninstall`: setting rlm up in MCP clients."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal

from pydantic import Field

from rlm_core import Action, Call, Finding, System, about, hookimpl, operation, show_setup

from .client_specs import CLIENTS, Client, Scope

_Name = Annotated[
    Literal["claude-code", "claude-desktop", "codex", "opencode", "cursor", "vscode"],
    about("The MCP client."),
]
_Scope = Annotated[Scope, about("For all your projects, or only this one.")]
_Allow = Annotated[
    list[str] | None,
    about("A folder that the server may read beside the project; repeat it for more"),
]
_Kilobytes = Annotated[
    int | None, Field(ge=0, description="Add the hook, for reads over so many KB (10 at first)")
]
_DryRun = Annotated[bool, about("Only show the plan")]


@operation(effect="replace", local=True, show=show_setup)
def install(  # noqa: PLR0913
    call: Call,
    /,
    client: _Name,
    scope: _Scope = "user",
    allow: _Allow = None,
    skill: Annotated[bool, about("Add a skill that teaches the tools")] = False,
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
    """Take the server, skill, instructions and hook out of an MCP client. The store stays."""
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
        from .install_steps import Site, installation, removal  # noqa: PLC0415

        site = Site(system, client, scope)
        if remove:
            return removal(site)
        folders = [allow] if isinstance(allow, str) else allow or []
        with_hook = hook or hook_kb is not None
        return installation(
            site, folders, skill=skill, instructions=instructions, hook=with_hook, hook_kb=hook_kb
        )

    plan.__doc__ = f"Adds the server to {client.title}."
    return plan


def _check(call: Call, /) -> Iterator[Finding]:
    """The MCP clients that have rlm."""
    from .doctor import findings  # noqa: PLC0415

    return findings(call.system)


@hookimpl
def rlm_installers() -> dict[str, Callable[..., Any]]:
    """Declare an installer for each client."""
    return {client.name: _installer(client) for client in CLIENTS}


@hookimpl
def rlm_operations() -> dict[str, Callable[..., Any]]:
    """Declare `install` and `uninstall`."""
    return {"install": install, "uninstall": uninstall}


@hookimpl
def rlm_checks() -> dict[str, Callable[..., Any]]:
    """Declare the check of the clients."""
    return {"clients": _check}
