"""Secrets known by the name that they are given, as in `password=...`.

Time is linear: whether a value stays is told from its first bytes, and one that is read to its
end is redacted and never read again.
"""

import re
import string
from collections.abc import Callable, Iterator
from functools import cache, cached_property

from rlm_core import Document, Span, content_type, language

from ..byte_edits import Edit
from .name_value_pairs import REACH, SIGN, naming_key, value_elements, value_fields
from .secret_names import STEMS, label_of, marker

_NEAR = 200
_NAME = f"{string.ascii_letters}{string.digits}_.-".encode()
# A name that is itself a value may have several words, or be a path.
_NAME_BACKWARDS = rb"[\w./-]++(?:(?: |::?(?=[\w:]++[\"'>]))[\w./-]++){0,3}"
_NAME_END = rb"""\\{0,7}+["']|\s*+<|[,;})\n]|[ \t]++(?:[#}\n]|\w++ ?[:=])"""
_QUOTE = rb"""(?:\\{0,7}+["']|"")"""
_COLOUR = rb"(?>\x1b\[[\d;]{0,20}m){1,4}+"
_STYLE = rb"(?:%s|\*\*)" % _COLOUR
_SIGN = rb"(?:=>|[:?]=|=(?!=)|:(?!:)|%3[dD])"
# What may stand between a name and its value.
_SEPARATORS = {
    # <add key="password" value="x">, and Kubernetes' name: and value:
    "pair": rb"""%s?,?\s{1,80}+%s?[vV]alue%s? ?[:=] ?""" % (_QUOTE, _QUOTE, _QUOTE),
    "typed": rb": ?[A-Za-z][\w\[\] |.]{0,40}? = ",
    "compared": rb" ?[=!]==? ?(?=[\"']\w[^\s\"']{3})",
    "inner": rb""""\s?:\s?\{\s{0,80}+"value"\s?:\s?""",
    "sign": rb"(?:%s\]?|%s)?[ \t]{0,40}+%s(?:%s)?[ \t]{0,80}+(?:%s)?"
    % (_QUOTE, _STYLE, _SIGN, _STYLE + rb"(?=\s|(?<=m))", _COLOUR),
    "element": rb"(?: [^<>\n]{0,200}+)?>(?=[^<]{1,4096}+</)",
    "listed": rb"""["'], ?(?=["'])""",
    "space": rb" {1,8}+(?=[^\s-])",
}
_NO_SECRET = (
    rb"(?i:true|false|null|none|nil|undefined|yes|no|on|off|required|optional|string|str|"
    rb"expired|invalid|missing|failed|denied|\*++|\(null\)|<[\w -]{1,40}>|\[redacted[\w:-]{0,40}\]|"
    rb"\$\{[\w.]{1,80}\}|(?-i:\$[A-Z_]{1,80})|\$?\{\{[^{}\n]{1,80}\}\}|%s|\{\w{0,40}\})"
)
_KEPT_VALUE = rb"""%s%s%s|%s(?=[\s\x1b,;&)\]}"'\\]|\Z)|"?\$\([a-z]""" % (
    _QUOTE,
    _NO_SECRET,
    _QUOTE,
    _NO_SECRET,
)
# A small number, or an object as Java prints it.
_NO_TOKEN = (
    rb"-?\d{1,3}(?:\.\d{1,9})?(?![^\s,;&)\]}])|[A-Z][A-Za-z]{2,60} ?\{"
    rb"|(?:[a-z]{1,20}\.){2,9}[A-Z][\w$]{1,60}@"
)
_EXPRESSION = (
    rb"[A-Za-z_$][\w$]{0,80}+(?:[(\[]|\.[A-Za-z_]|->)|[A-Za-z_]{1,80}+(?![\w!@#$%^*-])|[(\[{]"
)
_IN_A_WORD = (
    rb"""(?:[^\s\x1b,;&"'\\)\]}<]|[,;&](?![\s"']|[\w.-]{1,60}+=|\Z)|\\(?![nr"'\\])"""
    rb"""|["')\]}<]++(?=[\w!@#$%^*]))"""
)
_REST_OF_LINE = rb"(?>\S++|[ \t]++(?![#\n]|[\w.-]{1,60}+=|\\\n|\Z))++"
_HEADER = rb"""(?>[^\n"'\\%s]|(?<==)\\?"[^\s",]{1,4096}+(?: [^\n",]{1,80}+)?")++"""
_SCHEME = (
    rb"(?i:bearer|basic|digest|token|negotiate|ntlm|apikey|oauth|aws4-[\w-]{1,20}) "
    rb"(?!if |or |and )[\w+/]"
)
_SETTINGS_FILES = "bash shell sh zsh yaml toml ini dockerfile make makefile properties powershell"
_ANY_SEPARATOR = b"|".join(b"(?P<%s>%s)" % (k.encode(), v) for k, v in _SEPARATORS.items())

