"""The digest as lines for a model: one real line of each template."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from rlm_core import Corpus, Lines, clip

from .digest_cache import digest_of
from .digest_types import ERROR, Suspect, Template
from .report import rare_first

_LINE = 500


def digest_lines(corpus: Corpus, /) -> Iterator[Lines]:
    """Keep one example of each kind of log line, with its count. Likely causes come first."""
    found = digest_of(corpus)
    templates = found.templates

    def marked(when: str, suspects: Iterable[Suspect]) -> list[tuple[Template, str, int]]:
        return [(templates[n], f"; {when}: {why}", offset) for n, offset, why in suspects]

    def plain(some: Iterable[Template]) -> list[tuple[Template, str, int]]:
        return [(template, "", template.offset) for template in some]

    entries: dict[int, tuple[str, int]] = {}
    for template, mark, offset in (
        *marked("just before errors rose", (s for i in found.incidents for s in i.suspects)),
        *plain(template for template in templates if template.level == ERROR),
        *marked("just before errors fell", (s for i in found.incidents for s in i.remedies)),
        *marked("before a silence", found.silences),
        *plain([*rare_first(templates), *templates]),
    ):
        entries.setdefault(template.offset, (_frequency(template) + mark, offset))
    for _, run in groupby(entries.values(), lambda entry: corpus.document_at(entry[1]).entry.start):
        lines = [(label, corpus.line_at(offset)) for label, offset in run]
        texts = [f"[{label}] {clip(line.head(_LINE * 5).text, _LINE)}" for label, line in lines]
        numbers = [line._replace(end=line.end + 1).numbers()[0] for _, line in lines]
        yield Lines(corpus.document_at(lines[0][1].start), texts, numbers, "text")


def _frequency(template: Template) -> str:
    if template.loose:
        return f"{template.lines:,} assorted lines, such as this"
    return "once" if template.lines == 1 else f"{template.lines:,} lines like this"
