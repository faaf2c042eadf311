"""The baseline, as a strategy that only the benchmark has."""

from bisect import bisect_right

from rlm_core import Answer, Prompt, Question, Span, TooLongError, count_tokens, render

PLAIN = "plain"
_TRIES, _STEP, _MOST_BYTES_IN_A_TOKEN = 4, 64, 12


async def truncated_prompt(question: Question, /) -> Answer:
    """One call with as much of the start of the text as fits the window."""
    run = question.run
    prompt = Prompt(f"{question.posed}\nAnswer briefly.", run.reply_tokens(1024))
    room, tries = run.room(prompt), _TRIES
    while True:
        spans = [_start(question.corpus.whole, room)]
        request = prompt.about(render(spans))
        run.plan([request])
        try:
            return Answer((await run.complete(request, PLAIN, spans)).text)
        except TooLongError:  # The provider counts more tokens than we do.
            room, tries = room * 3 // 4, tries - 1
            if not tries:
                raise


def _start(whole: Span, tokens: int) -> Span:
    """The longest start that has at most so many tokens, to within a few words."""
    sizes = range(_STEP, min(whole.size, tokens * _MOST_BYTES_IN_A_TOKEN) + _STEP, _STEP)
    fitting = bisect_right(sizes, tokens, key=lambda size: count_tokens(render([whole.head(size)])))
    return whole.head(sizes[max(fitting - 1, 0)])


async def report_window(question: Question, /) -> Answer:
    """Answer with the size of the model's window, without calling the model."""
    return Answer("", value=question.run.model.window)
