"""The `dedupe` transform."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rlm_core import ROWS, Corpus, Lines

from .record_batches import Section, Units, sections


def dedupe(
    corpus: Corpus, /, *, ignore_case: bool = False, count: bool = False, by_line: bool = False
) -> Iterator[Lines]:
    """Remove repeated lines, rows, JSON items or log events, and keep the first of each.

    `count` adds how often each occurred, and `by_line` treats everything as lines.
    """
    counts: Counter[int] = Counter()
    if count:
        for section in sections(corpus, by_line):
            for units in section.units():
                counts.update(_hashes(section, units.texts, ignore_case))
    seen: set[int] = set()
    for section in sections(corpus, by_line):
        kind = "text" if count and section.kind not in ("table", "jsonl") else section.kind
        yield _header_with_count(section) if count else section.top()
        for units in section.units():
            texts, numbers = [], []
            keys = _hashes(section, units.texts, ignore_case)
            for key, text, number in zip(keys, units.texts, units.numbers, strict=True):
                if key not in seen:
                    seen.add(key)
                    texts.append(_with_count(section, counts.pop(key), text) if count else text)
                    numbers.append(number)
            later = section.table and units.document is not section.documents[0]
            yield Units(units.document, texts, numbers).lines(ROWS if later else kind)


def _hashes(section: Section, texts: Sequence[str], ignore_case: bool) -> Iterator[int]:
    """128 bits each, so that no two different texts are taken for equal."""
    from xxhash import xxh3_128_intdigest  # noqa: PLC0415

    folded = map(str.casefold, texts) if ignore_case else texts
    # The same cells under other columns are another row.
    columns = f"{section.table.columns}\0".casefold() if section.table else ""
    return (xxh3_128_intdigest((columns + text).encode()) for text in folded)


def _with_count(section: Section, count: int, text: str) -> str:
    if section.kind == "jsonl":
        return f'{{"count":{count},"record":{text}}}'
    delimiter = section.table.delimiter if section.table else "\t"
    return f"{count}{delimiter}{text}"


def _header_with_count(section: Section) -> Lines:
    top, table = section.top(), section.table
    if not (table and table.header):
        return top
    texts, index = list(top.texts), -table.header.line_count
    texts[index] = f"count{table.delimiter}{texts[index]}"
    if table.units:
        texts[-1] = table.delimiter + texts[-1]
    return Lines(top.document, texts, top.numbers, top.kind)
