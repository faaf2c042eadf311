"""Finding the few passages that are worth a model's reading. None of this needs a chat model."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from rlm_core import (
    Question,
    Ranking,
    Span,
    fuse,
    header_of,
    page_of,
    plain_text,
    readable,
    run_filter,
    section_of,
    sections,
)

from .citations import distinct, sentences, stems

_IDENTIFIER = r"\w+(?:[./:]\w\w+)+|\w+(?:-\w+)*-\d\w*|\w+_\w+|\w*[a-z][A-Z]\w+"
_RARE, _BYTES_BEFORE_A_NAME, _SEQUEL_BYTES = 8, 160, 700
_MOST_WORDS, _FEW_PLACES, _MOST_PLACES, _WHOLE_LINE = 12, 3, 80, 400
_MOST_WEIGHED, _DEPTH = 40, 1000
_PREPARE = "prepare_semantic"


@dataclass(frozen=True)
class Mentions:
    """The `lines` that name a subject, in the text's order. They are from `seen` of `total` passages."""

    subject: str
    lines: Sequence[Span]
    seen: int
    total: int


async def prepare_queries(question: Question, queries: Iterable[str]) -> None:
    """Have these queries ranked by meaning too, if a plugin can do that with little work."""
    run, ready = question.run, _prepared(question)
    new = [query for query in dict.fromkeys(queries) if query not in ready and stems(query)]
    if new and all(ready.values()) and run.runtime.registry.has("helpers", _PREPARE):
        helper = run.runtime.registry.get("helpers", _PREPARE)
        with helper.reporting_faults():
            worked = await helper.call(run, question.corpus, options={"queries": new})
        ready |= dict.fromkeys(new, worked)


def best_passages(question: Question, queries: Iterable[str], count: int) -> list[Span]:
    """Those that match some queries best, taken together."""
    ready = _prepared(question)
    with ExitStack() as stack:
        rankings = [
            _ranking(stack, question, query, "semantic", top=max(count, _DEPTH))
            if ready.get(query)
            else _ranking(stack, question, query)
            for query in dict.fromkeys(queries)
            if stems(query)
        ]
        if not rankings:
            return []
        ranking = fuse(rankings)
        return [span for _, span in ranking.best(min(count, ranking.total))]


def word_weights(question: Question, text: str) -> dict[str, float]:
    """The stems of a text's words, each weighted by how few passages have it. They are kept for the run."""
    scratch, key = question.run.scratch, f"{__name__} {id(question.corpus)} {text}"
    if key not in scratch:
        with ExitStack() as stack:
            found = _by_word(stack, question, text, _MOST_WEIGHED)
        most = max((ranking.total for ranking in found.values()), default=0)
        scratch[key] = {
            stem: math.log(1 + most / found[word].total) for word in found for stem in stems(word)
        }
    return dict(scratch[key])


def best_line(passage: Span, weights: Mapping[str, float]) -> Span:
    """The sentence of a passage that has the greatest weight of words; all of it, if none has any."""
    scores = {
        unit: sum(weights.get(word, 0) for word in stems(plain_text(unit)))
        for unit in sentences(passage)
    }
    return max(filter(scores.get, scores), key=scores.__getitem__, default=passage)


def with_identifiers(question: Question, texts: Iterable[str]) -> list[Span]:
    """What follows each rare identifier in some texts. Ranking sees only such a name's parts."""
    names = dict.fromkeys(re.findall(_IDENTIFIER, " ".join(texts)))
    passages = []
    for name in list(names)[:3]:
        with run_filter(question.run.runtime, question.corpus, "substring", name, {}) as found:
            total, matches = page_of(question.corpus, found, 0, _RARE)
        for line in [match.span for match in matches] if total <= _RARE else ():
            at = max(line.start, line.corpus.data.find(name.encode(), line.start, line.end))
            start = max(line.start, at - _BYTES_BEFORE_A_NAME)
            passages.append(with_sequel(line.cut(start, at + len(name.encode()))))
    return distinct(passages)


