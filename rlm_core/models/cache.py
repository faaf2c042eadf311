"""The cache of replies, which is why no call is paid for twice."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..store.calls import Calls
from .prompt_cache import PromptCache
from .provider import Request
from .provider_choice import Choice


@dataclass(frozen=True)
class ReplyCache:
    """What one job sees of the cache for one model. Entries from before `since` are passed over.

    An entry is kept for as long as a context or a job that used it is.
    """

    choice: Choice
    calls: Calls
    job_id: str
    since: float

    @cached_property
    def prompts(self) -> PromptCache:
        """What the job knows of the vendor's own cache, which holds the starts of prompts."""
        return PromptCache(self.choice, self.calls, self.job_id)

    def key(self, request: Request, window: int | None = None) -> str:
        """A hash of everything that shapes the reply. `window` stands in for the model's."""
        model = self.choice.model
        shape: list[Any] = [self.choice.label, model.server, model.revision, window or model.window]
        shape += [request.system, request.max_tokens, request.schema, request.temperature]
        shape += [[message.role, message.substance] for message in request.messages]
        return hashlib.sha256(json.dumps(shape).encode()).hexdigest()[:40]

    def get(self, key: str) -> dict[str, Any] | None:
        """The entry for a key, if there is one."""
        return self.calls.cached(key, self.since)

    def put(self, entries: Mapping[str, Mapping[str, Any] | None]) -> None:
        """Store entries by key. None marks an entry that exists as used by this job too."""
        self.calls.keep(self.job_id, entries)
