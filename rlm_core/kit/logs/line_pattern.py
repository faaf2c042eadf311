"""One regular expression that says what any line of a log is, and has its time and its level."""

import re
from collections.abc import Mapping, Sequence

from ..formats.log_formats import (
    BUILT_IN,
    CONTAINER,
    ENVELOPE,
    LEVEL_KEYS,
    LEVEL_WORDS,
    NESTED,
    STATUS_KEYS,
    LogFormat,
)
from ..formats.time_notations import APART, CLOCK, DATES, FULL, SHORT_DATE, UNIX, any_of

# The kinds of line. From `FORMATTED` on, a kind is a place among the formats.
PLAIN, BLANK, INDENTED, FRAME, TRACEBACK, EXCEPTION, LEVELLED = range(7)
MAYBE_STAMPED, LIKELY_STAMPED, STAMPED, FORMATTED = range(7, 11)

REPLACEMENT = b"${3:+%d,,,$3\n $2\n$1\n:${*MARK},$5,${w},${l}\n${d} ${t}\n$4\n}" % STAMPED
"""What each line becomes: its kind and level, its time, and all that comes before its message."""

_FAILURES = (
    "error|fatal|panic|exception|traceback|fail(?:s|ed|ure)?|denied|refused|timeout|timed out|unable|"
    "cannot|unreachable|unavailable|crash(?:ed)?|segfault|killed|abort(?:ed)?|corrupt(?:ed)?"
)
_ANY_CASE = f"(?i:(?=[a-z]{{3}})(?:{'|'.join(LEVEL_WORDS)}))"
_CAPITALS = "|".join(LEVEL_WORDS).upper()
# This spares most places in a line the trial of every notation.
_AHEAD = r"(?<![\w.+/-])(?=[\d@]|[IWEF]\d|[A-Za-z\x80-\xff]{3,10}+[.,]?[-/ ]++(?:\w{3,9}+ +)?\d)"
_ISO = r"20\d\d-\d\d-\d\d[ T](?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?>[.,]\d{1,9}+)?+Z?+"
_SCANNED = {"time": "time", "day": "day", "level": "level", "status": "level"}
_CLASS = r"\[\^?\]?(?:\\.|[^\]\\])*\]"


def line_pattern(formats: Sequence[LogFormat]) -> bytes:
    """For PCRE2. It matches each whole line, and marks it with its kind.

    The formats are those of plugins, then JSON and logfmt, then the others that are built in.
    """
    own = [
        f"{within_line(with_groups(each.pattern))}(*:{FORMATTED + n})"
        for n, each in enumerate(formats)
    ]
    # The commonest lines, a date and then a level, are spared the trial of the built-in formats.
    added = len(formats) - len(BUILT_IN) - 2
    usual = rf"\[?\d[-\d/]{{9}}[ T][-+\d:.,Z]++]? ++\[?(?:{_CAPITALS})\b"
    own[added:] = [f"(?!{usual})(?:{'|'.join(own[added:])})"]
    box = f"(?=(?<box>[a-z[])){within_line(with_groups(CONTAINER))}"
    wrapped = rf"{ENVELOPE}(?=[{{]|[\w.]++=|[IWEF]\d{{4}} |\S++ \S++ \S++ \[)"
    continued = rf"{with_groups(ENVELOPE, {})}(?:\t|  +at \S|Caused by: )(?<level>)(*:{INDENTED})"
    kinds = [f"(?:{wrapped})?(?:{'|'.join(own)})", within_line(continued), *_other_lines()]
    # Most of them need no other trial either, and their groups are quicker to find by number.
    commonest = (
        "(*FAIL)" * bool(added)
        + rf"(\[?({_ISO})(?!(?<=Z)(?: \S++){{3}} \[)]? \[?({_CAPITALS})(?=[] :])]?[ \t:|]*+)"
    )
    pattern = (
        rf"(*LF)(?mJ)^(?:{commonest}|(?=(?<head>(?:{box})?(?:{'|'.join(kinds)})))"
        rf"(?(<level>)|(?:{within_line(_level_in_words())}|)))[^\n]*+\n"
        rf"(?(DEFINE){within_line(NESTED)}(?<full>{any_of(FULL)})(?<day>))"
    )
    # A replacement looks its groups up by name for each line, and short names halve that cost.
    return re.sub(r"(\(\?\(?P?<)(?=(?:level|time|day|word)>)(\w)\w+", r"\1\2", pattern).encode()


