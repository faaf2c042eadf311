"""A map of a repository: the files and definitions that most other files refer to."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os.path import commonprefix

from ...cancellation import check_cancelled
from ...text.corpus import Corpus, Document
from ...text.tokens import count_tokens
from ...validation import Result
from .definitions import Definition, symbol_index
from .file_roles import file_roles
from .grammars import grammar_of

_MOST_BYTES, _MOST_FILES, _LARGEST_FILE = 32 << 20, 10_000, 1 << 20
_FEWEST_NAMES, _MOST_NAMES, _TOKENS_A_NAME, _TOKENS_OF_KEYS = 5, 100, 8, 20
# A reference from a test or from someone else's code says less of what matters here.
_MINOR_WEIGHT = 0.1
_STANDS_FOR_FOLDER = ("__init__", "index", "mod")
_DISTINCTIVE = re.compile(r"[A-Z]|[a-z\d]_[a-z\d]")


@dataclass(frozen=True)
class RepositoryMap:
    """Each file that was read, the most important first, with its definitions in the same order."""

    files: list[tuple[str, list[str]]]
    total: int
    under: str

    @classmethod
    def of(cls, corpus: Corpus) -> "RepositoryMap":
        """Rank a context's source files. Of a very large tree, only those nearest its root."""
        sources = [d for d in corpus.documents() if d.whole.size and grammar_of(d)]
        if not sources[1:]:
            return cls([], 0, "")
        roles = file_roles(corpus, sources, len(_common_folder(corpus.documents())))
        under = _common_folder(sources)
        return cls(_ranked(corpus, _chosen(sources, roles), roles, under), len(sources), under)

    def within(self, tokens: int) -> Result:
        """`map` for a reply, in about so many tokens; nothing if the context is no repository."""
        if not self.files:
            return {}
        found: Result = {"source_files": self.total, "read": len(self.files)}
        found |= {"under": self.under} if self.under else {}
        each = max(_FEWEST_NAMES, tokens // (len(self.files) * _TOKENS_A_NAME))
        shown, left = {}, tokens - _TOKENS_OF_KEYS - count_tokens(self.under)
        for path, names in self.files:
            listed = " ".join(names[:each])
            if (left := left - count_tokens(f'"{path}":"{listed}",')) < 0:
                break
            shown[path] = listed
        return {"map": found | {"files": shown}}


def _common_folder(documents: Iterable[Document]) -> str:
    prefix = commonprefix([document.source for document in documents])  # noqa: RUF071 - Cut back below.
    return prefix[: prefix.rfind("/") + 1]


def _chosen(sources: Sequence[Document], roles: dict[str, str]) -> list[Document]:
    chosen, left = list[Document](), _MOST_BYTES
    for document in sorted(sources, key=lambda d: (bool(roles[d.source]), d.source.count("/"))):
        if document.whole.size <= min(left, _LARGEST_FILE) and len(chosen) < _MOST_FILES:
            chosen.append(document)
            left -= document.whole.size
    return chosen


def _ranked(
    corpus: Corpus, documents: Sequence[Document], roles: dict[str, str], under: str
) -> list[tuple[str, list[str]]]:
    users: dict[str, set[int]] = defaultdict(set)
    definers: dict[str, set[int]] = defaultdict(set)
    defined: list[list[Definition]] = []
    for number, (found, names) in enumerate(symbol_index(corpus, [d.whole for d in documents])):
        check_cancelled()
        defined.append(_reachable(found.definitions) if found else [])
        for each in defined[-1]:
            definers[each.path[-1]].add(number)
        for name in names:
            users[name].add(number)
    minor = {number for number, document in enumerate(documents) if roles[document.source]}

    def weight(files: set[int]) -> float:
        return len(files) - (1 - _MINOR_WEIGHT) * len(files & minor)

    rows = []
    for document, own in zip(documents, defined, strict=True):
        check_cancelled()
        path, role = document.source.removeprefix(under), roles[document.source]
        references = _references(document.source, own, users, definers)
        scores = {name: weight(files) / 2 ** name.count(".") for name, files in references.items()}
        names = sorted(scores, key=lambda name: -scores[name])[:_MOST_NAMES]
        rank = bool(role), role != "test", -weight(set().union(*references.values())), -len(names)
        rows.append((rank, f"{path} ({role})" if role else path, names))
    return [(path, names) for _, path, names in sorted(rows)]


def _reachable(definitions: Sequence[Definition]) -> list[Definition]:
    """Those that another file could name: none inside a function, and no fields."""
    found, hidden = [], 0
    for each in definitions:
        if each.start >= hidden and each.kind not in ("impl", "module", "field"):
            found.append(each)
            hidden = each.end if each.kind in ("function", "method") else hidden
    return found


def _references(
    path: str,
    own: Sequence[Definition],
    users: dict[str, set[int]],
    definers: dict[str, set[int]],
) -> dict[str, set[int]]:
    """For each of a file's definitions, the other files that refer to it.

    A name alone is no evidence, since any `get` or `open` would count. The other file must not
    define it too, and must import this file. For a distinctive name, importing the folder will do;
    and if only this file defines it, no import is needed.
    """
    *_, folder, name = ["", *path.split("/")]
    stem = name.rpartition(".")[0] or name
    of_file, of_folder = (
        users["/" + re.split(r"\W+", word)[-1]]
        for word in (folder if stem in _STANDS_FOR_FOLDER else stem, folder)
    )
    references: dict[str, set[int]] = {}
    for each in own:
        *owners, name = each.path[-2:]
        files = users[name]
        if not _DISTINCTIVE.search(name):
            files = files & of_file
        elif len(definers[name]) > 1:
            files = files & of_file | files & of_folder
        if owners:
            files = files & users[owners[0]]
        references[".".join([*owners, name])] = files - definers[name]
    return references
