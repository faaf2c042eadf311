import re

import pytest
from hypothesis import given, strategies as st
from support.texts import chunks_of

from rlm_core import TimeLimitError

TEXTS = st.lists(
    st.sampled_from(["a", "ü", "😀", " ", "\n", "\n\n", "\n \n", "# "]), max_size=40
).map("".join)


def units_of(text, strategy):
    if strategy == "chars":
        return list(text)
    if strategy == "lines":
        return text.splitlines(keepends=True)
    if strategy == "regex":
        return list(filter(None, re.split("(?=#)", text)))
    lead = len(text) - len(text.lstrip())
    ends = [
        0,
        *(m.end() for m in re.finditer(r"\n(?: *\n)+", text) if m.start() >= lead),
        len(text),
    ]
    return list(filter(None, (text[a:b] for a, b in zip(ends, ends[1:], strict=False))))  # noqa: RUF007


@pytest.mark.parametrize("strategy", ["lines", "chars", "paragraphs", "regex"])
@given(TEXTS, st.integers(1, 6), st.data())
def test_chunks_cover_the_source_exactly(ws, strategy, text, size, data):
    overlap = data.draw(st.integers(0, size - 1))
    options = {"pattern": "#"} if strategy == "regex" else {}
    chunks = chunks_of(ws, text, strategy, size, overlap=overlap, **options)
    units = units_of(text, strategy)
    starts = range(0, max(len(units) - overlap, 1), size - overlap) if units else []
    assert chunks == ["".join(units[start : start + size]) for start in starts]


@pytest.mark.parametrize(
    ("strategy", "options"),
    [("lines", {}), ("regex", {"pattern": r"^\d"}), ("regex", {"pattern": r"(?<=é\n)"})],
)
def test_chunks_run_on_across_blocks(ws, strategy, options):
    lines = [f"{n} {'é' * 40}\n" for n in range(30_000)]
    chunks = chunks_of(ws, "".join(lines), strategy, 7001, overlap=1, **options)
    assert chunks == ["".join(lines[n : n + 7001]) for n in range(0, 30_000, 7000)]


def test_text_without_any_break_is_all_there(ws):
    assert "".join(chunks_of(ws, "ü" * 100_000, "chars")) == "ü" * 100_000
    assert chunks_of(ws, "ü" * 100_000, "paragraphs") == ["ü" * 100_000]


def test_a_catastrophic_pattern_times_out(ws):
    with pytest.raises(TimeLimitError):
        chunks_of(ws, "a" * 80 + "!", "regex", pattern=r"^(a|aa)+\1$", timeout=0.1)


@pytest.mark.parametrize("size", [1, 201, 1000, 70_001])
def test_chunks_of_wide_characters_have_exactly_that_many(ws, size):
    text = ("aé中😀я" * (size * 2))[: size * 7 + size // 2]
    ws.load("t", text)
    count = ws.chunk("t", "chars", size)["chunk_count"]
    assert [ws.get_chunk("t", n) for n in range(count)] == [
        text[at : at + size] for at in range(0, len(text), size)
    ]
