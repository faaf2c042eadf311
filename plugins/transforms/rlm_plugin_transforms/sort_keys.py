"""What `sort` compares: the whole unit, a column, a JSON field, or a pattern's match."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from rlm_core import ColumnSample, ColumnType, InputError, column_types, first_number, usual_mark

from . import pattern_tasks
from .fields import MISSING, Number, column_of, dump, field_of, parse, paths_in, unknown
from .patterns import Pattern
from .record_batches import Section, Units

_NAME = r"[\w -]+(?:\.[\w -]+|\[\d+\])*"


class Keys:
    """Reads one key for each unit; None where a unit has none."""

    def __init__(self, key: str | None, numeric: bool, ignore_case: bool, timeout: float) -> None:
        self._key, self._numeric, self._ignore_case = key, numeric, ignore_case
        self._timeout = timeout
        self._pattern: Pattern | None = None
        self._has_numbers = False
        self.fields: dict[str, None] = {}
        """Some of the fields that the JSON records had."""

    def of(self, section: Section) -> Iterator[tuple[Units, Sequence[str | None]]]:
        """A section's units, with the text of their keys."""
        key, table, column = self._key, section.table, None
        if table and (key or self._numeric):
            column = column_of(table, key) if key else 0
            if key and column is None and re.fullmatch(_NAME, key):
                raise unknown(f"{section.documents[0].source} has no column", key, table.columns)
        rows = (cells for part in section.documents for _, cells in section.table_in(part).rows())
        for units in section.units():
            if column is not None:
                yield units, [row[column].strip() or None for row in islice(rows, len(units.texts))]
            elif key and section.kind == "jsonl" and re.fullmatch(rf"[@$]?{_NAME}", key):
                yield units, [self._field(text, key) for text in units.texts]
            else:
                yield units, self._matches(units.texts, key) if key else units.texts

    def comparable(self, texts: list[str | None], source: str | None) -> Sequence[object]:
        """Keys as they are compared. The cells of a `source` that hold numbers or dates go by value."""
        sample, judged = ColumnSample(), ColumnType()
        if source and not self._pattern and (self._key or self._numeric):
            sample.add(filter(None, texts))
            (judged,) = column_types([sample], usual_mark([source]) or "." * self._has_numbers)
        if judged.option:
            raise InputError(f"The column to sort by {judged.problem}. {judged.advice}")
        if judged.kind != "text":
            return [judged.value(text or "") for text in texts]
        if not self._numeric:
            return [text and text.casefold() for text in texts] if self._ignore_case else texts
        numbers = [
            found.meanings if text and (found := first_number(text)) else {} for text in texts
        ]
        mark = "," if source and any(list(meanings) == [","] for meanings in numbers) else "."
        return [meanings.get(mark, next(iter(meanings.values()), None)) for meanings in numbers]

    def _field(self, text: str, path: str) -> str | None:
        try:
            record = parse(text)
        except (ValueError, RecursionError):
            return None
        if (value := field_of(record, path)) is MISSING or value is None:
            if not self.fields:
                self.fields = dict.fromkeys(paths_in(record))
            return None
        self._has_numbers |= isinstance(value, Number)
        return value if isinstance(value, str) else dump(value)

    def _matches(self, texts: Sequence[str], key: str) -> list[str | None]:
        if self._pattern is None:
            self._pattern = Pattern(key, ignore_case=self._ignore_case, timeout=self._timeout)
        return list(self._pattern.run(pattern_tasks.keys, list(texts)))
