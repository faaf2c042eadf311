"""Formats of log lines, as data: those that are built in, and those that plugins add."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import cast

from ...registry import active_components
from ..worker_process import compile_pattern
from .time_notations import notation_of

LEVELS = (None, "debug", "info", "warning", "error")
"""The levels of events, from none to the most severe. `Events.levels` has places in this."""

_SPELLINGS = {
    "debug": "debug trace debu dbg trc verbose fine finer finest d v t 7 10 20",
    "info": "info information informational inf notice note log i n 5 6 30",
    "warning": "warning warn wrn w 4 40",
    "error": "error err erro eror fatal fata ftl severe critical crit "
    "emergency emerg alert panic e f c a 0 1 2 3 50 60",
}
_LEVEL_OF = {word: level for level, words in _SPELLINGS.items() for word in words.split()}
LEVEL_WORDS = [word for word in _LEVEL_OF if word[2:] and word not in ("note", "log", "alert")]
"""The names of levels that are taken as such wherever a log's line has its level."""

TIME_KEYS = (
    "@timestamp timestamp time_stamp ts time t @t datetime date_time asctime __realtime_timestamp"
)
"""The names that say that a field is the time of its record, and not just some time."""
LEVEL_KEYS = r"(?i:(?:log[._]?)?level(?:_?name)?|lvl|severity(?:_?text)?)|PRIORITY|@l"
STATUS_KEYS = r"(?i:(?:http[._]?|response[._]?)?status(?:_?code)?)"
MESSAGE_KEYS = r"(?i:message|msg)|log|@mt?"

CONTAINER = (
    rf"(?!(?:{'|'.join(LEVEL_WORDS)}) )(?P<container>[a-z][\w.-]*+(?= +\|(?: |$))|\[pod/[^\] ]+\])"
    r"(?: +\|)? ?"
)
"""What Docker Compose and kubectl put before each line."""
ENVELOPE = r"(?P<time>\d{4}-[-\d]{5}T[\d:.]++(?:Z|[-+][\d:]++)) (?:std(?:out|err) [FP] )?"
"""What container runtimes put before each line."""


@dataclass(frozen=True)
class LogFormat:
    """A kind of line in a log.

    `pattern` is a regular expression that matches the start of such a line, up to its message. The
    group `time` has its time, in a usual notation or else in `time_format`, as for `strptime`. The
    group `level` has its level, in a usual spelling or one that `levels` turns into `debug`, `info`,
    `warning` or `error`; or `status` has an HTTP status. All other named groups are its fields.
    """

    pattern: str
    time_format: str = ""
    levels: Mapping[str, str] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        notation_of(self.time_format)
        if unknown := set(self.levels.values()) - set(LEVELS):
            raise ValueError(f"{min(unknown)!r} is none of the levels {', '.join(_SPELLINGS)}")

    def __call__(self, line: str, /) -> dict[str, str] | None:
        """The groups that a line fills, or None if it is not in this format."""
        found = compile_pattern(self.pattern, re.ASCII).match(line)
        return found and {name: text for name, text in found.groupdict().items() if text}


def level_of(stated: str, own: Mapping[str, str]) -> str:
    """The level that a word, a letter, a number, an HTTP status or syslog's `<PRI>` stands for."""
    if stated in own:
        return own[stated]
    if priority := re.fullmatch(r"<(\d+)>", stated):
        stated = str(int(priority[1]) % 8)
    return "error" if re.fullmatch(r"5\d\d", stated) else _LEVEL_OF.get(stated.lower(), "info")


def added_formats() -> list[LogFormat]:
    """The formats of the plugins of the current call."""
    return [cast("LogFormat", each.function) for each in active_components("log_formats")]


_QUOTED = r'"(?>[^"\\]++|\\.)*+"'
_PRIORITY = r"(?P<level><\d{1,3}>)"
_PROGRAM = r"(?P<host>[^\s:]++) (?P<program>[^\s:\[]++)(?:\[(?P<pid>\d+)\])?: "

