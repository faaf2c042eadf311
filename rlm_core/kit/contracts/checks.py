"""What a check gives."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """One thing that a check saw. Where it is not `ok`, `detail` ends with the fix."""

    detail: str
    ok: bool = True
