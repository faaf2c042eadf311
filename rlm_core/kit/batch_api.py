"""What a provider translates so that its model has the tier "batch"."""

from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol
from urllib.parse import quote

from ..errors import ModelError, NotFoundError, UnavailableError
from .http import Endpoint, Response

_SECONDS, _SECONDS_FOR_A_FILE = 30, 600


@dataclass(frozen=True)
class BatchState:
    """`done` counts the requests that have a reply. `error` is why the whole batch was turned down."""

    ended: bool
    cancelled: bool = False
    done: int = 0
    error: ModelError | None = None


class BatchApi(Protocol):
    """A vendor's routes for batches. They raise `ModelError`s and never retry.

    `account` tells one address and key from another, as an `Endpoint`'s does. A batch's `name` is the start
    of each of its custom ids. A `vendor_id` that the vendor does not know raises `NotFoundError`.
    """

    account: str
    most_requests: int
    most_bytes: int

    def line(self, custom_id: str, body: dict[str, Any]) -> dict[str, Any]:
        """One request of a batch, given the provider's `request_body`."""

    async def submit(self, name: str, lines: Sequence[bytes]) -> str:
        """Create a batch from the JSON of each line, and give its id."""

    async def find(self, name: str, count: int, since: float, until: float) -> str | None:
        """The id of a batch that may have been created between those times, by this machine's clock.

        None means that there is no such batch. Raises `UnavailableError` while that cannot be told.
        """

    async def state(self, vendor_id: str) -> BatchState:
        """How far a batch is."""

    async def results(self, vendor_id: str) -> dict[str, Response]:
        """By custom id, the responses of a batch that has ended, for the provider's `read_reply`."""

    async def cancel(self, vendor_id: str) -> None:
        """Ask for a batch to end early."""

    async def delete(self, name: str, vendor_id: str | None) -> None:
        """Delete whatever is left of a batch that has ended or, without an id, was never created."""


class BatchRoutes:
    """The requests that any `BatchApi` makes. `error` says what an answer other than 200 means."""

    def __init__(self, api: Endpoint, error: Callable[[Response], ModelError]) -> None:
        self.api, self.account, self._error = api, api.account, error

    async def request(
        self, path: str, body: Any = None, *, missing: str = "", lines: bool = False, **how: Any
    ) -> Response:
        """A JSON object, or a file of `lines`. A 404 raises `NotFoundError` if `missing` has its words."""
        seconds = _SECONDS_FOR_A_FILE if body or lines else _SECONDS
        response = await self.api.send(path, body, seconds, **how)
        if response.status == 404 and missing:
            raise NotFoundError(f"{self.api.url} has no {missing}.")
        if response.status != 200:
            raise self._error(response)
        if not (lines or isinstance(response.body, dict)):
            raise UnavailableError(f"{self.api.url} answered with something other than JSON.")
        return response

    async def listed(self, path: str, cursor: str) -> AsyncIterator[tuple[Any, Response]]:
        """Each entry of a list, with its page. The parameter `cursor` asks for the next page."""
        page = await self.request(path)
        while entries := page.body["data"]:
            for entry in entries:
                yield entry, page
            if not page.body.get("has_more"):
                return
            page = await self.request(f"{path}&{cursor}={quote(entries[-1]['id'])}")
