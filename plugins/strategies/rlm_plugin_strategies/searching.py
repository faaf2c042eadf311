"""Strategies that read only the passages that match the question best."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rlm_core import (
    Answer,
    BudgetError,
    Count,
    ModelError,
    Question,
    Span,
    StoppedError,
    count_tokens,
    main_type,
    requires,
)

from .citations import distinct
from .log_digest import DIGEST, findings
from .pace import readable_tokens
from .passages import (
    Mentions,
    around,
    best_line,
    best_passages,
    mentions_of,
    prepare_queries,
    with_identifiers,
    with_sequel,
    word_weights,
)
from .planning import Plan, plan_for
from .reader import Reader, outside

_FIRST_LOOK, _OWN_MATCHES, _MOST_READINGS = 5, 2, 8
# The other mentions of the subject: so many tokens join the first reading, and so many get their own.
_MENTIONS_AT_ONCE, _MENTIONS_LATER = 400, 4000
_STOPS = (BudgetError, ModelError, StoppedError)


@requires(filters=["bm25", "substring"])
async def search(question: Question, /, *, passages: Count = 60) -> Answer:
    """Read the best passages, what the model then asks for, and the subject's other mentions."""
    reader = Reader(question, candidates=await first_matches(question))
    try:
        plan = Plan() if question.run.options.dry_run else await plan_for(question)
    except _STOPS as error:
        return _stopped(reader, error)
    reader.in_prose = not (plan.kind or question.run.options.dry_run)
    return await pursue(reader, plan, [question.text, *plan.queries], passages)


async def first_matches(question: Question) -> list[Span]:
    """The question's best passages. Find them early: nothing can be searched once a run is stopped."""
    scratch, key = question.run.scratch, f"{__name__} {id(question.corpus)} {question.text}"
    if key not in scratch:
        await prepare_queries(question, [question.text])
        scratch[key] = await asyncio.to_thread(
            best_passages, question, [question.text], _FIRST_LOOK
        )
        word_weights(question, question.text)
    return list(scratch[key])


async def pursue(reader: Reader, plan: Plan, queries: Sequence[str], most: int) -> Answer:
    """Read until the model has enough, or `most` passages have been read."""
    question, mentions = reader.question, Mentions("", [], 0, 0)
    try:
        mentions = await asyncio.to_thread(mentions_of, question, plan.subject)
        size, left = min(_FIRST_LOOK, most), most
        for readings in range(_MOST_READINGS):
            if _is_supported(reader):
                batch = reader.unread(mentions.lines)
                room = min(_MENTIONS_LATER, readable_tokens(question.run) / 4)
                batch *= mentions.seen == mentions.total and _tokens(batch) <= room
            elif readings > 1 and not reader.note.leads:
                break  # The model knows of nothing more to look for.
            else:
                await prepare_queries(question, [*reader.note.leads, *queries, " ".join(queries)])
                batch = await asyncio.to_thread(_next_passages, reader, queries, min(size, left))
                size, left = size + 3 * bool(reader.shown), left - len(batch)
                batch += _also_worth_showing(mentions, batch) if not reader.shown else []
            if not batch:
                break
            reader.candidates = batch if not reader.shown else reader.candidates
            await reader.read(batch)
    except _STOPS as error:
        return _stopped(reader, error)
    return _judged(reader, plan, mentions)


@requires(filters=["bm25"])
async def evidence(question: Question, /, *, passages: Count = 5) -> Answer:
    """Show the passages that match best, without a model. In a log, its digest's findings come too."""
    await prepare_queries(question, [question.text])
    quotes = _best_lines(
        question, await asyncio.to_thread(best_passages, question, [question.text], passages)
    )
    what = "These passages match the question best:" if quotes else "No passage has its words."
    has_digest = question.run.runtime.registry.has("strategies", DIGEST)
    if has_digest and main_type(question.corpus) == "log":
        quotes += await findings(question, passages)
        what = "These lines match the question, or stand out in the log's digest:"
    return Answer(
        None, distinct(quotes), f"This is not an answer: no model has read the text. {what}"
    )


def _is_supported(reader: Reader) -> bool:
    return reader.enough and bool(reader.note.citations or reader.note.inferred)


def _tokens(spans: Sequence[Span]) -> int:
    return sum(count_tokens(span.view) + 8 for span in spans)


def _next_passages(reader: Reader, queries: Sequence[str], count: int) -> list[Span]:
    """What the model asked for last, and then what is next for the question itself."""
    question, leads, depth = reader.question, reader.note.leads, len(reader.shown) + 2 * count
    found = [
        *with_identifiers(question, leads or queries[:1]),
        *best_passages(question, leads, depth),
    ]
    # The best match for a request is shown even if it was before: then it may have meant nothing.
    asked = list(
        dict.fromkeys([*outside(found[:_OWN_MATCHES], reader.latest), *reader.unread(found)])
    )
    # A weak model's searches may be astray, so the question's own best matches always get a place.
    own = best_passages(question, queries[:1], _OWN_MATCHES)
    others = reader.unread([*own, *best_passages(question, [*queries, " ".join(queries)], depth)])
    chosen = list(dict.fromkeys([*asked[: count - count // 4], *others]))[:count]
    # A table or a paragraph that was quoted may go on past its passage's end.
    return chosen + [with_sequel(span) for span in reader.quoted[:_OWN_MATCHES]] * bool(chosen)


def _also_worth_showing(mentions: Mentions, batch: Sequence[Span]) -> list[Span]:
    """All the subject's other mentions if they are few, or else the last, which may overturn the rest."""
    others = outside(mentions.lines, batch)
    if _tokens(others) <= _MENTIONS_AT_ONCE:
        return others
    return others[-1:] * (others[-1] == mentions.lines[-1])


def _best_lines(question: Question, passages: Sequence[Span]) -> list[Span]:
    weights = word_weights(question, question.text) if passages else {}
    return [around(best_line(passage, weights)) for passage in passages]


def _so_far(reader: Reader, account: str) -> Answer:
    """The best answer, or else the evidence."""
    if reader.note.text:
        return replace(reader.note.answer(account), settled=False)
    lines = reader.known or _best_lines(reader.question, reader.candidates[:_FIRST_LOOK])
    what = " The citations are the evidence so far, not an answer." * bool(lines)
    quoted: Any = {"citations": lines} if reader.known else {"inferred": lines}
    return Answer(None, note=account + what, settled=False, **quoted)


def _stopped(reader: Reader, error: BudgetError | ModelError | StoppedError) -> Answer:
    if not (reader.shown or isinstance(error, BudgetError)):
        raise error
    reader.question.run.mark_partial(error)
    return _so_far(reader, f"The search was stopped after {len(reader.shown):,} passages.")


def _judged(reader: Reader, plan: Plan, mentions: Mentions) -> Answer:
    """An answer is settled only if it is quoted, and no other mention of its subject is unread."""
    account = f"Read {len(reader.shown):,} passages and lines that match the question; the rest was not read."
    unread = len(reader.unread(mentions.lines)) + mentions.total - mentions.seen
    if not reader.note.text:
        return _so_far(reader, f"{account} They do not answer it.")
    if not reader.enough:
        said = " The model says that they do not settle it." * (not reader.note.leads)
        return _so_far(reader, account + said)
    if not plan.is_narrow:
        return _so_far(reader, f"{account} The question may depend on all of the text.")
    if unread:
        return _so_far(reader, f"{account} {unread:,} other places name '{mentions.subject}'.")
    checked = f" Every place that names '{mentions.subject}' was read." * bool(mentions.total)
    return replace(reader.note.answer(account + checked), settled=bool(reader.note.citations))
