"""The hooks that a plugin may implement.

Each returns `{name: component}` and does nothing else: heavy imports and connections wait until
the component is used. A component's keyword parameters are its options, and its docstring is its
help. docs/plugins.md is the guide.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, TypeVar

import pluggy

from .guidance import Guidance

hookspec = pluggy.HookspecMarker("rlm")
hookimpl = pluggy.HookimplMarker("rlm")
"""The decorator for a plugin's hooks."""

_F = TypeVar("_F", bound=Callable[..., Any])
Components = Mapping[str, Callable[..., Any]]
"""What a hook returns: its components by name."""

# Each kind of component, with the number of leading arguments that the core passes to it.
KINDS = {
    "loaders": 1,
    "ocr_engines": 1,
    "log_formats": 1,
    "chunkers": 1,
    "filters": 2,
    "transforms": 1,
    "providers": 0,
    "sandboxes": 1,
    "strategies": 1,
    "helpers": 2,
    "labellers": 1,
    "sql_functions": 2,
    "installers": 1,
    "checks": 1,
    "operations": 1,
}


class Hooks(Protocol):
    """The specifications that pluggy checks every plugin against."""

    @hookspec
    def rlm_loaders(self) -> Components:
        """`(file, /)`, marked with `@loads`: yields what the file holds, or returns None to decline."""

    @hookspec
    def rlm_ocr_engines(self) -> Components:
        """`(image, /)`: given an image file's bytes, returns a list with the text of each frame."""

    @hookspec
    def rlm_log_formats(self) -> Components:
        """`LogFormat`s, which are tried on each line of a log before those that are built in."""

    @hookspec
    def rlm_transforms(self) -> Components:
        """`(corpus, /, **options)`: yields the new text as `Lines`."""

    @hookspec
    def rlm_chunkers(self) -> Components:
        """`(document, /, **options)`: yields the document's chunks as spans, in order."""

    @hookspec
    def rlm_filters(self) -> Components:
        """`(corpus, query, /, **options)`: yields what matches in order, or returns a `Ranking`."""

    @hookspec
    def rlm_providers(self) -> Components:
        """`(**options)`: returns a `Provider`, without connecting to anything."""

    @hookspec
    def rlm_sandboxes(self) -> Components:
        """`(setup, /)`: returns an `Interpreter`, or raises `SandboxError`. `rank` orders them."""

    @hookspec
    def rlm_strategies(self) -> Components:
        """`async (question, /, **options)`: returns an `Answer`."""

    @hookspec
    def rlm_helpers(self) -> Components:
        """`async (run, corpus, /, ...)`: a function for confined code. Its docstring teaches it."""

    @hookspec
    def rlm_labellers(self) -> Components:
        """`async (labelling, /)`: returns `Guesses`, which save asking about every record."""

    @hookspec
    def rlm_sql_functions(self) -> Components:
        """`async (run, texts, /, ...)`: a function for SQL. Returns a value or an error for each text."""

    @hookspec
    def rlm_installers(self) -> Components:
        """`(system, /, **options)`: yields a plan of `Action`s, and changes nothing itself."""

    @hookspec
    def rlm_checks(self) -> Components:
        """`(call, /)`: yields `Finding`s, each about one thing that may be wrong."""

    @hookspec
    def rlm_operations(self) -> Components:
        """Functions marked with `@operation`. Each becomes a tool, a command and a method."""

    @hookspec
    def rlm_guidance(self) -> Guidance:
        """Returns one `Guidance`, instead of components: advice for agents on the plugin's tools."""


def requires(**needed: Sequence[str]) -> Callable[[_F], _F]:
    """Declare the other plugins' components that a function uses: `@requires(filters=["name"])`.

    While one is missing, `rlm plugins` says so, and the function is refused before it starts.
    """

    def mark(function: _F) -> _F:
        vars(function)["requires"] = [(kind, name) for kind in needed for name in needed[kind]]
        return function

    return mark
