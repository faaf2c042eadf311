"""The MCP server: a tool for each operation that is not local, and the plugins' prompts and resources."""

import asyncio
from collections.abc import Sequence
from typing import IO, Any

import anyio
from mcp.server import Server
from mcp.server.stdio import stdio_server

from ..version import __version__
from ..workspace import Workspace
from .prompts import Prompts
from .resources import Resources
from .tools import Replies, Tools


def make_server(
    workspace: Workspace, only: Sequence[str] = (), replies: Replies = "json"
) -> Server[Any]:
    """A server for a workspace, which should be confined. `only` names the tools, if not all."""
    tools = Tools(workspace, only, replies)
    guidance = workspace.runtime.registry.guidance
    prompts, resources = Prompts(guidance, tools.serves), Resources(guidance, tools)
    return Server(
        "rlm",
        version=__version__,
        instructions=prompts.instructions,
        on_list_tools=tools.list,
        on_call_tool=tools.call,
        on_list_prompts=prompts.list,
        on_get_prompt=prompts.get,
        on_list_resources=resources.list,
        on_list_resource_templates=resources.templates,
        on_read_resource=resources.read,
    )


def serve_stdio(server: Server[Any], stdout: IO[str]) -> None:
    """Serve until the client closes standard input."""

    async def serve() -> None:
        async with stdio_server(stdout=anyio.wrap_file(stdout)) as (read, write):
            await server.run(read, write, server.create_initialization_options())

    asyncio.run(serve())
