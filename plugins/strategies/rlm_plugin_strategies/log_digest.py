"""The strategy for logs: read one line of each kind, with its count, instead of every line."""

import asyncio
import re
from dataclasses import replace
from operator import indexOf

from rlm_core import (
    Answer,
    Corpus,
    Coverage,
    Document,
    Prompt,
    Question,
    Span,
    fit,
    requires,
    run_transform,
)

from .citations import distinct
from .combining import reduce
from .notes import NOTHING, take_notes
from .passages import find
from .question_keywords import is_about_events, particulars
from .scanning import CHUNK_TOKENS, main_type

DIGEST = "digest"


@requires(transforms=[DIGEST], filters=["regex"])
async def digest(question: Question, /) -> Answer:
    """For logs: read an example and the count of every kind of line."""
    run, (places, texts) = question.run, await asyncio.to_thread(_digest, question)
    if hidden := await _hidden(question, "\n".join(texts)):
        return Answer(None, note=f"The log has '{hidden}', but its digest does not.", settled=False)
    instruction = (
        "The text above is from the digest of a log: one real line of each kind, after a mark in "
        f"brackets that says how often it occurs.\n{question.posed}\nAnswer briefly and "
        f"quote the lines that show it. If the digest is not enough to tell, reply {NOTHING}."
    )
    prompt, whole = Prompt(instruction, run.reply_tokens(1024)), Corpus.of("\n".join(texts)).whole
    pieces = [[piece] for piece in fit(whole, min(CHUNK_TOKENS, run.room(prompt)))]
    notes = await take_notes(question, prompt, pieces)
    covered = Coverage.of_lines(whole.corpus, run.readings, "templates")
    read, coverage = covered.read, covered.reply()
    account = (
        f"Read the count and one example of {read:,} of the log's {len(texts):,} kinds of line."
    )
    if not notes:
        return Answer(
            None, note=f"{account} They do not answer it.", settled=False, coverage=coverage
        )
    note = await reduce(question, notes)
    cited = [_line(*places[number - 1]) for span in note.citations for number in span.numbers()]
    answer = replace(note, citations=distinct(cited)).answer(account)
    answer = replace(answer, settled=answer.settled and bool(cited))
    return replace(answer, coverage=coverage)


def suits_digest(question: Question) -> bool:
    """Whether it asks what happened in a log, and a digest can be made."""
    installed = question.run.runtime.registry.has("strategies", DIGEST)
    return installed and is_about_events(question.text) and main_type(question.corpus) == "log"


async def findings(question: Question, count: int) -> list[Span]:
    """The digest's most telling lines: up to half from just before errors rose, then the errors."""
    places, texts = await asyncio.to_thread(_digest, question)
    changes = sum("just before errors rose" in text.partition("]")[0] for text in texts)
    chosen = places[: min(changes, count // 2)] + places[changes:]
    return [_line(*place) for place in chosen[:count]]


def _digest(question: Question) -> tuple[list[tuple[Document, int]], list[str]]:
    """Where each line of the digest is from, and its text."""
    places, texts = list[tuple[Document, int]](), list[str]()
    for lines in run_transform(question.run.runtime, question.corpus, DIGEST, {}):
        places += [(lines.document, number) for number in lines.numbers]
        texts += lines.texts
    return places, texts


async def _hidden(question: Question, digest: str) -> str | None:
    """A word of the question, such as an address, that is in the log but in none of the examples."""
    for word in particulars(question.text)[:20]:
        pattern = rf"(?i)\b{re.escape(word)}\b"
        if not re.search(pattern, digest) and (await find(question, "regex", pattern, 0))[0]:
            return word
    return None


def _line(document: Document, number: int) -> Span:
    whole, index = document.whole, document.corpus.index
    # After a sort, the numbers are in no order.
    place = indexOf(whole.numbers(), number) if document.corpus.origins else number - 1
    return document.corpus.line_at(index.line_start(index.lines_before(whole.start) + place))
