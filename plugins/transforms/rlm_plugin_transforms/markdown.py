"""Markdown's marks. Every pattern stays on its line, and stops at the next mark of its own kind."""

import re

REMOVED = b"\xfe"
"""Stands where something was removed. Like the bytes below, it is never part of UTF-8."""

_MARKS, _STAND_INS = b"*_~[#>|-=", bytes(range(0xF5, 0xFE))
_HIDE, _SHOW = bytes.maketrans(_MARKS, _STAND_INS), bytes.maketrans(_STAND_INS, _MARKS)
_WORD = rb"0-9A-Za-z"
_TARGET = rb"\((?>[^()\n]|\([^()\n]*+\))*+\)"


def _emphasis(mark: bytes, before: bytes, after: bytes) -> bytes:
    inner = rb"([^%s\s][^%s\n]*+)(?<!\s)" % (mark[-1:], mark[-1:])
    return rb"%s(?<![%s]%s)%s%s(?!%s)" % (mark, before, mark, inner, mark, after)


# What must be in a block for the pattern to match, the pattern, and what stays of a match.
_RULES = [
    (b">", rb"\n {0,3}(?>> ?)++", b"\n"),
    (b"#", rb"\n {0,3}#{1,6}[ \t]++(.*?)(?: #++ *+)?(?=\n)", rb"\n\1"),
    (b"", rb"\n {0,3}(?:(?>[-*_] *+){3,}+|={3,}+ *+)(?=\n)", b"\n" + REMOVED),
    (b"|", rb"\n *+\|?(?> *+:?-++:? *+\|)++(?: *+:?-++:?)? *+(?=\n)", b"\n" + REMOVED),
    (b"", rb"\n([ \t]*+)[-*+] ++(?=\S)", rb"\n\1"),
    (b"![", rb"!\[([^\[\]\n]*+)\]" + _TARGET, rb"\1"),
    (b"](", rb"\[(?<![\w\]]\[)([^\[\]\n]*+)\]" + _TARGET, rb"\1"),
    (b"][", rb"\[(?<![\w\]]\[)([A-Za-z][^\[\]\n]*+)\]\[[\w -]*+\]", rb"\1"),
    *[
        (mark.replace(b"\\", b""), _emphasis(mark, before, after), rb"\1")
        for mark, before, after in [
            (rb"\*\*", _WORD + b"/", rb"[/%s]" % _WORD),
            (rb"\*", _WORD + rb"/.", rb"[/%s]" % _WORD),
            (rb"\*\*", _WORD + b"/", rb"[/%s]" % _WORD),
            (b"__", _WORD + rb"./", rb"[(%s]|\.\w" % _WORD),
            (b"_", rb"\w./", rb"\w"),
            (b"~~", b"~", b"~"),
        ]
    ],
]


def protect_marks(text: bytes) -> bytes:
    """Text, such as code, whose marks `without_marks` will leave alone."""
    return text.translate(_HIDE)


def without_marks(block: bytes) -> bytes:
    """The same lines, without headings' and quotes' marks, rules, bullets, links and emphasis."""
    block = b"\n%s\n" % block
    for sign, pattern, kept in _RULES:
        if sign in block:
            block = re.sub(pattern, kept, block)
    return block[1:-1].translate(_SHOW)
