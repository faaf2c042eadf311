"""Loopback stand-ins for model servers."""

import json
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from rlm_core import count_tokens

DROP, HANG = object(), object()


@dataclass
class Raw:
    """An HTTP answer, exactly."""

    status: int
    body: object = None
    headers: dict = field(default_factory=dict)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        answer = self.server.route(self.path, json.loads(body or "null"), self.headers)
        if answer is HANG:
            self.server.closing.wait(30)
        if answer in (HANG, DROP):
            self.close_connection = True
            return
        data = b"" if answer.body is None else json.dumps(answer.body).encode()
        self.send_response(answer.status)
        for name, value in {"content-length": len(data), **answer.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass


class FakeServer(ThreadingHTTPServer):
    """`respond(prompt)` plays the model: it returns text, or a `Raw`, `DROP` or `HANG`."""

    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.closing = threading.Event()
        self.lock = threading.Lock()
        self.respond = lambda prompt: "ok"
        self.requests, self.prompts = [], []
        self.running = self.peak = 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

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
        self.window = 4096
        self.models = [{"name": "gemma3:4b", "size": 3, "digest": "abc"}]

    def route(self, path, body, headers):
        if path == "/api/tags":
            return Raw(200, {"models": self.models})
        if path == "/api/show":
            info = {"general.architecture": "x", "x.context_length": self.window}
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


def filler(lines, start=0):
    return "".join(
        f"Entry {n}: nothing of note took place today.\n" for n in range(start, start + lines)
    )
