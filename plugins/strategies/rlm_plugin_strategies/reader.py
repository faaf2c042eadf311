"""Showing passages to the model, which says what they answer and whether that is enough."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from rlm_core import Prompt, Question, Span, count_tokens

from .citations import distinct
from .notes import Note
from .passages import around, with_places

_INSTRUCTION = """Those are passages of a longer text, in order.{earlier} Reply in JSON.
quotes: short phrases above that show the answer, copied exactly.
answer: a short answer, or "" if there is none yet. Turn words like "yesterday" into a date, by the heading.
enough: true if the passages settle the question.
look_for: [] if they do, or else keyword searches for what is missing.
{posed}"""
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

    `candidates` are the best matches, which stand in as evidence while nothing is known.
    """

    question: Question
    known: list[Span] = field(default_factory=list)
    shown: list[Span] = field(default_factory=list)
    note: Note = field(default_factory=lambda: Note(""))
    enough: bool = False
    candidates: Sequence[Span] = ()

    def unread(self, spans: Sequence[Span]) -> list[Span]:
        """Those of which a tenth or more has not been shown."""
        shown = distinct(sorted(self.shown, key=lambda span: span.start))
        return [
            s
            for s in dict.fromkeys(spans)
            if sum(s.cut(o.start, o.end).size for o in shown) < s.size * 0.9
        ]

    async def read(self, spans: Sequence[Span]) -> None:
        """Read as many of some spans as fit in one call, the first ones first."""
        run, text = self.question.run, self.note.text[:_LONGEST_EARLIER_ANSWER]
        instruction = _INSTRUCTION.format(
            earlier=f" Earlier passages gave: {text}" * bool(text), posed=self.question.posed
        )
        prompt = Prompt(instruction, run.reply_tokens(_REPLY_TOKENS), schema=_SCHEMA)
        new, room = list(spans), run.room(prompt)
        while new[1:] and count_tokens(with_places([*self.known, *new])) > room:
            del new[-1 - len(new) // 8 :]
        seen = distinct(sorted([*self.known, *new], key=lambda span: span.start))
        given = (await run.complete(prompt.about(with_places(seen)), "read", seen)).value
        self.shown += new
        found = Note.of(given["answer"].strip(), given["quotes"], self.question, seen)
        self.known = distinct([*self.known, *map(around, [*found.citations, *found.inferred])])
        leads = [lead for lead in given["look_for"] if lead.strip()]
        self.enough = bool(given["enough"] and found.text) and not leads
        self.note = replace(found if found.text or not text else self.note, leads=leads)
