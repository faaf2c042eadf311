"""What Codex needs, beyond the server's command, to use the tools from its first request."""

import re
from collections.abc import Mapping
from typing import Any

from . import toml

# Codex asks before any tool that both writes and may reach the network, and `codex exec` refuses it.
# These lose no data, and reach a model under the same consent and budget as the tools that only read.
APPROVED = ("rlm_auto_analyze", "rlm_job", "rlm_map", "rlm_reduce", "rlm_sql")

# Without this key, Codex leaves out a server that takes over a second to start. It has none for one
# server, except `required`, with which Codex itself cannot start once rlm is moved or removed.
_GRACE, _MILLISECONDS = "mcp_optional_startup_grace_ms", 20_000
_MARK = "# Added by rlm install, so that Codex waits for its server."
_OUR_LINE = re.compile(rf"^{_GRACE} *= *[\d_]+ {re.escape(_MARK)}(\r?\n){{0,2}}", re.MULTILINE)
_DIRECTIVES = re.compile(r"(?:#:.*\n)*")  # An editor looks for these at the very start.


def approvals(entry: Mapping[str, Any]) -> dict[str, Any]:
    """The defaults for an entry's tools, unless the user has chosen a mode for them all."""
    if "default_tools_approval_mode" in entry:
        return {}
    return {"tools": {tool: {"approval_mode": "approve"} for tool in APPROVED}}


def additions(entry: Mapping[str, Any]) -> str:
    """What a plan says of these settings, after naming the server."""
    approved = f", approval for {', '.join(APPROVED)}," if approvals(entry) else ""
    return f"{approved} and a wait for servers to start"


def with_grace(text: str) -> str:
    """Codex's settings with a longer wait for servers, unless they set one."""
    if _GRACE in toml.load(text):
        return text
    at = directives.end() if (directives := _DIRECTIVES.match(text)) else 0
    return f"{text[:at]}{_GRACE} = {_MILLISECONDS} {_MARK}\n\n{text[at:]}"


def without_grace(text: str) -> str:
    """The settings without the line that `with_grace` added."""
    return _OUR_LINE.sub("", text, count=1)
