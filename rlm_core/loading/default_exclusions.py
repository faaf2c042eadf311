"""Files that are left out unless they are named outright."""

import mimetypes
from functools import cache
from types import ModuleType

from .file_types import binary

SECRET = "likely a secret; to load it, name the file itself"
BINARY = "binary"
VERSION_CONTROL = frozenset({".git", ".hg", ".svn", ".bzr", ".jj", "_darcs", "CVS"})
_BINARY_SUFFIXES = tuple(
    ".pyc .pyo .so .dll .dylib .exe .o .a .obj .lib .class .jar .wasm .whl "
    ".ico .icns .mp3 .mp4 .mov .wav .webm .woff .woff2 .ttf .otf "
    ".au .aif .aiff .pkl .pickle .npy .npz .safetensors .gguf .ds_store".split()
)


def by_name(name: str) -> str | None:
    """The reason to leave out a file of that name, if there is one."""
    if name.lower().endswith(_BINARY_SUFFIXES):
        media = mimetypes.types_map.get(name[name.rfind(".") :].lower(), "")
        return binary(media, media) if media.startswith(("audio/", "video/")) else BINARY
    return SECRET if _secret_files().has_secret_name(name) else None


def by_content(name: str, head: bytes) -> str | None:
    """The reason to leave out a file that starts so, if there is one."""
    return SECRET if _secret_files().holds_credentials(name, head) else None


@cache
def _secret_files() -> ModuleType:
    from . import secret_files  # noqa: PLC0415 - Its patterns would slow every command's start.

    return secret_files
