"""The everyday transforms. Every line that they give keeps the file and line that it came from."""

from rlm_core import Components, hookimpl

from .conversations import turns
from .deduplication import dedupe
from .markup import strip_markup
from .patterns import extract, replace
from .redaction import redact
from .selection import select
from .sorting import sort
from .whitespace_cleanup import whitespace


@hookimpl
def rlm_transforms() -> Components:
    """Declare the transforms."""
    transforms = dedupe, sort, whitespace, strip_markup, extract, replace, select, redact, turns
    return {transform.__name__: transform for transform in transforms}
