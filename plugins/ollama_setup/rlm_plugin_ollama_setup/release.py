"""Fetching a release of Ollama, verified."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

import httpx2

from rlm_core import Endpoint, InputError, SetupError, System

from .downloads import Progress, require_space

MIRROR_VARIABLE = "RLM_OLLAMA_RELEASES"

_LATEST = "https://github.com/ollama/ollama/releases/latest/download"
_SUMS = "sha256sum.txt"
_SILENT_SECONDS = 60
# The archive and its content are on the disk together.
_SPACE_FACTOR = 4


class ReleaseSource:
    """The folder on the web that holds a release's files. Only the environment can move it."""

    def __init__(self, system: System, *, offline: bool) -> None:
        try:
            self.endpoint = Endpoint(system.environment.get(MIRROR_VARIABLE) or _LATEST)
        except InputError:
            raise SetupError(f"{MIRROR_VARIABLE} must look like https://HOST/FOLDER.") from None
        self._offline = offline
        self._check_allowed(self.endpoint)

    async def fetch(self, names: Sequence[str], target: Path, report: Progress) -> None:
        """Save the first of these files that the release has. Raises unless its checksum fits."""

        async def check_allowed(request: httpx2.Request) -> None:
            self._check_allowed(Endpoint(str(request.url)))

        try:
            async with httpx2.AsyncClient(
                follow_redirects=True,
                timeout=_SILENT_SECONDS,
                trust_env=self.endpoint.remote,
                headers={"accept-encoding": "identity"},
                event_hooks={"request": [check_allowed]},
            ) as client:
                url, expected = await self._choose(client, names)
                found = await _save(client, url, target, report)
        except httpx2.HTTPError as error:
            cause = str(error) or type(error).__name__
            raise SetupError(
                f"The download from {self.endpoint.url} was interrupted ({cause}). "
                "Nothing was installed. Check the connection, then run it again."
            ) from None
        if found != expected:
            raise SetupError(
                f"The download's checksum is {found}, but {_SUMS} says {expected}. Nothing was "
                "installed. Run it again; if this recurs, a proxy or mirror is altering the file."
            )

    async def _choose(self, client: httpx2.AsyncClient, names: Sequence[str]) -> tuple[str, str]:
        """A file's address and checksum, both of one release even if "latest" moves meanwhile."""
        response = _checked(await client.get(f"{self.endpoint.url}/{_SUMS}"), _SUMS)
        # GitHub redirects from "latest" to the numbered release, and from there to its storage.
        hops = [str(hop.url) for hop in (*response.history, response)]
        numbered = [hop for hop in hops if re.search(rf"/download/[^/]+/{_SUMS}$", hop)]
        folder = (numbered or hops)[0].removesuffix(_SUMS)
        lines = re.findall(r"(?m)^\W?([0-9a-fA-F]{64}) +\*?(?:\./)?(\S+)", response.text)
        sums = {name: digest.lower() for digest, name in lines}
        for name in names:
            if name in sums:
                return folder + name, sums[name]
        raise SetupError(
            f"{folder}{_SUMS} has no checksum for {' or '.join(names)}, so nothing was downloaded. "
            f"Set {MIRROR_VARIABLE} to the folder of a release that has one."
        )

    def _check_allowed(self, address: Endpoint) -> None:
        if address.remote and self._offline:
            raise SetupError(
                f"RLM_ALLOW_NETWORK is 0, so nothing is downloaded from {address.url}. Unset it "
                f"for this command, or set {MIRROR_VARIABLE} to a mirror on this machine."
            )
        if not address.url.startswith("https:") and (address.remote or self.endpoint.remote):
            raise SetupError(
                f"Ollama is not downloaded from {address.url}, which is not https. Set {MIRROR_VARIABLE} "
                "to an https address."
            )


async def _save(client: httpx2.AsyncClient, url: str, target: Path, report: Progress) -> str:
    digest = hashlib.sha256()
    async with client.stream("GET", url) as response:
        size = int(_checked(response, url).headers.get("content-length", 0))
        require_space(target.parent, _SPACE_FACTOR * size)
        with target.open("wb") as file:
            async for block in response.aiter_raw():
                digest.update(block)
                file.write(block)
                report(response.num_bytes_downloaded, size)
    return digest.hexdigest()


def _checked(response: httpx2.Response, what: str) -> httpx2.Response:
    if response.status_code != 200:
        raise SetupError(
            f"{response.url.host} answered {response.status_code} when asked for {what}. Try "
            f"again later, or set {MIRROR_VARIABLE} to a folder that holds a release's files."
        )
    return response
