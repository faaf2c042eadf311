"""The short way to ask from Python: `answer, trace = RLM().run(question, context)`."""

import uuid
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from ..components import Component
from ..errors import InputError, NoModelError
from ..loading.sources import Sources
from ..models.provider import Model, Provider, Reply, Request
from ..validation import Result
from ..workspace import Workspace

_OWN = "own"


@dataclass(frozen=True)
class Context:
    """Text to ask about. Nothing is read until a question is."""

    sources: Sources = field(repr=False)

    @classmethod
    def from_text(cls, text: str, source: str = "text") -> Self:
        """One document."""
        return cls.from_documents({source: text})

    @classmethod
    def from_documents(cls, documents: Iterable[str] | Mapping[str, str]) -> Self:
        """Several texts, by name or in a list, where they are called document-1 and so on."""
        if not isinstance(documents, Mapping):
            texts = [documents] if isinstance(documents, str) else documents
            documents = {f"document-{number}": text for number, text in enumerate(texts, 1)}
        if not documents or not all(isinstance(text, str) for text in documents.values()):
            raise InputError("Give at least one document, and each as a string.")
        return cls(Sources(documents=[(str(name), text) for name, text in documents.items()]))

    @classmethod
    def from_path(cls, *paths: str | Path, **how: Any) -> Self:
        """Files, folders or globs. The keywords are those of `load`, such as `include`."""
        return cls(Sources.of("", None, list(map(str, paths)), **how))


@dataclass(frozen=True)
class Trace:
    """How an answer came about. Check `status`: "partial" means that work is missing."""

    status: str
    strategy: str
    note: str
    citations: list[Result]
    coverage: Result
    usage: Result
    job_id: str
    steps: list[Result] = field(repr=False)
    reply: Result = field(repr=False)


class RLM:
    """Asks questions, and remembers the last ones for `follow_up`.

    `provider` is a name or your own `Provider`. The loop's code may call `functions`, which run
    unconfined in this process, on whatever plain data the model passes. Other keywords are settings.
    """

    def __init__(  # noqa: PLR0913
        self,
        provider: str | Provider = "auto",
        model: str | None = None,
        *,
        sub_model: str | None = None,
        strategy: str = "auto",
        budget: float | Mapping[str, float] | None = None,
        functions: Iterable[Callable[..., Any]] | Mapping[str, Callable[..., Any]] = (),
        **settings: Any,
    ) -> None:
        self.workspace = Workspace(**settings)
        if not isinstance(provider, str):
            borrowed = _UserProvider(provider)
            self.workspace.runtime.registry.add(
                Component("providers", _OWN, _OWN, lambda: borrowed)
            )
            provider = _OWN
        self._functions = (
            functions if isinstance(functions, Mapping) else {f.__name__: f for f in functions}
        )
        self._arguments = {
            "provider": provider,
            "model": model,
            "sub_model": sub_model,
            "strategy": strategy,
            "budget": budget,
        }
        self._context: Context | None = None
        self._earlier: list[tuple[str, Any]] = []
        self._conversation = ""

    def run(self, question: str, context: Context | str, **arguments: Any) -> tuple[Any, Trace]:
        """Answer a question. The keywords are those of `ask`, such as `schema`."""
        self._begin(context)
        return self.follow_up(question, **arguments)

    async def arun(
        self, question: str, context: Context | str, **arguments: Any
    ) -> tuple[Any, Trace]:
        """As `run`, without blocking the event loop."""
        self._begin(context)
        workspace, given = self._prepare(question, arguments)
        return self._finish(question, await workspace.acall("ask", given))

    def follow_up(self, question: str, **arguments: Any) -> tuple[Any, Trace]:
        """Ask more about the last context. The model sees the earlier answers, and has its variables."""
        workspace, given = self._prepare(question, arguments)
        return self._finish(question, workspace.call("ask", given))

    def close(self) -> None:
        """End the sandbox, and let go of the store."""
        self.workspace.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _begin(self, context: Context | str) -> None:
        self.workspace.runtime.release(self._conversation)
        self._context = Context.from_text(context) if isinstance(context, str) else context
        self._earlier, self._conversation = [], uuid.uuid4().hex

    def _prepare(self, question: str, arguments: Mapping[str, Any]) -> tuple[Workspace, Result]:
        if self._context is None:
            raise InputError("There is nothing to follow up: call `run` first.")
        earlier = "".join(
            f"Earlier question: {asked}\nIts answer: {answer}\n" for asked, answer in self._earlier
        )
        workspace = self.workspace.given(
            given_sources=self._context.sources,
            functions=self._functions,
            conversation=self._conversation,
            earlier=earlier,
        )
        return workspace, self._arguments | {"question": question, **arguments}

    def _finish(self, question: str, reply: Result) -> tuple[Any, Trace]:
        if reply["status"] == "evidence" and reply["provider"] is None:
            raise NoModelError(reply["note"].partition("\n")[0])
        if "answer" not in reply:
            raise InputError(
                "`run` waits for its answer. For `dry_run` and `wait`, use Workspace.ask."
            )
        self._earlier.append((question, reply["answer"]))
        steps = self.workspace.runtime.store.calls.trace(reply["job_id"], 0, -1)[1]
        keys = "status", "strategy", "note", "citations", "coverage", "usage", "job_id"
        return reply["answer"], Trace(**{key: reply[key] for key in keys}, steps=steps, reply=reply)


class _UserProvider:
    """The user's provider, which stays theirs to close."""

    automatic = False

    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._revision = uuid.uuid4().hex
        self.remote = getattr(provider, "remote", True)

    async def model(self, name: str | None) -> Model:
        # Two objects may answer differently under one name, unless they say otherwise.
        model = await self._provider.model(name)
        return replace(model, revision=model.revision or self._revision)

    async def complete(self, model: Model, request: Request) -> Reply:
        return await self._provider.complete(model, request)

    async def aclose(self) -> None:
        pass