def with_sequel(span: Span) -> Span:
    """A span with the lines that follow it, as far as they are under the same heading."""
    whole, data = span.document.whole, span.corpus.data
    ahead = whole.cut(span.end, span.end + _SEQUEL_BYTES)
    end = (
        ahead.end if ahead.end == whole.end else max(data.rfind(b"\n", *ahead[1:]), 0) or ahead.end
    )
    headings = (start for start, _ in sections(span.document) if start >= span.end)
    return whole.cut(span.start, min(end, next(headings, end)))


def mentions_of(question: Question, subject: str) -> Mentions:
    """The places that have all of a subject's words, and those that have a very rare one of them.

    If no place has them all, the rarest word stands for the subject. If the text has none of them,
    the question's words are tried.
    """
    if re.fullmatch(_IDENTIFIER, subject) and (exact := with_identifiers(question, [subject])):
        return Mentions(subject, exact, len(exact), len(exact))
    with ExitStack() as stack:
        for text in (subject, question.text):
            if single := _by_word(stack, question, text, _MOST_WORDS):
                break
        else:
            return Mentions(subject, [], 0, 0)
        name, rarest = " ".join(single), min(single, key=lambda word: single[word].total)
        if not (together := _ranking(stack, question, name, all_words=True)).total:
            name, together = rarest, single[rarest]
        own = [span for _, span in together.best(min(together.total, _MOST_PLACES))]
        rare = [found for found in single.values() if found.total <= _FEW_PLACES]
        others = [span for found in rare for _, span in found.best(found.total)]
    lines = (line for span in own + others for line in _naming(span, stems(" ".join(single))))
    return Mentions(
        name, sorted(distinct(lines), key=lambda line: line.start), len(own), together.total
    )


def with_places(spans: Iterable[Span]) -> str:
    """Passages for a model, in the text's order. Each stands under its file, page and headings."""
    texts, previous = list[str](), None
    for span in distinct(sorted(spans, key=lambda span: span.start)):
        where, named, section = span.where(), len(span.corpus.entries) > 1, section_of(span)
        parts = [
            where["source"] * named,
            f"page {where['page']}" * bool(where["page"]),
            section * (section not in readable(span).partition("\n")[0]),
        ]
        place, header = ", ".join(filter(None, parts)), header_of(span)
        texts.append(f"[{place}]" if place and place != previous else "[…]" * bool(texts))
        texts += [header, readable(span).strip("\n")]
        previous = place
    return "\n".join(filter(None, texts))


def around(quote: Span) -> Span:
    """A quotation's whole line if that is short, since it may name the speaker or the time."""
    line = quote.corpus.line_at(quote.start)._replace(end=quote.corpus.line_at(quote.end - 1).end)
    return line if line.size <= max(_WHOLE_LINE, quote.size + 100) else quote


def _prepared(question: Question) -> dict[str, bool]:
    """Whether each query that has been tried can be ranked by meaning."""
    ready: dict[str, bool] = question.run.scratch.setdefault(
        f"{_PREPARE} {id(question.corpus)}", {}
    )
    return ready


def _ranking(
    stack: ExitStack, question: Question, query: str, filter: str = "bm25", **options: object
) -> Ranking:
    options = {"unit": "passages"} | options
    found = stack.enter_context(
        run_filter(question.run.runtime, question.corpus, filter, query, options)
    )
    assert isinstance(found, Ranking)
    return found


def _by_word(stack: ExitStack, question: Question, text: str, most: int) -> dict[str, Ranking]:
    """The passages with each of a text's first words, for those words that have any."""
    words = list(dict.fromkeys(re.findall(r"[^\W_]+", text)))[:most]
    rankings = {word: _ranking(stack, question, word, all_words=True) for word in words}
    return {word: ranking for word, ranking in rankings.items() if ranking.total}


def _naming(passage: Span, words: set[str]) -> list[Span]:
    """Its sentences that have the most of some words. If only its heading has them, all of it."""
    counts = {unit: len(stems(plain_text(unit)) & words) for unit in sentences(passage)}
    most = max(counts.values(), default=0)
    return (
        [around(unit) for unit, count in counts.items() if count * 2 > most] if most else [passage]
    )
