"""The digest as lines for a model: one real line of each template."""

from collections.abc import Iterator
from itertools import groupby

from rlm_core import Corpus, Lines

from .digest_cache import digest_of
from .digest_types import ERROR, Template
from .report import clip, rare_first

_LINE = 500


def digest_lines(corpus: Corpus, /) -> Iterator[Lines]:
    """Keep one example of each kind of log line, with its count. Likely causes come first."""
    found, entries = digest_of(corpus), dict[int, tuple[str, int]]()
    marked = [
        *(("just before errors rose", s) for each in found.incidents for s in each.suspects),
        *(("just before errors fell", s) for each in found.incidents for s in each.remedies),
        *(("before a silence", s) for s in found.silences),
    ]
    for when, (number, offset, why) in marked:
        entries.setdefault(
            number, (f"{_frequency(found.templates[number])}; {when}: {why}", offset)
        )
    rest = [template for number, template in enumerate(found.templates) if number not in entries]
    errors = [template for template in rest if template.level == ERROR]
    ordered = {template.offset: template for template in (*errors, *rare_first(rest), *rest)}
    labelled = [*entries.values(), *((_frequency(t), offset) for offset, t in ordered.items())]
    for _, run in groupby(labelled, lambda entry: corpus.document_at(entry[1]).entry.start):
        lines = [(label, corpus.line_at(offset)) for label, offset in run]
        texts = [f"[{label}] {clip(line.head(_LINE * 5).text, _LINE)}" for label, line in lines]
        numbers = [line._replace(end=line.end + 1).numbers()[0] for _, line in lines]
        yield Lines(corpus.document_at(lines[0][1].start), texts, numbers, "text")


def _frequency(template: Template) -> str:
    if template.loose:
        return f"{template.lines:,} assorted lines, such as this"
    return "once" if template.lines == 1 else f"{template.lines:,} lines like this"
