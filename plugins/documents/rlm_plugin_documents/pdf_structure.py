"""What shows only across a PDF's pages: headings, and sentences that run over the end of a page."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from itertools import pairwise

from rlm_core import Block, finish_sentence, runs_on

_MARGIN_BLOCKS = 3
_LONGEST_HEADING = 150
_NUMBER = re.compile(r"\d+")
_Place = tuple[int, int]


def running_heads(pages: list[list[Block]]) -> set[_Place]:
    """The page and position of each header, footer and page number: what recurs at a page's ends."""
    places: defaultdict[tuple[bool, int, str], list[_Place]] = defaultdict(list)
    for index, blocks in enumerate(pages):
        positions = range(len(blocks))
        for at in {*positions[:_MARGIN_BLOCKS], *positions[-_MARGIN_BLOCKS:]}:
            if len(text := blocks[at].text) < _LONGEST_HEADING:
                # A title is larger than its copies in the header, and chapters differ by number.
                text = text if blocks[at].bold else _NUMBER.sub("0", text)
                places[at < len(blocks) / 2, round(blocks[at].size), text].append((index, at))
    return {
        place
        for (_, _, text), found in places.items()
        if text == "0" or (found[1:] and _on_nearby_pages(found, len(pages)))
        for place in found
    }


def _on_nearby_pages(places: list[_Place], pages: int) -> bool:
    indexes = sorted({index for index, _ in places})
    nearby = sum(later - index <= 2 for index, later in pairwise(indexes))
    return nearby >= max(1 + (pages > 3), len(indexes) // 2)


def heading_levels(
    pages: list[list[Block]], outline: list[tuple[int, int, str]], running: set[_Place]
) -> dict[_Place, int]:
    """The level of each heading: from the outline, and below those from the size and weight of type."""
    levels = dict(_in_outline(pages, outline))
    styles: Counter[tuple[int, bool]] = Counter()
    for blocks in pages:
        for text, size, bold, _, _ in blocks:
            styles[round(size), bold] += len(text)
    body = max(styles, key=styles.__getitem__, default=(0, False))
    prominent = {
        (index, at): style
        for index, blocks in enumerate(pages)
        for at, block in enumerate(blocks)
        if not block.is_row
        and (style := (round(block.size), block.bold)) > body
        and (style[0] > 1.12 * body[0] or (block.bold and not body[1]))
        and (index, at) not in running
        and _may_be_heading(block.text)
    }
    known = {prominent[place]: level for place, level in levels.items() if place in prominent}
    level = 0
    spread = Counter(
        style for _, style in {(index, style) for (index, _), style in prominent.items()}
    )
    for style in sorted(spread, reverse=True):
        known.setdefault(style, level + 1)
        # The many sizes of a title page must not use up the six levels that there are.
        if spread[style] > 1 or len(spread) <= 4:
            level = max(level, known[style])
    return {place: known[style] for place, style in prominent.items()} | levels


def _may_be_heading(text: str) -> bool:
    return (
        len(text) <= _LONGEST_HEADING
        and not text.endswith((",", ";"))
        and ". . ." not in text
        and bool(re.search(r"[^\W\d_]{2}", text))
    )


def _in_outline(
    pages: list[list[Block]], outline: list[tuple[int, int, str]]
) -> Iterator[tuple[_Place, int]]:
    """Where the outline's titles are printed, perhaps after a number that the outline lacks."""
    printed: dict[int, list[str]] = {}
    for index, level, title in outline:
        if index >= len(pages) or not (wanted := _letters(title)):
            continue
        if index not in printed:
            printed[index] = [
                _letters(block.text) if len(block.text) < 2 * _LONGEST_HEADING else ""
                for block in pages[index]
            ]
        matches = [
            (pages[index][at].size, -len(text), -at)
            for at, text in enumerate(printed[index])
            if (text.endswith(wanted) and len(text) <= len(wanted) + 10)
            or (text[3:] and wanted.endswith(text) and len(wanted) <= len(text) + 10)
        ]
        if matches:
            at = -max(matches)[2]
            printed[index][at] = ""
            yield (index, at), level


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text).casefold()


def join_over_page_ends(
    pages: list[list[Block]], running: set[_Place], headings: Container[_Place]
) -> None:
    """Move the rest of a sentence to the page on which it starts."""
    for index in range(1, len(pages)):
        before, after = pages[index - 1], pages[index]
        first = next((at for at in range(len(after)) if (index, at) not in running), None)
        if first is None or (index, first) in headings:
            continue
        # Footnotes, in smaller type, may follow the last paragraph.
        ends = (
            at
            for at in reversed(range(len(before)))
            if (index - 1, at) not in running and before[at].size > 0.95 * after[first].size
        )
        last = next(ends, None)
        if last is None or (index - 1, last) in headings or not before[last].text:
            continue
        if runs_on(before[last], after[first]):
            before[last], after[first] = finish_sentence(before[last], after[first])
