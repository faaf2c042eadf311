"""The ways in which logs write a time, as patterns that both `re` and PCRE2 take.

The groups are `y`, `m`, `d`, `j` (a day of the year), `H`, `M`, `S`, `f` (a fraction), `p` (AM or PM)
and `z` (a zone). `a`, `b` and `c` are the parts of a date whose order is open.
"""

import re
from collections.abc import Iterable

from .dates import MONTHS

_ACCENTED = str.maketrans({"a": r"(?:a|\xc3\xa4)", "e": r"(?:e|\xc3\xa9)", "u": r"(?:u|\xc3\xbb)"})
_STEMS = "|".join(sorted({name[:3].translate(_ACCENTED) for name in MONTHS.split()}))
_MONTH = rf"(?=[A-Za-z\x80-\xff]{{3}})(?P<m>(?i:{_STEMS})[A-Za-z\x80-\xff]{{0,7}})\.?"
_WEEKDAY = r"(?:(?=[MTWFS])(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?"
_YEAR, _DAY = r"(?P<y>(?:19|20)\d\d)", r"(?P<d>\d\d?)"
_MONTH_DAY = r"(?P<m>[01]\d)(?P<d>[0-3]\d)"
_FRACTION = r"(?:[.,:](?P<f>\d{1,9}))?"
_HOURS = r"[+-](?:0\d|1[0-4])"
ZONE_HOURS = {
    "PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "EST": -5, "EDT": -4, "WET": 0, "WEST": 1,
    "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11,
}  # fmt: skip
"""The abbreviations that stand for one offset. CST, IST and BST each stand for several."""
_ZONE = (
    rf"(?P<z> ?(?:UTC|GMT)?(?:{_HOURS}:?(?:00|30|45)|(?<! ){_HOURS})(?!\d|:\d)"
    rf"|(?:Z| Z(?!\S)| ?UTC| ?GMT| (?:{'|'.join(ZONE_HOURS)}))\b)?"
)
_HOUR = r"(?P<H>[01]?\d|2[0-3])"
_SECONDS = rf"{_HOUR}:(?P<M>[0-5]\d):(?P<S>[0-5]\d|60){_FRACTION}"
_CLOCK = (
    rf"{_HOUR}(?::|[.-](?=\d\d[.-]\d\d))(?P<M>[0-5]\d)"
    rf"(?:(?::|(?<!:\d\d)[.-])(?P<S>[0-5]\d|60){_FRACTION})?(?!\d)"
    rf"(?:(?: |\xe2\x80\xaf)?(?P<p>[APap])[Mm]\b)?{_ZONE}"
)
_PACKED = rf"(?P<H>[01]\d|2[0-3])(?P<M>[0-5]\d)(?P<S>[0-5]\d){_FRACTION}"
_THEN = r"(?:,? at |,?[ \t]+| - |[-T_:,;|]|\xc2\xa0|\] ?\[|\x22[ ,\t]\x22)"

