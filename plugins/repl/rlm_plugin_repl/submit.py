"""`submit`: the only way for the loop to give an answer."""

from dataclasses import dataclass
from typing import Any

from rlm_core import Answer, InputError, Question, as_text, fit_to_schema, locate_quote

_MOST_QUOTES, _LONGEST_QUOTE = 12, 2000


@dataclass
class Submission:
    """`answer` is the first submission that was accepted. While `blocked` has a reason, none is."""

    question: Question
    blocked: str | None = None
    answer: Answer | None = None
    _warned: bool = False

    def submit(self, answer: Any, quotes: list[str] | str | None = None) -> None:
        """Check an answer, and raise with what to mend."""
        if self.answer:
            return
        if self.blocked or answer is None or (isinstance(answer, str) and not answer.strip()):
            raise InputError(self.blocked or "The answer is empty.")
        schema = self.question.schema
        answer, problem = (answer, None) if schema is None else fit_to_schema(answer, schema)
        if problem:
            raise InputError(f"The answer does not fit the schema at {problem}. Submit it again.")
        given = ([quotes] if isinstance(quotes, str) else quotes or [])[:_MOST_QUOTES]
        if any(len(quote) > _LONGEST_QUOTE for quote in given):
            raise InputError(f"A quote may have at most {_LONGEST_QUOTE:,} characters.")
        found = {
            quote: locate_quote(quote, self.question.corpus, f"{self.question.text} {answer}")
            for quote in given
        }
        invented = [quote for quote, span in found.items() if span is None]
        if invented and not self._warned:
            self._warned = True
            raise InputError(
                f"Not in the text: {invented[0][:200]!r}. Check the answer, and quote exactly."
            )
        text = as_text(answer)
        self.answer = Answer(
            text, [span for span in found.values() if span], unverified=invented, value=answer
        )
