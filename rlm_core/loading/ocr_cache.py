"""Calling an OCR engine, once for each image."""

from collections.abc import Sequence
from dataclasses import dataclass

import xxhash

from ..components import Component
from ..store.calls import Calls


@dataclass(frozen=True)
class CachedOcr:
    """The text is kept like a model's reply, for an `owner`. So a load that is cut short loses none."""

    engine: Component
    version: str
    calls: Calls
    owner: str

    def __call__(self, image: bytes) -> Sequence[str]:
        """The text of each frame of an image file."""
        key = f"ocr {self.version} {xxhash.xxh3_128_hexdigest(image)}"
        kept = self.calls.cached(key, 0) or {"frames": self.engine.call(image)}
        frames = kept["frames"]
        if not (isinstance(frames, list | tuple) and all(isinstance(text, str) for text in frames)):
            raise self.engine.fault(f"returned {type(frames).__name__}, not a list of strings")
        self.calls.keep_for(self.owner, {key: kept})
        return frames