def _other_lines() -> list[str]:
    """The lines that are in no format, in the order in which they are tried."""
    # What may stand before a stamp that opens its line: levels, brackets and ids, but no prose.
    item = (
        rf"\[[^\]]{{0,80}}\] *+|(?:[A-Z]{{1,8}}[:,]?|{_ANY_CASE}:?|[-|]|(?=[^\s\d]*+\d)\S++)[ \t]++"
    )
    first = rf"(?<level><\d{{1,3}}>)|(?=\[?(?<level>{_ANY_CASE})[]:\s])|#\W?(?:[\w-]+: )?"
    opening, prefix = r' ?[\[("<]?', rf"(?:{first}| (?=[A-Z]))?(?:{item}){{0,6}}?"
    level = rf"(?(<level>)|(?:[\[<]?(?<level>{_ANY_CASE}|[DIWEF](?=[\]>]| [\[|]))\d?(?![\w.=/-])[\]>]?)?)"
    after = rf'[\])">]?[- \t:|,]*+{level}[ \t:|]*+'
    anywhere, full, short = r"(?=\D{0,200}+\d).{0,200}?", f"{_AHEAD}(?&full)", any_of([CLOCK, UNIX])

    def stamp(before: str, notations: str) -> str:
        return f"{before}(?<time>{notations}){after}"

    frame = r"\s++(?:at \S|\.\.\. \d+ )"
    indented = (
        r"\s{2}|\t|Caused by: |During handling of |The above exception |Stack trace:|#\d+ |[\])}]"
    )
    kinds = [
        (BLANK, r"(?=\s*+$)(?<level>)"),
        (STAMPED, stamp(prefix + opening, full)),
        (LIKELY_STAMPED, stamp(rf"(?:#\W?)?{opening}", short.removeprefix(APART))),
        (LEVELLED, rf" {{0,2}}\[?(?<level>{_CAPITALS})\b(?!{anywhere}(?:{full}|{short}))\]?[ :]*+"),
        (MAYBE_STAMPED, stamp(rf"\s++{opening}", full)),
        (FRAME, f"(?={frame})(?<level>)"),
        (INDENTED, f"(?={indented})(?<level>)"),
        (TRACEBACK, r"(?=Traceback \(most)"),
        (EXCEPTION, r"(?=[\w.$]*(?:Error|Exception)(?::|$))"),
        (LIKELY_STAMPED, stamp(anywhere + _AHEAD, f"(?&full)|{any_of([CLOCK])}")),
        (MAYBE_STAMPED, stamp(opening, any_of([*DATES, SHORT_DATE]))),
        (MAYBE_STAMPED, stamp(anywhere + _AHEAD, any_of([UNIX, *DATES]))),
        (INDENTED, r"(?= )"),
        (PLAIN, ""),
    ]
    return [f"{within_line(pattern)}(*:{kind})" for kind, pattern in kinds]


def _level_in_words() -> str:
    """A level that stands out in a line, or its HTTP status; else a word that tells of a failure."""
    stated = (
        rf"(?:(?<![/\w-])|(?=[A-Z]++\]))(?:(?=[A-Z]{{3}})(?<level>{_CAPITALS})(?![\w/-]|\.\w|=)"
        rf'|(?=[\w.]++ ?[]>:|="\\])(?:(?<=[\[<:|(]|[\]:|-] )(?<level>{_ANY_CASE})(?= *+[\]>:|])'
        rf'|(?:{LEVEL_KEYS})\\?"? ?[=:] ?\\?"?(?<level>{_ANY_CASE})\b'
        rf'|{STATUS_KEYS}"?[=:] ?"?(?<level>[1-5]\d\d)\b)|HTTP/[\d.]++" (?<level>[1-5]\d\d)\b)'
    )
    # Not in a path or a name, and not as a key whose value says that nothing failed.
    harmless = (
        r'[\w/-]|\.\w|\\?" ?: ?\d|=\d|: 0\b|\\?"? ?[=:] ?(?:""|(?i:null|none|nil|false)\b|<nil>)'
    )
    failure = (
        rf"(?<![\w/-])(?=[A-Za-z]{{4}})(?<!\b[Nn]o |\b0 )(?|(?<!\w\.)(?<word>(?i:{_FAILURES}|warning))"
        rf"|[A-Za-z][a-z]*+(?:[A-Z][a-z]*+)*?(?<word>Error|Exception))(?!{harmless})"
    )
    return "|".join(rf"(?=(?:\w*+\W++)*?{pattern})" for pattern in (stated, failure))


def with_groups(pattern: str, kept: Mapping[str, str] = _SCANNED) -> str:
    """With only the `kept` groups, under their new names. Fields are read only on demand."""

    def rewrite(group: re.Match[str]) -> str:
        if group[1] in kept:
            return f"(?<{kept[group[1]]}>"
        return group[0] if f"(?P={group[1]})" in pattern else "(?:"

    return "(?:" + re.sub(r"\(\?P<(\w+)>", rewrite, pattern) + ")"


def within_line(pattern: str) -> str:
    """The pattern is run over many lines at once, so none of its classes may match a line feed."""

    def rewrite(found: re.Match[str]) -> str:
        atom = found[0]
        if atom in (r"\s", r"\W", r"\D"):
            return rf"[^\n{atom.swapcase()}]"
        if atom[0] != "[" or not re.match(atom, "\n"):
            return atom
        return rf"[^\n{atom[2:]}" if re.match(r"\[\^[^\]-]", atom) else rf"(?:(?!\n){atom})"

    return re.sub(rf"\\.|{_CLASS}", rewrite, pattern)
