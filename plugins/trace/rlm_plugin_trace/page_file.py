"""Writing the page to a file, without ever overwriting a file of another kind."""

import os
import tempfile
from pathlib import Path

from rlm_core import InputError, StoreError

SIGNATURE = "<!DOCTYPE html>\n<!-- rlm trace -->\n"


def save(page: str, target: Path) -> None:
    """The file appears whole or not at all, and only the user can read it."""
    try:
        if os.path.lexists(target) and not _is_a_page(target):
            raise InputError(f"{target} exists and is not a trace page. Choose another path.")
        with tempfile.TemporaryDirectory(prefix=".rlm-", dir=target.parent) as folder:
            draft = Path(folder, "page")
            draft.touch(0o600)
            draft.write_bytes(page.encode())
            draft.replace(target)
    except OSError as error:
        raise StoreError(f"Cannot write {target}: {error.strerror}. Choose another path.") from None


def _is_a_page(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open(encoding="latin-1") as file:
        return file.read(len(SIGNATURE)) == SIGNATURE
