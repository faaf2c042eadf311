"""The operation that gives some lines of a context."""

from bisect import bisect_right
from typing import Annotated

from rlm_core import (
    Call,
    CommandLine,
    Count,
    InputError,
    Name,
    Result,
    Span,
    about,
    lines_between,
    operation,
)

_MOST_PAGES = 100


@operation(name="slice", effect="read", paged=True, show=lambda r: r["text"])
def slice_lines(  # noqa: PLR0913
    call: Call,
    /,
    name: Name,
    start: Annotated[Count, about("The first line"), CommandLine(positional=True)] = 1,
    end: Annotated[
        Count | None, about("The last line, if not the text's last"), CommandLine(positional=True)
    ] = None,
    source: Annotated[
        str | None, about("Count the lines of this file, instead of the context's")
    ] = None,
    numbers: Annotated[bool, about("Start each line with its number")] = False,
) -> Result:
    """Get lines `start` to `end`, counted from 1 and both included. With a match's line, also pass
    its `source`.
    """
    if end is not None and end < start:
        raise InputError(f"`end` ({end}) is before `start` ({start}).")
    with call.open(name) as context:
        corpus = context.corpus
        span = lines_between(corpus, start, end or 2**53, source)
        reply = (
            (span.where() if corpus.entries else {})
            | {"lines": span.line_count}
            | call.runtime.staleness(context)
        )
        if source is None and (corpus.origins or corpus.entries[1:]):
            reply["note"] = "start and end counted this context's lines. `source` counts a file's."
        if pages := _later_pages(span):
            reply["pages_start_at"] = pages
        page = call.page(context.hash, span.start, span.end)
        return page.text(reply, "text", span, _numbered if numbers else None)


def _later_pages(span: Span) -> dict[str, int]:
    """The first line of the next few pages that begin in a span's first document."""
    part = next(span.parts(), None)
    if not part or not (pages := part.document.entry.pages):
        return {}
    first, last = (
        bisect_right(pages, n) for n in (part.line, part.cut(part.end - 1, part.end).line)
    )
    return {str(n + 1): pages[n] for n in range(first, min(last, first + _MOST_PAGES))}


def _numbered(span: Span) -> str:
    return "".join(
        f"{entry.label_of(number)}: {line}\n"
        for part in span.parts()
        for entry in [part.document.entry]
        for number, line in zip(part.numbers(), part.text.split("\n"), strict=False)
    )
