"""Holding a component to rules, on seeded inputs, and telling which rule it broke on which."""

import reprlib
import socket
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar
from unittest.mock import patch

from hypothesis import HealthCheck, Phase, Verbosity, given, settings
from hypothesis.strategies import SearchStrategy

from ..components import Component
from ..errors import PluginError, RLMError
from ..kit.contracts.chunkers import ContractError
from ..network import is_loopback

_T = TypeVar("_T")

Options = Mapping[str, Any] | None

_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 300
_SHORT.maxlist = _SHORT.maxtuple = _SHORT.maxdict = 20
brief = _SHORT.repr


class BrokenRuleError(AssertionError):
    """A component broke the `rule`, on the input that `given` shows."""

    def __init__(self, label: str, rule: str, detail: str) -> None:
        super().__init__(label, rule, detail)
        self.rule = rule
        self.given = ""

    def __str__(self) -> str:
        label, rule, detail = self.args
        shown = f"\nInput: {self.given}" if self.given else ""
        return f'The {label} broke the rule "{rule}": {detail.rstrip(".")}.{shown}'


class Subject:
    """A component under test, with its validated options."""

    def __init__(self, kind: str, function: Callable[..., Any], options: Options) -> None:
        name = getattr(function, "__name__", type(function).__name__)
        self.component = Component(kind, name, "under test", function)
        self.options = self.component.options.validate(options or {})

    def __call__(self, *arguments: Any) -> Any:
        """Call it with its options."""
        return self.component.function(*arguments, **self.options)

    def broke(self, rule: str, detail: str) -> BrokenRuleError:
        """The failure to raise."""
        return BrokenRuleError(self.component.label, rule, detail)

    def require(self, holds: object, rule: str, detail: str) -> None:
        """Fail unless something holds."""
        if not holds:
            raise self.broke(rule, detail)

    @contextmanager
    def held_to(self, rule: str = "raises only rlm's errors") -> Iterator[None]:
        """What goes wrong inside breaks the rule, except errors that are meant for the user."""
        try:
            yield
        except (ContractError, PluginError) as error:
            raise self.broke(rule, str(error)) from error
        except (BrokenRuleError, RLMError):
            raise
        except (Exception, SystemExit) as error:
            raise self.broke(rule, f"{type(error).__name__}: {error}") from error

    @contextmanager
    def reaching(self, allowed: Callable[[str, int], bool], rule: str) -> Iterator[None]:
        """Refuse this process's connections to other hosts and ports. Trying one breaks the rule."""
        tried: list[str] = []
        connect, look_up = socket.socket.connect, socket.getaddrinfo

        def admit(host: Any, port: Any) -> None:
            host = host.decode() if isinstance(host, bytes) else host
            if host and not allowed(host, port):
                tried.append(f"{host}:{port}")
                raise ConnectionRefusedError("The contract check allows no such connection.")

        def connecting(own: socket.socket, address: Any) -> None:
            if isinstance(address, tuple):
                admit(*address[:2])
            connect(own, address)

        def looking_up(host: Any, port: Any, *more: Any, **how: Any) -> Any:
            admit(host, port)
            return look_up(host, port, *more, **how)

        try:
            with (
                patch("socket.socket.connect", connecting),
                patch("socket.getaddrinfo", looking_up),
            ):
                yield
        finally:
            if tried:  # Whatever else went wrong followed from the refusal.
                raise self.broke(rule, f"it tried to reach {tried[0]}")

    def explore(
        self,
        trial: Callable[[_T], object],
        inputs: SearchStrategy[_T],
        examples: int,
        *,
        fixed: Iterable[_T] = (),
        idle: str,
    ) -> None:
        """Try generated inputs, shrinking one that fails, and then the `fixed` ones.

        An input may be refused with one of rlm's errors. But a check that saw no work proves
        nothing, so some trial must return a true value; `idle` says what to do otherwise.
        """
        worked, refusal = False, ""

        def attempt(value: _T) -> None:
            nonlocal worked, refusal
            try:
                with showing(value):
                    worked |= bool(trial(value))
            except RLMError as error:
                refusal = f" Its last refusal was: {error}"

        settings(
            max_examples=examples,
            derandomize=True,
            database=None,
            deadline=None,
            phases=[Phase.generate, Phase.shrink],
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
            verbosity=Verbosity.quiet,
        )(given(inputs)(attempt))()
        for value in fixed:
            attempt(value)
        self.require(worked, "works on some input", idle + refusal)


def is_local(host: str, _: int) -> bool:
    """Whether a connection would stay on this machine."""
    return is_loopback(f"//[{host}]" if ":" in host else f"//{host}")


@contextmanager
def showing(value: object) -> Iterator[None]:
    """Name the input in a failure."""
    try:
        yield
    except BrokenRuleError as error:
        error.given = str(value)
        raise
