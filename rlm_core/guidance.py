"""What a plugin tells an agent about its tools, through the MCP server."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from .validation import Result


@dataclass(frozen=True)
class Workflow:
    """An MCP prompt. `arguments` describes each name that stands in braces in `steps`."""

    description: str
    arguments: Mapping[str, str]
    steps: str


@dataclass(frozen=True)
class Resource:
    """MCP resources that each hold one page of a tool's reply. The template names its arguments.

    With `listed_by`, the reply of that tool lists them: `entries` gives each one's URI, name and
    description.
    """

    uri_template: str
    tool: str
    mime_type: str
    description: str
    listed_by: str = ""
    entries: Callable[[Result], Iterable[tuple[str, str, str]]] = lambda _: ()


@dataclass(frozen=True)
class Guidance:
    """Advice for agents. Each part is left out unless every tool that it names is served.

    `instructions` are lines of the server's instructions, under numbers from 1 to 99 that order them
    among other plugins' lines. `tool_for` names the tool that suits a content type best.
    """

    instructions: Mapping[int, str] = field(default_factory=dict)
    workflows: Mapping[str, Workflow] = field(default_factory=dict)
    resources: Mapping[str, Resource] = field(default_factory=dict)
    tool_for: Mapping[str, str] = field(default_factory=dict)
