"""Waiting for a model whose replies come later, from outside the process."""

import json
from collections.abc import Awaitable
from dataclasses import dataclass, field
from typing import Any, Protocol

from .ledger import Charge
from .provider import Request
from .replies import RejectedReplyError


class RepliesPending(BaseException):
    """Leaves a job waiting, to be run again. No `except Exception` in a plugin can swallow it."""


class ReplyQueue(Protocol):
    """One job's requests to a deferred model. Whoever takes a reply traces and caches it."""

    def first_key(self, key: str, label: dict[str, Any]) -> str:
        """`key`, or the one that this step had before a replay changed its prompt."""

    def reply(self, key: str) -> dict[str, Any] | None:
        """The cache entry that this job was given, if any. Raises `ModelError` if the call failed."""

    def add(self, request: Request, key: str, label: dict[str, Any]) -> None:
        """Take a request, unless it is waiting already. It may raise `TooLongError`."""

    def submit(self) -> dict[str, Any] | Awaitable[dict[str, Any]]:
        """Send off what was added. Gives the job's progress, with `remaining` and `next`."""


@dataclass
class Deferral:
    """`traced` has the outcomes of earlier attempts; `held` is the most that the queues may cost.

    There is a queue for each model's name. It puts bad replies in `rejected`, by key, to have their
    requests amended. `over_budget` says that some requests must wait for a later round. `awaited` has
    the ids of the vendors' batches that this round is in.
    """

    queues: dict[str, ReplyQueue] = field(default_factory=dict)
    rejected: dict[str, list[RejectedReplyError]] = field(default_factory=dict)
    over_budget: bool = False
    awaited: list[str] = field(default_factory=list)
    traced: dict[tuple[str, str], str] = field(default_factory=dict)
    held: Charge = field(default_factory=Charge)

    def is_replay(self, key: str, label: dict[str, Any]) -> bool:
        """Whether an earlier attempt has traced this step."""
        return bool(self.traced) and (key, json.dumps(label)) in self.traced
