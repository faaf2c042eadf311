"""The zip of XML parts that Office files, OpenDocument files and EPUB books are."""

import posixpath
from collections.abc import Iterator
from functools import lru_cache
from typing import IO, Any, NamedTuple, TypeAlias
from urllib.parse import unquote
from zipfile import ZipFile, ZipInfo

from lxml import etree

from rlm_core import File, Skipped, UnreadableError, check_cancelled

from .streams import BLOCK, check_size
from .text_flow import EMBEDDED

Element: TypeAlias = etree._Element  # noqa: SLF001

_SAFE: dict[str, Any] = {
    "resolve_entities": False,
    "no_network": True,
    "collect_ids": False,
    "remove_comments": True,
    "remove_pis": True,
}


class Link(NamedTuple):
    """A relationship from one part to another."""

    kind: str
    part: str


class OfficeZip:
    """Reads parts by name. Tags are matched in any namespace, as Strict files have their own."""

    def __init__(self, archive: ZipFile, file: File) -> None:
        self.file = file
        self._archive = archive
        self._entries = {e.filename.replace("\\", "/").lower(): e for e in archive.infolist()}
        self._links: dict[str, dict[str, Link]] = {}
        self._size = 0

    def links(self, part: str) -> dict[str, Link]:
        """What a part refers to inside the file, by id."""
        if part not in self._links:
            folder, name = posixpath.split(part)
            listing = posixpath.join(folder, "_rels", f"{name}.rels")
            self._links[part] = {
                link.get("Id", ""): Link(
                    link.get("Type", "").rpartition("/")[2],
                    posixpath.normpath(posixpath.join("/", folder, link.get("Target", "")))[1:],
                )
                for link in (self.tree(listing) if listing.lower() in self._entries else ())
                if link.get("TargetMode") != "External"
            }
        return self._links[part]

    def related(self, part: str, *kinds: str) -> list[str]:
        """The parts of those kinds that a part refers to."""
        return [link.part for link in self.links(part).values() if link.kind in kinds]

    def target(self, part: str, element: Element, name: str = "id") -> str:
        """The part that an element refers to, by the attribute `r:id` or another."""
        key = next(v for k, v in element.items() if k.endswith(f"relationships}}{name}"))
        return self.links(part)[key].part

    def open(self, part: str) -> IO[bytes]:
        """A part's bytes. Each reading counts, as many parts can refer to the same one."""
        entry = self._entry(part)
        self._size += entry.file_size  # zipfile never gives more than this.
        check_size(self.file, self._size)
        check_cancelled()
        return self._archive.open(entry)

    def has(self, part: str) -> bool:
        """Whether there is such a part."""
        return self._find(part) is not None

    def root_tag(self, part: str) -> str:
        """The name of a part's root, for which only its start is read."""
        with self._archive.open(self._entry(part)) as stream:
            return tag(next(etree.iterparse(stream, events=["start"], **_SAFE))[1])

    def _find(self, part: str) -> ZipInfo | None:
        return self._entries.get(part.lower()) or self._entries.get(unquote(part).lower())

    def _entry(self, part: str) -> ZipInfo:
        if (entry := self._find(part)) is None:
            raise UnreadableError(f"it is damaged (its part {part} is missing); get a fresh copy")
        return entry

    def preview(self, part: str, overlap: int) -> Iterator[bytes]:
        """Overlapping blocks of a part that is about to be read. Only that reading counts."""
        with self._archive.open(self._entry(part)) as stream:
            block = b""
            while more := stream.read(BLOCK):
                check_cancelled()
                yield (block := block[-overlap:] + more)

    def tree(self, part: str) -> Element:
        """A part's root."""
        with self.open(part) as stream:
            root: Element = etree.parse(stream, etree.XMLParser(**_SAFE)).getroot()
        return root

    def iter_elements(self, part: str, name: str) -> Iterator[Element]:
        """A long part's elements of one name, each freed when the next is asked for."""
        with self.open(part) as stream:
            for _, element in etree.iterparse(stream, tag=f"{{*}}{name}", **_SAFE):
                check_cancelled()
                yield element
                element.clear()
                if (previous := element.getprevious()) is not None:
                    element.getparent().remove(previous)

    def embedded(self, part: str) -> Iterator[Skipped]:
        """The files that were pasted into a part as objects, and are not read."""
        for name in self.related(part, "oleObject", "package"):
            yield Skipped(EMBEDDED, name)


def tag(element: Element) -> str:
    """An element's name without its namespace."""
    return _local(str(element.tag))


@lru_cache(1024)
def _local(name: str) -> str:
    return name.rpartition("}")[2]


def attribute(element: Element | None, name: str) -> str | None:
    """An attribute in any namespace."""
    found = () if element is None else element.items()
    return next((value for key, value in found if _local(key) == name), None)


def find(element: Element | None, *path: str) -> Element | None:
    """The first child of each name in turn."""
    for name in path:
        if element is None:
            break
        element = next(element.iterchildren(f"{{*}}{name}"), None)
    return element


def value(element: Element | None, *path: str) -> str | None:
    """The `val` of the element at a path, which is how Office writes most properties."""
    return attribute(find(element, *path), "val")


def alternative(element: Element) -> Element:
    """Of the forms in which `AlternateContent` holds one thing, the one to read."""
    forms = list(element) or [etree.Element("Fallback")]
    return next((form for form in forms if "".join(form.itertext()).strip()), forms[-1])
