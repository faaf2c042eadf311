"""Any reply as plain text, which names each key, file and section once."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from os.path import commonprefix
from typing import Any

from ..validation import Result
from .paging import to_json

_PLACE = (
    "source",
    "line",
    "page",
    "section",
    "header",
    "text",
    "cut",
    "column",
    "line_length",
    "score",
)
_NEIGHBOURS = ("before", "after", "before_lines", "after_lines")
_WIDEST, _SAVING = 60, 40
_PARENT = " > "
_WORD = re.compile(r"(?!(?:true|false|null)$)[^\W\d][\w./-]*")


def as_plain_text(reply: Result, omit: Mapping[str, Any], *, roomy: bool = False) -> str:
    """Short values come first. Empty ones are left out, as are those that `omit` gives for their keys.

    Text that is `roomy` is for a person: it has spaces and aligned columns in place of tabs.
    """
    return "\n".join(_Writer(" " * roomy).fields(_without(reply, omit)))


def _without(value: Any, omit: Any) -> Any:
    if not isinstance(omit, Mapping):
        return value
    if isinstance(value, list):
        return [_without(item, omit) for item in value]
    kept = (key for key in value if omit.get(key, ()) not in (..., value[key]))
    return {key: _without(value[key], omit.get(key)) for key in kept}


@dataclass(frozen=True)
class _Writer:
    space: str

    def fields(self, record: Result) -> Iterator[str]:
        blocks: list[str] = []
        for key, value in record.items():
            if key == "matches" and _is_rows(value) and all(map(_is_place, value)):
                blocks += [f"{key}:", *_places(value)]
            elif _is_rows(value):
                blocks += [f"{key}:", *(self.space * 2 + line for line in self.rows(value))]
            elif isinstance(value, str) and "\n" in value:
                blocks += [f"{key}:", value.removesuffix("\n")]
            elif isinstance(value, dict) and _has_rows(value):
                blocks += [f"{key}:", *(f" {self.space}{line}" for line in self.fields(value))]
            elif value not in (None, "", [], {}):
                yield f"{key}: {value if isinstance(value, str) else self.inline(value)}"
        yield from blocks

    def rows(self, rows: Sequence[Result]) -> Iterator[str]:
        names = list(dict.fromkeys(name for row in rows for name in row))
        if any(map(_has_rows, rows)):
            for row in rows:
                yield from (("  " if n else "- ") + line for n, line in enumerate(self.fields(row)))
        elif len(names) * len(rows) > 3 * sum(map(len, rows)):  # A table would be mostly empty.
            yield from map(self.inline, rows)
        else:
            if not self.space and (same := self.constants(rows, names)):
                names = [name for name in names if name not in same]
                yield f"in every row: {self.inline(same)}"
            table = [
                list(map(self.cell, own)) for own in [names, *(map(r.get, names) for r in rows)]
            ]
            widths = [min(max(map(len, column)), _WIDEST) for column in zip(*table, strict=True)]
            for cells in table:
                aligned = "  ".join(map(str.ljust, cells, widths)).rstrip()
                yield aligned if self.space else "\t".join(cells)

    def constants(self, rows: Sequence[Result], names: Sequence[str]) -> Result:
        """The columns that have one value, where it is shorter to say so once. One column must remain."""
        cells = {name: {self.cell(row.get(name)) for row in rows} for name in names}
        same = [
            n for n in names if len(cells[n]) == 1 and len(*cells[n]) * (len(rows) - 1) > _SAVING
        ]
        return {name: rows[0][name] for name in same} if len(same) < len(names) else {}

    def cell(self, value: Any) -> str:
        """An empty cell is null. A text is in quotes only if it could be misread without them."""
        if isinstance(value, str) and value.isprintable() and value.strip()[:1] not in ("", '"'):
            return value
        return "" if value is None else self.inline(value)

    def inline(self, value: Any) -> str:
        """JSON, but a single word needs no quotes."""
        comma = f",{self.space}"
        if isinstance(value, dict):
            pairs = (f"{self.inline(k)}:{self.space}{self.inline(v)}" for k, v in value.items())
            return f"{{{comma.join(pairs)}}}"
        if isinstance(value, list):
            return f"[{comma.join(map(self.inline, value))}]"
        return value if isinstance(value, str) and _WORD.fullmatch(value) else to_json(value)


def _is_rows(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(v, dict) for v in value)


def _has_rows(record: Result) -> bool:
    return any(_is_rows(v) or (isinstance(v, dict) and _has_rows(v)) for v in record.values())


def _is_place(row: Result) -> bool:
    kinds = {"source": str, "line": int, "text": str}
    return all(isinstance(row.get(key), kind) for key, kind in kinds.items())


def _places(rows: Sequence[Result]) -> Iterator[str]:
    """Numbered lines, under their file and then their page and section. No line stands twice."""
    shown = {(row["source"], row["line"]) for row in rows}
    source, heading, above = "", "", ""
    for row in rows:
        if row["source"] != source:
            source, heading, above = row["source"], "", ""
            yield f"== {source if source.isprintable() else to_json(source)}"
        section = str(row.get("section") or "")
        parts = [row.get("page") and f"page {row['page']}", section, row.get("header")]
        if (own := "; ".join(map(str, filter(None, parts)))) != heading:
            heading, parts[1], above = own, _new_headings(section, above), section
            yield f"[{'; '.join(map(str, filter(None, parts))) or 'top level'}]"
        text = f"…{row['text']}…" if row.get("cut") else row["text"]
        text = text if "before" in row or "\n" in text else text.lstrip()
        others = {k: v for k, v in row.items() if k not in (*_PLACE, *_NEIGHBOURS)}
        yield from reversed(list(_neighbours(row, "before", shown)))
        yield f"{row['line']}:{text}" + (f"\t{to_json(others)}" if others else "")
        yield from _neighbours(row, "after", shown)


def _new_headings(section: str, above: str) -> str:
    """A path of headings, with an ellipsis for the parents that it shares with the one `above`."""
    *parents, last = section.split(_PARENT)
    shared = len(commonprefix([parents, above.split(_PARENT)]))  # noqa: RUF071
    return _PARENT.join(["…"] * bool(shared) + parents[shared:] + [last])


def _neighbours(row: Result, key: str, shown: set[tuple[str, int]]) -> Iterator[str]:
    """The lines on one side of a row, from the nearest to the last that is not yet `shown`."""
    texts, numbers = row.get(key), row.get(f"{key}_lines")
    if not isinstance(texts, list):
        return
    step = -1 if key == "before" else 1
    edge = row["line"] + row["text"].rstrip("\n").count("\n") * (step > 0)
    for count, text in enumerate(texts[::step], 1):
        number = numbers[::step][count - 1] if numbers else edge + count * step
        if (row["source"], number) in shown:
            return
        shown.add((row["source"], number))
        yield f"{number}-{text}" if numbers else f" {text}"