BUILT_IN = (
    # The common and combined formats of web servers.
    LogFormat(
        r"(?:(?P<host>[^\s\[]++) )??(?P<client>[^\s\[]++) [^\s\[]++ (?P<user>[^\s\[]++) "
        r'\[(?P<time>[^\]]{18,40})\] (?="(?:(?P<method>[A-Z]++) (?P<path>[^\s?"]*+)'
        r'(?:\?(?P<query>[^\s"]*+))?(?: (?P<protocol>HTTP/[\d.]++))?)?(?>[^"\\]++|\\.)*+" '
        r'(?P<status>\d{3}) (?P<bytes>\d++|-)(?: "(?P<referer>(?>[^"\\]++|\\.)*+)" '
        rf'"(?P<agent>(?>[^"\\]++|\\.)*+)")?(?> {_QUOTED})*+(?: (?P<duration>[\d.]++)(?!\S))?)'
    ),
    # syslog, by RFC 5424 and as it is written to files.
    LogFormat(
        rf"{_PRIORITY}1 (?P<time>\S++) (?P<host>\S++) (?P<program>\S++) (?P<pid>\S++) \S++ (?:- )?"
    ),
    LogFormat(
        rf"{_PRIORITY}?(?P<time>[A-Z][a-z]{{2}} [ \d]\d \d\d:\d\d:[\d.]++"
        rf"|[-\d]{{10}}T[\d:]{{8}}\.\d{{6}}[-+][\d:]{{5}}) (?!(?i:{'|'.join(LEVEL_WORDS)}) ){_PROGRAM}"
    ),
    # glog and Kubernetes.
    LogFormat(
        r"(?P<level>[IWEF])(?P<time>\d{4}(?:\d{4})? \d\d:[\d:.]++) +(?P<thread>\d++) (?P<file>\S+)\] "
    ),
    # Android's logcat.
    LogFormat(
        r"(?P<time>(?:\d{4}-)?\d\d-\d\d \d\d:[\d:.]++) +(?:(?P<pid>\d++) +(?P<thread>\d++) )?"
        r"(?P<level>[VDIWEFA])[ /](?=(?P<tag>[^:(]*+)[:(])"
    ),
    # PostgreSQL, whose levels include LOG.
    LogFormat(
        r"(?P<time>\d{4}-\d\d-\d\d [\d:.]++ [-+\w]++) \[(?P<pid>\d++)\](?: \S+)?? (?P<level>[A-Z]++):  "
    ),
    # Redis.
    LogFormat(
        r"(?P<pid>\d++):(?P<role>[MSCX]) (?P<time>\d\d \w{3} [\d :.]+) (?P<level>[-.*#]) ",
        levels={".": "debug", "-": "debug", "*": "info", "#": "warning"},
    ),
)

# The members of an object that come before the wanted one. `nested` is defined in the line's pattern.
_MEMBERS = rf'\{{(?:[^"{{}}\[]++|{_QUOTED}|(?&nested))*?'
NESTED = rf'(?P<nested>[{{\[](?>[^"{{}}\[\]]++|{_QUOTED}|(?&nested))*+[}}\]])'
_PAIRS = rf'(?:(?>[^ "]++|{_QUOTED})*+ ++)*?'


def keyed_formats(time_keys: Sequence[str], day_key: str = "") -> list[LogFormat]:
    """JSON and logfmt, for PCRE2 alone. A record's time is under the first of `time_keys` that it has.

    Each key is a pattern, in which a line feed stands between the parts of a path. `day_key` has
    the date, where that is apart from the time of day.
    """

    def member(key: str, value: str, before: str = _MEMBERS) -> str:
        path = key.replace("\n", rf'(?:\.|" *: *{_MEMBERS}")')
        return rf'(?={before}"(?:{path})" *: *{value})'

    def pair(key: str, value: str) -> str:
        return rf'(?={_PAIRS}(?:{key})="?{value})'.replace("\n", r"\.")

    # As in {"$date": ...}, the time may be the first member of an object.
    time = r'(?:\{ *"[^"]*" *: *)?(?|"(?P<time>[^"]{8,60})"|(?P<time>\d[\d.]{9,28}(?:, ?"nano\w*": ?\d+)?))'
    word, status = r"(?P<level>[A-Za-z]{1,13})\d?\b", r"(?P<level>[1-5]\d\d)\b"
    known = rf'"(?P<level>(?i:{"|".join(LEVEL_WORDS)}))"'
    levels = [
        member(LEVEL_KEYS, f'"{word}'),
        member(LEVEL_KEYS, r'"?(?P<level>[1-9]\d?|(?<=Y": "|Y":"|Y" : ")0)\b'),
        member("s", '"(?P<level>[DIWEF])[1-5]?"'),
        member(f"{LEVEL_KEYS}|status", known, ".*?"),
        member(STATUS_KEYS, f'"?{status}', ".*?"),
    ]
    json = (
        (member(day_key, '"(?P<day>[^"]{6,30})') + "?") * bool(day_key)
        + f"(?|{'|'.join(member(key, time) for key in time_keys)}|)(?|{'|'.join(levels)}|)"
        + rf'(?:{_MEMBERS}"(?:{MESSAGE_KEYS})" *: *")?'
    )
    value = r'(?P<time>(?<=")[^"]{8,60}|[^ "]{8,60}(?: \d\d:[\d:.,]++)?)'
    level = pair(LEVEL_KEYS, r"(?P<level>\w{1,13})\b")
    logfmt = (
        rf"(?:{'|'.join(pair(key, value) for key in time_keys)}|)"
        rf"(?|{level}|{pair(STATUS_KEYS, status)}|)(?(<time>)|(?(<level>)|(*FAIL)))"
        rf'(?:{_PAIRS}(?:{MESSAGE_KEYS})="?)?'
    )
    return [LogFormat(rf'(?=\{{ *["}}]){json}'), LogFormat(rf"(?=[\w.@-]++=){logfmt}")]
