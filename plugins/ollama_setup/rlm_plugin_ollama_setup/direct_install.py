"""Installing Ollama under the user's home, with no sudo."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from rlm_core import Attempt, SetupError

from .downloads import run_with_progress
from .host_info import HostInfo, program_in
from .release import ReleaseSource

# The backport also has the data filter, which Python lacks before 3.11.4.
if sys.version_info >= (3, 14):
    import tarfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, tarfile


def install(host: HostInfo, source: ReleaseSource, attempt: Attempt) -> None:
    """Download, verify, unpack and try it in a staging folder, then move it into place in one step."""
    staging = host.folder / "partial"
    discard = partial(shutil.rmtree, ignore_errors=True)
    discard(staging)  # Left by a run that was killed.
    attempt.on_failure(discard, staging)
    staging.mkdir()
    archive, unpacked = staging / "archive", staging / "release"
    run_with_progress(attempt, partial(source.fetch, host.archives, archive))
    _unpack(archive, unpacked, attempt)
    if not (program := program_in(unpacked)):
        raise SetupError("The archive holds no `ollama` program. Nothing was installed.")
    host.system.run(*host.native_command(program, "--version"), seconds=120, attempt=attempt)
    discard(host.release)  # If it is there, it has lost its program.
    unpacked.rename(host.release)
    discard(staging)
    link = host.system.home / ".local/bin/ollama"
    with suppress(OSError):  # Only a convenience: the name may be taken.
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(host.release / program.relative_to(unpacked))


def _unpack(archive: Path, folder: Path, attempt: Attempt) -> None:
    size = archive.stat().st_size

    def members() -> Iterator[tarfile.TarInfo]:
        for member in tar:
            attempt.progress(file.tell(), size)
            yield member

    try:
        with archive.open("rb") as file, tarfile.open(fileobj=file) as tar:
            tar.extractall(folder, members(), filter="data")
    except (tarfile.TarError, ZstdError, EOFError) as error:
        cause = str(error).partition("\n")[0].rstrip(":")
        raise SetupError(
            f"The archive cannot be unpacked safely ({cause}). Nothing was installed."
        ) from None
