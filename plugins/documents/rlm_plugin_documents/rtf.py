"""Rich Text Format.

The libraries for it show tracked deletions as text, or lose comments, headers and symbol fonts.
"""

import re
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field

from rlm_core import Extracted, File, Skipped, check_cancelled

from .markdown import image, with_pairs_joined
from .streams import code_page, parsing
from .symbol_fonts import in_font, is_symbol_font
from .text_flow import BRACKETS, EMBEDDED, Flow, Notes, Run, document, joined, margins
from .word_fields import field_text, form_value

# A control word with its number; bytes in hexadecimal; a control symbol; a brace; or text.
_TOKEN = re.compile(
    rb"\\([a-zA-Z]{1,32})(-?\d{1,10})? ?|\\'([0-9a-fA-F]{2})|\\(.)|([{}])|([^\\{}\r\n]+)", re.DOTALL
)
_CHARACTERS = {
    "tab": "\t", "line": "\n", "page": "\n", "column": "\n", "emdash": "—", "endash": "\u2013",
    "emspace": " ", "enspace": " ", "qmspace": " ", "bullet": "•", "lquote": "\u2018",
    "rquote": "\u2019", "ldblquote": "“", "rdblquote": "”", "zwj": "\u200d", "zwnj": "\u200c",
    "~": " ", "_": "-",
}  # fmt: skip
_CHARSETS = {
    0: 1252, 77: 10000, 128: 932, 129: 949, 130: 1361, 134: 936, 136: 950, 161: 1253, 162: 1254,
    163: 1258, 177: 1255, 178: 1256, 186: 1257, 204: 1251, 222: 874, 238: 1250, 254: 437, 255: 850,
}  # fmt: skip
_DEFAULT_PAGES = {"mac": 10000, "pc": 437, "pca": 850}
# Groups that hold no text, or another form of what is beside them.
_IGNORED = frozenset(
    "colortbl info listtable listoverridetable revtbl nonshppict nonesttables shprslt mmathPict "
    "xe tc pn ftnsep ftnsepc aftnsep aftnsepc filetbl NeXTGraphic".split()
)
# Groups with a star are ignored too, except these.
_TRANSPARENT = frozenset("shppict nesttableprops ud moMath moMathPara".split())
_MARGIN = re.compile("(header|footer)[lrf]?")
# Groups whose text is gathered apart from the paragraph around them.
_GATHERED = frozenset(
    "footnote annotation atnauthor shptxt dptxbxtext listtext pntext fldinst formfield ffl "
    "sn sv".split()
)
# Groups that hold data, in which there may be a group with text.
_SILENT = frozenset("fonttbl stylesheet pict picprop shpinst do upr object".split())
_BRACKETS = {f"m{name}": pair for name, pair in BRACKETS.items()}
_CHARACTER_SWITCHES = ("strike", "striked", "super", "deleted", "f")
_PARAGRAPH_SWITCHES = ("intbl", "itap", "outlinelevel", "s", "dropcapli")
_SWITCHES = frozenset({*_CHARACTER_SWITCHES, *_PARAGRAPH_SWITCHES, "uc"})
_FORM_SETTINGS = ("fftype", "ffres", "ffdefres", "ftnalt")
_DEEPEST = 10_000


def read(file: File) -> Iterator[Extracted | Skipped]:
    """The body, then its notes, comments, headers and footers."""
    with parsing("the file"):
        reader = Reader(file.stream.read())
    yield document(reader.blocks)
    yield from reader.skipped


@dataclass
class _Group:
    """What holds between two braces. `kind` is set in the group that began a destination."""

    flow: Flow
    destination: str = ""
    kind: str = ""
    values: dict[str, int] = field(default_factory=dict)


