"""Loopback vendors that keep a prompt cache by the published rules, and a bill."""

import json

from support.vendors import FakeClaude, FakeOpenAI, blocks

from rlm_core import count_tokens

WRITE, READ = 1.25, 0.1


class Caching:
    """An entry is an exact prefix that ends at a breakpoint, and exists once its reply has begun.

    `bill` has the plain, read and written tokens of each call, and `unread` the entries that no
    call has read. `now` is the server's clock.
    """

    def __init__(self):
        super().__init__()
        self.entries, self.unread, self.bill, self.now = {}, set(), [], 0

    @property
    def cost(self):
        """The input, in plain tokens."""
        return sum(plain + read * READ + written * WRITE for plain, read, written in self.bill)

    @property
    def tokens(self):
        return sum(map(sum, self.bill))

    def play(self, body, prompt):
        ends = self._ends(body)
        marked = [n for n, (_, _, mark) in enumerate(ends) if mark]
        assert len(marked) <= 4
        live = [
            ends[n] for n in self.searched(marked) if self.entries.get(ends[n][0], -1) > self.now
        ]
        hit, read, _ = max(live, key=lambda end: end[1], default=("", 0, False))
        new = [ends[n] for n in marked if ends[n][1] > read and ends[n][1] >= self.minimum]
        written = new[-1][1] - read if new else 0
        answer = super().play(body, prompt)
        if not isinstance(answer, str):
            return answer
        with self.lock:
            self.entries |= {key: self.now + self.seconds for key, *_ in [*new, *live]}
            self.unread = self.unread - {hit} | {key for key, *_ in new}
            self.bill.append((ends[-1][1] - read - written, read, written))
            return self.billed(answer, *self.bill[-1])

    def _ends(self, body):
        """For each block, the prefix that ends with it, its tokens, and whether it is marked."""
        prefix = json.dumps([body["model"], body.get("output_config"), body.get("response_format")])
        system = [{"role": "system", "content": body["system"]}] if "system" in body else []
        ends, tokens = [], 0
        for message in system + body["messages"]:
            for block in blocks(message["content"]):
                assert block["text"].strip()
                prefix += json.dumps([message["role"], block["text"]])
                tokens += count_tokens(block["text"])
                ends.append((prefix, tokens, self.marker in block))
        if self.marks_the_end(body):
            ends[-1] = (*ends[-1][:2], True)
        return ends


class CachingClaude(Caching, FakeClaude):
    marker, minimum, seconds = "cache_control", 512, 300

    def searched(self, marked):
        """It looks back 20 blocks from each breakpoint."""
        return {n for mark in marked for n in range(max(0, mark - 19), mark + 1)}

    def marks_the_end(self, body):
        return "cache_control" in body

    def billed(self, text, plain, read, written):
        return self.says(
            text, plain, cache_read_input_tokens=read, cache_creation_input_tokens=written
        )


class CachingOpenAI(Caching, FakeOpenAI):
    marker, minimum, seconds = "prompt_cache_breakpoint", 1024, 1800

    def environment(self):
        return super().environment() | {"RLM_OPENAI_VENDOR": "openai"}

    def searched(self, marked):
        return marked

    def marks_the_end(self, body):
        return body.get("prompt_cache_options", {}).get("mode") != "explicit"

    def billed(self, text, plain, read, written):
        details = {"cached_tokens": read, "cache_write_tokens": written}
        return self.says(text, plain + read + written, prompt_tokens_details=details)
