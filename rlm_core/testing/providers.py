"""The contract of providers."""

import asyncio
import json
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import astuple, dataclass
from typing import Any
from unittest.mock import patch

from hypothesis import strategies as st

from ..errors import (
    ModelError,
    ProviderError,
    RateLimitError,
    RLMError,
    TooLongError,
    UnavailableError,
)
from ..models.provider import Message, Model, Provider, Reply, Request, Usage
from ..models.replies import Completion, validate_reply
from .rules import Options, Subject, brief, is_local, showing
from .samples import texts
from .server import DROP, JsonServer, Raw

_SECONDS, _CLOSING_SECONDS = 30, 2
_TYPED, _WHOLE = "gives a Reply or a ModelError", "never cuts a prompt"
_HELLO = Request((Message("user", "Say hello."),))
_SCHEMA = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]}
_WRONG = {"error": {"message": "Something went wrong."}}
_GARBAGE: list[Any] = [b"", b"<html>Sign in</html>", b"\xff\xfe{", None, [], {}, _WRONG]
# The gateway decides by an error's type whether to wait, to split the prompt or to give up.
_FAULTS: list[tuple[str, Raw, type[ModelError]]] = [
    ("429", Raw(429, _WRONG, {"retry-after": "7"}), RateLimitError),
    ("500", Raw(500, _WRONG), UnavailableError),
    ("502 with HTML", Raw(502, b"<html>Bad gateway</html>"), UnavailableError),
    ("401", Raw(401, _WRONG), ProviderError),
    ("413", Raw(413, _WRONG), TooLongError),
    ("a dropped connection", DROP, UnavailableError),
    (
        "half a body",
        Raw(200, b'{"a": ', {"content-length": "99", "connection": "close"}),
        UnavailableError,
    ),
    *((f"200 with {body!r}", Raw(200, body), ModelError) for body in _GARBAGE),
]


def check_provider(
    provider: Callable[..., Any],
    options: Options = None,
    *,
    server: JsonServer | None = None,
    model: str | None = None,
    examples: int = 25,
) -> None:
    """Raise `BrokenRuleError` unless it gives typed replies or errors, and opens and closes cleanly.

    For one that speaks HTTP, give a `server` that answers as the real one does when all is well,
    and `options` that point at it. The check makes it fail in many ways, and refuses any other address.
    Without a `server`, it allows loopback addresses.
    """
    subject = Subject("providers", provider, options)

    def allowed(host: str, port: int) -> bool:
        return f"http://{host}:{port}" == server.url if server else is_local(host, port)

    with asyncio.Runner() as runner, subject.reaching(allowed, "reaches only the given `server`"):
        runner.run(_close(subject, _build(subject)))
        built = _build(subject)
        try:
            trial = _Trial(subject, runner, built, _describe(subject, runner, built, model), server)
            idle = "it answered no request. Check `options`, and what the server answers."
            subject.explore(trial.answers, _requests(), examples, idle=idle)
            if server:
                trial.fails_by_type(server)
                trial.sends_long_prompts_whole()
                trial.tells_of_a_cut(server)
        finally:
            runner.run(_close(subject, built))
        deadline = time.monotonic() + _CLOSING_SECONDS
        while server and server.connections:
            subject.require(time.monotonic() < deadline, "closes cleanly", "it is still connected")
            runner.run(asyncio.sleep(0.005))


def _build(subject: Subject) -> Provider:
    rule = "is built without connecting"
    with subject.reaching(lambda *_: False, rule), subject.held_to():
        built: Provider = subject()
        for name in ("remote", "automatic"):
            said = isinstance(getattr(built, name, None), bool)
            subject.require(said, "describes itself", f"`{name}` is not True or False")
    return built


def _describe(subject: Subject, runner: asyncio.Runner, built: Provider, name: str | None) -> Model:
    with subject.held_to():
        model = runner.run(asyncio.wait_for(built.model(name), _SECONDS))
    valid = isinstance(model, Model) and model.name and min(model.window, model.concurrency) > 0
    subject.require(valid, "describes itself", f"`model` gave {brief(model)}")
    return model


async def _close(subject: Subject, built: Provider) -> None:
    try:
        for _ in range(2):
            await asyncio.wait_for(built.aclose(), _SECONDS)
    except Exception as error:
        raise subject.broke("closes cleanly", f"`aclose` raised {error!r}") from error


def _requests() -> st.SearchStrategy[Request]:
    def request(turns: list[str], system: str, shaped: bool) -> Request:
        messages = tuple(
            Message("assistant" if n % 2 else "user", f"Turn {n}: {text}.")
            for n, text in enumerate(turns)
        )
        return Request(messages, system and f"Rules: {system}.", 64, _SCHEMA if shaped else None)

    turns = st.sampled_from([1, 3]).flatmap(lambda n: st.lists(texts(), min_size=n, max_size=n))
    return st.builds(request, turns, texts(), st.booleans())


