"""Mail in the Internet's format: single messages, mailboxes, and web pages that are saved as MIME."""

import base64
import io
import mimetypes
import quopri
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from email.message import Message
from itertools import groupby
from tempfile import SpooledTemporaryFile
from typing import cast

from rlm_core import Extracted, File, Loaded, Member, Skipped, check_cancelled

from .html_text import html_to_markdown
from .mail_text import attached, file_name, fullest, header_text, headers_of, parse, written
from .streams import BLOCK, decode, head, parsing

_NAMED = re.compile(
    r"\.(eml|emlx|mht|mhtml|mbox|mbx|patch|diff)(?:\.(?:gz|bz2|xz|zst)| \(\d+\))?$", re.IGNORECASE
)
_SEPARATOR = re.compile(
    rb"From (?:\S.{0,200}? (?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? .{0,30}\d:\d\d.*|[^\s@]+@\S+ *|-? *)\r?\n"
)
_HEADER = re.compile(rb"[!-9;-~]+[ \t]*:")
_QUOTED_FROM = re.compile(rb">+From ")
# What `git format-patch` writes in place of a date, so that its files can be told from mail.
_PATCH = re.compile(rb"From \w+ Mon Sep 17 00:00:00 2001")
_LENGTH = re.compile(rb"(\d+) *\r?\n")
_HEAD = 1 << 16
_TEXTS = ("text/plain", "text/html", "text/enriched", "text/rfc822-headers")
_NO_TEXT = ("/pgp-signature", "pkcs7-signature", "/applefile")


def read(file: File) -> Loaded:
    """A message or a mailbox; None for other text, even if it opens with headers."""
    start = head(file.stream, _HEAD).removeprefix(b"\xef\xbb\xbf").lstrip(b"\r\n")
    suffix = match[1].lower() if (match := _NAMED.search(file.source)) else ""
    counted = _LENGTH.match(start) if suffix == "emlx" else None
    opening = counted or _SEPARATOR.match(start)
    if suffix in ("patch", "diff") or (not suffix and _PATCH.match(start)):
        return None
    if not _HEADER.match(start := start[opening.end() if opening else 0 :]):
        return None
    headers = parse(file, re.split(rb"\n\r?\n", start)[0])
    named = suffix and (opening or "Content-Type" in headers or any(headers_of(headers).values()))
    if not named and not _is_mail(headers, bool(opening)):
        return None
    if opening and not suffix.startswith("eml"):
        return _mailbox(file)
    data = file.stream.read().removeprefix(b"\xef\xbb\xbf").lstrip(b"\r\n")
    # Apple Mail puts the message's length before it, and its own settings after it.
    return _read_message(file, data[counted.end() :][: int(counted[1])] if counted else data)


def _is_mail(headers: Message, in_mailbox: bool) -> bool:
    """Whether a program wrote the headers. A memo has a sender and a subject too."""
    if str(headers.get_payload()).strip():  # Some line is no header.
        return False
    if "MIME-Version" in headers and headers.get_boundary():
        return True
    relayed = re.search(r"\b(?:from|by)\s|;", headers.get("Received", ""))
    traces = ("@" in headers.get("Message-ID", ""), relayed, "MIME-Version" in headers)
    return "From" in headers and (in_mailbox or (any(traces) and "@" in headers["From"]))


def _mailbox(file: File) -> Iterator[Member]:
    """Each message as a file of its own, so that one at a time is in memory."""
    for number, lines in groupby(_numbered_lines(file), lambda line: line[0]):
        check_cancelled()
        with SpooledTemporaryFile(BLOCK, dir=str(file.scratch)) as message:
            for _, line in lines:
                message.write(line)
            message.seek(0)
            if number:
                yield Member(message, f"{number}.eml")


def _numbered_lines(file: File) -> Iterator[tuple[int, bytes]]:
    """Each line with its message's number. Not every program quotes a "From " in a body."""
    number, line = 0, file.stream.readline(BLOCK).removeprefix(b"\xef\xbb\xbf")
    while line:
        following = file.stream.readline(BLOCK)
        if line.startswith(b"From ") and _SEPARATOR.match(line) and _HEADER.match(following):
            number += 1
        else:
            yield number, line[1:] if _QUOTED_FROM.match(line) else line
        line = following


