"""Reading the lists of names that the benchmarks take."""

from collections.abc import Collection, Sequence

from rlm_core import InputError, choices


def listed(given: str | Sequence[str | int]) -> list[str]:
    """The items of a list, or of text with commas."""
    text = given if isinstance(given, str) else ",".join(map(str, given))
    if not (words := text.replace(",", " ").split()):
        raise InputError("An empty list was given. Each list needs at least one value.")
    return words


def check_names(what: str, given: Collection[str], valid: Collection[str]) -> list[str]:
    """The given names without repeats. An unknown one is an error."""
    for name in given:
        if name not in valid:
            raise InputError(f"There is no {what} '{name}'. Choose from: {choices(name, valid)}.")
    return list(dict.fromkeys(given))
