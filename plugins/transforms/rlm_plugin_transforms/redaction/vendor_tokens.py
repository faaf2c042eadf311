"""Vendors' tokens, by the maintained rules of the redact-secret library.

The library is given nothing but the text. It reads no file and opens no connection.
"""

import re
from collections.abc import Iterator

from rlm_core import Span

from ..byte_edits import Edit
from .secret_names import marker

# These take expressions in code and placeholders for secrets, so the other modules do their work.
_UNUSED_DETECTORS = frozenset({"generic-token", "connection-string", "private-key"})
_TO_ASCII = bytes(range(128)) + b" " * 128
# The library takes the end of \n, %3D or a colour code for the start of a word.
_ESCAPES = (rb"\\[nrt](?=\w)", rb"%(?:2[0267C]|3[AD]|0[9AD])(?=\w)", rb"\x1b\[[\d;]{0,20}+m")


def vendor_tokens(block: Span, text: bytes) -> Iterator[Edit]:
    """The tokens in a block. Bytes are blanked one for one, so that offsets stay right."""
    import redact_secret  # noqa: PLC0415

    for escape in _ESCAPES:
        text = re.sub(escape, lambda found: b" " * len(found[0]), text)
    most = len(text) + 1
    limits = redact_secret.WholeInputLimits(max_input_bytes=most, max_findings=most)
    for found in redact_secret.scan(text.translate(_TO_ASCII).decode(), limits=limits):
        if found.detector not in _UNUSED_DETECTORS:
            yield Edit(block.start + found.start, block.start + found.end, marker(found.detector))
