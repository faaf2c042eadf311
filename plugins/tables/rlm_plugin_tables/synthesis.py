"""Having a model write one answer from many rows, as a tree, so that no prompt outgrows the window."""

from collections.abc import Sequence

from rlm_core import (
    Completion,
    Corpus,
    Coverage,
    Prompt,
    Result,
    Run,
    as_text,
    combine,
    count_tokens,
    fit,
    grouped,
)

_MOST_TOKENS = 16_000
_READ = (
    "The text above holds rows of results, one to a line; there may be other rows elsewhere. "
    "Where a row has a count, it stands for that many.{caveat}\nTask: {task}\n"
    "Do the task from these rows alone. Keep every fact and number that bears on it."
)
_COMBINE = (
    "The text above is a series of notes, each on different rows of results.{caveat}\nTask: {task}\n"
    "Combine the notes into one answer. Keep every fact that bears on the task. Add up counts. "
    "Do not mention the notes."
)


async def synthesise(run: Run, rows: Sequence[Result], task: str, caveat: str) -> Result:
    """The `answer` and its `coverage`. Notes that could not be combined are joined as they stand."""
    texts = (as_text({k: v for k, v in row.items() if v is not None}) for row in rows)
    corpus, answer = Corpus.of("\n".join(texts)), Completion("")
    if rows:
        await run.connect()
        reading, combining = (
            Prompt(text.format(task=task, caveat=caveat and f" {caveat}"), run.reply_tokens())
            for text in (_READ, _COMBINE)
        )
        room = min(run.room(reading), run.room(combining), _MOST_TOKENS)
        lines = (part for line in corpus.whole.blocks(1) for part in fit(line, room))
        pieces = list(grouped(lines, room, lambda s: count_tokens(s.view), lambda s: s.view))
        await run.read(reading, pieces, label=lambda _: {"step": "read"}, combined_in=room)
        notes = [read.completion for read in run.readings if read.completion]
        if not notes and run.failure:
            raise run.failure
        answer = await combine(run, combining, notes, _merged)
    coverage = Coverage.of_lines(corpus, run.readings, "rows").reply()
    return {"answer": answer.text, "coverage": coverage} | ({"cut": True} if answer.cut else {})


def _merged(notes: Sequence[Completion], reply: Completion) -> Completion:
    return Completion(reply.text, cut=reply.cut or any(note.cut for note in notes))
