"""An operation's parameters as command-line arguments. Values are validated as in any other call."""

import argparse
import inspect
import json
import sys
from itertools import takewhile
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NoReturn, Union, get_args, get_origin

from ..errors import InputError
from ..operations.declaration import CommandLine, Operation
from .output import Output


class Parser(argparse.ArgumentParser):
    """A parser whose errors are ordinary ones, and whose help is a result."""

    def __init__(self, command: str, description: str, output: Output) -> None:
        super().__init__(
            f"rlm {command}", description=description.replace("%", "%%"), allow_abbrev=False
        )
        self._output = output

    def print_help(self, file: Any = None) -> None:  # noqa: ARG002
        """Write the help to the real standard output. Only now does it list what is installed."""
        self.description = self._output.describe(self.description or "")
        for action in self._actions:
            action.help = action.help and self._output.describe(action.help)
        self._output.write(self.format_help())

    def error(self, message: str) -> NoReturn:
        """Raise, instead of exiting."""
        raise InputError(f"{message}. See `{self.prog} --help`.")


def parse_arguments(declared: Operation, words: list[str], output: Output) -> dict[str, Any]:
    """The arguments that `words` give, and `json`."""
    parser = Parser(declared.command, declared.description, output)
    parser.add_argument(
        "--json", action="store_true", help="Print the reply as JSON, as the MCP tool gives it"
    )
    parameters = declared.arguments.parameters
    flags = {word.partition("=")[0] for word in takewhile("--".__ne__, words)}
    for parameter in parameters.values():
        if f"--{_style(parameter).alternative}" in flags:
            continue
        _add(parser, declared, parameter, declared.arguments.description(parameter.name))
    # Only the intermixed form allows `ask QUESTION --flag VALUE PATH`, but it mishandles `--`.
    parse = parser.parse_args if "--" in words else parser.parse_intermixed_args
    given = {key: value for key, value in vars(parse(words)).items() if value not in (None, [])}
    for key, parameter in parameters.items():
        given.setdefault(key, given.pop(f"--{key}", None))
        if _style(parameter).stdin and given[key] == "-":
            given[key] = sys.stdin.buffer.read().decode("utf-8-sig", "replace")
        if given[key] is None:
            del given[key]
        else:
            given[key] = _value(key, _kinds(parameter.annotation), given[key])
    return given


def positional_names(declared: Operation) -> list[str]:
    """The parameters that can be given without a flag, in their order."""
    parameters = declared.arguments.parameters.values()
    return [p.name for p in parameters if p.default is p.empty or _style(p).positional]


def _style(parameter: inspect.Parameter) -> CommandLine:
    marks = getattr(parameter.annotation, "__metadata__", ())
    return next((mark for mark in marks if isinstance(mark, CommandLine)), CommandLine())


def _add(parser: Parser, declared: Operation, parameter: inspect.Parameter, text: str) -> None:
    name, kinds, style = parameter.name, _kinds(parameter.annotation), _style(parameter)
    if values := [kind for kind in kinds if isinstance(kind, str)]:
        text = f"{text.rstrip('.')}. One of: {', '.join(values)}".lstrip(". ")
    if parameter.default not in (parameter.empty, None, False):
        text = f"{text} (default: {parameter.default})".strip()
    if style.stdin:
        text = f"{text} (- reads standard input)".strip()
    text = text.replace("%", "%%")
    flags = [*([style.short] if style.short else []), f"--{name.replace('_', '-')}"]
    how: dict[str, Any] = {"metavar": name.upper()}
    if kinds == [bool]:
        how = {"action": argparse.BooleanOptionalAction if parameter.default else "store_true"}
    elif list in kinds or (dict in kinds and str not in kinds):
        how = {"action": "append", "metavar": "KEY=VALUE" if dict in kinds else name.upper()}
    if parameter.default is parameter.empty:
        how = {"nargs": "+"} if style.positional and list in kinds else {}
        parser.add_argument(name, metavar=name.upper(), help=text, **how)
        return
    if style.positional:
        parser.add_argument(
            name, metavar=name.upper(), nargs="*" if list in kinds else "?", help=text
        )
        text = argparse.SUPPRESS
    hidden = name == "wait" and declared.kind != "immediate"
    parser.add_argument(
        *flags, dest=f"--{name}", default=None, help=argparse.SUPPRESS if hidden else text, **how
    )


def _kinds(annotation: Any) -> list[Any]:
    """The plain types that an annotation allows, and its literal values."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _kinds(arguments[0])
    if origin in (Union, UnionType):
        return [kind for argument in arguments for kind in _kinds(argument) if kind is not NoneType]
    if origin is list and arguments == (int,):
        return [list, int]
    return list(arguments) if origin is Literal else [origin or annotation]


def _value(name: str, kinds: list[Any], given: Any) -> Any:
    if str in kinds and isinstance(given, str):
        return given
    words = [given] if isinstance(given, str) else given
    if dict in kinds:
        if float in kinds and "=" not in words[0] and "{" not in words[0]:
            return words[0]
        return {key: value for word in words for key, value in _pairs(name, word).items()}
    if list in kinds and int in kinds:
        return [number for word in words for number in word.strip("[]").split(",")]
    return words if list in kinds else given


def _pairs(name: str, word: str) -> dict[str, Any]:
    """A JSON object, or `key=value`. The value stays a string until its parameter converts it."""
    key, equals, value = word.partition("=")
    if equals and key.isidentifier():
        return {key: value}
    try:
        if isinstance(parsed := json.loads(word), dict):
            return parsed
    except ValueError:
        pass
    raise InputError(f"--{name} takes KEY=VALUE or a JSON object, not {word!r}.")