DATES = (
    rf"{_YEAR}(?:[-/.]|\xe5\xb9\xb4)(?P<m>\d\d?)(?:[-/.]|\xe6\x9c\x88){_DAY}(?:\xe6\x97\xa5)?",
    rf"{_WEEKDAY}{_DAY}[-/ ]?{_MONTH}[-/ ]?{_YEAR}",
    rf"{_WEEKDAY}{_MONTH}(?: +|[-/]){_DAY}(?:,? |[-/]){_YEAR}",
    rf"{_YEAR}[-/ ]{_MONTH}(?: +|[-/]){_DAY}",
)
"""Dates that cannot be anything else, even with no time of day."""
_OPEN_ORDER = (
    r"(?=\d\d?(?:-\d\d?-|/\d\d?/|\.\d\d?\.))"
    r"(?P<a>\d\d?)(?P<by>[-/.])(?P<b>\d\d?)[-/.](?P<c>(?:19|20)?\d\d)"
)
# Where two begin at the same place, the earlier is taken.
FULL = (
    *(f"{date}{_THEN}{_CLOCK}" for date in (*DATES, _OPEN_ORDER)),
    rf"{_WEEKDAY}{_MONTH} +{_DAY} {_CLOCK}(?: [A-Z]{{3,5}})? {_YEAR}(?= |\]|$)",
    rf"{_WEEKDAY}{_MONTH}(?: +|-){_DAY},? +{_CLOCK}",
    rf"{_WEEKDAY}{_DAY}[-/ ]{_MONTH}(?:[-/ ](?P<y>\d\d))?[ :]{_CLOCK}",
    rf"(?P<m>[01]\d)[-./](?P<d>[0-3]\d)[ T]{_SECONDS}",
    rf"[IWEF]?{_MONTH_DAY} {_SECONDS}",
    rf"{_MONTH_DAY}/{_PACKED}",
    rf"{_YEAR}-(?P<j>[0-3]\d\d)T{_CLOCK}",
    rf"[IWEF]?{_YEAR}{_MONTH_DAY}[-T_ ]{_CLOCK}",
    rf"{_YEAR}{_MONTH_DAY}[-T_ ]{_HOUR}:(?P<M>[0-5]?\d):(?P<S>[0-5]?\d){_FRACTION}",
    rf"{_YEAR}{_MONTH_DAY}[-T_ .]?{_PACKED}{_ZONE}",
    rf"(?P<y>\d\d){_MONTH_DAY} {_PACKED}",
    rf"(?P<y>\d\d){_MONTH_DAY} +{_SECONDS}",
    r"@40000000(?P<tai>[0-9a-f]{8})(?P<tai_ns>[0-9a-f]{8})",
)
"""A date with a time of day."""
CLOCK = rf"(?=\d\d?:\d\d:\d\d){_CLOCK}"
"""A time of day alone."""
UNIX = (
    r"(?P<unix>1\d{9})(?P<f>\.\d{1,9}|(?:\d{3}){1,3})?(?:\.\d+)?"
    r'(?:, ?"nano[A-Za-z]*": ?(?P<ns>\d{1,9}))?'
)
"""Seconds since 1970, or thousandths of them and so on, from 2001 to 2033."""
SHORT_DATE = rf"(?!\d\d?\.\d\d?\.\d\d(?!\d)){_OPEN_ORDER}"
"""A date whose order is open, unless it looks like a version."""
ALL = (*FULL, UNIX, CLOCK, *DATES, SHORT_DATE)
APART = r"(?<![\w.+/-])(?<!\d:)"

_DIRECTIVES = {
    "Y": r"(?P<y>\d{4})",
    "y": r"(?P<y>\d\d)",
    "j": r"(?P<j>\d{3})",
    "f": r"(?P<f>\d{1,9})",
    "I": r"(?P<H>\d\d?)",
    "p": r"(?P<p>[APap])[Mm]",
    "z": _ZONE,
    **{letter: rf" ?(?P<{letter}>\d\d?)" for letter in "mdHMS"},
    **dict.fromkeys("bB", _MONTH),
    **dict.fromkeys("aA", r"[A-Za-z]+"),
}


def any_of(notations: Iterable[str]) -> str:
    """One pattern, without groups, that never matches part of a longer number or name."""
    listed = re.sub(r"\(\?P<\w+>", "(?:", "|".join(notations))
    return rf"{APART}(?:{listed})(?!\d|\.\d)"


def notation_of(time_format: str) -> str:
    """The pattern for a format of `strptime`. Raises ValueError for a directive that it lacks."""
    parts = re.split("%(.)", time_format)
    if unknown := set(parts[1::2]) - _DIRECTIVES.keys():
        raise ValueError(f"%{min(unknown)} is not among %{', %'.join(_DIRECTIVES)}")
    return "".join(_DIRECTIVES[part] if n % 2 else re.escape(part) for n, part in enumerate(parts))
