"""Keeping keys out of what is shown and stored."""

import re
from collections.abc import Iterable
from typing import Any

# Anything shorter may be a placeholder such as "ollama" or "x", which ordinary words contain.
_SHORTEST_KEY = 10
_SECRET_NAME = re.compile(r"(?i)(?:key|token)(?![a-z])|secret|passw|credential")


def secrets_in(named: Iterable[tuple[str, object]]) -> list[str]:
    """The values whose names say that they are secret, as of variables or options."""
    return [str(value).strip() for name, value in named if _SECRET_NAME.search(name)]


def redact(value: Any, secrets: Iterable[str], sent: str | None = None) -> Any:
    """Text, or a JSON value, with "[key]" in place of each secret.

    For a model's reply, give the prompt as `sent`. The reply then keeps placeholder keys and what
    it quotes from the prompt, since changing those would falsify it.
    """
    patterns = [
        re.escape(secret) if len(secret) >= _SHORTEST_KEY else rf"(?<!\w){re.escape(secret)}(?!\w)"
        for secret in sorted(filter(None, secrets), key=len, reverse=True)
        if sent is None or (len(secret) >= _SHORTEST_KEY and secret not in sent)
    ]
    pattern = re.compile("|".join(patterns))

    def clean(part: Any) -> Any:
        if isinstance(part, dict):
            return {name: clean(item) for name, item in part.items()}
        if isinstance(part, list):
            return [clean(item) for item in part]
        return pattern.sub("[key]", part) if isinstance(part, str) else part

    return clean(value) if patterns else value
