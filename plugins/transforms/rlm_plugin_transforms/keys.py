"""What `sort` compares: the whole unit, a column, a JSON field, or a pattern's match."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import islice

from .fields import MISSING, column_of, dump, field_of, parse, paths_in, unknown
from .patterns import Pattern
from .units import Section, Units

_NAME = r"[\w -]+(?:\.[\w -]+|\[\d+\])*"
_NUMBER = re.compile(
    r"(?:(?<![\w-])([-\u2212])[$€£]?)?"
    r"([0-9]{1,3}(?>[,'\xa0\u202f][0-9]{3})++(?![0-9])(?:\.[0-9]+)?|[0-9]+(?:\.[0-9]+)?|(?<![\w.])\.[0-9]+)"
    r"([eE][-+]?[0-9]{1,4}\b)?"
)
_DECIMAL_COMMA = re.compile(
    r"\D*+(?:[\d. \xa0\u202f]++,(?:\d\d?|\d{4,})|(?:0|\d{4,}|\d+(?:\.\d{3})+),\d+|\d+(?:\.\d{3}){2,})\D*"
)
_UNGROUP = str.maketrans("", "", ",'\xa0\u202f")
_TO_POINT = str.maketrans(",", ".", ". ")


class Keys:
    """Reads one key for each unit; None where a unit has none."""

    def __init__(self, key: str | None, numeric: bool, ignore_case: bool, timeout: float) -> None:
        self._key, self._numeric, self._ignore_case = key, numeric, ignore_case
        self._timeout = timeout
        self._pattern: Pattern | None = None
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

    def comparable(self, texts: list[str | None], cells: bool) -> Sequence[object]:
        """Keys as they are compared. Among `cells`, one clear decimal comma makes all commas so."""
        if not self._numeric:
            return [text and text.casefold() for text in texts] if self._ignore_case else texts
        if cells and any(text and _DECIMAL_COMMA.fullmatch(text) for text in texts):
            texts = [text and text.translate(_TO_POINT) for text in texts]
        return [_number(text) if text else None for text in texts]

    def _field(self, text: str, path: str) -> str | None:
        try:
            record = parse(text)
        except (ValueError, RecursionError):
            return None
        if (value := field_of(record, path)) is MISSING or value is None:
            if not self.fields:
                self.fields = dict.fromkeys(paths_in(record))
            return None
        return value if isinstance(value, str) else dump(value)

    def _matches(self, texts: Sequence[str], key: str) -> list[str | None]:
        if self._pattern is None:
            self._pattern = Pattern(key, ignore_case=self._ignore_case, timeout=self._timeout)
        pattern = self._pattern
        group = 1 if pattern.compiled.groups else 0
        found: list[str | None] = [None] * len(texts)
        for index, match in pattern.each(pattern.compiled.search, texts):
            found[index] = match[group] if match else None
        return found


def _number(text: str) -> Decimal | None:
    """The first number in a text, exactly."""
    if not (found := _NUMBER.search(text)):
        return None
    sign, digits, exponent = found.groups("")
    return Decimal(f"{'-' if sign else ''}{digits.translate(_UNGROUP)}{exponent}")
