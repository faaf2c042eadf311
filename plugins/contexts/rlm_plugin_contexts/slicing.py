"""The operation that gives some lines of a context."""

from bisect import bisect_right
from contextlib import suppress
from functools import partial
from typing import Annotated

from rlm_core import (
    Call,
    CommandLine,
    Corpus,
    Count,
    InputError,
    NameOrPath,
    PathOrName,
    Result,
    Span,
    about,
    choices,
    counted,
    lines_between,
    operation,
)

from .named_sections import folded_lines, section_named

_MOST_PAGES = 100


@operation(name="slice", effect="read", paged=True, show=lambda r: r["text"], omit={"lines": ...})
def slice_lines(  # noqa: PLR0913
    call: Call,
    /,
    name: NameOrPath = None,
    start: Annotated[Count, about("The first line"), CommandLine(positional=True)] = 1,
    end: Annotated[
        Count | None, about("The last line, if not the text's last"), CommandLine(positional=True)
    ] = None,
    source: Annotated[
        str | None, about("Count the lines of this file, instead of the context's")
    ] = None,
    numbers: Annotated[bool, about("Start each line with its number")] = False,
    page: Annotated[Count | None, about("Get this page of a document, instead of lines")] = None,
    path: PathOrName = None,
    section: Annotated[
        str | None, about("Get this definition, such as Class.method, or this heading's text")
    ] = None,
    fold: Annotated[
        bool, about("In code, show only the first line of long comments and strings")
    ] = False,
) -> Result:
    """Get lines `start` to `end`, inclusive and from 1, a `page`, or a `section` such as Class.method or
    a heading. `source` picks a file. `fold` shortens docstrings and block comments to a line.
    """
    if end is not None and end < start:
        raise InputError(f"`end` ({end}) is before `start` ({start}).")
    if sum(map(bool, (page, section, start > 1 or end))) > 1:
        raise InputError("Give only one of `page`, `section`, and `start` with `end`.")
    with call.open_either(name, path) as context:
        corpus = context.corpus
        if section:
            span = section_named(corpus, section, source)
        elif page is None:
            span = lines_between(corpus, start, end or 2**53, source)
        else:
            span = _page_of(corpus, page, source)
        reply = (
            (call.located(span.where()) if corpus.entries else {})
            | {"lines": span.line_count}
            | call.caveats(context)
        )
        if not (source or page or section) and (corpus.origins or corpus.entries[1:]):
            reply["note"] = "start and end counted this context's lines. `source` counts a file's."
        if pages := _later_pages(span):
            reply["pages_start_at"] = pages
        part = call.page(context.hash, span.start, span.end)
        return part.text(
            reply,
            "text",
            span,
            partial(_shown, numbers=numbers, fold=fold) if numbers or fold else None,
        )


def _page_of(corpus: Corpus, page: int, source: str | None) -> Span:
    paged = [entry for entry in corpus.entries if entry.pages]
    if source is None and len({entry.source for entry in paged}) != 1:
        names = choices("", dict.fromkeys(entry.source for entry in paged), 8)
        several = f"Several documents have pages. Give the `source`: {names}."
        raise InputError(several if paged else "No document has pages. Give `start` and `end`.")
    entry = lines_between(corpus, 1, 2**53, source or paged[0].source).document.entry
    if page > len(entry.pages):
        raise InputError(f"{entry.source} has {counted(len(entry.pages), 'page')}.")
    first, after = [*entry.pages, 2**53][page - 1 : page + 1]
    with suppress(InputError):
        if first < after:
            return lines_between(corpus, first, after - 1, entry.source)
    raise InputError(f"The context holds no text of page {page} of {entry.source}.")


def _later_pages(span: Span) -> dict[str, int]:
    """The first line of the next few pages that begin in a span's first document."""
    part = next(span.parts(), None)
    if not part or not (pages := part.document.entry.pages):
        return {}
    first, last = (
        bisect_right(pages, n) for n in (part.line, part.cut(part.end - 1, part.end).line)
    )
    return {str(n + 1): pages[n] for n in range(first, min(last, first + _MOST_PAGES))}


def _shown(span: Span, *, numbers: bool, fold: bool) -> str:
    shown: list[str] = []
    for part in span.parts():
        labels = list(map(part.document.entry.label_of, part.numbers()))
        pairs = zip(labels, part.text.split("\n"), strict=False)
        lines = [f"{label}: {line}\n" if numbers else f"{line}\n" for label, line in pairs]
        for first, after in reversed(list(folded_lines(part))) if fold else ():
            lines[first:after] = [f"[lines {labels[first]}-{labels[after - 1]} are folded]\n"]
        shown += lines
    return "".join(shown)
