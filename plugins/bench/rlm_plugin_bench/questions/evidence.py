"""Whether a question's gold evidence lay in what was shown."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from rlm_core import Corpus, fold

_WORDS_IN_A_RUN, _ENOUGH = 3, 0.8


def text_read(corpus: Corpus, calls: Iterable[dict[str, Any]]) -> str:
    """The text that a job's answered calls read, in its own order and with no part twice."""
    answered = (call for call in calls if call["outcome"] in ("ok", "cached"))
    parts, reached = [], 0
    for start, end in sorted(tuple(read) for call in answered for read in call.get("read", ())):
        if end > reached:
            parts.append(corpus.whole.cut(max(start, reached), end).text)
            reached = end
    return "\n".join(parts)


def all_shown(evidence: Sequence[str], shown: str) -> bool | None:
    """Whether most runs of words of each text were shown. None if there is no gold evidence."""
    unspaced = "".join(_words(shown))  # PDF extractors differ in where they put spaces.
    return all(_share(text, unspaced) >= _ENOUGH for text in evidence) if evidence else None


def _share(text: str, shown: str) -> float:
    words = _words(text)
    starts = range(max(1, len(words) - _WORDS_IN_A_RUN + 1))
    return sum("".join(words[n : n + _WORDS_IN_A_RUN]) in shown for n in starts) / len(starts)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", fold(text))
