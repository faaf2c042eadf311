"""How a context was loaded, so that it can be loaded again."""

import json
from dataclasses import asdict, dataclass, replace
from typing import Self

from ..store.only_copy import LOADED
from .sources import Sources


@dataclass(frozen=True)
class Recipe:
    """Relative paths start at `base`. Other `versions` of the loaders may read a file differently.

    `allowed` has the folders to which the caller was confined, if it was.
    """

    sources: Sources
    base: str
    versions: list[str]
    allowed: list[str] | None = None
    follow: bool = False  # It is last, for `Contexts.is_followed`.

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """The recipe that a context has, if it was loaded from paths and recorded one."""
        if not text.startswith(LOADED):
            return None
        fields = json.loads(text.removeprefix(LOADED))
        return cls(**fields | {"sources": Sources(**fields["sources"])})

    def dump(self) -> str:
        """The text that is stored."""
        return LOADED + json.dumps(asdict(self)) if self.sources.paths else ""

    def reads_like(self, text: str) -> bool:
        """Whether it makes the same of each file as a stored recipe."""
        other = self.parse(text)
        return bool(
            other and replace(other, allowed=self.allowed, follow=self.follow).dump() == self.dump()
        )
