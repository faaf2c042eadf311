"""The chunker that cuts at a pattern."""

from collections.abc import Iterator

from rlm_core import Count, Document, InputError, Offset, Span, TimeLimitError

from .windows import in_batches, windows

# Text is searched a block at a time. A match may reach this many bytes past its block.
_REACH = 1 << 16
_SECONDS_PER_BLOCK = 5


def regex(
    document: Document, /, *, pattern: str, size: Count = 1, overlap: Offset = 0
) -> Iterator[Span]:
    """A section starts at each match of `pattern`; `size` sections in each chunk."""
    return windows(document.whole, in_batches(_starts(document.whole, pattern)), size, overlap)


def _starts(whole: Span, pattern: str) -> Iterator[int]:
    import regex as engine  # noqa: PLC0415 - Unlike `re`, it has a time limit and frees the GIL.

    try:
        compiled = engine.compile(pattern, engine.MULTILINE)
    except (engine.error, ValueError, RecursionError) as error:
        raise InputError(f"`pattern` is not a valid regular expression: {error}.") from None
    resume, latest = whole.start, whole.start
    for block in whole.blocks():
        offset = max(resume, block.start)
        window = whole.cut(block.start - _REACH, block.end + _REACH)
        text, position = window.text, window.cut(window.start, offset).length
        seconds = _SECONDS_PER_BLOCK * (1 + (block.size >> 22))
        try:
            for found in compiled.finditer(text, position, concurrent=True, timeout=seconds):
                offset += len(text[position : found.start()].encode())
                position = found.start()
                if offset >= block.end:
                    break
                resume = offset + len(found[0].encode())
                if offset > latest:
                    yield (latest := offset)
        except TimeoutError:
            raise TimeLimitError(
                f"`pattern` took over {seconds} s near line {block.line:,}. Repeats inside repeats, "
                "as in (a+)+, are the usual cause: simplify it."
            ) from None
