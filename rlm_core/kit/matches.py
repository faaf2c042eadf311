"""One page of a filter's matches, as the rows of a reply."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..text.corpus import Corpus, Span
from ..validation import Result
from .code.grammars import grammar_of
from .contracts.filters import CountableHits, Matches, Ranking, Symbols, as_hits
from .display import clip
from .formats.json_escapes import with_letters
from .formats.json_text import is_json, plain_text, readable
from .sections import header_of, prepare_sections, section_of

_SHOWN_BYTES, _BYTES_AROUND = 500, 5000
_LONGEST_HEADER = 2000


@dataclass(frozen=True)
class Match:
    """A matching line or passage. `focus` tells where in it the match is.

    The match of a symbol has the `kind` definition or use.
    """

    span: Span
    focus: Callable[[Span], int] | None = None
    score: float | None = None
    unit: str = "lines"
    kind: str | None = None

    @property
    def section(self) -> str:
        """The definition, headings or commit that it is in, or an empty string."""
        at = self.focus(self.span) if self.kind and self.focus else self.span.start
        return section_of(self.span.cut(at, self.span.end), nearby=self.unit == "lines")

    def row(self, around: int, after: int = 0) -> Result:
        """Where it is and what it says. A long line shows only the part around the match."""
        span, row = self.span, self.span.where()
        header = ""
        if self.score is not None:
            row |= {"score": round(self.score, 2)} if self.unit != "matches" else {}
        if self.score is not None or span.head(1).text == "|":
            header = clip(header_of(span), _LONGEST_HEADER)
        facts = {"kind": self.kind, "section": self.section, "header": header}
        row |= {key: value for key, value in facts.items() if value}
        may_be_cut = self.unit == "lines" and span.size > _SHOWN_BYTES
        if may_be_cut and span.line_count == 1 and span.length > _SHOWN_BYTES:
            centre = self.focus(span) if self.focus else span.start
            start = max(span.start, min(centre - _SHOWN_BYTES // 2, span.end - _SHOWN_BYTES))
            shown = span.cut(start, start + _SHOWN_BYTES)
            column = span.cut(span.start, shown.start).length + 1
            row |= {
                "text": plain_text(shown),
                "cut": True,
                "column": column,
                "line_length": span.length,
            }
            if not self.kind and grammar_of(span.document):  # Minified code has many on a line.
                row.pop("section", None)
                row |= {"section": name} if (name := section_of(span.cut(centre, span.end))) else {}
        else:
            row["text"] = _letters(span) if self.unit == "lines" else readable(span)
        after = max(around, after)
        for key, count, direction in (("before", around, -1), ("after", after, 1)) if after else ():
            lines = list(self._neighbours(count, direction))[::direction]
            row[key] = [_shown(line, min(_SHOWN_BYTES, _BYTES_AROUND // after)) for line in lines]
            if span.corpus.origins:  # Neighbours here may be far apart in the source.
                row[f"{key}_lines"] = [self._number(line) for line in lines]
        return row

    def _number(self, line: Span) -> int | str:
        """In a timeline, a neighbour may be from another file."""
        source = line.document.source
        return line.line if source == self.span.document.source else f"{source}:{line.line}"

    def _neighbours(self, count: int, direction: int) -> Iterator[Span]:
        whole = self.span.document.whole
        last = max(self.span.start, self.span.end - 1)
        line = whole.corpus.line_at(self.span.start if direction < 0 else last)
        for _ in range(count):
            offset = line.start - 1 if direction < 0 else line.end + 1
            if not whole.start <= offset < whole.end:
                return
            yield (line := whole.corpus.line_at(offset))


def page_of(corpus: Corpus, matches: Matches, skip: int, limit: int) -> tuple[int, list[Match]]:
    """The number of all matches, and `limit` of them after the first `skip`."""
    total, page = _page_of(corpus, matches, skip, limit)
    prepare_sections(match.span for match in page)
    return total, page


def _page_of(corpus: Corpus, matches: Matches, skip: int, limit: int) -> tuple[int, list[Match]]:
    if isinstance(matches, Ranking):
        best = matches.best(min(skip + limit, matches.total))[skip:]
        if isinstance(matches, Symbols):
            return matches.total, [
                Match(span, matches.focus, kind="definition" if score else "use")
                for score, span in best
            ]
        return matches.total, [
            Match(span, matches.focus, score, matches.unit) for score, span in best
        ]
    total, page = 0, []
    matches = matches.find(skip + limit) if isinstance(matches, CountableHits) else matches
    for hits in as_hits(corpus, matches):
        for offset in hits.offsets[max(skip - total, 0) : max(skip + limit - total, 0)]:
            page.append(Match(corpus.line_at(offset), hits.focus or _at(offset)))
        total += len(hits.offsets) + hits.unlisted
    return total, page


def _at(offset: int) -> Callable[[Span], int]:
    return lambda _: offset


def _shown(line: Span, size: int) -> str:
    head = line.head(size)
    return _letters(head) + "…" * (head.size < line.size)


def _letters(line: Span) -> str:
    """A line of JSON stays valid JSON, with letters in place of their escapes."""
    text = line.text
    return with_letters(text.encode()).decode() if "\\" in text and is_json(line.document) else text
