"""The operation that answers a question about a whole context."""

import json
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field

from rlm_core import (
    Answer,
    BudgetError,
    CommandLine,
    InputError,
    JobRecord,
    ModelError,
    Name,
    NoModelError,
    NotFoundError,
    Options,
    Paths,
    Prompt,
    Question,
    Result,
    Run,
    Sources,
    Span,
    StoppedError,
    about,
    as_text,
    character_coverage,
    check_schema,
    dollars,
    operation,
    place,
    plain_text,
    section_of,
)

_LONGEST_QUOTE, _MOST_CITATIONS, _MOST_EARLIER = 800, 12, 4


def show_answer(reply: Result) -> str:
    """An answer with its citations and its account, for a person."""
    answer = reply["answer"]
    if reply["status"] == "evidence":
        parts = [reply["note"]]
    elif answer is None:
        parts = [reply.get("prose", "No answer was found.")]
    else:
        parts = [as_text(answer)]
    parts.append(
        "\n".join(
            f"{place(c)}: {' '.join(c['quote'].split())}{' (inferred)' * ('inferred' in c)}"
            for c in reply["citations"]
        )
    )
    parts += [
        f"Quoted, but not in the text: {quote}" for quote in reply.get("unverified_quotes", ())
    ]
    parts += [f"SQL: {reply['sql']}"] if "sql" in reply else []
    if reply["status"] != "evidence":
        covered, usage = reply["coverage"], reply["usage"]
        parts.append(
            f"{reply['note']}\n{reply['status']} · {reply['strategy']} · read {covered['read']:,} "
            f"of {covered['total']:,} {covered['unit']} · {reply['provider']} {reply['model']} · "
            f"calls: {usage['calls']:,} · tokens: {usage['input_tokens'] + usage['output_tokens']:,}"
            + (f" · {dollars(usage['cost'])}" if usage["cost"] else "")
            + (f" · from the cache: {usage['cache_hits']:,}" if usage["cache_hits"] else "")
        )
    return "\n\n".join(filter(None, (part.strip() for part in parts)))


@operation(effect="read", show=show_answer)
async def ask(  # noqa: PLR0913
    run: Run,
    /,
    question: Annotated[str, Field(pattern=r"\S", description="The question, in your own words")],
    context_name: Annotated[
        Name | None, about("A loaded context, instead of paths"), CommandLine(short="-c")
    ] = None,
    path: Paths = None,
    strategy: Annotated[str, about("How to answer: one of {strategies}")] = "auto",
    sub_model: Annotated[
        str | None, about("The model that reads in bulk, if not the main one")
    ] = None,
    schema: Annotated[dict[str, Any] | None, about("A JSON Schema for the answer")] = None,
    options: Options = None,
    follow_up: Annotated[str | None, about("The job_id of an earlier ask to build on")] = None,
) -> Result:
    """Answer a question about a context or path, with verified citations.

    Strategies: {strategies}. search reads the best passages, sql computes, and scan reads it all.
    Providers: {providers}. With agent, you answer the calls, through rlm_map_claim.
    """
    earlier = _conversation(run, follow_up)
    if earlier and not (context_name or path):
        given = (job.arguments for job in reversed(earlier))
        last = next((own for own in given if own.get("context_name") or own.get("path")), {})
        context_name, path = last.get("context_name"), last.get("path")
    if (context_name and path) or not (context_name or path or run.input.is_implied):
        raise InputError("Give exactly one of `path` and `context_name`.")
    run.runtime.registry.get("strategies", strategy).options.validate(options or {})
    if schema is not None:
        check_schema(schema)
    context = run.input.open(context_name, None if context_name else Sources.of("", None, path))
    run.input.bind(context)
    if context.corpus.whole.blank:
        raise InputError("There is no text to ask about: the input is empty.")
    asked = Question(question, context.corpus, run, schema, "".join(map(_exchange, earlier)))
    run.sub_model = sub_model
    try:
        await run.connect()
    except NoModelError as error:
        answer = await asked.answer_with("evidence")
        answer, status = replace(answer, note=f"{error}\n\n{answer.note}"), "evidence"
    else:
        answer = await asked.answer_with(strategy, options)
        status = "partial" if answer.partial or not answer.settled else "completed"
        status = "evidence" if answer.strategy == "evidence" else status
    reply = await answer_reply(asked, answer)
    return {"status": status} | reply | run.input.notes | run.runtime.staleness(context)


def _conversation(run: Run, job_id: str | None) -> list[JobRecord]:
    """The last few questions that led to this one, the first first."""
    jobs: list[JobRecord] = []
    while job_id and len(jobs) < _MOST_EARLIER:
        try:
            job = run.store.jobs.get(job_id)
        except NotFoundError:
            if jobs:  # An older one has been deleted.
                break
            raise
        if job.operation != "ask" or "answer" not in (job.result or {}):
            raise InputError(
                f"`follow_up` needs an ask that has answered, and job {job_id} is none."
            )
        jobs.insert(0, job)
        job_id = job.arguments.get("follow_up")
    return jobs


def _exchange(job: JobRecord) -> str:
    answer = (job.result or {})["answer"]
    text = "None was found." if answer is None else as_text(answer)
    return f"Earlier question: {job.arguments['question']}\nIts answer: {text[:_LONGEST_QUOTE]}\n"


async def answer_reply(asked: Question, answer: Answer) -> Result:
    """The keys that describe an answer."""
    value, schema = answer.text if answer.value is None else answer.value, asked.schema
    reply: Result = {}
    if schema is not None and answer.text is not None and answer.value is None:
        try:
            value = await _shaped(asked, answer.text, schema)
        except (ModelError, BudgetError, StoppedError) as error:
            asked.run.mark_partial(error)
            value, reply["prose"] = None, answer.text
    if answer.unverified:
        reply["unverified_quotes"] = [quote[:200] for quote in answer.unverified[:5]]
    cited = [part for span in answer.citations or answer.inferred for part in span.parts()]
    if len(cited) > _MOST_CITATIONS:  # The first are the closest; the rest should span the text.
        first, rest = cited[:4], cited[4:]
        cited = first + [
            rest[n * len(rest) // (_MOST_CITATIONS - 4)] for n in range(_MOST_CITATIONS - 4)
        ]
    return {
        "answer": value,
        "citations": [_citation(span, inferred=not answer.citations) for span in cited],
        "strategy": answer.strategy,
        "note": answer.note,
        "coverage": answer.coverage or character_coverage(asked.corpus, asked.run.readings),
        **answer.details,
        **reply,
    }


def _citation(span: Span, *, inferred: bool) -> Result:
    section = {"section": name} if (name := section_of(span)) else {}
    quote = {"quote": plain_text(span.head(_LONGEST_QUOTE))}
    return span.where() | section | quote | ({"inferred": True} if inferred else {})


async def _shaped(asked: Question, prose: str, schema: dict[str, Any]) -> Any:
    instruction = (
        f"The text answers this question: {asked.text}\nGive that answer as JSON that satisfies "
        f"this schema, and nothing else: {json.dumps(schema)}"
    )
    prompt = Prompt(instruction, asked.run.reply_tokens(), schema=schema)
    return (await asked.run.complete(prompt.about(prose), "schema")).value
