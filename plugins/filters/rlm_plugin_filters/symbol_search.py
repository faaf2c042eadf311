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
    counted,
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
    places = _places(corpus, name)
    defined, used, unparsed = list[Definition](), list[int](), dict[str, None]()
    for (piece, offsets), found in zip(places.items(), parse_code(places), strict=True):
        check_cancelled()
        if found is None:
            unparsed[piece.document.source] = None
            used += offsets
            continue
        own = _named(found, name)
        defined += [each for each in own if _belongs(piece, each, owners)]
        others = {each.at for each in own}
        used += [at for at in offsets if at not in others and found.is_code(at)]
    notes = [_unparsed_note(list(unparsed))] if unparsed else []
    if owners and not defined:
        used = [at for at in used if _follows(corpus, at, owners[-1])]
        notes.append(f"No definition of `{name}` is in `{owners[-1]}`. Try `{name}` alone.")
    # A prototype stands for the definition only where the context lacks that.
    real = [each.at for each in defined if each.kind != "prototype"]
    declared = [each.at for each in defined if each.kind == "prototype"]
    return _by_line(corpus, sorted(real or declared), sorted(used + declared), " ".join(notes))


def _places(corpus: Corpus, name: str) -> dict[Span, list[int]]:
    """Where the name stands as a whole word in source code, by the piece to parse."""
    places: dict[Span, list[int]] = defaultdict(list)
    piece, is_code = Span(corpus, 0, 0), False
    for offset in _whole_words(corpus, name):
        if offset >= piece.end:
            check_cancelled()
            document = corpus.document_at(offset)
            is_code = content_type(document) == "code"
            piece = piece_at(document, offset) if is_code else document.whole
        if is_code:
            places[piece].append(offset)
    return places


def _whole_words(corpus: Corpus, name: str) -> Iterator[int]:
    word, data = name.encode(), corpus.data
    alone = re.compile(rb"(?<![\w\x80-\xff])%b(?![\w\x80-\xff])" % re.escape(word))
    for block in (block for run in corpus.runs() for block in run.blocks()):
        text, at = Str(block.view), -1
        while (at := text.find(word, at + 1)) >= 0:
            if alone.match(data, block.start + at):
                yield block.start + at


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


def _unparsed_note(sources: Sequence[str]) -> str:
    named = ", ".join(sources[:_MOST_NAMED]) + ", …" * bool(sources[_MOST_NAMED:])
    return (
        f"{counted(len(sources), 'file')} could not be parsed ({named}), so there every "
        "whole word counts as a use, even in a definition, comment or string."
    )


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
