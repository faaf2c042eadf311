"""The `symbol` filter. A search of the bytes finds the files with a name, and only those are parsed."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from stringzilla import Str

from rlm_core import (
    Corpus,
    Definition,
    InputError,
    Parsed,
    Span,
    Symbols,
    check_cancelled,
    content_type,
    listed,
    parse_code,
    piece_at,
)

_NAME = re.compile(r"[\w$][\w$-]*[?!]?")
_SEPARATOR = re.compile(r"\.#?|::|#|->|\\")
_MOST_NAMED = 3


def symbol(corpus: Corpus, query: str, /) -> Symbols:
    """Find the definitions of a name or `Class.method`, then its uses outside comments and strings."""
    path = _SEPARATOR.split(query.strip().removesuffix("()"))
    if not all(map(_NAME.fullmatch, path)):
        raise InputError("The filter 'symbol' takes one name, such as `parse` or `Parser.parse`.")
    *owners, name = path
    places, others = _places(corpus, name)
    defined, used, unparsed = list[Definition](), list[int](), dict[str, None]()
    for (piece, offsets), found in zip(places.items(), parse_code(places), strict=True):
        check_cancelled()
        if found is None:
            unparsed[piece.document.source] = None
            used += offsets
            continue
        own = _named(found, name)
        defined += [each for each in own if _belongs(piece, each, owners)]
        named = {each.at for each in own}
        used += [at for at in offsets if at not in named and found.is_code(at)]
    notes = list(_notes(list(unparsed), others))
    if owners and not defined:
        used = [at for at in used if _follows(corpus, at, owners[-1])]
        notes.append(f"No definition of `{name}` is in `{owners[-1]}`. Try `{name}` alone.")
    # A prototype stands for the definition only where the context lacks that.
    real = [each.at for each in defined if each.kind != "prototype"]
    declared = [each.at for each in defined if each.kind == "prototype"]
    return _by_line(corpus, sorted(real or declared), sorted(used + declared), " ".join(notes))


def _places(corpus: Corpus, name: str) -> tuple[dict[Span, list[int]], list[str]]:
    """Where the name is a whole word in code, by the piece to parse; and the other files with it."""
    places, others = defaultdict[Span, list[int]](list), []
    word, text, piece = name.encode(), Str(memoryview(corpus.data)), Span(corpus, 0, 0)
    alone = re.compile(rb"(?<![\w\x80-\xff])%b(?![\w\x80-\xff])" % re.escape(word))
    for _, start, end in corpus.runs():
        at = start - 1
        while (at := text.find(word, at + 1, end)) >= 0:
            if not alone.match(corpus.data, at):
                continue
            if at >= piece.end:
                check_cancelled()
                if content_type(document := corpus.document_at(at)) != "code":
                    others.append(document.source)
                    at = document.entry.end - 1
                    continue
                piece = piece_at(document, at)
            places[piece].append(at)
    return places, others


def _named(found: Parsed, name: str) -> list[Definition]:
    names = name, f"#{name}", name.removeprefix("$")
    return [each for each in found.definitions if each.path[-1] in names and each.kind != "impl"]


def _belongs(piece: Span, definition: Definition, owners: Sequence[str]) -> bool:
    """Whether the owners are the definitions around it and, before those, its file or folders."""
    inner = [part for name in definition.path[:-1] for part in _SEPARATOR.split(name)]
    *folders, file = piece.document.source.split("/")
    modules = [*folders, file.partition(".")[0]], folders
    return not owners or any([*module, *inner][-len(owners) :] == owners for module in modules)


def _follows(corpus: Corpus, offset: int, owner: str) -> bool:
    before = corpus.data[max(offset - 4 * len(owner) - 3, 0) : offset].decode(errors="ignore")
    return bool(re.search(rf"(?<!\w){re.escape(owner)}(?:{_SEPARATOR.pattern})\Z", before))


def _notes(unparsed: Sequence[str], others: Sequence[str]) -> Iterator[str]:
    if unparsed:
        yield f"Could not parse {listed(unparsed, _MOST_NAMED)}, so there every whole word counts as a use."
    if others:
        yield f"Left out as not code: {listed(others, _MOST_NAMED)}."


def _by_line(corpus: Corpus, defined: Sequence[int], used: Sequence[int], note: str) -> Symbols:
    """One match for each line. Its score is 1 for a definition, and 0 for a use."""
    lines: dict[int, tuple[float, int]] = {}
    for score, offsets in ((1.0, defined), (0.0, used)):
        for offset in offsets:
            lines.setdefault(corpus.index.line_end(offset), (score, offset))
    ranked = list(lines.values())

    def best(count: int) -> list[tuple[float, Span]]:
        return [(score, corpus.line_at(offset)) for score, offset in ranked[:count]]

    return Symbols(len(ranked), best, lambda line: lines[line.end][1], note=note)
