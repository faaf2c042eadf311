"""How much of a context is of each content type."""

from collections import Counter

from ...text.corpus import Corpus, Document
from .content_types import content_type, stated_type

_MOST_SNIFFED = 40


def main_type(corpus: Corpus) -> str:
    """The content type of most of the text."""
    sizes = type_sizes(corpus)
    return max(sizes, key=sizes.__getitem__, default="text")


def type_sizes(corpus: Corpus) -> Counter[str]:
    """The bytes of each type. Of files that names do not tell, some are read."""
    sizes: Counter[str] = Counter()
    unnamed = []
    for entry in corpus.entries:
        if kind := stated_type(entry):
            sizes[kind] += entry.end - entry.start
        else:
            unnamed.append(entry)
    unnamed.sort(key=lambda entry: entry.start - entry.end)
    step = len(unnamed) // _MOST_SNIFFED + 1
    for group in (unnamed[n : n + step] for n in range(0, len(unnamed), step)):
        sizes[content_type(Document(corpus, group[0]))] += sum(e.end - e.start for e in group)
    return sizes
