"""The `bm25` filter, which ranks lines or passages."""

from collections.abc import Iterable
from functools import cache
from itertools import pairwise
from math import log
from typing import TYPE_CHECKING, Any, Literal

from rlm_core import (
    Corpus,
    Count,
    Document,
    InputError,
    Ranking,
    Span,
    check_cancelled,
    fold,
    grammar_of,
    is_transcript,
    main_type,
    place_of,
    plain_text,
    split_line,
)

from .identifiers import identifier_splitter, split_identifiers
from .word_index import analyzer, open_index

if TYPE_CHECKING:
    import tantivy

Scored = tuple[float, Span]

_PROSE = ("text", "markdown", "html")
_RESCORED = 50
_CLOSENESS_WEIGHT = 0.5


def bm25(  # noqa: PLR0913
    corpus: Corpus,
    query: str,
    /,
    *,
    unit: Literal["auto", "lines", "passages"] = "auto",
    all_words: bool = False,
    top: Count | None = None,
    ignore_case: bool = True,  # noqa: ARG001
) -> Ranking:
    """Rank lines or passages by how well they match the query's words, ignoring case and accents.

    English endings and stop words are ignored. A match needs any of the words, or with `all_words`
    every one. By default it ranks passages in prose and code, and lines in logs, tables and JSON;
    `filter` and `count_by` use lines unless `unit` is given. A passage never crosses a heading or a
    page. Identifiers are indexed whole and in parts.
    """
    if not (words := analyzer().analyze(fold(query))):
        raise InputError("The query has no words. To find symbols, use the filter 'substring'.")
    if unit == "auto":
        unit = "passages" if _has_passages(corpus) else "lines"
    terms = words
    if unit == "passages" and not all_words:
        spelled = split_identifiers(query)
        spelled = f"{query} {spelled}" if spelled != query and _has_programs(corpus) else query
        terms = analyzer(stop_words=False).analyze(fold(spelled)) or words
    terms = list(dict.fromkeys(terms))
    index, bases = open_index(corpus, unit)
    searcher = index.searcher()

    def hits(field: str, count: int, excluded: Iterable[Span] = ()) -> tuple[int, list[Scored]]:
        limits = _limits(index.schema, bases, corpus, excluded)
        wanted = _query(index.schema, field, terms, limits, all_words=all_words)
        result = searcher.search(wanted, max(count, 1))
        addresses = [address for _, address in result.hits]
        columns = (searcher.fast_field_values(name, addresses) for name in ("part", "start", "end"))
        rows: Iterable[Any] = zip(result.hits, *columns, strict=True)
        spans = [
            (hit[0], Span(corpus, bases[n] + start, bases[n] + end)) for hit, n, start, end in rows
        ]
        return int(result.count), spans  # type: ignore[attr-defined]

    long: dict[Span, Scored] = {}  # Each enormous line that matches, with its best piece.
    while found := hits("piece", 1, excluded=long)[1]:
        check_cancelled()
        long[corpus.line_at(found[0][1].start)] = found[0]

    weights = {term: _rarity(searcher, term) for term in terms}
    bonus = cache(lambda passage: _closeness(passage, words, weights))

    def best(count: int) -> list[Scored]:
        found = hits("text", max(count, _RESCORED))[1]
        if unit == "passages":
            found[:_RESCORED] = [(score + bonus(span), span) for score, span in found[:_RESCORED]]
        found += [(score, line) for line, (score, _) in long.items()]
        return sorted(found, key=lambda hit: -hit[0])[:count]

    def focus(line: Span) -> int:
        return _best_offset(terms, long[line][1] if line in long else line)

    total = hits("text", 1)[0] + len(long)
    return Ranking(min(total, top or total), best, focus, unit)


def _has_programs(corpus: Corpus) -> bool:
    return any(map(grammar_of, corpus.documents()))


def _has_passages(corpus: Corpus) -> bool:
    """Whether most of the text is prose, transcripts or source code, rather than records."""
    if (kind := main_type(corpus)) != "jsonl":
        return kind in _PROSE or (kind == "code" and _has_programs(corpus))
    return is_transcript(Document(corpus, max(corpus.entries, key=lambda e: e.end - e.start)))


def _query(
    schema: "tantivy.Schema", field: str, terms: list[str], limits: list[Any], *, all_words: bool
) -> "tantivy.Query":
    from tantivy import Occur, Query  # noqa: PLC0415

    occur = Occur.Must if all_words else Occur.Should
    query = Query.boolean_query(
        [(occur, Query.term_query(schema, field, term, "freq")) for term in terms]
    )
    return Query.boolean_query([(Occur.Must, query), *limits]) if limits else query


def _limits(
    schema: "tantivy.Schema", bases: dict[int, int], corpus: Corpus, excluded: Iterable[Span]
) -> list[Any]:
    """Clauses that keep a query to a view's documents, and away from some lines."""
    from tantivy import FieldType, Occur, Query  # noqa: PLC0415

    limits = []
    for line in excluded:
        base, part = max((base, part) for part, base in bases.items() if base <= line.start)
        within = Query.range_query(
            schema, "start", FieldType.Integer, line.start - base, line.end - base
        )
        both = [(Occur.Must, Query.term_query(schema, "part", part)), (Occur.Must, within)]
        limits.append((Occur.MustNot, Query.boolean_query(both)))
    if corpus.complete() is not corpus:
        parts = [
            part
            for part, base in bases.items()
            if base in range(*corpus.document_at(base).entry[1:3])
        ]
        limits.append(
            (Occur.Must, Query.const_score_query(Query.term_set_query(schema, "part", parts), 0))
        )
    return limits


def _rarity(searcher: "tantivy.Searcher", term: str) -> float:
    """BM25's inverse document frequency."""
    having = min(searcher.doc_freq("text", term), searcher.num_docs)
    return log((searcher.num_docs + 1) / (having + 0.5))


def _closeness(passage: Span, words: list[str], weights: dict[str, float]) -> float:
    """A bonus for the query's words that share a line, and for those that are neighbours in both."""
    analyze, spell = analyzer().analyze, identifier_splitter(passage.document)
    place, *lines = (
        analyze(fold(spell(text))) for text in [place_of(passage), *plain_text(passage).split("\n")]
    )
    best_line = max(sum(weights[t] for t in weights if t in line or t in place) for line in lines)
    present = {pair for line in [place, *lines] for pair in pairwise(line)}
    pairs = [pair for pair in dict.fromkeys(pairwise(words)) if pair in present]
    neighbours = sum(min(weights.get(term, 0) for term in pair) for pair in pairs)
    return _CLOSENESS_WEIGHT * (best_line + neighbours)


def _best_offset(terms: list[str], line: Span) -> int:
    stems = [term[:-1] if len(term) > 4 else term for term in terms]  # "happy" is kept as "happi".
    best = max(
        split_line(line, 400),
        key=lambda piece: sum(map(fold(plain_text(piece)).__contains__, stems)),
    )
    return (best.start + best.end) // 2
