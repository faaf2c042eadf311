"""OpenAI's Batch API: the requests and their results are files of JSON Lines."""

import re
import uuid
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from rlm_core import (
    BatchRoutes,
    BatchState,
    ModelError,
    NotFoundError,
    Response,
    Tier,
    TooLongError,
)

_ENDPOINT = "/v1/chat/completions"
_HAS_FLEX = re.compile(r"gpt-[5-9]|o3|o4")
_ENDED = ("completed", "failed", "expired", "cancelled")
_UNANSWERED = ("batch_expired", "batch_cancelled")
_MOST_CLOCK_ERROR = 2 * 86_400


def tiers_of(name: str) -> tuple[Tier, ...]:
    """The tiers of one of OpenAI's models. The older ones have no flex."""
    return ("standard", "flex", "batch") if _HAS_FLEX.match(name) else ("standard", "batch")


class OpenAIBatches(BatchRoutes):
    """A `BatchApi`. A batch has its name in its metadata, and in the name of its input file."""

    most_requests, most_bytes = 50_000, 200_000_000

    def line(self, custom_id: str, body: dict[str, Any]) -> dict[str, Any]:
        """One line of the input file."""
        return {"custom_id": custom_id, "method": "POST", "url": _ENDPOINT, "body": body}

    async def submit(self, name: str, lines: Sequence[bytes]) -> str:
        """Upload the input file, and make a batch of it."""
        boundary = uuid.uuid4().hex
        part = f"--{boundary}\r\nContent-Disposition: form-data; name="
        head = f'{part}"purpose"\r\n\r\nbatch\r\n{part}"file"; filename="{_filename(name)}"\r\n\r\n'
        form = b"".join([head.encode(), b"\n".join(lines), f"\n\r\n--{boundary}--\r\n".encode()])
        kind = f"multipart/form-data; boundary={boundary}"
        file = (await self.request("/files", form, content_type=kind)).body
        order = {"input_file_id": file["id"], "endpoint": _ENDPOINT, "completion_window": "24h"}
        order["metadata"] = {"rlm_batch": name}
        return str((await self.request("/batches", order)).body["id"])

    async def find(self, name: str, count: int, since: float, until: float) -> str | None:  # noqa: ARG002
        """The list has the newest first."""
        async for batch, _ in self.listed("/batches?limit=100", "after"):
            if (batch.get("metadata") or {}).get("rlm_batch") == name:
                return str(batch["id"])
            if batch["created_at"] < since - _MOST_CLOCK_ERROR:
                break
        return None

    async def state(self, vendor_id: str) -> BatchState:
        """A batch has failed if its file was turned down, as when too many tokens are queued."""
        batch, error = await self._batch(vendor_id), None
        status, done = batch["status"], (batch.get("request_counts") or {}).get("completed", 0)
        if status == "failed" and not batch.get("output_file_id"):
            first: dict[str, Any] = next(iter((batch.get("errors") or {}).get("data") or ()), {})
            kind = TooLongError if first.get("code") == "token_limit_exceeded" else ModelError
            error = kind(f"OpenAI turned down batch {vendor_id}: {first.get('message')}")
        return BatchState(status in _ENDED, status in ("cancelling", "cancelled"), done, error)

    async def results(self, vendor_id: str) -> dict[str, Response]:
        """Replies are in one file, and errors in another."""
        batch, results = await self._batch(vendor_id), dict[str, Response]()
        for file in filter(None, map(batch.get, ("error_file_id", "output_file_id"))):
            path, missing = (
                f"/files/{quote(file)}/content",
                f"results of batch {vendor_id} any more",
            )
            response = await self.request(path, missing=missing, lines=True)
            for line in response.json_lines():
                if answer := line.get("response"):
                    results[line["custom_id"]] = self.api.nested(
                        answer["status_code"], answer["body"]
                    )
                elif (error := line.get("error") or {}).get("code") not in _UNANSWERED:
                    results[line["custom_id"]] = self.api.nested(500, {"error": error})
        return results

    async def cancel(self, vendor_id: str) -> None:
        """It may take ten minutes to end."""
        await self.request(f"/batches/{quote(vendor_id)}/cancel", {})

    async def delete(self, name: str, vendor_id: str | None) -> None:
        """Only the files can be deleted. The batch's own record holds no text."""
        if vendor_id:
            batch = await self._batch(vendor_id)
            files = [batch.get(f"{kind}_file_id") for kind in ("input", "output", "error")]
        else:
            uploaded = self.listed("/files?purpose=batch", "after")
            files = [
                file["id"] async for file, _ in uploaded if file["filename"] == _filename(name)
            ]
        for file in filter(None, files):
            with suppress(NotFoundError):
                await self.request(f"/files/{quote(file)}", missing=f"file {file}", method="DELETE")

    async def _batch(self, vendor_id: str) -> dict[str, Any]:
        path = f"/batches/{quote(vendor_id)}"
        return dict((await self.request(path, missing=f"batch {vendor_id}")).body)


def _filename(name: str) -> str:
    return f"rlm-{name}.jsonl"
