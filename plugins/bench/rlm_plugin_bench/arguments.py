"""What the declarations of the benchmarks share."""

from collections.abc import Callable, Collection, Sequence
from importlib import import_module
from typing import Annotated, Any

from pydantic import BeforeValidator

from rlm_core import InputError, about, choices


def listed(given: str | Sequence[str | int]) -> list[str]:
    """The items of a list, or of text with commas."""
    text = given if isinstance(given, str) else ",".join(map(str, given))
    if not (words := text.replace(",", " ").split()):
        raise InputError("An empty list was given. Each list needs at least one value.")
    return words


Names = Annotated[list[str] | None, BeforeValidator(listed)]
WholeBudget = Annotated[
    float | dict[str, Any] | None, about("A budget like that of `ask`, for the whole benchmark")
]


def shown_by(package: str) -> Callable[[dict[str, Any]], str]:
    """The function `show` of a package's module `report`, which is imported only when it is needed."""
    return lambda reply: import_module(".report", package).show(reply)


def check_names(what: str, given: Collection[str], valid: Collection[str]) -> list[str]:
    """The given names without repeats. An unknown one is an error."""
    for name in given:
        if name not in valid:
            raise InputError(f"There is no {what} '{name}'. Choose from: {choices(name, valid)}.")
    return list(dict.fromkeys(given))