@dataclass(frozen=True)
class _Trial:
    subject: Subject
    runner: asyncio.Runner
    provider: Provider
    model: Model
    server: JsonServer | None

    def complete(self, request: Request) -> Reply | ModelError:
        """One call's outcome, which is held to its type."""
        try:
            with self.subject.held_to(_TYPED):
                call = self.provider.complete(self.model, request)
                reply = self.runner.run(asyncio.wait_for(call, _SECONDS))
        except ModelError as error:
            return error
        except RLMError as error:
            raise self.subject.broke(_TYPED, f"it raised {error!r}") from error
        self.subject.require(_is_reply(reply), _TYPED, f"it gave {brief(reply)}")
        return reply

    def judged(self, request: Request) -> object:
        """The completion or the error that the gateway would make of a call."""
        try:
            outcome = self.complete(request)
            return outcome if isinstance(outcome, ModelError) else validate_reply(request, outcome)
        except ModelError as error:
            return error

    def answers(self, request: Request) -> bool:
        """A request gets a reply, and all of it has reached the server by then."""
        before = len(self.server.requests) if self.server else 0
        if isinstance(outcome := self.complete(request), ModelError):
            raise outcome
        if self.server:
            bodies = [body for _, body in self.server.requests[before:]]
            sent = "".join(value for _, value in _leaves(bodies) if isinstance(value, str))
            for text in (request.system, *(message.content for message in request.messages)):
                self.subject.require(text in sent, _WHOLE, f"the server never got {brief(text)}")
        return bool(outcome.text)

    def fails_by_type(self, server: JsonServer) -> None:
        """Each fault gives its error at once, and the provider works again afterwards."""
        rule = "sorts failures by type"
        for name, fault, kind in _FAULTS:
            with (
                showing(f"the server answers {name}"),
                patch.object(server, "answer", return_value=fault),
            ):
                before = len(server.requests)
                outcome = self.judged(_HELLO)
                detail = f"it gave {brief(outcome)}, not {kind.__name__}"
                self.subject.require(isinstance(outcome, kind), rule, detail)
                if isinstance(outcome, RateLimitError) and kind is RateLimitError:
                    self.subject.require(outcome.retry_after == 7, rule, "it lost `retry_after`")
                sent = [json.dumps(request) for request in server.requests[before:]]
                self.subject.require(len(set(sent)) == len(sent), "never retries", "it asked again")
                with suppress(RLMError), self.subject.held_to():
                    self.runner.run(
                        asyncio.wait_for(self.provider.model(self.model.name), _SECONDS)
                    )
        after = self.judged(_HELLO)
        self.subject.require(
            isinstance(after, Completion), "recovers", f"it still gave {brief(after)}"
        )

    def sends_long_prompts_whole(self) -> None:
        """A prompt that is larger than the window is sent whole, or refused."""
        with showing("a prompt larger than the window"), suppress(ModelError):
            self.answers(_long(self.model.window))

    def tells_of_a_cut(self, server: JsonServer) -> None:
        """If the server reads only a prompt's end, and its count shows that, the call fails."""
        request, answer = _long(1000), server.answer
        told: list[bool] = []

        def cutting(path: str, body: Any) -> Any:
            whole, cut = (answer(path, b) for b in (body, _tails(body)))
            counts = dict(_leaves(whole))
            told.extend(
                type(count) is int and type(counts.get(at)) is int and 0 < count < counts[at] / 3
                for at, count in _leaves(cut)
            )
            return cut

        with showing("the server reads the last 200 characters of a long prompt"):
            with patch.object(server, "answer", cutting):
                outcome = self.judged(request)
            detail = "the server's count showed the cut. Pass it on as `Usage.input_tokens`"
            self.subject.require(not any(told) or isinstance(outcome, TooLongError), _WHOLE, detail)


def _is_reply(reply: Any) -> bool:
    if not isinstance(reply, Reply) or not isinstance(reply.usage, Usage | None):
        return False
    counted = all(type(count) is int and count >= 0 for count in astuple(reply.usage or Usage()))
    return counted and isinstance(reply.text, str) and reply.stop in ("end", "length", "refusal")


def _long(words: int) -> Request:
    return Request((Message("user", " ".join(f"item{n % 997}" for n in range(words))),))


def _leaves(value: Any, at: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Each plain value in some JSON, with the way to it."""
    value = value.body if isinstance(value, Raw) else value
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, (*at, key))
    else:
        yield at, value


def _tails(value: Any) -> Any:
    """JSON with only the end of each string."""
    if isinstance(value, dict):
        return {key: _tails(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_tails(item) for item in value]
    return value[-200:] if isinstance(value, str) else value
