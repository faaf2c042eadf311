"""The operation that finds lines or passages in a context."""

import re
from collections.abc import Iterable
from itertools import zip_longest
from typing import Annotated

from pydantic import Field

from rlm_core import (
    Call,
    CommandLine,
    InputError,
    Matches,
    NameOrPath,
    Offset,
    Options,
    PathOrName,
    Ranking,
    Result,
    Symbols,
    TableReading,
    about,
    as_hits,
    matching,
    operation,
    page_of,
    place,
    run_queries,
)

from .match_counts import By, counts_by
from .parameters import Filter, Glob, IgnoreCase, filter_options
from .symbol_replies import USES, show_symbols, symbol_row, with_uses_grouped

_MOST_ROWS_ON_A_PAGE = 1000
_MATCHES, _COUNTS, _PASSAGES, _PASSAGES_A_QUERY = 20, 200, 5, 3
_WORDS = r"[^\W\d_]+(?: [^\W\d_]+)*"
_NO_MATCH = (
    "The text may spell it with accents or break it over lines. The filter bm25 sees past both."
)
_NOT_ALL = "Only the best matches of each query are ranked and counted. `count_by` counts all."


def _show_matches(reply: Result) -> str:
    lines = [_show_count(row) for row in reply.get("counts", ())]
    lines += show_symbols(reply) if USES in reply else ()
    for match in reply.get("matches", ()) if USES not in reply else ():
        titles = [f"[{match[key]}]" for key in ("section", "header") if key in match]
        text = f"…{match['text']}…" if match.get("cut") else match["text"]
        lines += [
            *(titles if "score" in match else ()),
            *_context_lines(match, "before"),
            f"{place(match)}: {text}",
            *_context_lines(match, "after"),
        ]
    shown = f"{len(reply['matches']):,} of " if "matches" in reply and USES not in reply else ""
    how = ", by name" if reply.keys() & {"matched", USES} else ""
    unit = reply.get("unit", "lines")
    lines.append(f"{shown}{reply['total']:,} {'matching ' * (unit != 'matches')}{unit}{how}")
    return "\n".join([*lines, *filter(None, [reply.get("note"), reply.get("times")])])


def _show_count(row: Result) -> str:
    where = ":".join(filter(None, [row.get("source"), "{}-{}".format(*row["lines"])]))
    return f"{row['count']:>7,}  {where}  {row.get('section', '')}".rstrip()


def _context_lines(match: Result, key: str) -> list[str]:
    numbers = [f"{number}: " for number in match.get(f"{key}_lines", ())]
    return [
        f"    {number}{text}"
        for number, text in zip_longest(numbers, match.get(key, ()), fillvalue="")
    ]


def _usual_limit(matches: Matches, query: str | list[str], count_by: By | None) -> int:
    if count_by or isinstance(matches, Symbols):
        return _COUNTS
    if not (isinstance(matches, Ranking) and matches.unit == "passages"):
        return _MATCHES
    queries = 1 if isinstance(query, str) else len(query)
    return min(max(_PASSAGES, _PASSAGES_A_QUERY * queries), _MATCHES)


@operation(effect="read", paged=True, show=_show_matches)
def search(  # noqa: PLR0913
    call: Call,
    /,
    name: NameOrPath = None,
    query: Annotated[
        str | Annotated[list[str], Field(min_length=1)] | None,
        about("What the filter looks for: one query or several"),
        CommandLine(positional=True),
    ] = None,
    filter: Filter = "regex",
    ignore_case: IgnoreCase = False,
    around: Annotated[
        int,
        Field(ge=0, le=50, description="How many lines to show before and after each match"),
        CommandLine(short="-C"),
    ] = 0,
    glob: Glob = None,
    limit: Annotated[
        Offset | None,
        about("How many rows to show (20 lines, 5 passages or 200 counts); 0 gives only the total"),
    ] = None,
    count_by: Annotated[
        By | None, about("Count the matches in each of these, instead of listing them")
    ] = None,
    options: Options = None,
    path: PathOrName = None,
    multiline: Annotated[bool, about("Let a pattern match across lines")] = False,
    after: Annotated[
        int,
        Field(ge=0, le=50, description="How many lines to show after each match"),
        CommandLine(short="-A"),
    ] = 0,
) -> Result:
    """Find lines in `name` or `path`, with the true total.
    Filters: {filters}. regex is Python's; bm25 ranks by words; symbol finds definitions and uses.
    Several queries give one list. `after` adds the next lines, and `around` both sides.
    In `count_by`, a part is a top-level heading.
    """
    if query is None:
        raise InputError("Give the `query` to look for. See `rlm search --help`.")
    options = (options or {}) | {"multiline": True} if multiline else options
    with call.open_either(name, path) as context, TableReading("keep").active() as reading:
        page = call.page(context.hash, query, filter, ignore_case, glob, options, count_by)
        corpus = matching(context.corpus, glob) if glob else context.corpus
        options = filter_options(filter, options, ignore_case=ignore_case, by_lines=bool(count_by))
        with run_queries(
            call.runtime, corpus, filter, query, options, ranked=not count_by
        ) as matches:
            limit = _usual_limit(matches, query, count_by) if limit is None else limit
            limit = min(limit, _MOST_ROWS_ON_A_PAGE) if call.limit else limit
            reply: Result = call.caveats(context)
            reply |= {"note": note} if (note := getattr(matches, "note", "")) else {}
            rows: Iterable[Result]
            if count_by:
                groups = counts_by(corpus, as_hits(corpus, matches), count_by)
                total, key, count = sum(group["count"] for group in groups), "counts", len(groups)
                rows = groups[page.start : page.start + limit]
            else:
                total, found = page_of(corpus, matches, page.start, limit)
                if isinstance(matches, Symbols) and not (around or after):
                    reply, rows = {"total": total} | reply, map(symbol_row, found)
                    return with_uses_grouped(
                        page.rows(reply, "matches", rows, total if limit else 0)
                    )
                key, count, rows = (
                    "matches",
                    total,
                    (call.located(m.row(around, after)) for m in found),
                )
                if isinstance(matches, Ranking):
                    reply |= {} if matches.unit == "lines" else {"unit": matches.unit}
                    reply |= (
                        {} if matches.is_whole else {"note": f"{_NOT_ALL} {matches.note}".strip()}
                    )
            reply |= {"matched": "by name"} if filter == "symbol" else {}
            words = query if isinstance(query, str) else " ".join(query)
            if not total and filter in ("regex", "substring") and re.fullmatch(_WORDS, words):
                reply["note"] = _NO_MATCH
            return page.rows(
                {"total": total} | reply | reading.times(), key, rows, count if limit else 0
            )
