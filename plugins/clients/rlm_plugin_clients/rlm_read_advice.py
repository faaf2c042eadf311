"""A Claude Code hook that suggests the rlm tools when Read takes in more than some bytes.

It runs before every read, as `python -I -S rlm_read_advice.py BYTES`, so it imports only a little
of the standard library. Whatever it is given, it ends with status 0 and decides nothing.
"""
# ruff: noqa: PTH113, PTH118, PTH119, PTH123, PTH202

import json
import os
import sys

_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".ico", ".tif", ".tiff", ".heic")
_SAMPLE = 1 << 16


def _bytes_read(path: str, offset: int, limit: int) -> float:
    """Judged by the first lines, since finding a late one in a large file would take too long."""
    size = os.path.getsize(path)
    if offset <= 1 and not limit:
        return size
    with open(path, "rb") as file:
        sample = file.read(_SAMPLE)
    line = len(sample) / max(sample.count(b"\n"), 1)
    rest = size - line * max(offset - 1, 0)
    return min(rest, line * limit) if limit else rest


def _is_new(occasion: str) -> bool:
    """True once for each occasion, which an empty file in the temporary folder then stands for."""
    import tempfile  # noqa: PLC0415
    import zlib  # noqa: PLC0415

    mark = os.path.join(tempfile.gettempdir(), f"rlm-advice-{zlib.crc32(occasion.encode()):08x}")
    try:
        os.close(os.open(mark, os.O_CREAT | os.O_EXCL, 0o600))
    except FileExistsError:
        return False
    return True


def _advice(given: bytes, over: int) -> str | None:
    event = json.loads(given)
    read = event["tool_input"]
    path = os.path.join(event.get("cwd") or "", read["file_path"])
    if event.get("tool_name", "Read") != "Read" or read.get("pages"):
        return None
    if path.lower().endswith(_IMAGES) or not os.path.isfile(path):
        return None
    if _bytes_read(path, int(read.get("offset") or 0), int(read.get("limit") or 0)) <= over:
        return None
    # Advice stays in the agent's context, so it is repeated only for another order of magnitude.
    size, session = os.path.getsize(path), event.get("session_id")
    if session and not _is_new(ascii((session, event.get("agent_id"), len(str(size))))):
        return None
    name = json.dumps(os.path.basename(path)).replace("<", "\\u003c").replace(">", "\\u003e")
    return (
        f"The file {name} has {size:,} bytes. To search, count or sum up files this large without "
        "reading them, give the path to rlm_search, rlm_digest, rlm_sql or rlm_ask. "
        "Read is right for a file that you will edit."
    )


if __name__ == "__main__":
    try:
        if advice := _advice(sys.stdin.buffer.read(), int(sys.argv[1])):
            output = {"hookEventName": "PreToolUse", "additionalContext": advice}
            os.write(1, json.dumps({"hookSpecificOutput": output}).encode())
    except Exception:  # No failure of advice is worth disturbing a read.
        pass
