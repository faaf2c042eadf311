"""Bytes to normalised UTF-8: no byte order mark, and LF for CRLF."""

import codecs
from collections.abc import Iterator
from typing import IO

from ..errors import InputError, UnreadableError

_BLOCK = 1 << 20
_SAMPLE = 1 << 16
_REPLACEMENT = "\N{REPLACEMENT CHARACTER}"
# What people save text in today. Offered all that it knows, chardet reads short Western text as
# one of its DOS, Mac or EBCDIC code pages.
_CANDIDATES = (
    "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1252 cp1250 cp1251 cp1253 cp1254 cp1255 "
    "cp1256 cp1257 cp874 koi8-r cp932 euc-jp gb18030 big5 cp949"
)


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
    """A seekable file's text in blocks. `undecodable` counts the bytes replaced so far."""

    def __init__(self, file: IO[bytes], encoding: str | None = None) -> None:
        self._file = file
        self.encoding = _codec(encoding or _guess(file))
        self.undecodable = 0

    def __iter__(self) -> Iterator[bytes]:
        held, line_end = b"", None
        for block in self._utf8():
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
            return decoder.decode(block, final=not block).encode()
        except UnicodeError:
            decoder.setstate(state)
            decoder.errors = "replace"
            text = decoder.decode(block, final=not block)
            self.undecodable += text.count(_REPLACEMENT)
            return text.encode(errors="replace")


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
    sample = _sample(file)
    text = sample.decode(errors="replace")
    # No detector takes UTF-8 with a stray byte for UTF-8, so it is asked only about other text.
    wide = len(text) - len(text.encode("ascii", "ignore"))
    if b"\0" not in sample and text.count(_REPLACEMENT) * 2 <= wide:
        return "utf-8"
    import chardet  # noqa: PLC0415

    found = chardet.detect(sample, include_encodings=_CANDIDATES.split(), no_match_encoding="utf-8")
    if found["encoding"] is None:
        raise UnreadableError("binary; if it is text, name its `encoding`")
    return found["encoding"]


def _sample(file: IO[bytes]) -> bytes:
    """The lines that are not ASCII, wherever they are; or the start, if that is not 8-bit text."""
    file.seek(0)
    block = file.read(_BLOCK)
    if b"\0" in block[:4096] or block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return block[:_SAMPLE]
    sample = b""
    while block and len(sample) < _SAMPLE:
        if not block.isascii():
            sample += b"".join(line for line in block.splitlines(True) if not line.isascii())
        block = file.read(_BLOCK)
    return sample.replace(b"\0", b"")
