"""Telling text from other files, and naming those that no loader reads."""

import re
from contextlib import suppress
from functools import cache
from typing import IO, TYPE_CHECKING

from ..errors import UnreadableError
from ..text.decoding import NOT_TEXT, Decoded, has_controls

if TYPE_CHECKING:
    from pure_magic_rs import MagicDb

# Controls that text has no use for, and characters that no decoding of real text gives.
_JUNK = re.compile("[\0-\6\x0e-\x19\x1c-\x1f\ufffd-\uffff]")
_MOST_JUNK_IN_WIDE_TEXT = 1 / 50
_ADVICE = {
    "audio": "transcribe it, with Whisper for example, and load the text",
    "video": "transcribe it, with Whisper for example, and load the text",
    "image": "save it as PNG, which an OCR plugin reads",
}
_OTHERWISE = "no installed loader reads it, so unpack it or export it as text, CSV or PDF"


def decoded(stream: IO[bytes], head: bytes, encoding: str | None) -> Decoded:
    """A file's text. Unless its `encoding` is given, a file that is not text is refused."""
    if encoding or not has_controls(head):
        return Decoded(stream, encoding)
    with suppress(UnreadableError):
        text = Decoded(stream)
        start = head.decode(text.encoding, "replace")[:-2]
        junk = len(_JUNK.findall(start))
        is_wide = text.encoding.startswith(("utf-16", "utf-32"))
        if not junk or not (
            _format(head) or (is_wide and junk > len(start) * _MOST_JUNK_IN_WIDE_TEXT)
        ):
            return text
    raise UnreadableError(_format(head) or NOT_TEXT)


def _format(head: bytes) -> str | None:
    found = _database().first_magic_buffer(head, None)
    name = re.split("[,;(:]", found.message)[0].strip()
    is_known = name not in ("", "data") and not found.mime_type.startswith("text/")
    return binary(name, found.mime_type) if is_known else None


def binary(name: str, mime_type: str) -> str:
    """The reason for leaving out a file of some format, with what would read it."""
    return f"binary ({name}); {_ADVICE.get(mime_type.partition('/')[0], _OTHERWISE)}"


@cache
def _database() -> "MagicDb":
    from pure_magic_rs import MagicDb  # noqa: PLC0415

    return MagicDb()
