"""The documents of a context that make up a table of events."""

import re

from ...text.corpus import Corpus, Document
from ..formats.content_types import TABULAR, TYPED, content_type
from ..formats.file_suffixes import suffix_of
from ..formats.log_formats import LEVEL_KEYS, MESSAGE_KEYS, STATUS_KEYS, TIME_KEYS
from ..formats.table_catalog import named_tables

_SAMPLE = 1 << 14
_TIME = rf'"(?i:{TIME_KEYS.replace(" ", "|")})" *: *(?:\{{|"?\d[-\d/.]{{7}}|"\w+,? +\d)'
_SIGN = rf'"(?:(?:{MESSAGE_KEYS}|{LEVEL_KEYS})" *: *"\D|{STATUS_KEYS}" *: *"?[1-5]\d\d\b)'


def choose_logs(corpus: Corpus, source: str | None) -> tuple[list[Document], list[Document]]:
    """If most of what `source` names, or of the context, is logs: all but its tables, and those."""
    found = named_tables([[document] for document in corpus.documents()], source)
    documents = [each for group in found for each in group if each.whole.size]
    if source and len(found) > 1:  # It could mean any of them.
        return [], []
    kinds = ["log" if _is_json_log(each) else content_type(each) for each in documents]
    sizes = [
        each.whole.size * (1 if kind == "log" else -1)
        for each, kind in zip(documents, kinds, strict=True)
    ]
    chosen: tuple[list[Document], list[Document]] = [], []
    for document, kind in zip(documents, kinds, strict=True) if sum(sizes) > 0 else ():
        chosen[kind in TABULAR].append(document)
    return chosen


def _is_json_log(document: Document) -> bool:
    """Whether JSON Lines have a time, and a message, a level or an HTTP status."""
    if document.entry.kind == TYPED or content_type(document) != "jsonl":
        return False
    text = document.whole.head(_SAMPLE).text
    if suffix_of(document.source) == ".log":
        return True
    # Records with a text of their own are data, in which that column must keep its name.
    has_text = '"text"' in text.partition("\n")[0]
    return bool(re.search(_TIME, text) and re.search(_SIGN, text) and not has_text)
