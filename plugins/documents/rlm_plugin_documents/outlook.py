"""Outlook's .msg files ([MS-OXMSG]), in which each property is a stream."""

import struct
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

from compressed_rtf import decompress  # type: ignore[import-untyped]

from rlm_core import Extracted, Member, Skipped, check_cancelled

from . import rtf
from .html_text import html_to_markdown
from .mail_text import attached, file_name, fullest, headers_of, parse, written
from .ole import CompoundFile, utf16
from .streams import code_page, decode
from .text_flow import EMBEDDED

PROPERTIES = "__properties_version1.0"

_CLASS, _SUBJECT, _TRANSPORT_HEADERS, _MESSAGE_ID = 0x001A, 0x0037, 0x007D, 0x1035
_SENT, _RECEIVED = 0x0039, 0x0E06
# These have other numbers in each file, which its table of names gives.
_NAMED_DATES = {0x820D: "Start", 0x820E: "End", 0x8105: "Due"}
_BODY, _RTF, _HTML, _CODE_PAGE, _INTERNET_CODE_PAGE = 0x1000, 0x1009, 0x1013, 0x3FFD, 0x3FDE
_NAME, _RECIPIENT_KIND, _DATA, _LONG_NAME, _SHORT_NAME = 0x3001, 0x0C15, 0x3701, 0x3707, 0x3704
_MEDIA_TYPE = 0x370E
# Each has the properties for a name, and those for an address.
_SENDER = (0x0042, 0x0C1A), (0x5D02, 0x0065, 0x5D01, 0x0C1F)
_RECIPIENT = (_NAME,), (0x39FE, 0x3003)
_RECIPIENTS = {"To": (1, 0x0E04), "Cc": (2, 0x0E03), "Bcc": (3, 0x0E02)}
_FIRST_OF_CONTACT, _LAST_OF_CONTACT, _FIRST_NAMED = 0x3A00, 0x3AFF, 0x8000


def read(ole: CompoundFile) -> Iterator[Extracted | Member | Skipped]:
    """A message, its attachments, and the messages that it forwards."""
    return _documents(_Item(ole, (), 32), None)


class _Item:
    """A message, a recipient or an attachment. Its properties of fixed size follow `header` bytes."""

    def __init__(
        self, ole: CompoundFile, path: tuple[str, ...], header: int, charset: str | None = None
    ) -> None:
        check_cancelled()
        self.ole, self.path = ole, path
        fixed = ole.read(*path, PROPERTIES)[header:]
        entries = struct.iter_unpack("<2xH4xQ", fixed[: len(fixed) // 16 * 16])
        self._numbers: dict[int, int] = dict(entries)
        self.charset = code_page(self.number(_CODE_PAGE)) or charset

    def number(self, key: int) -> int:
        return self._numbers.get(key, 0) & 0xFFFFFFFF

    def data(self, key: int, kind: str = "0102") -> bytes:
        return self.ole.read(*self.path, f"__substg1.0_{key:04X}{kind}")

    def text(self, *keys: int) -> str:
        """The first of those properties that has text."""
        charset = self.charset or code_page(self.number(_INTERNET_CODE_PAGE))
        texts = (
            utf16(self.data(key, "001F"))
            or decode(self.ole.file, self.data(key, "001E").rstrip(b"\0"), charset)
            for key in keys
        )
        return next(filter(None, (text.rstrip("\0") for text in texts)), "")

    def date(self, *keys: int) -> str:
        """The first of those times. They count tenths of microseconds, and the year 4501 is none."""
        ticks = next((t for key in keys if 0 < (t := self._numbers.get(key, 0)) < 9 * 10**17), 0)
        moment = datetime(1601, 1, 1, tzinfo=UTC) + timedelta(seconds=ticks // 10**7)
        return format_datetime(moment) if ticks else ""

    def person(self, names: tuple[int, ...], addresses: tuple[int, ...]) -> str:
        name = self.text(*names)
        address = next((text for text in map(self.text, addresses) if "@" in text), "")
        return f"{name} <{address}>" if name and address and name != address else name or address

    def children(self, prefix: str) -> list["_Item"]:
        names = (name for name in self.ole.names(*self.path) if name.startswith(prefix))
        return [_Item(self.ole, (*self.path, name), 8, self.charset) for name in names]


def _documents(message: _Item, part: str | None) -> Iterator[Extracted | Member | Skipped]:
    ole, inside = message.ole, f"{part}!/" if part else ""
    files, messages, names = list[Member | Skipped](), dict[str, _Item](), []
    for number, item in enumerate(message.children("__attach"), 1):
        name = file_name(item.text(_LONG_NAME, _SHORT_NAME, _NAME))
        storage = (*item.path, f"__substg1.0_{_DATA:04X}000D")
        if PROPERTIES in ole.names(*storage):
            name = name if name and name not in messages else f"{number}.msg"
            messages[name] = _Item(ole, storage, 24, message.charset)
        elif ole.names(*storage):
            files.append(Skipped(EMBEDDED, inside + (name := name or f"part{number}")))
        else:
            # A signed message is kept whole, in the form in which it was sent.
            name = "signed.eml" if item.text(_MEDIA_TYPE) == "multipart/signed" else name
            files.append(attached(inside + (name := name or f"part{number}"), item.data(_DATA)))
        names.append(name)
    yield written(_headers(message), names, _body(message), part)
    yield from files
    for name, forwarded in messages.items():
        yield from _documents(forwarded, inside + name)


def _headers(message: _Item) -> dict[str, str]:
    """Those that it was delivered with, completed from Outlook's own properties."""
    headers = headers_of(parse(message.ole.file, message.text(_TRANSPORT_HEADERS).encode()))
    people = message.children("__recip")
    own = {
        name: ", ".join(
            person.person(*_RECIPIENT)
            for person in people
            if person.number(_RECIPIENT_KIND) & 3 == kind
        )
        or message.text(display)
        for name, (kind, display) in _RECIPIENTS.items()
    }
    own |= {"From": message.person(*_SENDER), "Message-ID": message.text(_MESSAGE_ID)}
    own |= {"Date": message.date(_SENT, _RECEIVED)}
    headers |= {name: headers[name] or text for name, text in own.items()}
    headers["Subject"] = message.text(_SUBJECT) or headers["Subject"]
    if not message.text(_CLASS).lower().startswith(("ipm.note", "report")):
        names = message.ole.read("__nameid_version1.0", "__substg1.0_00030102")
        for key, index in struct.iter_unpack("<I2xH", names):
            if key in _NAMED_DATES:
                headers[_NAMED_DATES[key]] = message.date(_FIRST_NAMED + index)
        headers["Details"] = "; ".join(dict.fromkeys(_details(message)))
    return headers


def _details(message: _Item) -> Iterator[str]:
    """The fields of a contact, an appointment or a task."""
    for name in message.ole.names(*message.path):
        if name.startswith("__substg1.0_") and name[16:] in ("001e", "001f"):
            key = int(name[12:16], 16)
            if key >= _FIRST_NAMED or _FIRST_OF_CONTACT <= key <= _LAST_OF_CONTACT:
                yield from filter(None, [message.text(key).strip()])


def _body(message: _Item) -> str:
    charset = code_page(message.number(_INTERNET_CODE_PAGE))
    html = message.text(_HTML) or decode(message.ole.file, message.data(_HTML), charset)
    rich = html and html_to_markdown(html)
    if not rich and (packed := message.data(_RTF)):
        rich = "\n".join(rtf.Reader(decompress(packed)).blocks)
    return fullest([message.text(_BODY).replace("\r\n", "\n"), rich])
