"""Reading SQL for the two mistakes that SQLite lets pass: unknown names, and words taken as numbers."""

import re
from collections.abc import Iterator

from rlm_core import InputError

from .numbers import Typing

_TOKEN = re.compile(
    r"""--[^\n]*|/\*.*?(?:\*/|\Z)|'(?:[^']|'')*'|"(?:[^"]|"")*"|`(?:[^`]|``)*`|\[[^\]]*\]"""
    r"|\d+\.?\d*|\w+|->>?|[<>!=]=|<>|\S",
    re.DOTALL,
)
_ARITHMETIC = {"+", "-", "*", "/", "%"}
_ORDER = {"<", ">", "<=", ">=", "between"}
_COMPUTING = {"abs", "round", "ceil", "ceiling", "floor"}
# What these give may be the value that they were given.
_PASSING = {
    "coalesce",
    "ifnull",
    "nullif",
    "trim",
    "ltrim",
    "rtrim",
    "lower",
    "upper",
    "iif",
    "min",
    "max",
}
_SUMS = {"sum", "total", "avg"}
_BEFORE, _AFTER = {"(", ",", "then", "else"}, {")", ",", "when", "else", "end"}
_KEYWORDS = {"select", "where", "and", "or", "not", "by", "when", "then", "else", "having", "on"}
FIX = (
    "In SQL, number(column) gives each value as a number, and NULL for words; number(column, '.') "
    "or number(column, ',') also names the decimal mark."
)


def strictly_quoted(sql: str) -> str:
    """With backticks for double quotes, since SQLite takes an unknown "name" for a string."""

    def requoted(found: re.Match[str]) -> str:
        token = found[0]
        return quoted(_name(token)) if token[0] == '"' and token[1:] else token

    return _TOKEN.sub(requoted, sql)


def quoted(name: str) -> str:
    """A name as SQL."""
    return "`" + name.replace("`", "``") + "`"


class Statement:
    """The tokens of valid SQL in lower case, without comments or the tables' names before columns."""

    def __init__(self, sql: str) -> None:
        self._tokens = ["", ""]
        for token in _TOKEN.findall(sql.casefold()):
            if token == "." and self._tokens[-1][:1] not in _ARITHMETIC | {"<", ">", "=", "("}:
                self._tokens.pop()
            elif token != "." and not token.startswith(("--", "/*")):
                self._tokens.append(token)
        self._tokens += ["", ""]
        self.names = {_name(token) for token in self._tokens}
        self.has_window = "over" in self._tokens
        self._closes: dict[int, int] = {}
        self._inside: list[int] = []
        opened = [0]
        for place, token in enumerate(self._tokens):
            if token in (")", "end") and opened[1:]:
                self._closes[opened.pop()] = place
            self._inside.append(opened[-1])
            opened += [place] * (token in ("(", "case"))

    def check(self, column: str, typing: Typing) -> None:
        """Refuse to compute with a column of text, in which SQLite would read 'abc' as 0."""
        tokens, names = self._tokens, [column.casefold()]
        passing = _PASSING | ({"replace", "substr"} if typing.kind == "doubtful" else set())
        for name in names:  # It grows by the column's aliases.
            for place, token in enumerate(tokens):
                if _name(token) != name or not token or tokens[place + 1] == "(":
                    continue
                for start, end in self._expressions(place, passing):
                    if self._is_misused(start, end, typing):
                        raise InputError(
                            f"The column '{column}' {typing.why}, so it cannot be computed with or "
                            f"compared as numbers. {FIX}"
                        )
                    if (alias := self._alias(end)) and alias not in names:
                        names.append(alias)

    def check_truth(self, column: str) -> None:
        """Refuse to compare booleans with the text 'true' or 'false', which they never equal."""
        tokens = self._tokens
        for token, other in zip(tokens, tokens[2:], strict=False):
            if _name(token) == column.casefold() and other in ("'true'", "'false'"):
                raise InputError(f"'{column}' holds booleans: write true or false without quotes.")

    def _alias(self, end: int) -> str:
        """The name given to the expression that ends there, if any."""
        first, second = self._tokens[end + 1 : end + 3]
        if first == "as":
            return _name(second)
        bare = second in (",", "from") and first not in (")", "end", "asc", "desc")
        return _name(first) if bare else ""

    def _expressions(self, place: int, passing: set[str]) -> Iterator[tuple[int, int]]:
        """The first and last token of a column, and of each expression around it that has its value."""
        yield place, place
        start = end = place
        while (opening := self._inside[start]) in self._closes:
            function = self._tokens[opening - 1] if self._tokens[opening] == "(" else ""
            called = function.isidentifier() and function not in _KEYWORDS
            alone = self._tokens[start - 1] in _BEFORE and self._tokens[end + 1] in _AFTER
            if not alone or (called and function not in passing):
                return
            start, end = opening - called, self._closes[opening]
            yield start, end

    def _is_misused(self, start: int, end: int, typing: Typing) -> bool:
        far_left, left = self._tokens[start - 2 : start]
        right, far_right = self._tokens[end + 1 : end + 3]
        function = far_left if left == "(" and right in (")", ",", "as") else ""
        computed = (
            bool({left, right} & _ARITHMETIC)
            or function in _COMPUTING
            or (function in _SUMS and self.has_window)
            or (function == "cast" and far_right not in ("text", "varchar", "char"))
        )
        ordered = any(
            sign in _ORDER and (typing.kind == "doubtful" or re.match(r"[-\d]", other))
            for sign, other in ((left, far_left), (right, far_right))
        )
        ranked = function in ("min", "max") and typing.kind == "doubtful"
        return (computed and typing.kind != "id") or ordered or ranked


def _name(token: str) -> str:
    if token[:1] in ('"', "`"):
        return token[1:-1].replace(token[0] * 2, token[0])
    return token[1:-1] if token[:1] == "[" else token
