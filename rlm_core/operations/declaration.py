"""Declaring an operation."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import Field

from ..budget import BudgetArgument
from ..models.provider import Tier
from ..validation import Arguments, InToolList, Result, about, parameters_of

Effect = Literal["read", "add", "replace"]

Kind = Literal["immediate", "slow", "model"]


@dataclass(frozen=True)
class CommandLine:
    """How the command line takes a parameter: `Annotated[bool, CommandLine(short="-i")]`.

    An optional parameter that is `positional` needs no flag, and a required list that is takes
    several words. With `stdin`, the value - reads standard input. One that has an
    `alternative` is not positional when that flag is given.
    """

    positional: bool = False
    short: str | None = None
    stdin: bool = False
    alternative: str | None = None


class TextReply(dict[str, Any]):
    """A reply that every interface gives as the bare text under its key `text`."""


Name = Annotated[
    str, Field(min_length=1, max_length=500, description="A name in the store; never a path")
]
"""The type of a parameter that names a context or stored results."""
Paths = Annotated[
    str | list[str] | None,
    about("Files, folders or globs; - is standard input"),
    CommandLine(positional=True),
]
"""The type of a parameter that takes files, folders or globs."""
NameOrPath = Annotated[
    Name | None, about("A loaded context"), CommandLine(positional=True, alternative="path")
]
"""The type of a parameter `name` that has a `PathOrName` beside it; see `Call.open_either`."""
PathOrName = Annotated[
    str | list[str] | None,
    about("Files, folders or globs to read as they are now, instead of a context"),
]
"""The type of a parameter `path` that stands in for a name."""
Options = Annotated[
    dict[str, Any] | None,
    about("Options for the component; `rlm plugins` lists them"),
    CommandLine(short="-o"),
]
"""The type of a parameter that holds a component's options."""
Wait = Annotated[
    float | None,
    Field(ge=0, description="Seconds to wait before replying with the job's id"),
    InToolList(shown=False),
]


def _paged(
    *, cursor: Annotated[str | None, about("The cursor of the previous page")] = None
) -> None:
    """The parameters of every operation whose reply may take several pages."""


def _slow(*, wait: Wait = None) -> None:
    """The parameters of every operation that calls no model, but may outlast a client's patience."""


def _model_backed(  # noqa: PLR0913
    *,
    provider: Annotated[
        str, about("auto, which picks a local model, or one of {providers}")
    ] = "auto",
    model: Annotated[str | None, about("The provider's name for the model")] = None,
    concurrency: Annotated[
        int | None,
        Field(ge=1, le=1024, description="How many calls to make at once"),
        InToolList(shown=False),
    ] = None,
    tier: Annotated[Tier, about("flex and batch: half price, slower")] = "standard",
    budget: BudgetArgument = None,
    dry_run: Annotated[bool, about("Estimate calls and cost without running")] = False,
    refresh: Annotated[bool, about("Ask again instead of using cached replies")] = False,
    wait: Wait = None,
) -> None:
    """The parameters of every operation that calls a model."""


@dataclass(frozen=True)
class Operation:
    """A function with what the three interfaces need to know of it; see `operation`."""

    function: Callable[..., Any]
    kind: Kind
    effect: Effect
    name: str
    tool: str
    command: str
    paged: bool
    local: bool
    show: Callable[[Result], str | Result] | None
    omit: Mapping[str, Any]

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """Call the function itself."""
        return self.function(*arguments, **keywords)

    @property
    def description(self) -> str:
        """Its docstring on one line."""
        return " ".join((self.function.__doc__ or self.name).split())

    @cached_property
    def arguments(self) -> Arguments:
        """Its own parameters, then those that its kind has."""
        parameters = parameters_of(self.function, 1)
        if self.kind != "immediate":
            parameters += parameters_of(_model_backed if self.kind == "model" else _slow, 0)
        if self.paged or self.kind != "immediate":
            parameters += parameters_of(_paged, 0)
        return Arguments(self.tool, parameters)


def operation(  # noqa: PLR0913
    *,
    effect: Effect,
    slow: bool = False,
    uses_model: bool = False,
    paged: bool = False,
    local: bool = False,
    name: str | None = None,
    tool: str | None = None,
    command: str | None = None,
    show: Callable[[Result], str | Result] | None = None,
    omit: Mapping[str, Any] | None = None,
) -> Callable[[Callable[..., Any]], Operation]:
    """Make a function that returns a dict into a tool, a command and a method of `Workspace`.

    Its docstring is the description, in which `{chunkers}` and the like list what is installed. Its
    parameters after the first are the validated arguments. There are three kinds:

    - `def f(call, /, ...)` replies when it is done.
    - With `slow=True`, it goes on as a job if it outlasts the caller's `wait`.
    - `async def f(run, /, ...)` calls a model, as a job. One that needs a model only sometimes is a
      plain function with `uses_model=True`: it is like a slow one until it calls `call.with_model`.

    `effect` is what it does to stored data: "add" loses nothing, and covers writing to a name, since
    the store keeps what that held; "replace" can lose something for good. `paged` adds `cursor`, for
    use with `call.page`. A `local` operation is no tool. `name`, `tool` and `command` replace the names
    that come from the function's; a command may be two words. `show` writes the reply for a person, or
    abridges it. `omit` gives the values that plain text leaves out, by key; `...` stands for any value,
    and a mapping for what to leave out of the object or the rows under that key.
    """

    def declare(function: Callable[..., Any]) -> Operation:
        needs_model = uses_model or inspect.iscoroutinefunction(function)
        kind: Kind = "model" if needs_model else "slow" if slow else "immediate"
        own = name or function.__name__
        names = own, tool or f"rlm_{own}", command or own.replace("_", "-")
        return Operation(function, kind, effect, *names, paged, local, show, omit or {})

    return declare
