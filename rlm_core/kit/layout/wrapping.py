"""Whether one printed line carries on another, and how the two are joined."""

import re

from .fragments import BULLET, Fragment, unspaced

SOFT_HYPHEN = "\N{SOFT HYPHEN}"
SENTENCE_END = re.compile(r"[.:!?][\"')\u201d\u2019]*(?= |\Z)|[\u3002\uff01\uff1f]")
_HYPHENS = f"-\N{HYPHEN}{SOFT_HYPHEN}"


def join_wrapped(upper: str, lower: str) -> str:
    """Two lines as one. A soft hyphen stands for a hyphen that may or may not belong to its word."""
    end, start = upper[-1], lower[0]
    if end in _HYPHENS and upper[-2:-1].isalpha() and start.isalpha():
        return upper[:-1] + SOFT_HYPHEN + lower
    attached = end in f"{_HYPHENS}/\N{EN DASH}\N{EM DASH}" and upper[-2:-1].strip()
    in_url = end == "." and start.islower() and "://" in upper.rpartition(" ")[2]
    space = "" if attached or in_url or (unspaced(end) and unspaced(start)) else " "
    return upper + space + lower


def is_full(upper: Fragment, lower: Fragment, edge: float) -> bool:
    """Whether the first word of the lower line had no room before `edge` on the upper one."""
    word = 2 if unspaced(lower.text[0]) else len(lower.text.partition(" ")[0]) + 1
    width = (lower.right - lower.left) / len(lower.text)
    return upper.right + 1.2 * word * width + 0.5 * upper.size > edge


def mid_sentence(upper: str, lower: str) -> bool:
    """Whether the words themselves show that a sentence goes on from one line to the next."""
    start = lower[0]
    return start.isalpha() and not start.isupper() and not ends_sentence(upper)


def ends_sentence(text: str) -> bool:
    """Whether text ends in a full stop or the like."""
    return bool(SENTENCE_END.match(text.rstrip("\"')\u201d\u2019")[-1:]))


def starts_item(upper: str, lower: str) -> bool:
    """Whether the lower line opens a list item, with a bullet or a number."""
    first, space, _ = lower.partition(" ")
    if not (space and BULLET.fullmatch(first)):
        return False
    # A sentence may wrap just before a dash or a number in brackets.
    return not (upper[-1].islower() and first[0] in "(&\N{EN DASH}\N{EM DASH}")


def start_alike(upper: str, lower: str) -> bool:
    """Whether two lines open with the same word, as entries in a list or a log do."""
    if upper[0] != lower[0] and not (upper[0].isdigit() and lower[0].isdigit()):
        return False
    words = {re.sub(r"\d+", "0", line.partition(" ")[0]) for line in (upper, lower)}
    return len(words) == 1 and not lower[0].islower()


def same_size(upper: Fragment, lower: Fragment, tolerance: float = 0.08) -> bool:
    """Whether two lines are in type of one size."""
    return abs(upper.size - lower.size) <= tolerance * upper.size
