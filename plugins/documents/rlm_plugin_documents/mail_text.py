"""How a message is written out, whichever format it was stored in."""

import io
import re
from collections.abc import Iterable, Mapping
from email.headerregistry import HeaderRegistry
from email.message import Message
from email.parser import BytesParser
from email.policy import Compat32

from rlm_core import Extracted, File, Member, Skipped

from .markdown import one_line, searchable
from .streams import decode

# The others tell how a message was carried and checked, and are often longer than its text.
_SHOWN = (
    "From Sender Reply-To To Cc Bcc Newsgroups Date Subject Keywords X-Gmail-Labels Message-ID "
    "In-Reply-To List-Id"
).split()
_ADDRESS = re.compile(r"\b(?:https?|mailto|cid):\S+|\[image:")
_WORD = re.compile(r"[^\W_]+|~~")
_MARKS = (r"~~ ?|\^", r" ?~~", r" ?~~ ?")
# Python's parsers for particular headers fail on much real mail, so all are read as plain text.
_HEADERS = HeaderRegistry(use_default_map=False)


def parse(file: File, data: bytes) -> Message:
    """A MIME message, in whose headers any bytes beyond ASCII are decoded."""

    class Policy(Compat32):
        def header_fetch_parse(self, name: str, value: str) -> str:
            if value.isascii() or name.lower() == "content-transfer-encoding":
                return value
            return decode(file, value.encode(errors="surrogateescape"), "utf-8")

    return BytesParser(policy=Policy()).parsebytes(data)


def header_text(value: str) -> str:
    """A header on one line, without its encoded words (RFC 2047)."""
    value = one_line(value)
    return one_line(_HEADERS("subject", value)) if "=?" in value else value


def headers_of(message: Message) -> dict[str, str]:
    """The headers that people read."""
    return {name: ", ".join(map(header_text, message.get_all(name, []))) for name in _SHOWN}


def written(
    headers: Mapping[str, str], attachments: Iterable[str], body: str, part: str | None
) -> Extracted | Skipped:
    """A message: its headers, the names of its attachments, an empty line and its body."""
    lines = {**headers, "Attachments": ", ".join(attachments)}
    top = "".join(f"{name}: {one_line(text)}\n" for name, text in lines.items() if text)
    text = f"{top}\n{searchable(body).rstrip()}".strip("\n")
    return Extracted([text], part=part, kind="text") if text else Skipped("it has no text", part)


def fullest(versions: Iterable[str]) -> str:
    """The version of a body that has the most words, and the lines of others that add to them.

    Either the plain text or the HTML may be no more than a notice to read the other.
    """
    found = [(text, _words(text)) for text in map(searchable, versions)] or [("", set())]
    (best, known), *others = sorted(found, key=lambda version: -len(version[1]))
    for marks in _MARKS:  # Plain text runs together what these marks keep apart.
        known |= _words(re.sub(marks, "", best))
    more = [line for text, _ in others for line in text.splitlines() if _words(line) - known]
    return "\n".join([best.rstrip(), "", *more]) if more else best


def attached(name: str, data: bytes) -> Member | Skipped:
    """An attachment, which is screened and read as a file in an archive is."""
    if not data:
        return Skipped("the attachment is empty, or is stored outside the message", name)
    return Member(io.BytesIO(data), name)


def file_name(name: str) -> str:
    """An attachment's name. Behind a backslash or before a space, a secret's would go unnoticed."""
    return one_line(name.replace("\0", "")).replace("\\", "/").rstrip("/")


def _words(text: str) -> set[str]:
    return set(_WORD.findall(_ADDRESS.sub("", text.lower())))
