"""Anthropic's Message Batches API."""

import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import quote

from rlm_core import BatchRoutes, BatchState, NotFoundError, Response, Tier, UnavailableError

_BATCHES = "/v1/messages/batches"
_CLOCK_ERROR = 120  # What may remain once the server's clock has been compared with ours.
# A result has only the type of its error. Any other type stands for a 400.
_STATUSES = {
    "rate_limit_error": 429,
    "api_error": 500,
    "timeout_error": 504,
    "overloaded_error": 529,
}


def tiers_of(description: dict[str, Any]) -> tuple[Tier, ...]:
    """A model's tiers. It has batches unless the server's description says that it has not."""
    batch = (description.get("capabilities") or {}).get("batch") or {}
    return ("standard", "batch") if batch.get("supported", True) else ("standard",)


class ClaudeBatches(BatchRoutes):
    """A `BatchApi`. A batch has no name of its own: only its results tell whose it is."""

    most_requests, most_bytes = 100_000, 255_000_000

    def line(self, custom_id: str, body: dict[str, Any]) -> dict[str, Any]:
        """One of a batch's `requests`."""
        return {"custom_id": custom_id, "params": body}

    async def submit(self, name: str, lines: Sequence[bytes]) -> str:  # noqa: ARG002
        """One request holds the whole batch."""
        body = b'{"requests":[%b]}' % b",".join(lines)
        return str((await self.request(_BATCHES, body)).body["id"])

    async def find(self, name: str, count: int, since: float, until: float) -> str | None:
        """A batch of that size and time may be someone else's, so it is not touched until it has ended."""
        running = []
        async for batch, page in self.listed(f"{_BATCHES}?limit=1000", "after_id"):
            date = page.headers.get("date")  # The newest come first, dated by the server's clock.
            ahead = parsedate_to_datetime(date).timestamp() - time.time() if date else 0
            created = datetime.fromisoformat(batch["created_at"]).timestamp() - ahead
            if created < since - _CLOCK_ERROR:
                break
            if created > until + _CLOCK_ERROR or sum(batch["request_counts"].values()) != count:
                continue
            if batch["processing_status"] != "ended":
                running.append(batch["id"])
            elif batch.get("archived_at"):
                raise NotFoundError(
                    f"Batch {batch['id']} may be this job's, but its results are gone."
                )
            else:
                with suppress(NotFoundError):  # Its owner has just deleted it.
                    if any(
                        line["custom_id"].startswith(name)
                        for line in await self._lines(batch["id"])
                    ):
                        return str(batch["id"])
        if running:
            raise UnavailableError(
                f"The answer to a submission was lost. Whether it became {running[0]} can only be told "
                "once that batch has ended; until then it is neither sent again nor cancelled."
            )
        return None

    async def state(self, vendor_id: str) -> BatchState:
        """The counts stay at zero until the whole batch has ended."""
        batch = (await self._send(vendor_id)).body
        ended, cancelled = batch["processing_status"] == "ended", batch.get("cancel_initiated_at")
        return BatchState(ended, bool(cancelled), batch["request_counts"]["succeeded"])

    async def results(self, vendor_id: str) -> dict[str, Response]:
        """Requests that expired or were cancelled have none."""
        results = dict[str, Response]()
        for line in await self._lines(vendor_id):
            if (result := line["result"])["type"] == "succeeded":
                results[line["custom_id"]] = self.api.nested(200, result["message"])
            elif result["type"] == "errored":
                status = _STATUSES.get(result["error"]["error"]["type"], 400)
                results[line["custom_id"]] = self.api.nested(status, result["error"])
        return results

    async def cancel(self, vendor_id: str) -> None:
        """The requests that are under way are still answered."""
        await self._send(vendor_id, "/cancel", method="POST")

    async def delete(self, name: str, vendor_id: str | None) -> None:  # noqa: ARG002
        """The requests and the results go with the batch."""
        if vendor_id:
            with suppress(NotFoundError):
                await self._send(vendor_id, method="DELETE")

    async def _lines(self, vendor_id: str) -> list[Any]:
        """Its `results_url` is not followed, since the key must go to no other address."""
        return (await self._send(vendor_id, "/results", lines=True)).json_lines()

    async def _send(self, vendor_id: str, route: str = "", **how: Any) -> Response:
        missing = f"batch {vendor_id}, or no longer its results"
        return await self.request(f"{_BATCHES}/{quote(vendor_id)}{route}", missing=missing, **how)
