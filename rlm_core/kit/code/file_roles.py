"""Telling a project's own source files from its tests and from vendored and generated code."""

import re
from collections.abc import Callable, Iterator, Sequence

from ...cancellation import check_cancelled
from ...text.corpus import Corpus, Document
from ...text.globs import glob_matcher

_HEAD, _BANNER, _LONGEST_USUAL_LINE = 4096, 1000, 250
_GENERATED = re.compile(
    r"(?im)@generated|\bgenerated\b.{0,120}\n?.{0,80}\bdo not (?:edit|modify)"
    r"|(?:^\W{1,8}|this (?:file|code) (?:is|was|has been) )(?:auto\w*?\W?)?generated (?:by|from|with)\b"
)
_ATTRIBUTE = re.compile(r"\s([-!]?)linguist-(generated|vendored)(=false)?")
_LICENCE = re.compile(r"(?i)(?:licen[cs]e|copying)(?:\.\w+)?")
_VENDORED = re.compile(
    r"(?i)(?:^|/)(?:_?vendor(?:ed)?|third[_-]?party|node_modules|site-packages)/"
)
_TEST = re.compile(
    r"(?:^|[/_.-])(?:tests?|specs?(?=/)|(?<=[_.])spec|conftest)[/_.-]|[a-z]Tests?[./]"
)


def file_roles(corpus: Corpus, sources: Sequence[Document], root: int) -> dict[str, str]:
    """For each source: vendored, generated, test, or an empty string. Paths start at `root`.

    What `.gitattributes` states comes first, then the file's own text, then its place in the tree.
    """
    rules, foreign = list(_attributes(corpus)), _licensed_apart(corpus, root)
    roles = {}
    for document in sources:
        check_cancelled()
        source, path = document.source, document.source[root:]
        signs = {
            "vendored": source.startswith(foreign) or bool(_VENDORED.search(path)),
            "generated": _is_generated(document),
            "test": bool(_TEST.search(path)),
        }
        for folder, matches, role, is_set in rules:
            if source.startswith(folder) and matches(source[len(folder) :]):
                signs[role] = is_set
        roles[source] = next((role for role, found in signs.items() if found), "")
    return roles


def _is_generated(document: Document) -> bool:
    """Whether it opens with a generator's banner, or is minified."""
    head = document.whole.head(_HEAD).text
    if len(head) > (head.count("\n") + 2) * _LONGEST_USUAL_LINE:
        return True
    return "generated" in head[:_BANNER].lower() and bool(_GENERATED.search(head, 0, _BANNER))


def _attributes(corpus: Corpus) -> Iterator[tuple[str, Callable[[str], bool], str, bool]]:
    """Linguist's attributes, those that override others last: folder, pattern, role and value."""
    files = [entry for entry in corpus.entries if f"/{entry.source}".endswith("/.gitattributes")]
    for entry in sorted(files, key=lambda entry: len(entry.source)):
        for line in Document(corpus, entry).text.splitlines():
            for unset, role, false in _ATTRIBUTE.findall("" if line.startswith("#") else line):
                folder = entry.source.removesuffix(".gitattributes")
                yield folder, glob_matcher(line.split()[:1]), role, not (unset or false)


def _licensed_apart(corpus: Corpus, root: int) -> tuple[str, ...]:
    """The folders whose licence is not the project's own."""
    licences = {}
    for entry in corpus.entries:
        if _LICENCE.fullmatch(name := entry.source.rpartition("/")[2]):
            text = Document(corpus, entry).whole.head(_BANNER).text
            licences[entry.source.removesuffix(name)] = re.findall(r"[^\W\d]+", text)[:60]
    own = [words for folder, words in licences.items() if len(folder) == root]
    return tuple(folder for folder, words in licences.items() if own and words not in own)
