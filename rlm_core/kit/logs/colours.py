"""The codes with which programs colour their output."""

from .substitution import compiled

_CODE = rb"\x1b(?:\[[\d;]*[A-Za-z]|\(B)"


def without_colours(data: bytes) -> bytes:
    """Text without the codes that set a terminal's colours or move its cursor."""
    return bytes(compiled(_CODE).sub(b"", data)) if b"\x1b" in data else data
