"""A function's parameters as a validated, described set of arguments."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Annotated, Any, NotRequired, cast

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo
from typing_extensions import TypedDict

from .errors import InputError, choices

Result = dict[str, Any]
"""The reply of an operation."""
Count = Annotated[int, Field(ge=1, le=2**53)]
"""The type of a parameter that is at least 1."""
Offset = Annotated[int, Field(ge=0, le=2**53)]
"""The type of a parameter that is at least 0."""


def about(description: str) -> Any:
    """Help for one parameter: `Annotated[int, about("Lines in a chunk")]`."""
    return Field(description=description)


class Arguments:
    """The named parameters that a caller may set. Unknown names are errors."""

    def __init__(self, owner: str, parameters: Iterable[inspect.Parameter]) -> None:
        self.owner = owner
        self.parameters = {
            parameter.name: parameter.replace(annotation=_type_of(parameter))
            for parameter in parameters
            if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        }

    @cached_property
    def _adapter(self) -> TypeAdapter[dict[str, Any]]:
        # A TypedDict, since a model's fields could not be called `schema`, `json` or `copy`.
        fields = {
            name: p.annotation if p.default is p.empty else NotRequired[p.annotation]
            for name, p in self.parameters.items()
        }
        shape = cast("Any", TypedDict)("Arguments", fields)
        # Any limit on length makes pydantic refuse strings that are not valid Unicode.
        shape.__pydantic_config__ = ConfigDict(
            extra="forbid", allow_inf_nan=False, str_max_length=2**62
        )
        return TypeAdapter(shape)

    def validate(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The given arguments, converted. A null stands for "not given" where there is a default."""
        optional = {name for name, p in self.parameters.items() if p.default is not p.empty}
        present = {k: v for k, v in given.items() if v is not None or k not in optional}
        try:
            return self._adapter.validate_python(present)
        except ValidationError as error:
            raise explain(error, self.owner, self.parameters) from None

    def schema(self) -> dict[str, Any]:
        """The JSON Schema of the arguments, as pydantic writes it."""
        return self._adapter.json_schema()

    def description(self, name: str) -> str:
        """What `about` says of one parameter."""
        return FieldInfo.from_annotation(self.parameters[name].annotation).description or ""


def parameters_of(function: Callable[..., Any], skip: int) -> list[inspect.Parameter]:
    """The parameters after the first `skip`, which the core supplies and whose types may be quoted."""
    parameters = list(inspect.signature(function).parameters.values())[skip:]
    if any(isinstance(parameter.annotation, str) for parameter in parameters):
        return list(inspect.signature(function, eval_str=True).parameters.values())[skip:]
    return parameters


def explain(error: ValidationError, owner: str, known: Iterable[str]) -> InputError:
    """Pydantic's findings as one sentence each. Values are left out: one may be a key."""
    problems: dict[str, str] = {}
    for found in error.errors():
        name = str(found["loc"][0]) if found["loc"] else "the value"
        if found["type"] == "extra_forbidden" and len(found["loc"]) == 1:
            problem = f"'{name}' is not known; valid names: {choices(name, known, 40)}"
        elif found["type"] == "extra_forbidden":
            problem = f"{name}: '{found['loc'][-1]}' is not known"
        elif found["type"] == "missing":
            problem = f"'{name}' is required"
        else:
            problem = f"{name}: {found['msg'].removeprefix('Value error, ')}"
        problems.setdefault(name, problem)
    return InputError(f"{owner}: {'. '.join(problems.values())}.")


def _type_of(parameter: inspect.Parameter) -> Any:
    if parameter.annotation is not parameter.empty:
        return parameter.annotation
    return type(parameter.default) if type(parameter.default) in (bool, int, float, str) else Any
