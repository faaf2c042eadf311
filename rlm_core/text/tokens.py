"""Token counts without a tokenizer, and cutting text to fit them."""

from collections.abc import Iterable, Iterator

from stringzilla import Str, bytesum, translate

from .corpus import Span

_CLASSES = [
    (b"a", range(0x61, 0x7B)),
    (b"A", range(0x41, 0x5B)),
    (b"0", range(0x30, 0x3A)),
    (b" ", [0x20]),
    (b"\n", [0x0A]),
    (b"+", range(0x80, 0xC0)),
    (b"2", range(0xC0, 0xE0)),
    (b"3", range(0xE0, 0xF0)),
    (b"4", range(0xF0, 0x100)),
]
_CLASS_OF = b"".join(
    next((name for name, members in _CLASSES if byte in members), b".") for byte in range(256)
)
# Hundredths of a token for each class of character, and for the pairs at which tokenizers start a new
# token. Digits cost one each, as in the Gemma, Qwen and SmolLM families; a log has twice a book's.
_ALONE = {"a": 11, "A": 60, "0": 108, ".": 80, "\n": 100, " ": 2, "2": 60, "3": 100, "4": 250}
_PAIRS = {b" a": 60, b".a": 50, b"aA": 150, b" 0": 100}
_WEIGHT_OF = bytes(_ALONE.get(chr(name), 0) for name in _CLASS_OF)
_SAMPLE, _SAMPLES = 4096, 64
_BREAKS = (b"\n\n", b"\n", b". ", "。".encode(), b" ")


def count_tokens(text: str | bytes | memoryview) -> int:
    """An estimate of the tokens in a text."""
    data = text.encode() if isinstance(text, str) else bytes(text)
    hundredths = int(bytesum(translate(data, _WEIGHT_OF)))
    count = Str(translate(data, _CLASS_OF)).count
    for pair, weight in _PAIRS.items():
        hundredths += weight * count(pair)
    return -(-hundredths // 100)


def sample_tokens(span: Span) -> int:
    """As `count_tokens`, in constant time: a large span is judged by samples spread over it."""
    if span.size <= _SAMPLE * _SAMPLES:
        return count_tokens(span.view)
    step = span.size // _SAMPLES
    sample = b"".join(span.view[n * step : n * step + _SAMPLE] for n in range(_SAMPLES))
    return count_tokens(sample) * span.size // len(sample)


def cut_before(span: Span, size: int) -> Span:
    """The start of `span`, up to the best break within `size` bytes; at least one character."""
    if span.size <= size:
        return span
    for mark in _BREAKS:
        found = span.corpus.data.rfind(mark, span.start + size // 2, span.start + size)
        if found >= 0:
            return span.cut(span.start, found + len(mark))
    return next(head for n in range(size, size + 5) if (head := span.head(n)).size)


def fit(span: Span, tokens: int) -> Iterator[Span]:
    """Pieces of at most `tokens` tokens that end at paragraphs, lines, sentences or words."""
    size = tokens * 4
    while span.size:
        piece = cut_before(span, size)
        while (found := count_tokens(piece.view)) > tokens and piece.length > 1:
            piece = cut_before(span, min(piece.size * tokens // found, piece.size - 1))
        yield piece
        size = max(piece.size * tokens * 49 // (max(found, 1) * 50), 4)
        span = Span(span.corpus, piece.end, span.end)


def pack(spans: Iterable[Span], tokens: int) -> Iterator[list[Span]]:
    """The spans in groups of at most `tokens` tokens, counting the labels of their sources."""
    group: list[Span] = []
    used = 0
    for span in (part for whole in spans for part in whole.parts()):
        label = count_tokens(span.document.source) + 16
        for piece in fit(span, max(tokens - label, tokens // 2, 1)):
            needed = count_tokens(piece.view) + label
            if group and used + needed > tokens:
                yield group
                group, used = [], 0
            group.append(piece)
            used += needed
    if group:
        yield group
