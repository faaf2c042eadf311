"""Deciding what goes into a vendor's prompt cache.

A write costs a quarter more than plain input and a read a tenth of it, so a prefix is written only
on evidence that it will come again. That evidence is kept among the replies, under a hash of the
prefix, and so is shared by all processes and deleted with its context.
"""

import asyncio
import json
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import xxhash

from ..errors import StoreError
from ..store.calls import Calls
from ..text.tokens import count_tokens
from .provider import Message, Request, Usage
from .provider_choice import Choice

_MOVED = "Follow the instructions that come before the text."
# A write costs 0.25 more and a read saves 0.9, so it pays if more than this share of writes is read.
_BREAK_EVEN = 0.25 / 0.9
_FADING = 0.95


@dataclass(frozen=True)
class Prefix:
    """The start of a request that others may share. `request` is the whole request's cache key."""

    key: str
    request: str
    tokens: int
    continued: bool


class PromptCache:
    """What one job knows of the prefixes that a model has been sent lately."""

    def __init__(self, choice: Choice, calls: Calls, job_id: str) -> None:
        # Nobody can tell in which order, or how far apart, deferred requests will be answered.
        self._rules = None if choice.model.deferred else choice.model.prompt_cache
        self._model = [choice.label, choice.model.server, choice.model.revision]
        self._habit_key = f"questions to {choice.label}"
        self._calls, self._job_id = calls, job_id
        self._repeated: set[str] = set()
        self._counted: set[int] = set()
        self._writing: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def prefix(self, request: Request, key: str) -> Prefix | None:
        """What the vendor could cache of a request, if anything."""
        return self._prefix(*self._arranged(request), key)

    def plan(self, calls: Sequence[tuple[Usage, Prefix | None]]) -> Iterator[Usage]:
        """Take note of the calls that will be made, and add the reads and writes to their usage."""
        counts = Counter(prefix.key for _, prefix in calls if prefix)
        self._repeated |= {key for key, count in counts.items() if count > 1}
        written = set[str]()
        for usage, prefix in calls:
            if prefix and (prefix.key in written or self._is_written(prefix.key)):
                yield replace(usage, cache_read_tokens=prefix.tokens)
            elif prefix and self._pays(prefix):
                written.add(prefix.key)
                yield replace(usage, cache_write_tokens=prefix.tokens)
            else:
                yield usage

    @asynccontextmanager
    async def sending(self, request: Request, key: str) -> AsyncIterator[Request]:
        """The request as it is to be sent, with its breakpoints. Leave the block once it is answered.

        An entry exists only when a reply has started, so others wait for the request that writes it.
        """
        request, end = self._arranged(request)
        if not (prefix := self._prefix(request, end, key)):
            yield request
            return
        async with AsyncExitStack() as turn:
            if marked := self._pays(prefix):
                await turn.enter_async_context(self._writing[prefix.key])
                if self._is_written(prefix.key):
                    await turn.aclose()
            yield self._with_breakpoints(request, end if marked else 0)
            self._remember(prefix, written=marked)

    def _arranged(self, request: Request) -> tuple[Request, int]:
        """The request with what it shares at its start, and where that ends in its last message."""
        if not self._rules:
            return request, 0
        last = request.messages[-1]
        if request.continued or request.messages[1:]:
            return request, len(last.content)
        least = self._rules.min_tokens - count_tokens(request.system)
        for start, end in request.shared:
            before, part, after = last.content[:start], last.content[start:end], last.content[end:]
            if count_tokens(part) >= least:
                content = f"{part}\n\n{before}{_MOVED}{after}" if before else last.content
                moved = replace(request, messages=(Message(last.role, content),), shared=())
                return moved, len(part)
        return request, 0

    def _prefix(self, request: Request, end: int, key: str) -> Prefix | None:
        if not (self._rules and end):
            return None
        *earlier, last = request.messages
        head = replace(request, messages=(*earlier, Message(last.role, last.content[:end])))
        if head.input_tokens < self._rules.min_tokens:
            return None
        return Prefix(self._key(head, head.messages), key, head.input_tokens, head.continued)

    def _key(self, request: Request, messages: Iterable[Message]) -> str:
        """The vendors put the schema before the messages, so another schema is another prefix."""
        texts = [message.content for message in messages]
        shape = json.dumps([self._model, request.system, request.schema, texts])
        return f"prefix {xxhash.xxh3_128_hexdigest(shape.encode())}"

    def _pays(self, prefix: Prefix) -> bool:
        """Whether a prefix is in the cache already, is sure to come again, or keeps coming."""
        last = self._last_use(prefix.key)
        if self._is_sure(prefix) or last.get("written"):
            return True
        if not last or last["request"] == prefix.request:  # A refresh asks nothing new.
            return False
        # One question may itself take a second look at a text.
        return bool(last["uses"] > 1 or (last["job"] != self._job_id and self._third_is_likely))

    def _is_sure(self, prefix: Prefix) -> bool:
        return prefix.continued or prefix.key in self._repeated

    @cached_property
    def _third_is_likely(self) -> bool:
        """Whether, before this job, second questions were followed by a third often enough."""
        seconds, thirds = self._habit()
        return (thirds + 1) / (seconds + 1) > _BREAK_EVEN

    def _habit(self) -> tuple[float, float]:
        """How many jobs have put a second question to some text, and how many a third."""
        kept = self._calls.cached(self._habit_key, 0) or {}
        return kept.get("seconds", 0), kept.get("thirds", 0)

    def _with_breakpoints(self, request: Request, end: int) -> Request:
        """OpenAI looks for an entry only at a breakpoint, so the previous turn keeps its own."""
        messages = list(request.messages)
        messages[-1] = replace(messages[-1], cache_until=end)
        if messages[2:] and self._is_written(self._key(request, messages[:-2])):
            messages[-3] = replace(messages[-3], cache_until=len(messages[-3].content))
        return replace(request, messages=tuple(messages))

    def _is_written(self, key: str) -> bool:
        return bool(self._last_use(key).get("written"))

    def _last_use(self, key: str) -> dict[str, Any]:
        assert self._rules
        return self._calls.cached(key, time.time() - self._rules.seconds) or {}

    def _remember(self, prefix: Prefix, *, written: bool) -> None:
        with suppress(StoreError):  # The reply is paid for, and must not be lost for a hint.
            last = self._last_use(prefix.key)
            is_new = last.get("request") != prefix.request
            uses = last.get("uses", 0) + is_new
            use = {"job": self._job_id, "request": prefix.request, "uses": uses}
            entries = {prefix.key: use | {"written": written or last.get("written", False)}}
            follows_up = is_new and last.get("job") != self._job_id and not self._is_sure(prefix)
            if follows_up and uses in {2, 3} - self._counted:
                self._counted.add(uses)
                entries[self._habit_key] = self._habit_after(uses)
            self._calls.keep(self._job_id, entries)

    def _habit_after(self, question: int) -> dict[str, float]:
        """The habit with one more second or third question. Earlier ones count for less and less."""
        seconds, thirds = self._habit()
        if question == 2:
            return {"seconds": seconds * _FADING + 1, "thirds": thirds * _FADING}
        return {"seconds": seconds, "thirds": thirds + 1}
