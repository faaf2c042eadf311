"""EPUB books, by chapter."""

import posixpath
from collections.abc import Iterator
from urllib.parse import unquote

from rlm_core import Extracted, Skipped, UnreadableError

from .html_text import html_to_markdown
from .markdown import one_line
from .office_zip import OfficeZip
from .streams import decode

CONTAINER = "META-INF/container.xml"

_ENCRYPTION = "META-INF/encryption.xml"
_DETAILS = ("title", "creator", "publisher", "date", "description")


def read(office: OfficeZip) -> Iterator[Extracted | Skipped]:
    """The book's details, then a document for each of its files of text, in reading order."""
    main = next(office.tree(CONTAINER).iter("{*}rootfile")).get("full-path", "")
    package, folder = office.tree(main), posixpath.dirname(main)
    items = {item.get("id"): item for item in package.iterfind("{*}manifest/{*}item")}
    keys = [entry.get("idref") for entry in package.iterfind("{*}spine/{*}itemref")]
    # Notes are sometimes left out of the reading order.
    keys += (
        key
        for key, item in items.items()
        if "html" in item.get("media-type", "") and "nav" not in item.get("properties", "").split()
    )
    names = [items[key].get("href", "") for key in dict.fromkeys(keys) if key in items]
    parts = {unquote(name): posixpath.normpath(posixpath.join(folder, name)) for name in names}
    if office.has(_ENCRYPTION):  # Books that are free to read may still encrypt their fonts.
        locked = office.tree(_ENCRYPTION).iter("{*}CipherReference")
        if {unquote(entry.get("URI", "")) for entry in locked} & set(map(unquote, parts.values())):
            raise UnreadableError("the book is encrypted (DRM); get a copy without protection")
    if details := [
        f"{name.title()}: {one_line(html_to_markdown(element.text))}"
        for name in _DETAILS
        for element in package.iterfind(f"{{*}}metadata//{{*}}{name}")
        if element.text
    ]:
        yield Extracted(details, part="metadata", kind="text")
    for name, part in parts.items():
        yield _chapter(office, name, part)


def _chapter(office: OfficeZip, name: str, part: str) -> Extracted | Skipped:
    def text_of(path: str) -> str:
        with office.open(path) as stream:
            return decode(office.file, stream.read(), "utf-8")

    def style_sheet(address: str) -> str:
        path = posixpath.normpath(posixpath.join(posixpath.dirname(part), address))
        return text_of(path) if office.has(path) else ""

    try:
        text = html_to_markdown(text_of(part), style_sheet)
    except UnreadableError as error:
        return Skipped(str(error), name)
    if not text:
        return Skipped("the chapter has no text", name)
    return Extracted([text], part=name, kind="markdown")
