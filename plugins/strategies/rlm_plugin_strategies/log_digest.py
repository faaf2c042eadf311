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
    page_of,
    requires,
    run_filter,
    run_transform,
)

from .citations import distinct
from .combining import reduce
from .notes import CHUNK_TOKENS, NOTHING, take_notes
from .planning import known_plan

DIGEST = "digest"


@requires(transforms=[DIGEST], filters=["regex"])
async def digest(question: Question, /) -> Answer:
    """For logs: read an example and the count of every kind of line."""
    run, (places, texts) = question.run, await asyncio.to_thread(digest_lines, question)
    if hidden := await asyncio.to_thread(_hidden, question, "\n".join(texts)):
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
    cited, inferred = (
        distinct(line_of(*places[number - 1]) for span in spans for number in span.numbers())
        for spans in (note.citations, note.inferred)
    )
    answer = replace(note, citations=cited, inferred=inferred).answer(account)
    answer = replace(answer, settled=answer.settled and bool(cited or inferred))
    return replace(answer, coverage=coverage)


async def findings(question: Question, count: int) -> list[Span]:
    """The digest's most telling lines: up to half from just before errors rose, then the errors."""
    places, texts = await asyncio.to_thread(digest_lines, question)
    changes = sum("just before errors rose" in text.partition("]")[0] for text in texts)
    chosen = places[: min(changes, count // 2)] + places[changes:]
    return [line_of(*place) for place in chosen[:count]]


def digest_lines(question: Question) -> tuple[list[tuple[Document, int]], list[str]]:
    """Where each line of the digest is from, and its text."""
    places, texts = list[tuple[Document, int]](), list[str]()
    for lines in run_transform(question.run.runtime, question.corpus, DIGEST, {}):
        places += [(lines.document, number) for number in lines.numbers]
        texts += lines.texts
    return places, texts


def _hidden(question: Question, digest: str) -> str | None:
    """A word of the subject, or a value in the question, that the log has but none of the examples."""
    values = [word for word in question.text.split() if re.search(r"\d", word)]
    for word in re.findall(
        r"\w(?:[\w.:/@-]*\w)?", " ".join([known_plan(question).subject, *values])
    )[:20]:
        if not re.search(pattern := rf"(?i)\b{re.escape(word)}\b", digest):
            with run_filter(question.run.runtime, question.corpus, "regex", pattern, {}) as found:
                if page_of(question.corpus, found, 0, 0)[0]:
                    return str(word)
    return None


def line_of(document: Document, number: int) -> Span:
    """The line that has a number in a document's source."""
    whole, index = document.whole, document.corpus.index
    # After a sort, the numbers are in no order.
    place = indexOf(whole.numbers(), number) if document.corpus.origins else number - 1
    return document.corpus.line_at(index.line_start(index.lines_before(whole.start) + place))