def _read_message(file: File, data: bytes) -> Iterator[Extracted | Member | Skipped]:
    with parsing("the message"):
        yield from _documents(file, parse(file, data), None)


def _documents(
    file: File, message: Message, part: str | None
) -> Iterator[Extracted | Member | Skipped]:
    """A message, its attachments, and the messages that it forwards."""
    found, inside = _Parts(file), f"{part}!/" if part else ""
    body = found.text(message)
    names = [*(name for name, _ in found.files), *found.messages]
    yield written(headers_of(message), names, body, part)
    yield from (Skipped(reason, part) for reason in dict.fromkeys(found.lost))
    yield from (attached(inside + name, data) for name, data in found.files)
    for name, forwarded in found.messages.items():
        yield from _documents(file, forwarded, inside + name)


@dataclass
class _Parts:
    """Sorts the parts of one message into its body and its attachments."""

    file: File
    files: list[tuple[str, bytes]] = field(default_factory=list)
    messages: dict[str, Message] = field(default_factory=dict)
    lost: list[str] = field(default_factory=list)

    def text(self, part: Message) -> str:
        """What a part adds to the body."""
        check_cancelled()
        kind, name = part.get_content_type(), file_name(header_text(part.get_filename() or ""))
        if any(type(defect).__name__.startswith("CloseBoundary") for defect in part.defects):
            self.lost.append("the message is cut short; get a complete copy")
        if kind == "multipart/encrypted" or kind.endswith("pkcs7-mime"):
            self.lost.append("its body is encrypted or sealed; save it opened from a mail program")
        elif part.is_multipart():
            return self._container(part, kind, name)
        elif not kind.endswith(_NO_TEXT) and (name or kind != "text/css"):
            data = cast("bytes", part.get_payload(decode=True) or b"")
            is_file = name or part.get_content_disposition() == "attachment"
            if not is_file and (kind in _TEXTS or kind.startswith("multipart/")):
                return _body(part, decode(self.file, data, part.get_content_charset()))
            self.files.append((name or _name(part, len(self.files) + 1), data))
        return ""

    def _container(self, part: Message, kind: str, name: str) -> str:
        children = cast("list[Message]", part.get_payload())
        if kind in ("message/rfc822", "message/global", "message/news"):
            message, number = children[0], len(self.messages) + 1
            # The standard forbids these encodings here, so the parser does not undo them.
            encoding = part.get("Content-Transfer-Encoding", "").strip().lower()
            if encoding == "base64" and not message.keys():
                message = parse(self.file, base64.b64decode(f"{message.get_payload()}=="))
            elif encoding == "quoted-printable":
                message = parse(self.file, quopri.decodestring(message.as_bytes()))
            self.messages[name if name and name not in self.messages else f"{number}.eml"] = message
            return ""
        texts = list(map(self.text, children))
        if kind.startswith("message/"):  # Such as a report of delivery, which is all headers.
            texts += ("\n".join(map(": ".join, child.items())) for child in children)
        return fullest(texts) if kind.endswith("/alternative") else "\n\n".join(filter(None, texts))


def _body(part: Message, text: str) -> str:
    text = text.replace("\r\n", "\n")
    if part.get_content_subtype() == "html":
        return html_to_markdown(text)
    if str(part.get_param("format")).lower() == "flowed":  # RFC 3676: a last space joins two lines.
        space = "" if str(part.get_param("delsp")).lower() == "yes" else " "
        return _unwrapped(text, space)
    return text


def _unwrapped(text: str, space: str) -> str:
    whole, open_depth = io.StringIO(), None
    for line in text.split("\n"):
        depth = len(line) - len(words := line.lstrip(">"))
        words = words.removeprefix(" ")
        if depth != open_depth:
            whole.write(f"\n{'>' * depth} " if depth else "\n")
        flows = words.endswith(" ") and words != "-- "
        whole.write(words[:-1] + space if flows else words)
        open_depth = depth if flows else None
    return whole.getvalue()[1:]


def _name(part: Message, number: int) -> str:
    """A name for a part that has none: the end of its address, or else one that gives its type."""
    address = file_name(part.get("Content-Location", "").partition("?")[0]).rpartition("/")[2]
    return address or f"part{number}{mimetypes.guess_extension(part.get_content_type()) or ''}"