class Reader:
    """Reads a whole file into `blocks`, and what it leaves out into `skipped`."""

    def __init__(self, data: bytes) -> None:
        self.skipped: list[Skipped] = []
        self._groups = [_Group(body := Flow())]
        self._bytes = bytearray()  # A character may take several tokens.
        self._page, self._default_font, self._to_skip = 1252, 0, 0
        self._fonts: dict[int, str] = {}
        self._pages: dict[int, int] = {}
        self._levels: dict[int, int] = {}
        self._notes = Notes()
        self._margins: dict[str, list[str]] = {"header": [], "footer": []}
        self._last: dict[str, str] = {}  # The text of the latest gathered group of each kind.
        self._labels: dict[Flow, str] = {}
        self._settings: dict[str, int] = {}
        self._choices: list[str] = []
        self._read(data)
        blocks = body.finish() + self._notes.lines()
        blocks += (line for found in self._margins.items() for line in margins(*found))
        self.blocks = list(map(with_pairs_joined, blocks))

    def _read(self, data: bytes) -> None:
        at, starred = 0, False
        while token := _TOKEN.search(data, at):
            word, digits, hexadecimal, sign, brace, text = token.groups()
            at = token.end() + (max(int(digits or 0), 0) if word == b"bin" else 0)
            if brace:
                self._brace(brace)
            elif self._groups[-1].destination == "ignored":
                continue
            elif text or hexadecimal or (sign and sign in b"\\{}"):
                text = text or sign or bytes.fromhex(hexadecimal.decode())
                if self._groups[-1].destination != "pict":
                    self._bytes += text[self._to_skip :]
                self._to_skip = max(self._to_skip - len(text), 0)
            else:
                self._flush()
                name = "par" if sign in (b"\n", b"\r") else (word or sign).decode("latin-1")
                if not self._begin(name, starred=starred):
                    self._control(name, int(digits or 1))
            starred = sign == b"*"
        self._flush()
        if self._groups[1:]:
            self.skipped.append(Skipped("the file is cut short; get a complete copy"))
        while self._groups[1:]:
            self._brace(b"}")

    def _brace(self, brace: bytes) -> None:
        check_cancelled()
        self._flush()
        self._to_skip = 0
        if brace == b"{":
            if len(self._groups) > _DEEPEST:
                raise ValueError("its groups are nested too deeply")
            self._groups.append(group := copy(self._groups[-1]))
            group.kind = ""
        elif self._groups[1:] and (group := self._groups.pop()).kind:
            self._end(group)

    def _begin(self, name: str, *, starred: bool) -> bool:
        """Begin a destination, if the word is one."""
        group = self._groups[-1]
        if name in _GATHERED or _MARGIN.fullmatch(name):
            group.flow, group.destination, group.kind = Flow(), name, name
            group.values = {k: v for k, v in group.values.items() if k in ("uc", "f", "deleted")}
        elif name in _SILENT:
            group.destination = name
            if name == "object":
                self.skipped.append(Skipped(EMBEDDED, f"object {len(self.skipped) + 1}"))
        elif name in ("ud", "result"):
            group.destination = self._groups[-3].destination if self._groups[2:] else ""
        elif name in _BRACKETS:
            self._write(_BRACKETS[name][0])
            group.kind = name
        elif name in _IGNORED or (starred and name not in _TRANSPARENT):
            group.destination = "ignored"
        else:
            return False
        return True

    def _end(self, group: _Group) -> None:
        kind, outer = group.kind, self._groups[-1]
        if kind in _BRACKETS:
            self._write(_BRACKETS[kind][1])
            return
        text = self._last[kind] = joined(group.flow.runs).strip()
        if kind in ("footnote", "annotation"):
            is_endnote = kind == "footnote" and self._settings.pop("ftnalt", 0)
            own = "endnote" if is_endnote else "comment" if kind == "annotation" else kind
            author = self._last.pop("atnauthor", "")
            if not outer.values.get("deleted"):
                self._write(self._notes.add(own, group.flow.finish(), author))
        elif margin := _MARGIN.fullmatch(kind):
            self._margins[margin[1]] += group.flow.finish()
        elif kind in ("shptxt", "dptxbxtext"):
            outer.flow.floating += group.flow.finish()
        elif kind == "sv" and self._last.get("sn") in ("gtextUNICODE", "wzDescription"):
            outer.flow.floating.append(image(text) if self._last["sn"] == "wzDescription" else text)
        elif kind in ("listtext", "pntext"):
            self._labels[outer.flow] = text
        elif kind == "ffl":
            self._choices.append(text)
        elif kind == "fldinst":
            self._write(field_text(text) or self._form_value())

    def _form_value(self) -> str:
        """The state of a check box, or the choice in a list, if the field was one."""
        kind, chosen, default = (self._settings.pop(name, 0) for name in _FORM_SETTINGS[:3])
        choices, self._choices = self._choices, []
        return form_value(kind, chosen, default, choices)

    def _control(self, name: str, value: int) -> None:
        group = self._groups[-1]
        if name in _SWITCHES:
            group.values = group.values | {name: value}
        elif name in ("plain", "pard", "nosupersub", "sub"):
            reset = {"plain": _CHARACTER_SWITCHES, "pard": _PARAGRAPH_SWITCHES}.get(name, ["super"])
            group.values = {key: kept for key, kept in group.values.items() if key not in reset}
        elif name == "u":
            self._write(in_font(chr(value & 0xFFFF), self._fonts.get(self._font())))
            self._to_skip = max(group.values.get("uc", 1), 0)
        elif name in _CHARACTERS:
            self._write("" if self._to_skip else _CHARACTERS[name])
            self._to_skip = max(self._to_skip - 1, 0)
        elif name in ("par", "sect", "cell", "nestcell", "row", "nestrow"):
            self._break(name, group)
        else:
            self._declare(name, value)

    def _declare(self, name: str, value: int) -> None:
        if name in _FORM_SETTINGS:
            self._settings[name] = value
        elif name == "ansicpg" or name in _DEFAULT_PAGES:
            self._page = _DEFAULT_PAGES.get(name, value)
        elif name == "deff":
            self._default_font = value
        elif name == "cpg" or (name == "fcharset" and value in _CHARSETS):
            self._pages[self._font()] = value if name == "cpg" else _CHARSETS[value]

    def _break(self, name: str, group: _Group) -> None:
        values, flow = group.values, group.flow
        if group.destination in _SILENT:
            return
        depth = values.get("itap") or values.get("intbl", 0)
        if name.endswith(("cell", "row")):
            depth = max(depth, 2) if name.startswith("nest") else 1
        if name.endswith("row"):
            flow.end_row(depth)
            return
        if name == "par" and (values.get("dropcapli") or values.get("deleted")):
            return
        label = self._labels.pop(flow, "")
        label = label and (f"{label} " if label != "o" and re.search(r"\w", label) else "- ")
        level = values.get("outlinelevel", self._levels.get(values.get("s", 0), 9))
        flow.end_paragraph(depth, label, (level + 1) % 10)
        if name.endswith("cell"):
            flow.end_cell(depth)

    def _font(self) -> int:
        return self._groups[-1].values.get("f", self._default_font)

    def _flush(self) -> None:
        """Decode the bytes so far, in the code page of their font."""
        if not self._bytes:
            return
        group, font = self._groups[-1], self._fonts.get(self._font())
        if is_symbol_font(font) and group.destination not in ("fonttbl", "fldinst", "sn", "sv"):
            text = in_font(self._bytes.decode("latin-1"), font)
        else:
            page = self._pages.get(self._font(), self._page)
            text = self._bytes.decode(code_page(page) or "cp1252", "replace")
        self._bytes.clear()
        if group.destination == "fonttbl" and (name := text.strip("; ")):
            self._fonts[self._font()] = name
        elif group.destination == "stylesheet":
            if match := re.fullmatch(r"\s*(?:heading (\d)|title);", text, re.IGNORECASE):
                self._levels[group.values.get("s", -1)] = int(match[1] or 1) - 1
        else:
            self._write(text.replace("\0", ""))

    def _write(self, text: str) -> None:
        group = self._groups[-1]
        values = group.values
        if text and group.destination not in _SILENT and not values.get("deleted"):
            struck = bool(values.get("strike") or values.get("striked"))
            group.flow.runs.append(Run(text, struck, bool(values.get("super"))))
