"""Showing passages to the model, which says what they answer and whether that is enough."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from rlm_core import BadReplyError, Prompt, Question, Reading, Span, count_tokens, section_of

from .citations import distinct
from .notes import Note, notes_from, noting
from .passages import around, with_places

_INSTRUCTION = """Those are passages of a longer text, in order. Reply in JSON.
quotes: short phrases above that show the answer or a step towards it, copied exactly.
answer: a short answer in the question's language, or "" if there is none yet.
enough: true if the passages settle the question.
look_for: [] if they do, or else keyword searches for what is missing.
{earlier}{posed}"""
_DATED = 'If a passage says "yesterday" or "last week", give the date, counting from its heading.\n'
_TEXTS = {"type": "array", "items": {"type": "string"}}
_SCHEMA = {
    "type": "object",
    "properties": {
        "quotes": _TEXTS | {"maxItems": 8},
        "answer": {"type": "string"},
        "enough": {"type": "boolean"},
        "look_for": _TEXTS | {"maxItems": 4},
    },
    "required": ["quotes", "answer", "enough", "look_for"],
}
_REPLY_TOKENS, _LONGEST_EARLIER_ANSWER = 600, 600


@dataclass
class Reader:
    """`note` is the best so far, and `shown` all that was read. Each reading sees the `known` lines again.

    `candidates` are the best matches, which stand in as evidence while nothing is known. `latest`
    is what the last reading saw, and `quoted` the passages that it quoted. `tried` has its earlier searches.
    """

    question: Question
    known: list[Span] = field(default_factory=list)
    shown: list[Span] = field(default_factory=list)
    note: Note = field(default_factory=lambda: Note(""))
    enough: bool = False
    in_prose: bool = False
    candidates: Sequence[Span] = ()
    latest: Sequence[Span] = ()
    quoted: Sequence[Span] = ()
    tried: list[str] = field(default_factory=list)

    def unread(self, spans: Sequence[Span]) -> list[Span]:
        """Those of which a tenth or more has not been shown."""
        return outside(spans, self.shown)

    async def read(self, spans: Sequence[Span]) -> None:
        """Read as many of some spans as fit in one call, the first ones first."""
        run, new = self.question.run, list(spans)
        prompt = Prompt(self._instruction(new), run.reply_tokens(_REPLY_TOKENS), schema=_SCHEMA)
        while new[1:] and count_tokens(with_places([*self.known, *new])) > run.room(prompt):
            del new[-1 - len(new) // 8 :]
        seen = distinct(sorted([*self.known, *new], key=lambda span: span.start))
        found, enough = await self._ask(prompt, seen)
        places, leads = [*found.citations, *found.inferred], found.leads
        self.tried += self.note.leads
        self.shown, self.latest = self.shown + new, seen
        self.known = distinct([*self.known, *map(around, places)])
        self.quoted = [
            span for span in new if any(span.start <= each.start < span.end for each in places)
        ]
        self.enough = enough and bool(found.text) and not leads
        self.note = replace(found if found.text or not self.note.text else self.note, leads=leads)

    async def _ask(self, prompt: Prompt, seen: Sequence[Span]) -> tuple[Note, bool]:
        """The model's finding, and whether it has enough. One that cannot write JSON is asked in prose."""
        question, text = self.question, with_places(seen)
        if not self.in_prose:
            with suppress(BadReplyError):
                given = (await question.run.complete(prompt.about(text), "read", seen)).value
                found = Note.of(given["answer"].strip(), given["quotes"], question, seen)
                leads = list(filter(str.strip, given["look_for"]))
                return replace(found, leads=leads), given["enough"]
        self.in_prose = True
        prose = replace(noting(question, leads=True), max_tokens=prompt.max_tokens)
        reply = await question.run.complete(prose.about(text), "read", seen)
        return next(iter(notes_from(question, [[Reading(seen, reply)]])), Note("")), True

    def _instruction(self, spans: Sequence[Span]) -> str:
        earlier = _DATED * any(re.search(r"\d{4}", section_of(span)) for span in spans)
        if text := self.note.text[:_LONGEST_EARLIER_ANSWER]:
            earlier += (
                f"Earlier passages gave this answer; keep it unless these change it: {text}\n"
            )
        if tried := [*self.tried, *self.note.leads]:
            earlier += f"Already searched for: {'; '.join(tried[-8:])}\n"
        return _INSTRUCTION.format(earlier=earlier, posed=self.question.posed)


def outside(spans: Sequence[Span], others: Sequence[Span]) -> list[Span]:
    """The spans of which a tenth or more lies in none of the others."""
    merged = distinct(sorted(others, key=lambda span: span.start))
    return [
        span
        for span in dict.fromkeys(spans)
        if sum(span.cut(*other[1:]).size for other in merged) < span.size * 0.9
    ]