_compiled: Callable[[bytes], re.Pattern[bytes]] = cache(re.compile)


def _label(before: bytes, name: bytes) -> str | None:
    """The kind of secret that a name holds, also as `?key` in a URL or after the word "API"."""
    if name == b"key" and before.endswith((b"?", b"&")):
        return label_of(b"api_key")
    label = label_of(name)
    if not label and before.lower().endswith(b"api "):
        return label_of(b"api_" + name)
    return label


class Assignments:
    """Finds the values of secret names in one document. `delimiter` parts its cells, if any."""

    def __init__(self, document: Document, delimiter: str) -> None:
        self._document = document
        self._data, self._start, self._end = document.corpus.data, *document.whole[1:]
        self._stop = re.escape(delimiter.encode())
        self._done = 0
        self._read: set[int] = set()

    def within(self, block: Span, lower: bytes) -> Iterator[Edit]:
        """The values of the names in a block. A value may lie outside the block."""
        ends = {
            block.start + found.end()
            for stem in STEMS
            for found in _compiled(stem + rb"[\w.-]{0,60}+(?![\w.-])").finditer(lower)
        }
        for end in sorted(ends):
            if end > self._done and self._match(_NAME_END, end):
                yield from self._in_record(end)
            if end > self._done and (separator := self._match(_ANY_SEPARATOR, end)):
                line = self._data[max(end - _NEAR, self._start) : end].rpartition(b"\n")[2]
                line = _compiled(_COLOUR).sub(b"", line)
                before = line.rstrip(_NAME)
                name = line[len(before) :]
                if label := _label(before, name):
                    for edit in self._values(before, name, separator, label):
                        self._done = edit.end
                        yield edit

    def _in_record(self, end: int) -> Iterator[Edit]:
        """The value beside a name that ends here, if that name is the value of another field."""
        near = self._data[max(end - _NEAR, self._start) : end]
        words = _compiled(_NAME_BACKWARDS).match(near[::-1])
        name = words[0][::-1] if words else b""
        if not (label := label_of(name)) or not (key := naming_key(near.removesuffix(name))):
            return
        low = max(end - REACH, self._start)
        text, start = self._data[low : min(end + REACH, self._end)], end - low - len(name)
        for first, last in value_elements(text, start, end - low, key):
            if not _compiled(_NO_SECRET).fullmatch(text, first, last):
                yield Edit(low + first, low + last, marker(label))
        for at in value_fields(text, start, key):
            separator = self._match(SIGN + rb"""(?:\n\s*+(?="))?""", low + at)
            if separator and low + at not in self._read:
                self._read.add(low + at)
                before = text[max(at - _NEAR, 0) : at].rpartition(b"\n")[2].rstrip(_NAME)
                yield from self._values(before, name, separator, label)

    @cached_property
    def _is_code(self) -> bool:
        return language(self._document) not in (None, *_SETTINGS_FILES.split())

    @cached_property
    def _is_json(self) -> bool:
        return content_type(self._document) in ("json", "jsonl")

    def _match(self, pattern: bytes, at: int) -> re.Match[bytes] | None:
        return _compiled(pattern).match(self._data, at, self._end)

    def _values(  # noqa: PLR0911
        self, before: bytes, name: bytes, separator: re.Match[bytes], label: str
    ) -> list[Edit]:
        at, form, mark = separator.end(), separator.lastgroup, marker(label)
        flag = name.startswith(b"-") or before.endswith((b"ENV ", b"define('", b'define("'))
        if form == "element":
            value = self._match(rb"\s*+([^<]*[^<\s])", at) if before.endswith(b"<") else None
            return [Edit(*value.span(1), mark)] if value else []
        if form in ("listed", "space") and not flag:
            in_sql = form == "space" and name.lower() == b"password"  # As in PASSWORD 'x'.
            if in_sql and self._match(rb"'[^\s']", at):
                return self._quoted(at, mark) or []
            return []
        if self._is_not_secret(name, label, at, alone=not before.strip()):
            return []
        if (quoted := self._quoted(at, mark, before + separator[0])) is not None:
            return quoted
        if (nested := self._nested(before, at, mark)) is not None:
            return nested
        value = self._unquoted(before, separator, label)
        if value and self._is_json and separator[0].startswith(b'"'):
            mark = b'"%s"' % mark
        return [Edit(*value.span(), mark)] if value else []

    def _is_not_secret(self, name: bytes, label: str, at: int, alone: bool) -> bool:
        """Whether a value is a setting, a placeholder or a count."""
        if self._match(_KEPT_VALUE, at):
            return True
        if name.lower() in (b"pwd", b"oldpwd"):
            return bool(self._match(rb"%s?(?:[/~]|[A-Za-z]:\\|unknown )" % _QUOTE, at))
        if name.lower() in (b"auth", b"sig"):
            word = rb"[A-Za-z]{1,10}(?![\w:@!#$%+/=-])(?<!Basic)(?<!Bearer)"
            return bool(self._match(rb"%s?%s" % (_QUOTE, word), at))
        if (label in ("token", "key") or name.lower() == b"pass") and self._match(_NO_TOKEN, at):
            return True
        # Prose, as in "first pass: nothing found".
        prose = name.lower() in (b"authorization", b"credentials", b"pass") and not alone
        return prose and bool(self._match(rb"(?!%s)(?<=: )[A-Za-z]{1,20} [a-z]" % _SCHEME, at))

    def _quoted(self, at: int, mark: bytes, before: bytes = b"") -> list[Edit] | None:
        """A quoted value, to its closing quote or its line's end. None if there is no quote."""
        if long := self._match(rb'''(?s)("""|\'\'\')(?![,"\n]\S)(.{1,8192}?)\1''', at):
            return [Edit(*long.span(2), mark)]
        opening = self._match(rb"""[bru]?(\\{0,7}+["'`])""", at)
        if opening is None:
            return None
        quote, at = opening[1], opening.end()
        if self._stop and self._match(rb'"[^"\s%s]' % self._stop, at):
            quote, at = b'""', at + 1
        # In `input("Password: ")` the quote ends the string that holds the name.
        elif before.count(quote) % 2 and self._match(rb"[\s,;)\]}+]|\Z", at):
            return []
        if len(quote) == 1:
            inside = rb"(?>[^\n\\%s]|\\.|%s%s(?!%s))++" % (quote, quote, quote, quote)
        else:
            escaped = re.escape(quote[:-1] * 2 + b"\\" + quote[-1:])
            inside = rb"(?>%s|(?!%s).)++" % (escaped, re.escape(quote))
        value = self._match(inside, at)
        if len(quote) == 1 and value and self._data[value.end()] == ord("\n"):
            closed_below = rb"[^%s]{1,8192}+(?<![=:\s])(?=%s *+\n)" % (quote, quote)
            value = self._match(closed_below, at) or value
        return [Edit(*value.span(), mark)] if value else []

    def _nested(self, before: bytes, at: int, mark: bytes) -> list[Edit] | None:
        """A list of strings, or a value on the lines below. None if the value is neither."""
        if opening := self._match(rb"\[\s{0,200}+(?=[\"'])|\n\s{0,200}+(?=\"[^\"\n]*+\"(?!:))", at):
            edits: list[Edit] = []
            while opening and (item := self._quoted(opening.end(), mark)):
                edits += item
                opening = self._match(
                    rb"[\"'],\s{0,200}+(?=[\"'][^\"'\n]*+[\"'](?!:))", item[0].end
                )
            return edits
        if self._match(rb"""\{\s{0,200}+["'}\\]|\{\n|\[[\s\]{]""", at):
            return []
        if before.strip(b" -") or not (block := self._match(rb"([|>][+-]?\d?)? *+(?=\n)", at)):
            return None
        edits, at = [], block.end()
        # Without `|` or `>`, deeper lines that have names of their own are a mapping.
        lead = rb"" if block[1] else rb"(?>- )?+(?![^\n:]{0,200}+:\s|#)"
        while line := self._match(rb"\n++ {%d} ++%s(.+)" % (len(before), lead), at):
            edits.append(Edit(*line.span(1), mark))
            at = line.end()
        return edits if block[1] or not self._is_code else []

    def _unquoted(
        self, before: bytes, separator: re.Match[bytes], label: str
    ) -> re.Match[bytes] | None:
        """A value without quotes: a header's, the rest of a setting's line, or one word."""
        at = separator.end()
        in_text = before.endswith((b"?", b"&", b";", b'"', b"'")) and separator[0] == b"="
        in_text = in_text or before.lstrip().startswith((b"#", b"//"))
        in_code = self._is_code and not in_text
        if in_code and self._match(rb"(?!%s)(?:%s)" % (_SCHEME, _EXPRESSION), at):
            return None
        # An odd number of quotes puts the name in a quoted cell, which a delimiter does not end.
        stop = b"" if before.count(b'"') % 2 else self._stop
        header = label in ("authorization", "cookie") or self._match(_SCHEME, at)
        if header and not separator[0].startswith(b'"'):
            if label == "cookie" and not self._match(rb"[^\s=]{1,200}+=|[^\s=]{16}", at):
                return None
            return self._match(_HEADER % stop, at)
        # An empty value, before the next name.
        if self._match(rb"(?<=\S= )\w{1,60}=|[,;&] ?\w{1,60}=", at):
            return None
        alone = (
            before.strip(b" \t-#") in (b"", b"export", b"set") and separator.lastgroup != "space"
        )
        setting = (alone or separator.lastgroup == "pair") and not (self._stop or self._is_json)
        if setting and not self._match(rb"[^\s&]{0,200}+&\w{1,60}=", at):
            return self._match(_REST_OF_LINE, at)
        return self._match(rb"(?>(?![\n%s])%s)++" % (stop, _IN_A_WORD), at)
