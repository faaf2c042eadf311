"""The messages between the host and a worker: JSON, after its length in bytes.

The host sends the settings, then `{code}`. The worker sends `["ready"]` or `["unsafe", why]`, then:

    ["context"]                     answered by the text's bytes
    ["module", name]                answered by marshalled code, after its length; also before "ready"
    ["call", name, args, kwargs]    answered by `{value}`, `{error}`, or `{}` when time is up
    ["done", result, traceback]
"""

import json

HEADER = 8
BLOCK = 1 << 20
MAX_BYTES = 64 << 20
TOO_LARGE = f"At most {MAX_BYTES >> 20} MB can leave the sandbox at once. Send it in parts."
TIMED_OUT = "The cell ran out of time."


def encoded(message: object) -> bytes:
    """JSON in UTF-8, with `?` for each lone surrogate."""
    return json.dumps(message, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def framed(message: object) -> bytes:
    """A message as it is sent."""
    return length_prefixed(encoded(message))


def length_prefixed(body: bytes) -> bytes:
    """Bytes, after their length."""
    return len(body).to_bytes(HEADER) + body
