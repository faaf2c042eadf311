"""Secrets known by their shape.

Every pattern starts with a literal, which is fast. Each takes linear time: a repeat is bounded,
or cannot fail once it is long, or stops before the place where the next try would start.
"""

import ipaddress
import re
from collections.abc import Iterator
from functools import cache

from rlm_core import Span

from ..byte_edits import Edit
from .secret_names import marker

# The label, the prefixes, and what follows one. `vendor_tokens` knows many more vendors, but only
# their exact formats; these also find a token that is cut short or of another length.
_TOKENS = [
    ("aws-key", "AKIA ASIA ABIA ACCA", r"[A-Z0-9]{16}(?![A-Za-z0-9])"),
    ("github-token", "gh", r"[pousr]_[A-Za-z0-9]{20,}"),
    ("github-token", "github_pat_", r"\w{20,}"),
    ("gitlab-token", "gl", r"(?:pat|dt|rt|ptt|cbt|oas|soat|agent)-[\w-]{20,}(?:\.[\w-]+)*"),
    ("slack-token", "xox xapp", r"(?:[a-z](?:\.xox[a-z])?)?-[A-Za-z0-9-]{10,}"),
    ("stripe-key", "sk_ rk_", r"(?:live|test|prod)_[A-Za-z0-9]{10,}"),
    ("stripe-key", "whsec_", r"[A-Za-z0-9+/=]{20,}"),
    ("google-key", "AIza GOCSPX- ya29.", r"[\w-]{24,}(?:\.[\w-]+)*"),
    ("anthropic-key", "sk-ant-", r"[\w-]{16,}"),
    ("openai-key", "sk-", r"(?:(?:proj|svcacct|admin|or)-[\w-]{16,}|[A-Za-z0-9]{20}[\w-]*)"),
    ("npm-token", "npm_", r"[A-Za-z0-9]{30,}"),
    ("pypi-token", "pypi-", r"Ag[\w-]{40,}"),
    ("huggingface-token", "hf_", r"[A-Za-z0-9]{30,}"),
    ("groq-key", "gsk_", r"[A-Za-z0-9]{40,}"),
    ("sendgrid-key", "SG.", r"[\w-]{16,32}\.[\w-]{30,}"),
    ("digitalocean-token", "dop_v1_", r"[a-f0-9]{60,}"),
    ("shopify-token", "shp", r"(?:at|ca|pa|ss)_[a-fA-F0-9]{32,}"),
    ("docker-token", "dckr_pat_", r"[\w-]{20,}"),
    ("vault-token", "hvs.", r"[\w-]{24,}"),
    ("age-key", "AGE-SECRET-KEY-1", r"[A-Z0-9]{50,}"),
    ("jwt", "eyJ", r"[\w-]{8,}+\.[\w-]*+(?:\.[\w-]*+)(?:\.[\w-]++\.[\w-]++)?"),
]
_ARGUMENT = r"""(?:'([^'\n]{1,256})'|"([^"\n]{1,256})"|([^\s'"$][^\s'"]*))"""
# The label, the start, and what follows it, in lower case. The last group that matched is the secret.
_SETTINGS = [
    ("token", "://", r"([a-z0-9_-]{32,256}+):?@"),
    ("token", "bearer ", r"(?=[a-z._~+/-]{0,64}+\d|[\w-]{24})([\w.~+/-]{12,}=*)"),
    ("slack-webhook", "hooks.slack.com/", r"[a-z]{1,16}/([a-z0-9/]{20,})"),
    ("discord-webhook", "/api/webhooks/", r"\d{1,24}/([\w-]{30,})"),
    (
        "password",
        "curl ",
        r"""(?:[^\n]{0,300}? )?(?:-u ?|--user[ =])['"]?[^\s:]{0,64}:([^\s'"]+)""",
    ),
    ("password", "mysql", rf"[a-z]{{0,8}} (?:[^\n|;&]{{0,200}}? )?-p{_ARGUMENT}"),
    ("password", "sshpass ", rf"-p ?{_ARGUMENT}"),
    ("password", "docker login ", rf"(?:[^\n|;&]{{0,200}}? )?-p {_ARGUMENT}"),
    ("password", "identified ", r"(?:with \w{1,40} )?by '([^'\n]{1,256})'"),
    ("password", "machine ", r"\S{1,256}\s{1,16}login \S{1,256}\s{1,16}password (\S+)"),
]
# The user, and what follows as far as the last @ before a host. Digits before a slash are a port.
_URL_PASSWORD = (
    rb"""://(?![A-Za-z]:/)[^\s/:"<>\[]{0,256}+:(?!(?:\d++|\$[A-Z_]++|\{\w*+\})/|\d++[?,;]|\$\{)"""
    rb"""([^\s"<>@]{0,256}+(?:(?!://)[^\s"<>]){0,256})@(?=[\w\[])"""
)
# A host that cannot be taken for more of a password: a query or another item follows its path.
_URL_END = (
    rb"""@(?:[a-z\d-]++(?>\.[a-z\d-]++)++(?::\d++)?|[\w-]++:\d++)/[\w./-]*+(?:\?\w++=|[,;|'\\])"""
)
_KEY_START = rb"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_KEY_WHOLE = rb"((?>[^-]|-(?!----)){0,65536}+)-----END [A-Z0-9 ]{0,40}-----"
_BREAK = rb"(?>\s|\\{1,4}[nr]){1,80}+"
_KEY_CUT = rb"(?>%s(?:Proc-Type|DEK-Info): [\w,-]++)*+(?>(?:%s)?[A-Za-z0-9+/=]{16,}+)++" % (
    _BREAK,
    _BREAK,
)
_IPV4 = rb"\.(?<=\d\.)\d{1,3}+\.\d{1,3}+\.\d{1,3}+(?!\w|\.\d)"
_IPV6 = (
    rb":(?:(?<=[0-9a-fA-F]:)(?:[0-9a-fA-F]{1,4}+:){6}|(?>[0-9a-fA-F]{1,4}+:){0,5}+:)[0-9a-fA-F:.]*+"
)
_DOMAIN = rb"@(?<=[\w+\x80-\xff-]@)(?:[A-Za-z0-9\x80-\xff-]{1,63}+\.){1,8}[A-Za-z]{2,24}+(?![\w-])"


