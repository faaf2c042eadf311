"""One-step analysis: load, chunk, read everything, and reduce to one cited answer."""

from dataclasses import replace
from typing import Annotated, Any

from rlm_core import (
    TABULAR,
    InputError,
    Name,
    Paths,
    Question,
    Run,
    Sources,
    about,
    batch_reply,
    main_type,
    operation,
    requires,
)

from .ask_tool import answer_reply, show_answer
from .notes import notes_from, noting
from .scanning import STABLE, chunks_for, conclude

ANSWER = "answer:"
# For each goal, the task by content type; "" stands for any other.
_TASKS = {
    "summarize": {
        "": "Summarize it: the main points, people and events, in order.",
        "code": "Summarize what the code does: its parts, and how they fit together.",
        "log": "Summarize what happened: the activity, and each error or unusual event with its time.",
        "records": "Summarize the records: what they describe, their usual values, and any outliers.",
    },
    "find_bugs": {
        "": "List its errors, contradictions and signs of failure, each with where it is.",
        "code": "List its bugs: wrong logic, unhandled errors, races and leaks. Name the "
        "function and the effect.",
        "log": "List every error, exception and failure, however rare, with its time and likely cause.",
        "records": "List every record that is malformed, inconsistent or reports a failure.",
    },
    "extract_structure": {
        "": "Outline its structure: the sections in order, and what each covers.",
        "code": "Outline its structure: the files, classes and functions, and what each is for.",
        "log": "Outline its structure: the format of a line, the components, and the kinds of event.",
        "records": "Outline its structure: the fields, with the type and meaning of each.",
    },
    "security_audit": {
        "": "List its security risks, such as exposed credentials and unsafe practices, the worst first.",
        "code": "List its vulnerabilities: injection, missing checks, unsafe input, weak cryptography "
        "and secrets in code. Name the function and the severity.",
        "log": "List the signs of attack or exposure: failed and unusual logins, probing, changes of "
        "privilege and leaked credentials, with their sources.",
    },
}


@operation(effect="add", show=show_answer)
@requires(chunkers=[STABLE, "code"])
async def auto_analyze(
    run: Run,
    /,
    name: Name,
    content: Annotated[str | None, about("The text itself")] = None,
    path: Paths = None,
    goal: Annotated[str, about(f"{', '.join(_TASKS)} or {ANSWER}QUESTION")] = "summarize",
) -> dict[str, Any]:
    """Give one cited answer from all of a context, `path` or `content`.
    `goal` is summarize, find_bugs, extract_structure, security_audit or answer:QUESTION.
    """
    _task(goal, "")
    if content is None and not path and "content" in run.job.arguments and not run.job.fingerprint:
        raise InputError("The job ended before its `content` was stored. Make the call again.")
    await run.connect()
    contexts = run.store.contexts
    given = content is not None or path or not contexts.exists(name)
    # New text takes the name only once the work is allowed: a refusal or a dry run replaces nothing.
    private = contexts.exists(None, run.job.id) or (given and not run.job.fingerprint)
    context = run.input.open(None if private else name, Sources.of(name, content, path))
    run.input.bind(context)
    if context.corpus.whole.blank:
        raise InputError("There is no text to analyze: the input is empty.")
    kind = main_type(context.corpus)
    question = Question(_task(goal, kind), context.corpus, run)
    prompt = noting(question)
    chunker = "code" if kind == "code" else STABLE
    chunks = await chunks_for(question, prompt, chunker)

    def keep() -> None:
        if not run.options.dry_run:
            contexts.rename(context, name)
            run.runtime.release(name, but=context.hash)
            run.input.bind(named := replace(context, name=name))
            run.store.chunks.save(named, chunker, chunks)

    pieces = await run.read(
        prompt,
        [chunk.spans for chunk in chunks],
        label=lambda number: {"chunk_index": number},
        combined_in=run.room(prompt),
        on_start=keep,
    )
    answer = replace(
        await conclude(question, notes_from(question, pieces), len(chunks)), strategy=chunker
    )
    read = batch_reply(range(len(chunks)), pieces)
    return {
        "status": "partial" if answer.partial else "completed",
        "name": name,
        "goal": goal,
        "detected_type": kind,
        "chunk_count": len(chunks),
        "chunks_analyzed": read["successful"] + read["failed"],
        "sampled": False,
        **await answer_reply(question, answer),
        **read,
        **run.input.notes,
        **run.runtime.staleness(context),
    }


def _task(goal: str, kind: str) -> str:
    if goal.lower().startswith(ANSWER) and (question := goal[len(ANSWER) :].strip()):
        return question
    if not (tasks := _TASKS.get(goal.strip().lower())):
        raise InputError(
            f"There is no goal '{goal}'. Valid goals: {', '.join(_TASKS)} and {ANSWER}QUESTION."
        )
    return tasks.get("records" if kind in TABULAR else kind, tasks[""])
