"""Numbers as people write them."""

import re
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

_UNIT = (
    r"[A-Z]{0,2}\$|[¢-¥\u20a0-\u20c0฿￥元円%]|kr|zł|Kč"
    r"|USD|EUR|GBP|JPY|CHF|CAD|AUD|CNY|INR|SEK|NOK|DKK|PLN|BRL"
)
_WRITTEN = re.compile(
    rf"([-+(]?)(?:({_UNIT}) ?)?([-(]?)([0-9.,][0-9.,' ]*?)([eE][-+]?[0-9]{{1,4}})?(?: ?({_UNIT}))?([-)]?)"
)
_SIGNS = {"": "", "+": "", "-": "-", "()": "-"}
_PLAIN = str.maketrans("\u2212\u2019\u00a0\u202f\u2009", "-'   ")
_GROUPS = r"[1-9]\d{0,2}(?:[G' ]\d{3})+|[1-9]\d?(?:G\d\d)+G\d{3}"  # The second is India's.
_NOTATIONS = {
    mark: re.compile(rf"(?=.*\d)(\d*|{_GROUPS.replace('G', group)})(?:[{mark}](\d+))?")
    for mark, group in ((".", ","), (",", r"\."))
}
_LONGEST = 60
DIGITS_TO_ONES = bytes.maketrans(b"0123456789", b"1" * 10)
"""A table for `bytes.translate` that gives a text's shape. Numbers of one shape are read alike."""
_IN_A_TEXT = re.compile(
    r"(?:(?<![\w-])[-\u2212][$€£]?)?(?:[0-9](?>[.,'\xa0\u202f]?[0-9])*+|(?<![\w.])\.[0-9]+)"
    r"(?:[eE][-+]?[0-9]{1,4}\b)?"
)


class WrittenNumber(NamedTuple):
    """What a text means under each decimal mark that suits it, and its currency or percent sign."""

    meanings: dict[str, Decimal]
    unit: str = ""


def read_number(text: str) -> WrittenNumber | None:
    """The number that a text is, with any grouping, currency or brackets for a negative one."""
    if text.isascii() and text.isdecimal():
        return WrittenNumber(dict.fromkeys(_NOTATIONS, Decimal(text)))
    plain = text if text.isascii() else text.translate(_PLAIN)
    if len(text) > _LONGEST or not (found := _WRITTEN.fullmatch(plain)):
        return None
    before, prefix, inside, digits, exponent, suffix, after = found.groups("")
    if (sign := _SIGNS.get(before + inside + after)) is None or (prefix and suffix):
        return None
    meanings = {}
    for mark, notation in _NOTATIONS.items():
        if parts := notation.fullmatch(digits):
            whole, fraction = re.sub(r"\D", "", parts[1]), f".{parts[2]}" if parts[2] else ""
            meanings[mark] = Decimal(f"{sign}{whole}{fraction}{exponent}")
    return WrittenNumber(meanings, prefix or suffix) if meanings else None


def first_number(text: str) -> WrittenNumber | None:
    """The number that a text is, or else the first in it. Of `1.2.3` or `4,5,6`, that is the start."""
    if whole := read_number(text):
        return whole
    run = found[0] if (found := _IN_A_TEXT.search(text)) else ""
    ends = [len(run), *(mark.start() for mark in re.finditer(r"[^\w+-]", run[:_LONGEST]))]
    return next(filter(None, (read_number(run[:end]) for end in sorted(ends, reverse=True))), None)


@lru_cache(1 << 12)
def sign_and_exponent(shape: bytes, mark: str) -> tuple[int, int] | None:
    """What turns the digits of a number of this shape into its value. None if nothing does."""
    found = read_number(shape.decode(errors="replace").strip())
    if not found or mark not in found.meanings or re.search(rb"[\d.][eE][-+\d]", shape):
        return None
    negative, _, exponent = found.meanings[mark].as_tuple()
    return -1 if negative else 1, int(exponent)
