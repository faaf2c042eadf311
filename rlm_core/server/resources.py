"""The MCP resources that plugins declare. Each exists only if its tool is served."""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

from mcp import MCPError, types

from ..errors import InputError, NotFoundError, RLMError
from ..guidance import Guidance
from .tools import Tools


class Resources:
    """The resources of one server."""

    def __init__(self, guidance: Sequence[Guidance], tools: Tools) -> None:
        self._tools = tools
        declared = (item for given in guidance for item in given.resources.items())
        self._views = {name: view for name, view in declared if view.tool in tools.names}

    async def list(
        self, _: object, params: types.PaginatedRequestParams | None
    ) -> types.ListResourcesResult:
        """Answer resources/list. The cursor holds the number of a listing, and that tool's own cursor."""
        views = [view for view in self._views.values() if view.listed_by in self._tools.names]
        given, _, cursor = ((params and params.cursor) or "0").partition(":")
        if not given.isdecimal() or (number := int(given)) >= len(views):
            return types.ListResourcesResult(resources=[])
        reply = await self._perform(views[number].listed_by, {"cursor": cursor} if cursor else {})
        resources = [
            types.Resource(uri=uri, name=name, description=text, mime_type=views[number].mime_type)
            for uri, name, text in views[number].entries(reply)
        ]
        following = f"{number + 1}:" if views[number + 1 :] else None
        following = f"{number}:{reply['cursor']}" if "cursor" in reply else following
        return types.ListResourcesResult(resources=resources, next_cursor=following)

    async def templates(self, *_: object) -> types.ListResourceTemplatesResult:
        """Answer resources/templates/list."""
        templates = [
            types.ResourceTemplate(
                uri_template=view.uri_template,
                name=name,
                description=view.description,
                mime_type=view.mime_type,
            )
            for name, view in self._views.items()
        ]
        return types.ListResourceTemplatesResult(resource_templates=templates)

    async def read(
        self, _: object, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        """Answer resources/read."""
        for view in self._views.values():
            pattern = re.sub(r"{(\w+)}", r"(?P<\1>[^/]+)", view.uri_template)
            if found := re.fullmatch(pattern, params.uri):
                arguments = {key: unquote(value) for key, value in found.groupdict().items()}
                text = self._tools.text(view.tool, await self._perform(view.tool, arguments))
                part = types.TextResourceContents(
                    uri=params.uri, mime_type=view.mime_type, text=text
                )
                return types.ReadResourceResult(contents=[part])
        forms = ", ".join(view.uri_template for view in self._views.values()) or "none"
        raise MCPError(types.INVALID_PARAMS, f"There is no such resource. Valid forms: {forms}.")

    async def _perform(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            return await self._tools.perform(tool, arguments)
        except RLMError as error:
            ours = isinstance(error, InputError | NotFoundError)
            code = types.INVALID_PARAMS if ours else types.INTERNAL_ERROR
            raise MCPError(code, error.reply()["message"]) from None
