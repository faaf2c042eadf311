"""The `redact` transform."""

import heapq
from collections.abc import Iterator
from operator import attrgetter

from rlm_core import Corpus, Document, Lines, Seconds, Table

from ..byte_edits import Edit, apply_edits
from ..options import TIMEOUT
from ..patterns import Pattern
from ..record_batches import sections
from .assignments import Assignments
from .name_value_pairs import REACH
from .secret_formats import addresses, known_formats, url_passwords
from .secret_names import marker
from .table_cells import column_names, in_pipe_tables, in_table
from .vendor_tokens import vendor_tokens


def redact(
    corpus: Corpus,
    /,
    *,
    emails: bool = False,
    ips: bool = False,
    pattern: str | None = None,
    timeout: Seconds = TIMEOUT,
) -> Iterator[Lines]:
    """Replace keys, tokens and passwords with markers such as [REDACTED:aws-key].

    It finds private keys, tokens of a known shape, authorization headers, cookies, passwords in
    URLs and commands, and values under English names such as `password` or `api_key`. `emails`,
    `ips` and `pattern` hide more.

    It misses a secret that has neither a known shape nor a telling name, one in a sentence, an
    encoded one, a URL's password that reads as a port, the later words of an unquoted value in
    mid-line, a secret named by another cell of a wide table, and anything in a file's name. Redact
    before you filter, since a key is found by its BEGIN line.
    """
    blocks = _without_secrets(corpus, emails, ips)
    if not pattern:
        return blocks
    return Pattern(pattern, timeout=timeout).replaced(blocks, marker("pattern").decode())


def _without_secrets(corpus: Corpus, emails: bool, ips: bool) -> Iterator[Lines]:
    for section in sections(corpus):
        names = column_names(section.table) if section.table else []
        for document in section.documents:
            cells = (
                in_table(section.table_in(document), names)
                if section.table
                else in_pipe_tables(document)
            )
            edits = heapq.merge(
                _secrets_in(document, section.table, emails, ips), cells, key=attrgetter("start")
            )
            for block, numbers in apply_edits(document, edits):
                yield Lines(document, block.decode().split("\n"), numbers)


def _secrets_in(document: Document, table: Table | None, emails: bool, ips: bool) -> Iterator[Edit]:
    """Secrets in order. Of two with one start, a known shape comes first, and gives the label."""
    delimiter = table.delimiter if table else ""
    assignments = Assignments(document, delimiter)
    later: list[Edit] = []
    for block in document.whole.blocks():
        text = bytes(block.view)
        lower = text.lower()
        found = [*known_formats(block, text, lower, document.entry.end), *later]
        found += [*url_passwords(block, text, delimiter), *vendor_tokens(block, text)]
        found += [*assignments.within(block, lower), *addresses(block, text, emails, ips)]
        found.sort(key=attrgetter("start"))
        # A name in the next block may yet point to a value near the end of this one.
        later = [edit for edit in found if edit.start >= block.end - REACH]
        yield from found[: len(found) - len(later)]
    yield from later
