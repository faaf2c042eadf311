"""Which names of variables, fields and columns hold secrets."""

import re
from functools import lru_cache

STEMS = b"pass pwd secret token key credential auth cookie sig sess".split()
"""Every secret name holds one of these."""

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_KEYS = (
    "api|access|secret|private|priv|signing|encryption|master|account|auth|license|licence|app|"
    "client|session|subscription|shared|ssh|hmac|jwt|admin|service|storage|deploy|role"
)
_LABELS = {
    "password": r"pass ?(?:words?|wd|phrase|code)\b|\bpwd\b|(?:\b|db|pg)pass$",
    "secret": r"secret\b|\bcredentials?$|\bauth$|^sig$|\b(?:amz|goog) signature$",
    "token": r"token\b|\b(?:api|access|auth|refresh) tokens$|\b(?:jsession|phpsess)id$",
    "key": rf"(?:\b(?:{_KEYS}) ?|api)keys?\b",
    "authorization": r"authorization$",
    "cookie": r"\bcookie$",
}
# A word after the secret's that makes the name a fact about a secret, as in `token_count`.
_ABOUT = frozenset(
    "age algorithm arn at attempts auth authentication budget cache change changed class cost count "
    "counts created date days dir enabled endpoint env error expiration expired expires expiry "
    "failed field file filename format header id ids index input kind label len length lifetime "
    "limit limits location manager max method min mode name names output path pattern policy "
    "prefix price prompt provider ref regex required rotation scope scopes size source status "
    "store strength time timeout ttl type types updated uri url usage used validity version".split()
)
_COUNTING = frozenset("max min num per n has is use first second eos bos pad unk".split())


def marker(label: str) -> bytes:
    """What stands in place of a secret."""
    return f"[REDACTED:{label}]".encode()


@lru_cache(4096)
def label_of(name: bytes) -> str | None:
    """The kind of secret that a name holds, if any."""
    words = " ".join(_WORDS.findall(name.decode(errors="replace"))).lower()
    for label, pattern in _LABELS.items():
        if found := re.search(pattern, words):
            before, after = words[: found.start()].split(), words[found.end() :].split()
            if not _ABOUT.intersection(after[-1:]) and not _COUNTING.intersection(before[-1:]):
                return label
    # `STRIPE_KEY` is a secret far more often than `sort_key` is.
    if name.isupper() and re.search(
        r"(?<!primary|foreign)(?<!public)(?<!sort)(?<!cache) key$", words
    ):
        return "key"
    return None
