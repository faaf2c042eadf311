"""What a strategy takes and gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...jobs.run import Run
from ...text.corpus import Corpus, Span


@dataclass(frozen=True)
class Answer:
    """A strategy's result. `text` is None if it found nothing.

    Citations are spans, so whatever is shown as one is the source's own text. `unverified` has
    what the model quoted that is not there. `note` says what was read, and why. `partial` marks
    an answer that is incomplete; one that is not `settled` is partial too, and another strategy may
    do better. `value` is the answer as data that fits any schema.
    `coverage` replaces the count of characters read. `inferred` are places that seem to support the
    answer, although the model did not quote them. `details` are further keys for the reply.
    """

    text: str | None
    citations: Sequence[Span] = ()
    note: str = ""
    unverified: Sequence[str] = ()
    partial: bool = False
    settled: bool = True
    value: Any = None
    strategy: str = ""
    coverage: Mapping[str, Any] | None = None
    inferred: Sequence[Span] = ()
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Question:
    """A question about a corpus. Text shown to the model through `run.read` counts as covered."""

    text: str
    corpus: Corpus
    run: Run
    schema: dict[str, Any] | None = None
    earlier: str = ""

    @property
    def posed(self) -> str:
        """The question for a prompt, after any earlier ones of its conversation."""
        earlier = "" if self.run.depth else self.earlier or self.run.runtime.earlier
        return f"{earlier}Question: {self.text}"

    async def answer_with(self, strategy: str, options: Mapping[str, Any] | None = None) -> Answer:
        """Let a strategy answer."""
        component = self.run.runtime.registry.get("strategies", strategy)
        with component.reporting_faults():
            answer = await component.call(self, options=options)
            if not isinstance(answer, Answer):
                raise component.fault(f"returned {type(answer).__name__}, not an Answer")
            cited = (*answer.citations, *answer.inferred)
            if not all(span.corpus.data is self.corpus.data for span in cited):
                raise component.fault("cited text that is not in the context")
        return answer if answer.strategy else replace(answer, strategy=strategy)
