"""Loopback stand-ins for model servers."""

import json
import re
import threading
import traceback
from contextlib import ExitStack

from rlm_core import count_tokens
from rlm_core.testing import DROP, JsonServer, Raw

HANG = object()
KINDS = {
    "fact": "one_fact",
    "chain": "chain_of_facts",
    "every": "list_all_matches",
    "computation": "count_many_records",
    "whole": "summarize_whole_text",
}


class FakeServer(ExitStack):
    """`respond(prompt)` plays the model: it returns text, or a `Raw`, `DROP` or `HANG`.

    `requests` and `prompts` are those that reached the model; `http` has seen every request.
    """

    def __init__(self):
        super().__init__()
        self.http = JsonServer(self.answer)
        self.url, self.server_port = self.http.url, self.http.server_port
        self.closing = threading.Event()
        self.lock = threading.Lock()
        self.respond = lambda prompt: "ok"
        self.requests, self.prompts = [], []
        self.running = self.peak = 0

    def __enter__(self):
        self.enter_context(self.http)
        self.callback(self.closing.set)
        return self

    def answer(self, path, body):
        try:
            answer = self.route(path, body)
        except Exception:  # A call that outlives its test may find the script gone.
            traceback.print_exc()
            return DROP
        if answer is HANG:
            self.closing.wait(30)
            return DROP
        return answer

    def script(self, *answers):
        """Give these answers in turn, and then the last one for ever."""
        queue = list(answers)
        self.respond = lambda prompt: queue.pop(0) if queue[1:] else queue[0]

    def play(self, body, prompt):
        with self.lock:
            self.requests.append(body)
            self.prompts.append(prompt)
            self.running += 1
            self.peak = max(self.peak, self.running)
        try:
            return self.respond(prompt)
        finally:
            with self.lock:
                self.running -= 1


class FakeOllama(FakeServer):
    def __init__(self):
        super().__init__()
        self.window, self.architecture = 4096, "x"
        self.models = [{"name": "gemma3:4b", "size": 3, "digest": "abc"}]

    def route(self, path, body):
        if path == "/api/tags":
            return Raw(200, {"models": self.models})
        if path == "/api/show":
            info = {"general.architecture": self.architecture}
            info[f"{self.architecture}.context_length"] = self.window
            ability = "embedding" if "embed" in body["model"] else "completion"
            return Raw(200, {"model_info": info, "capabilities": [ability]})
        prompt = "\n".join(m["content"] for m in body["messages"] if m["role"] != "system")
        answer = self.play(body, prompt)
        read = sum(count_tokens(message["content"]) for message in body["messages"])
        return chat(answer, read) if isinstance(answer, str) else answer


def chat(content, read=0, **fields):
    body = {"message": {"content": content}, "done": True, "done_reason": "stop", "eval_count": 5}
    return Raw(200, body | {"prompt_eval_count": read} | fields)


def text_of(prompt):
    """The text between a prompt's fences."""
    return re.match(r"<(text-\w+)>\n(.*)\n</\1>", prompt, re.DOTALL)[2]


def finder(pattern):
    """A model that answers with the first line that matches."""

    def respond(prompt):
        found = re.search(rf"(?m)^(?:Note \d+: )?(.*(?:{pattern}).*)$", text_of(prompt))
        return found[1] if found else "NOT IN TEXT"

    return respond


def asker(prose, kind="fact", subject="", queries=(), **query):
    """A model for `ask`. It gives that plan, and that `query` if it is asked for SQL.

    It reads as `prose` does: a reply that quotes nothing is its own quotation, and a line
    `LOOK UP: x` asks for more.
    """

    def respond(prompt):
        if "Plan how to answer" in prompt:
            return json.dumps({"kind": KINDS[kind], "subject": subject, "queries": list(queries)})
        if "sql: one DuckDB" in prompt:
            rows = text_of(prompt).partition(" rows:")[2].strip()
            empty = {"sql": "", "answer": ""}
            return json.dumps(empty | ({"answer": f"The rows: {rows[:200]}"} if rows else query))
        said = prose(prompt)
        if "look_for:" not in prompt or not isinstance(said, str):
            return said
        answer, _, lead = said.replace("NOT IN TEXT", "").partition("\nLOOK UP: ")
        quotes = re.findall(r'"([^"]+)"', answer) or [answer] * bool(answer)
        fields = {"quotes": quotes, "answer": answer, "enough": bool(answer) and not lead}
        return json.dumps(fields | {"look_for": [lead] * bool(lead)})

    return respond


def filler(lines, start=0):
    return "".join(
        f"Entry {n}: nothing of note took place today.\n" for n in range(start, start + lines)
    )
