"""One thing that a plugin gives, with its options."""

import inspect
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .errors import PluginError, RLMError
from .hooks import KINDS
from .validation import Arguments, parameters_of
from .version import __version__

CORE = "rlm_core"

_log = logging.getLogger("rlm")


@dataclass(frozen=True)
class Component:
    """A chunker, a filter, a provider and so on."""

    kind: str
    name: str
    plugin: str
    function: Callable[..., Any]

    @property
    def label(self) -> str:
        """How messages name it, such as "chunker 'lines'"."""
        return f"{singular(self.kind)} '{self.name}'"

    @property
    def help(self) -> str:
        """The first line of its docstring, and its options with their defaults."""
        summary = (inspect.getdoc(self._unwrapped) or "").partition("\n")[0]
        if self.kind == "operations":
            return summary
        options = [
            name if p.default is p.empty else f"{name}={p.default!r}"
            for name, p in self.options.parameters.items()
        ]
        return f"{summary} Options: {', '.join(options)}" if options else summary

    @property
    def requires(self) -> Sequence[tuple[str, str]]:
        """The kind and name of each component that it has declared a need for."""
        return getattr(self.function, "requires", None) or getattr(self._unwrapped, "requires", ())

    @property
    def _unwrapped(self) -> Callable[..., Any]:
        return getattr(self.function, "function", self.function)

    @cached_property
    def options(self) -> Arguments:
        """Its keyword parameters."""
        if isinstance(declared := getattr(self.function, "arguments", None), Arguments):
            return declared
        parameters = parameters_of(self.function, KINDS[self.kind])
        return Arguments(f"Options of {self.label}", parameters)

    def call(self, *arguments: Any, options: Mapping[str, Any] | None = None) -> Any:
        """Call it with validated options. Consume a lazy result under `reporting_faults`."""
        with self.reporting_faults():
            return self.function(*arguments, **self.options.validate(options or {}))

    @contextmanager
    def reporting_faults(self) -> Iterator[None]:
        """Report whatever plugin code raises as an error that names the plugin."""
        try:
            yield
        except RLMError:
            raise
        except (Exception, SystemExit) as error:
            _log.debug("The %s raised", self.label, exc_info=True)
            raise self.fault(f"raised {describe_error(error)}") from error

    def fault(self, what: str) -> RLMError:
        """The error for a broken contract; `what` continues a sentence about the component."""
        if self.plugin == CORE:
            return RLMError(f"The {self.label} {what}. This is a fault in rlm; please report it.")
        return PluginError(
            f"The {self.label} of plugin '{self.plugin}' {what}. Fix the plugin, or use another."
        )


def describe_error(error: BaseException) -> str:
    """What a plugin raised. Plugins cannot have pip check the core's version, so this tells of it."""
    text = f"{type(error).__name__}: {error}"
    if isinstance(error, ImportError) and error.name == CORE:
        return (
            f"{text}. It may need a newer rlm-framework than {__version__}. That is not on PyPI: "
            "update its clone, and run `pip install .` there"
        )
    return text


def singular(kind: str) -> str:
    """The word for one component of a kind."""
    return kind.replace("ies", "ys").replace("xes", "xs").removesuffix("s")