@cache
def _rules() -> list[tuple[bytes, bool, bytes, re.Pattern[bytes]]]:
    """Each rule's marker, whether it reads lower case, its literal start, and its pattern."""
    rules = []
    for label, prefixes, rest in _TOKENS:
        for prefix in prefixes.split():
            start = re.escape(prefix)
            # At a word's start, which may follow an escape such as \n, %3D or a colour's.
            edges = [rf"(?<![A-Za-z0-9]{start})", rf"(?<=\\[nrt]{start})", rf"(?<=%..{start})"]
            edges += [rf"(?<=[\[;]\dm{start})", rf"(?<=[\[;]\d\dm{start})"]
            if label == "jwt":
                edges[0] = rf"(?<![\w-]{start})"
            rules.append((label, False, prefix, f"{start}(?:{'|'.join(edges)}){rest}"))
    rules += [(label, True, start, re.escape(start) + rest) for label, start, rest in _SETTINGS]
    return [
        (marker(label), folded, start.encode(), re.compile(pattern.encode()))
        for label, folded, start, pattern in rules
    ]


def known_formats(block: Span, text: bytes, lower: bytes, end: int) -> Iterator[Edit]:
    """Private keys, vendors' tokens and passwords in commands. A key may run on to `end`."""
    from stringzilla import Str  # noqa: PLC0415

    views = Str(text), Str(lower)
    for mark, folded, start, pattern in _rules():
        if (first := views[folded].find(start)) >= 0:
            for found in pattern.finditer(lower if folded else text, first):
                low, high = found.span(found.lastindex or 0)
                if not text.startswith(b"[REDACTED:", low):
                    yield Edit(block.start + low, block.start + high, mark)
    if b"PRIVATE KEY" in views[0]:
        yield from _private_keys(block, end)


def url_passwords(block: Span, text: bytes, delimiter: str) -> Iterator[Edit]:
    """Passwords in URLs, which may hold `@` and `/`. Where in doubt, more is hidden, not less."""
    for found in re.finditer(_URL_PASSWORD, text):
        start, end = found.span(1)
        stop = _URL_END
        if delimiter and not text[max(start - 999, 0) : start].rpartition(b"\n")[2].count(b'"') % 2:
            stop += rb"|@[\w.:-]++/[^@]*?" + re.escape(delimiter.encode())
        if host := re.compile(stop).search(text, start, end):
            end = host.start()
        if start < end and not text.startswith(b"[REDACTED:", start):
            yield Edit(block.start + start, block.start + end, marker("password"))


def _private_keys(block: Span, end: int) -> Iterator[Edit]:
    data = block.corpus.data
    for start in re.compile(_KEY_START).finditer(data, block.start, block.end):
        rest = re.compile(_KEY_WHOLE).match(data, start.end(), end)
        # Code that only names the two lines has no key between them.
        if not (rest and re.search(rb"[A-Za-z0-9+/]{16}|\A[\w\s\\+/=]+\Z", rest[1])):
            rest = re.compile(_KEY_CUT).match(data, start.end(), end)
        if rest:
            yield Edit(start.start(), rest.end(), marker("private-key"))


def addresses(block: Span, text: bytes, emails: bool, ips: bool) -> Iterator[Edit]:
    """E-mail and IP addresses. Each is found by its first mark, and then read backwards."""
    if emails:
        for start, end in _extended_backwards(text, _DOMAIN, rb"[\w.%+\x80-\xff-]*"):
            yield Edit(block.start + start, block.start + end, marker("email"))
    for pattern, head in [(_IPV4, rb"\d*(?:\.\d)?"), (_IPV6, rb"\w*")] if ips else []:
        for start, end in _extended_backwards(text, pattern, head):
            if length := _ip_length(text[start:end]):
                yield Edit(block.start + start, block.start + start + length, marker("ip"))


def _extended_backwards(text: bytes, pattern: bytes, backwards: bytes) -> Iterator[tuple[int, int]]:
    head = re.compile(backwards)
    for found in re.finditer(pattern, text):
        at = found.start()
        before = head.match(text[max(at - 128, 0) : at][::-1])
        start = at - (before.end() if before else 0)
        while text[start] & 0xC0 == 0x80:
            start += 1
        yield start, found.end()


def _ip_length(text: bytes) -> int:
    """The length of the address that a text starts with, or 0. A port or a full stop may follow."""
    if b":" not in text:
        parts = text.split(b".")
        return len(text) if len(parts) == 4 and max(map(int, parts)) < 256 else 0
    for candidate in (text.rstrip(b"."), text.rpartition(b":")[0]):
        try:
            ipaddress.IPv6Address(candidate.decode())
        except ValueError:
            continue
        # `dead::beef` is C++, and eight pairs of digits are a hardware address.
        if re.search(rb"\d", candidate) and not re.fullmatch(rb"(?:\w\w:){7}\w\w", candidate):
            return len(candidate)
    return 0
