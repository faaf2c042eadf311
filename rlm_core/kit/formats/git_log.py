"""The commits and the changed files in the output of `git log -p`, `git show` and `git diff`."""

import re
from collections.abc import Iterator

from ...text.corpus import Span

_START = re.compile(
    rb"\s*(?:commit [0-9a-f]{7,64}\b.*\n[A-Z]\w+: |(?:[0-9a-f]{7,64} .*\n)*diff --git )"
)
# Git indents messages and marks each line of a hunk, so only its own lines start with a word.
_MARKS = re.compile(
    rb"\n(?:commit (?P<hash>[0-9a-f]{7,64})\b.*(?>\n[A-Za-z]+: .*)*+(?:\n\n    (?P<subject>.*))?"
    rb"|(?P<short>[0-9a-f]{7,64}) (?P<oneline>.*)"
    rb'|diff --(?:git (?:\w/(?P<same>.+) \w/(?P=same)(?=\n)|.+ "?\w/(?P<new>[^"\n]+))'
    rb"|(?:cc|combined|git \S+) (?P<bare>.+)))"
)
_HEAD, _SHORT_HASH, _LONGEST_SUBJECT = 4096, 7, 80


def is_git_log(whole: Span) -> bool:
    """Whether a document starts as a commit or a diff of Git's does."""
    return bool(_START.match(whole.head(_HEAD).view))


def commit_start(whole: Span, offset: int) -> int:
    """The start of the last commit before an offset, or else of the document."""
    return max(whole.corpus.data.rfind(b"\ncommit ", whole.start, offset) + 1, whole.start)


def git_sections(region: Span) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Where each commit starts, with its short hash and subject, and each file's diff in it."""
    commit: tuple[str, ...] = ()
    for block in region.blocks(64 << 20):
        for found in _MARKS.finditer(b"".join([b"\n", block.view, b"\n"])):
            if name := found["hash"] or found["short"]:
                subject = (found["subject"] or found["oneline"] or b"").decode()
                commit = (f"{name[:_SHORT_HASH].decode()} {subject[:_LONGEST_SUBJECT]}".strip(),)
            file = found["same"] or found["new"] or found["bare"]
            yield block.start + found.start(), (*commit, file.decode()) if file else commit
