"""Bytes to normalised UTF-8: no byte order mark, and LF for CRLF."""

import codecs
import re
from collections.abc import Iterator
from typing import IO, Any

import stringzilla

from ..errors import InputError, UnreadableError

NOT_TEXT = "binary; if it is text, name its `encoding`"

_BLOCK = 1 << 20
_SAMPLE, _MOST_BLOCKS = 1 << 16, 64
_CONTROLS = bytes([*range(8), *range(14, 27), *range(28, 32)])
_PADDING = re.compile(rb"\0{8,}")  # As a crash or a rotation leaves in a log.
_REPLACEMENT = "\N{REPLACEMENT CHARACTER}"
# What people save text in today. Offered all that it knows, chardet reads short Western text as
# one of its DOS, Mac or EBCDIC code pages.
_CANDIDATES = (
    "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1252 cp1250 cp1251 cp1253 cp1254 cp1255 "
    "cp1256 cp1257 cp874 koi8-r cp932 euc-jp gb18030 big5 cp949"
)
# One accented name is too little for chardet to tell code pages apart, so the commonest wins a tie.
_PRIOR: dict[str | None, float] = {"Windows-1252": 0.015}
_PUNCTUATION = re.compile(rb"[\0-\x1f!-/:-?]+")  # No encoding has these inside a character.


def normalise(text: str) -> bytes:
    """Text that is already a string, as it is stored."""
    try:
        return text.removeprefix("\ufeff").replace("\r\n", "\n").encode()
    except UnicodeEncodeError as error:
        raise InputError(
            f"The text has half of a surrogate pair at character {error.start}, which is not "
            "Unicode text. Remove it, or load the file by its path."
        ) from None


class Decoded:
    """A seekable file's text in blocks. `undecodable` counts the NULs and replaced bytes so far."""

    def __init__(self, file: IO[bytes], encoding: str | None = None) -> None:
        self._file = file
        self.encoding = _codec(encoding or _guess(file))
        self.undecodable = 0

    def __iter__(self) -> Iterator[bytes]:
        held, line_end = b"", None
        for block in self._utf8():
            if b"\0" in block:  # Such as UTF-16 that was appended to 8-bit text.
                self.undecodable += block.count(0)
            if line_end is None:
                block = block.removeprefix(codecs.BOM_UTF8)  # noqa: PLW2901
                line_end = b"\r" if _ends_lines_with_cr(block) else b"\r\n"
            if held or b"\r" in block:
                joined = held + block
                held = b"\r" if joined.endswith(b"\r") else b""
                yield joined.removesuffix(held).replace(b"\r\n", b"\n").replace(line_end, b"\n")
            else:
                yield block
        yield b"\n" if held and line_end == b"\r" else held

    def _utf8(self) -> Iterator[bytes]:
        self._file.seek(0)
        decoder = codecs.getincrementaldecoder(self.encoding)()
        while block := self._file.read(_BLOCK):
            if self.encoding == "utf-8" and block.isascii() and not decoder.getstate()[0]:
                yield block
            else:
                yield self._decode(decoder, block)
        yield self._decode(decoder, b"")

    def _decode(self, decoder: codecs.IncrementalDecoder, block: bytes) -> bytes:
        state = decoder.getstate()
        try:
            decoder.errors = "strict"
            text = decoder.decode(block, final=not block)
            if self.encoding == "utf-8":  # Valid, so it need not be encoded again.
                return (state[0] + block).removesuffix(decoder.getstate()[0])
            return text.encode()
        except UnicodeError:
            decoder.setstate(state)
            decoder.errors = "replace"
            text = decoder.decode(block, final=not block)
            self.undecodable += text.count(_REPLACEMENT) - block.count(_REPLACEMENT.encode())
            return text.encode(errors="replace")


def is_normalised(data: bytes) -> bool:
    """Whether some bytes are plainly text that `Decoded` would leave as it is."""
    is_plain = stringzilla.find_first_of(data, _CONTROLS + b"\r") < 0
    return bool(
        is_plain and (data.isascii() or (_is_utf8(data) and not data.startswith(codecs.BOM_UTF8)))
    )


def has_controls(data: bytes) -> bool:
    """Whether some bytes hold a control character that 8-bit text has no use for."""
    return bool(stringzilla.find_first_of(data, _CONTROLS) >= 0)


def _ends_lines_with_cr(block: bytes) -> bool:
    """As spreadsheets save for old Macs: any LF is inside a quoted cell."""
    if b"\r" not in block[:-1] or b"\r\n" in block:
        return False
    return b"\n" not in b"".join(block.split(b'"')[::2])


def _codec(name: str) -> str:
    try:
        "".encode(name)
        b"a".decode(name, "replace")
    except (LookupError, ValueError):
        raise InputError(
            f"'{name}' is not a text encoding. Use one such as utf-8, utf-16, cp1252 or shift_jis."
        ) from None
    return codecs.lookup(name).name.removesuffix("-sig")


def _guess(file: IO[bytes]) -> str:
    """UTF-8 unless the file is plainly something else. No detector keeps to it past a stray byte."""
    file.seek(0)
    head = file.read(_SAMPLE)
    head = _PADDING.sub(b"\0" * 4, head) if b"\0" in head else head
    controls = len(head) - len(head.translate(None, _CONTROLS)) if has_controls(head) else 0
    unlike_text = controls and (
        head.count(0) > len(head) / 20 or (controls > len(head) / 30 and not _is_utf8(head[:-4]))
    )
    if unlike_text or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        if encoding := _detect(head):
            return encoding
        raise UnreadableError(NOT_TEXT)
    blocks = _blocks_beyond_ascii(file)
    if all(map(_is_utf8, blocks)):
        return "utf-8"
    lines = [line for block in blocks for line in block.splitlines(True) if not line.isascii()]
    others = b"".join(line for line in lines if not _is_utf8(line))
    text = others.decode(errors="replace")
    errors = text.count(_REPLACEMENT) - others.count(_REPLACEMENT.encode())
    mostly_valid = errors * 2 <= len(text) - len(text.encode("ascii", "ignore"))
    if mostly_valid or sum(map(_is_utf8, lines)) * 5 >= len(lines):
        return "utf-8"
    phrases = dict.fromkeys(part for part in _PUNCTUATION.split(others) if not part.isascii())
    return _detect(b". ".join([b"", *phrases, b""])) or "utf-8"


def _detect(sample: bytes) -> str | None:
    import chardet  # noqa: PLC0415

    options: dict[str, Any] = {
        "include_encodings": _CANDIDATES.split(),
        "no_match_encoding": "utf-8",
    }
    ranked = chardet.detect_all(sample, ignore_threshold=True, **options)
    return max(ranked, key=lambda r: r["confidence"] + _PRIOR.get(r["encoding"], 0))["encoding"]


def _is_utf8(data: bytes) -> bool:
    return len(data.decode(errors="ignore").encode()) == len(data)


def _blocks_beyond_ascii(file: IO[bytes]) -> list[bytes]:
    """The first runs of lines that can tell one encoding from another, wherever they are."""
    file.seek(0)
    blocks: list[bytes] = []
    while len(blocks) < _MOST_BLOCKS and (block := file.read(_SAMPLE)):
        if not block.isascii():
            blocks.append(block + file.readline(_SAMPLE))
    return blocks
