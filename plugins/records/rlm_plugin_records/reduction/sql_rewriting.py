"""Rewriting SQL so that SQLite cannot take a word for a number, or an unknown name for a word.

Every value that is computed with or ranked passes through a function of ours while the query runs,
so it does not matter which column it came from, or under what name.
"""

import re
from collections.abc import Callable, Iterator

NUMBER, ORDER, RANKED, TRUTH = "rlm_number", "rlm_order", "rlm_ranked", "rlm_truth"
# Collations.
RISING, FALLING = "rlm_rising", "rlm_falling"

_TOKEN = re.compile(
    r"""--[^\n]*|/\*.*?(?:\*/|\Z)|[xX]?'(?:[^']|'')*'|"(?:[^"]|"")*"|`(?:[^`]|``)*`|\[[^\]]*\]"""
    r"|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\w*|[\w$\x80-\U0010ffff]+|->>?|[<>!=]=|<>|<<|>>|\|\||\S",
    re.DOTALL,
)
_COMPUTING = (
    "sum total avg abs round ceil ceiling floor trunc sign sqrt pow power mod exp ln log log2 log10"
)
_GUARDS = dict.fromkeys(_COMPUTING.split(), NUMBER) | {"min": RANKED, "max": RANKED}
# A letter for each kind of token. Besides: T is a name or a value, and P is something in brackets.
_KINDS = {
    "+": "+ - * / % & | << >> ~",
    "|": "|| -> ->>",
    "<": "< > <= >=",
    "=": "= == != <>",
    "o": "over filter collate",
    "w": "where having on",
    "a": "and or",
    "n": "not",
    "b": "between",
    "s": "as",
    "d": "distinct all",
    "e": "from group order limit union except intersect",
    "v": "select then else",
    "k": "join by when in is like glob escape offset values ;",
    ".": ".",
    ",": ",",
}
_KIND_OF = {token: kind for kind, tokens in _KINDS.items() for token in tokens.split()}
_IN_A_SEARCHED_CASE = {"when": "w", "then": "e"}
_AFTER_A_TERM = {"", ",", "asc", "desc", "nulls", "limit", "rows", "range", "groups"}
_Parts = list[tuple[str, str]]


def quoted(name: str) -> str:
    """A name as SQL."""
    return "`" + name.replace("`", "``") + "`"


def unquoted(token: str) -> str:
    """The name that a token stands for."""
    if token[0] in '"`':
        return token[1:-1].replace(token[0] * 2, token[0])
    return token[1:-1] if token[0] == "[" else token


def plain(sql: str) -> str:
    """Without comments, and with backticks for double quotes: SQLite takes an unknown "name" for text."""

    def replaced(found: re.Match[str]) -> str:
        if (token := found[0]).startswith(("--", "/*")):
            return " "
        return quoted(unquoted(token)) if token[0] == '"' and token[1:] else token

    return _TOKEN.sub(replaced, sql).rstrip("; \t\r\n")


def names_in(sql: str) -> set[str]:
    """Every token, folded and without the quotes of a name."""
    return {unquoted(token) for token in _TOKEN.findall(sql.casefold())}


def guarded(sql: str, *, collated: bool) -> str:
    """Valid, `plain` SQL, with calls of NUMBER, ORDER, RANKED and TRUTH wherever text could mislead.

    If `collated`, each term of an ORDER BY that names no collation gets RISING or FALLING.
    """
    return _level(iter(_TOKEN.findall(sql)), "", collated)


def _level(tokens: Iterator[str], function: str, collated: bool) -> str:
    """The tokens up to a closing bracket or END. They may be the arguments of a `function`."""
    parts: _Parts = []
    for token in tokens:
        word, (before, name) = token.lower(), parts[-1] if parts else ("", "")
        # Where no value stands before it, `end` is a column's name.
        if word == ")" or (word == "end" and function == "case" and before in "TP"):
            break
        if word == "(":
            inner = _level(tokens, unquoted(name).lower() if before == "T" else "", collated)
            parts.append(("P", f"({inner})"))
        elif word == "case":
            parts.append(("T", f"case {_level(tokens, 'case', collated)} end"))
        else:
            parts.append((_KIND_OF.get(word, "T"), token))
    _guard(parts, function)
    if collated:
        _collate(parts)
    return " ".join(text for _, text in parts)


def _guard(parts: _Parts, function: str) -> None:
    if function == "case" and parts[0][1].lower() == "when":
        parts[:] = [(_IN_A_SEARCHED_CASE.get(text.lower(), kind), text) for kind, text in parts]
    # From the tightest binding to the loosest.
    _fold(parts, r"(?:T(?:\.T)*P?|P)(?:o[TP])*", lambda *words: " ".join(words))
    _fold(parts, r"T(?:\|T)+", lambda *words: " ".join(words))
    _fold(parts, r"T(?=\+)|(?<=\+)T", _number)
    _fold(parts, r"\+*T(?:\++T)*", lambda *words: " ".join(words))
    _fold(parts, r"Tn?bTaT", _between)
    _fold(parts, r"T<T", _compared)
    _fold(parts, r"T=T", _equal)
    _fold(parts, r"(?:(?<=[wa])|(?<=[wav,]n)|(?<=^n))T(?=[aesw,]|$)|(?<![^v,])T(?=a)", _truth)
    if function in ("iif", "if"):
        _fold(parts, r"^T(?=,)", _truth)
    if function == "cast" and not re.search("(?i)char|text|clob|blob", parts[-1][1]):
        _fold(parts, r"^T(?=s)", _number)
    elif guard := _GUARDS.get(function):
        _fold(parts, r"(?<![^d,])T(?![^,])", lambda value: f"{guard}({value})")


def _collate(parts: _Parts) -> None:
    words = [*(text.lower() for _, text in parts), ""]
    start = words.index("order") + 2 if "order" in words else len(parts)
    for n in range(start, words.index("limit", start) if "limit" in words[start:] else len(parts)):
        alone = parts[n][0] == "T" and words[n - 1] in ("by", ",") and words[n + 1] in _AFTER_A_TERM
        if alone and " collate " not in words[n]:
            name = FALLING if words[n + 1] == "desc" else RISING
            parts[n] = "T", f"{parts[n][1]} collate {name}"


def _fold(parts: _Parts, kinds: str, joined: Callable[..., str]) -> None:
    """Make one value of each run of parts whose kinds match a pattern."""
    for run in reversed(list(re.finditer(kinds, "".join(kind for kind, _ in parts)))):
        place = slice(*run.span())
        parts[place] = [("T", joined(*(text for _, text in parts[place])))]


def _number(value: str) -> str:
    return value if value.isdecimal() else f"{NUMBER}({value})"


def _truth(value: str) -> str:
    return f"{TRUTH}({value})"


def _compared(left: str, sign: str, right: str) -> str:
    if " collate " in f"{left} {right}".lower():  # That asks for a comparison of texts.
        return f"{left} {sign} {right}"
    return f"{ORDER}({left}, {right}) {sign} 0"


def _equal(left: str, sign: str, right: str) -> str:
    """A boolean never equals the text 'true', so either is checked against the other."""
    truth = {left.lower(), right.lower()} & {"'true'", "'false'", "true", "false"}
    return _compared(left, sign, right) if truth else f"{left} {sign} {right}"


def _between(value: str, *rest: str) -> str:
    *negation, _, low, _, high = rest
    return (
        f"({''.join(negation)} ({_compared(value, '>=', low)} and {_compared(value, '<=', high)}))"
    )
