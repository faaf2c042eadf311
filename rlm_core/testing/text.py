"""The contracts of chunkers, filters and transforms."""

from collections.abc import Callable, Sequence
from itertools import chain, pairwise, product
from typing import Any, NamedTuple, TypeVar

from hypothesis import strategies as st

from ..kit.contracts.chunkers import checked_chunks
from ..kit.contracts.filters import Ranking, as_hits
from ..kit.contracts.transforms import Lines
from ..text.corpus import Corpus, Span
from .rules import Options, Subject, brief
from .samples import Sample, fixed_samples, samples

_T = TypeVar("_T")

_QUERIES = ("a", "word", "é", "😀", "a b", "1", "", " ", "(", "\\")
_IDLE = "it gave nothing for any input. Pass `texts` that it works on."
_IN_ORDER, _IN_RANGE = "matches are in order", "matches are in the text"


def check_chunker(
    chunker: Callable[..., Any],
    options: Options = None,
    *,
    texts: Sequence[str] = (),
    examples: int = 100,
) -> None:
    """Raise `BrokenRuleError` unless the chunks cover each document, and are the same every time.

    `texts` are tried beside the generated ones, and their lines are mixed into those.
    """
    subject = Subject("chunkers", chunker, options)

    def chunks(corpus: Corpus) -> list[list[tuple[int, int]]]:
        found = []
        for document in corpus.documents():
            with subject.held_to():
                given = list(subject(document))
            with subject.held_to("chunks cover the text"):
                found += [[s[1:] for s in chunk.spans] for chunk in checked_chunks(document, given)]
        return found

    def trial(sample: Sample) -> object:
        return _twice(subject, sample, chunks)

    subject.explore(trial, samples(texts), examples, fixed=fixed_samples(texts), idle=_IDLE)


class _Search(NamedTuple):
    sample: Sample
    query: str

    def __str__(self) -> str:
        return f"{self.sample}, with the query {self.query!r}"


def check_filter(
    filter: Callable[..., Any],
    options: Options = None,
    *,
    queries: Sequence[str] = (),
    texts: Sequence[str] = (),
    examples: int = 100,
) -> None:
    """Raise `BrokenRuleError` unless the matches are in order, in the text, and the same every time.

    `queries` and `texts` are tried beside the generated ones.
    """
    subject = Subject("filters", filter, options)

    def trial(search: _Search) -> object:
        def lines(corpus: Corpus) -> list[int]:
            # Some of the documents, as `glob` leaves them.
            views = [corpus.only(corpus.entries[::2])] if corpus.entries[1:] else []
            found = (_matching_lines(subject, view, search.query) for view in (corpus, *views))
            return list(chain.from_iterable(found))

        return _twice(subject, search.sample, lines)

    subject.explore(
        trial,
        st.builds(_Search, samples(texts), st.sampled_from([*queries, *_QUERIES])),
        examples,
        fixed=(_Search(*pair) for pair in product(fixed_samples(texts), queries or _QUERIES[:1])),
        idle="it matched nothing. Pass `queries` and `texts` with which it does.",
    )


def check_transform(
    transform: Callable[..., Any],
    options: Options = None,
    *,
    texts: Sequence[str] = (),
    examples: int = 100,
) -> None:
    """Raise `BrokenRuleError` unless each new line has the number of a line of its source.

    The result must be the same every time, and the input unchanged. For `texts`, see `check_chunker`.
    """
    subject = Subject("transforms", transform, options)

    def output(corpus: Corpus) -> list[tuple[str, bytes, list[int]]]:
        with subject.held_to():
            return [_stored(subject, corpus, lines) for lines in subject(corpus)]

    def trial(sample: Sample) -> object:
        return any(data for _, data, _ in _twice(subject, sample, output))

    subject.explore(trial, samples(texts), examples, fixed=fixed_samples(texts), idle=_IDLE)


def _twice(subject: Subject, sample: Sample, result: Callable[[Corpus], _T]) -> _T:
    """The result of a pure component."""

    def state(corpus: Corpus) -> object:
        text = corpus.path and corpus.path.read_bytes()
        return text, list(corpus.entries), list(corpus.origins or ())

    with sample.stored() as corpus:
        before, first = state(corpus), result(corpus)
        subject.require(state(corpus) == before, "leaves its input alone", "the corpus changed")
        second = result(corpus)
    detail = f"it gave {brief(first)}, and then {brief(second)}"
    subject.require(first == second, "the same input gives the same result", detail)
    return first


def _matching_lines(subject: Subject, corpus: Corpus, query: str) -> list[int]:
    """Where each matching line starts, and then each place in a ranking."""
    with subject.held_to():
        matches = subject(corpus, query)
        ranked = _ranked(subject, matches) if isinstance(matches, Ranking) else []
        matches = matches if isinstance(matches, Ranking) else list(matches)
    runs, everything = list(corpus.runs()), Span(corpus, 0, len(corpus.data))
    for span in ranked if isinstance(matches, Ranking) else matches:
        if isinstance(span, Span):
            detail = f"bytes {span.start} to {span.end} are not whole characters of this text"
            subject.require(span == everything.cut(span.start, span.end), _IN_RANGE, detail)
    with subject.held_to(_IN_ORDER):
        offsets = [int(offset) for hits in as_hits(corpus, matches) for offset in hits.offsets]
    for offset in offsets:
        inside = any(run.start <= offset < run.end for run in runs)
        subject.require(inside, _IN_RANGE, f"byte {offset} is in none of `corpus.documents()`")
    starts = [corpus.line_at(offset).start for offset in offsets]
    detail = f"the offsets {brief(offsets)} go back, or name a line twice"
    subject.require(all(a < b for a, b in pairwise(starts)), _IN_ORDER, detail)
    return starts + [span.start for span in ranked]


def _ranked(subject: Subject, ranking: Ranking) -> list[Span]:
    rule, best = "a ranking is complete, and the best come first", list(ranking.best(ranking.total))
    scores = [score for score, _ in best]
    subject.require(len(best) == ranking.total, rule, f"it gave {len(best)} of {ranking.total}")
    subject.require(scores == sorted(scores, reverse=True), rule, f"it scored {brief(scores)}")
    half = (ranking.total + 1) // 2
    detail = f"best({half}) is not the start of best({ranking.total}), so pages would overlap"
    subject.require(list(ranking.best(half)) == best[:half], rule, detail)
    return [span for _, span in best]


def _stored(subject: Subject, corpus: Corpus, lines: Any) -> tuple[str, bytes, list[int]]:
    """A transform's lines as they would be stored, with their source and numbers."""
    rule = "lines keep their source's numbers"
    subject.require(isinstance(lines, Lines), "yields Lines", f"it gave {type(lines).__name__}")
    with subject.held_to("yields Lines"):
        data, numbers = lines.packed()
    source = lines.document.source
    entry = lines.document.entry
    if entry.sources and entry not in corpus.entries:  # A timeline's numbers also name a source.
        labels = {f"{d.source}:{n}" for d in corpus.documents() for n in d.whole.numbers()}
        foreign = sorted(set(map(entry.label_of, numbers)) - labels)
        subject.require(not foreign, rule, f"its input has no lines {brief(foreign)}")
        return source, data, list(numbers)
    inputs = [own._replace(options=entry.options) for own in corpus.entries]
    subject.require(entry in inputs, rule, f"{source} is not in its input")
    known = lines.document.whole.numbers()
    strays = sorted(set(numbers).difference(known))
    subject.require(not strays, rule, f"{source} has lines {brief(known)}, not {brief(strays)}")
    return source, data, list(numbers)
