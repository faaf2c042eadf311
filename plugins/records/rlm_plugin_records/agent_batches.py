"""Getting values from the caller's agents, by leaving batches for them to claim."""

import json
from collections import deque
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from rlm_core import BadReplyError, BatchQueue, TooLongError

from .batch_labeller import BatchLabeller
from .label_task import fresh_ids

AGENT = "agent"
# One claim must fit a tool's reply.
_CHARACTERS_FOR_AN_AGENT = 18_000


class WaitingError(Exception):
    """The values are being worked on by the caller's agents."""

    def __init__(self, total: int) -> None:
        super().__init__()
        self.total = total


def ids_in(payloads: Iterable[dict[str, Any]]) -> set[str]:
    """The ids of these batches' items, open or done."""
    return {name for payload in payloads for name in (*payload["items"], *payload["done"])}


def progress(total: int, batches: int, items: int) -> dict[str, Any]:
    """How far a job is, given the `batches` and `items` that are open."""
    counts = {"done": total - items, "total": total, "total_of": "distinct records"}
    return counts | {"remaining": items, "remaining_batches": batches}


class AgentLabeller(BatchLabeller):
    """Its `get` raises `WaitingError` until the agents have given every value, or given up."""

    by = AGENT

    async def _fetch(self, queue: deque[str], keys: dict[str, str]) -> None:
        run, work = self.run, BatchQueue(self.run.store)
        payloads, room = work.payloads(run.job.id), _CHARACTERS_FOR_AN_AGENT - len(self.task.goal)
        # What this job's own agents gave stands, whatever another job has cached since.
        accepted = {
            key: value for payload in payloads for key, value in payload["accepted"].items()
        }
        self.values |= {text: accepted[key] for text, key in keys.items() if key in accepted}
        given_up = {key for payload in payloads for key in payload["given_up"]}
        given_up -= accepted.keys()
        handed = {key for payload in payloads for key, _ in payload["items"].values()}
        for text in queue:
            if keys[text] in given_up:
                self.errors[text] = BadReplyError("The agents gave no valid value for a record.")
            elif len(json.dumps(text, ensure_ascii=False)) > room:
                self.errors[text] = TooLongError(
                    f"A record has over {room:,} characters, the most for an agent."
                )
        wanted = [text for text in queue if text not in self.errors and text not in self.values]
        new = deque(text for text in wanted if keys[text] not in handed)
        ids = fresh_ids(len(new), ids_in(payloads))
        batches = [{next(ids): text for text in batch} for batch in self._batches(new, room)]
        run.plan(map(self.task.request, batches))
        work.put(run.job.id, (self._payload(items, keys) for items in batches))
        if wanted:
            raise WaitingError(len(self.values) + len(self.errors) + len(wanted))

    def _payload(self, items: dict[str, str], keys: dict[str, str]) -> dict[str, Any]:
        return {
            "task": asdict(self.task),
            "items": {name: [keys[text], text] for name, text in items.items()},
            "done": {},
            "accepted": {},
            "tokens": 0,
            "given_up": [],
            "tries": {},
        }
