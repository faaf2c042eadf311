"""Loopback stand-ins for the vendors' servers, held to the types in the vendors' own packages."""

import asyncio
import shlex
import sys
import types
import typing
from collections.abc import Iterable
from contextlib import aclosing, contextmanager
from datetime import datetime
from functools import cache
from urllib.parse import unquote

import pydantic
import typing_extensions
from anthropic.types import Message as ClaudeMessage, ModelInfo
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from anthropic.types.shared import ErrorResponse
from openai.types.chat import ChatCompletion
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from support.fakes import FakeOllama, FakeServer, Raw, chat

from rlm_core import Message, Request, count_tokens, make_provider

KEY = "sk-test-7Hq2+Zr9/Lw4xVb8"


def conforms(value, kind):  # noqa: PLR0911
    """Whether JSON has a type from a vendor's package. Unlike the packages, it allows no extras."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Annotated, typing_extensions.Required, typing_extensions.NotRequired):
        return conforms(value, parts[0])
    if origin in (typing.Union, types.UnionType):
        return any(conforms(value, part) for part in parts)
    if origin in (typing.Literal, typing_extensions.Literal):
        return value in parts
    if origin in (list, Iterable):
        return isinstance(value, list) and all(conforms(item, parts[0]) for item in value)
    if origin is dict:
        return isinstance(value, dict) and all(conforms(item, parts[1]) for item in value.values())
    if origin is None and (found := _fields(kind)):
        fields, required = found
        named = isinstance(value, dict) and required <= value.keys() <= fields.keys()
        return named and all(conforms(item, fields[name]) for name, item in value.items())
    return kind is object or type(value) in {float: (int, float), datetime: (str,)}.get(
        kind, [kind]
    )


@cache
def _fields(kind):
    if typing_extensions.is_typeddict(kind):
        hints = typing_extensions.get_type_hints(kind, include_extras=True)
        marked = {n for n, h in hints.items() if typing.get_origin(h) is typing_extensions.Required}
        return hints, marked
    if isinstance(kind, type) and issubclass(kind, pydantic.BaseModel):
        kind.model_rebuild()
        fields = kind.model_fields.items()
        return {n: f.annotation for n, f in fields}, {n for n, f in fields if f.is_required()}
    return None


def checked(value, kind):
    assert conforms(value, kind), f"Not a {kind.__name__}: {value}"
    return value


def is_strict(node, root=True):
    """Whether a schema keeps to what both vendors say that they can enforce."""
    allowed = {"type", "enum", "anyOf", "items", "description"}
    if node.get("type") == "object":
        allowed |= {"properties", "required", "additionalProperties"}
        if node["additionalProperties"] or node["required"] != list(node["properties"]):
            return False
    elif root or not {"type", "anyOf"} & node.keys():
        return False
    children = [*node.get("properties", {}).values(), *node.get("anyOf", ())]
    children += [node["items"]] if node.get("type") == "array" else []
    return node.keys() <= allowed and all(is_strict(child, False) for child in children)


def blocks(content):
    return [{"text": content}] if isinstance(content, str) else content


def call(ws, provider, request=None, model=None):
    """The provider's model, and its reply to a request that no operation would make."""

    async def once():
        component = ws.runtime.registry.get("providers", provider)
        async with aclosing(make_provider(component, ws.runtime.settings)) as made:
            described = await made.model(model)
            return described, await made.complete(described, request) if request else None

    return asyncio.run(once())


def asking(text="Hello", **fields):
    return Request((Message("user", text),), **fields)


def ask(ws, provider, text="Some text.", **arguments):
    ws.load("t", text)
    return ws.sub_query("q", "t", provider=provider, **arguments)


class Vendor(FakeServer):
    """It fails the test if a request was not of the vendor's type."""

    def __init__(self):
        super().__init__()
        self.headers, self.malformed, self.routes = self.http.headers, [], {}

    @property
    def paths(self):
        return [path for path, _ in self.http.requests]

    def __exit__(self, *error):
        super().__exit__(*error)
        assert self.malformed == []

    def route(self, path, body):
        path = unquote(path.partition("?")[0])
        if path != self.path:
            answer = self.routes.get(path, Raw(404))
            return answer if isinstance(answer, Raw) else Raw(200, answer)
        if not self.takes(body):
            self.malformed.append(body)
        turns = [m["content"] for m in body["messages"] if m["role"] != "system"]
        prompt = "\n".join("".join(block["text"] for block in blocks(turn)) for turn in turns)
        answer = self.play(body, prompt)
        if not isinstance(answer, str):
            return answer
        read = [body.get("system", []), *(message["content"] for message in body["messages"])]
        return self.says(
            answer, sum(count_tokens(b["text"]) for each in read for b in blocks(each))
        )


class FakeClaude(Vendor):
    path = "/v1/messages"

    def __init__(self):
        super().__init__()
        self.offer("claude-haiku-5-5")

    def environment(self):
        return {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": KEY}

    def offer(self, name, window=200_000, can_stop_thinking=True, structured=True):
        yes = {"supported": True}
        plain = (
            "async_tools batch citations code_execution context_management image_input pdf_input"
        )
        kinds = dict.fromkeys(["adaptive", "between_tools", "enabled"], yes)
        capabilities = dict.fromkeys(plain.split(), yes) | {
            "effort": yes | dict.fromkeys(["low", "medium", "high", "max"], yes),
            "server_tools": yes | {"code_execution": yes, "web_search": yes},
            "structured_outputs": {"supported": structured},
            "thinking": yes | {"types": kinds | {"disabled": {"supported": can_stop_thinking}}},
        }
        info = {"id": name, "type": "model", "display_name": name, "lifecycle": "active"}
        info |= {"created_at": "2026-01-01T00:00:00Z", "capabilities": capabilities}
        info |= {"max_input_tokens": window, "max_tokens": 64_000}
        self.routes[f"/v1/models/{name}"] = checked(info, ModelInfo)

    def takes(self, body):
        form = body.get("output_config", {}).get("format")
        typed = conforms(body, MessageCreateParamsNonStreaming)
        return typed and (not form or is_strict(form["schema"]))

    def says(self, text, read=20, stop="end_turn", details=None, **usage):
        thinking = {"type": "thinking", "thinking": "Let me see.", "signature": "s"}
        halves = [text[: len(text) // 2], text[len(text) // 2 :]]
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m"}
        message["content"] = [
            thinking,
            *({"type": "text", "text": half} for half in halves if half),
        ]
        message["usage"] = {"input_tokens": read, "output_tokens": 5} | usage
        message |= {"stop_reason": stop, "stop_details": details}
        return Raw(200, checked(message, ClaudeMessage))

    def error(self, status, kind, message, headers=None, **extra):
        body = checked(
            {"type": "error", "error": {"type": kind, "message": message}}, ErrorResponse
        )
        return Raw(status, body | {"error": body["error"] | extra}, headers or {})

    def cut(self, text):
        return self.says(text, stop="max_tokens")

    def refusal(self, why):
        return self.says("", stop="refusal", details={"type": "refusal", "explanation": why})

    def too_long(self):
        message = "prompt is too long: 200251 tokens > 200000 maximum"
        return self.error(400, "invalid_request_error", message)

    def busy(self):
        return self.error(529, "overloaded_error", "Overloaded")

    def fatal(self, message):
        return self.error(401, "authentication_error", message)


class FakeOpenAI(Vendor):
    """`extensions` are the fields that the server being played takes beside OpenAI's."""

    path = "/v1/chat/completions"

    def __init__(self):
        super().__init__()
        self.extensions = set()
        self.offer({"id": "small"})

    def environment(self):
        return {"OPENAI_BASE_URL": f"{self.url}/v1", "OPENAI_API_KEY": KEY}

    def offer(self, *models):
        self.routes["/v1/models"] = {"object": "list", "data": list(models)}

    def takes(self, body):
        form = body.get("response_format", {}).get("json_schema")
        standard = {name: value for name, value in body.items() if name not in self.extensions}
        typed = conforms(standard, CompletionCreateParamsNonStreaming)
        return typed and (not form or is_strict(form["schema"]))

    def says(self, text, read=20, stop="stop", refusal=None, **usage):
        message = {"role": "assistant", "content": text, "refusal": refusal}
        body = {"id": "c1", "object": "chat.completion", "created": 1, "model": "m"}
        body["choices"] = [{"index": 0, "finish_reason": stop, "message": message}]
        body["usage"] = {"prompt_tokens": read, "completion_tokens": 5, "total_tokens": read + 5}
        return Raw(200, checked(body | {"usage": body["usage"] | usage}, ChatCompletion))

    def error(self, status, code, message, headers=None):
        return Raw(status, {"error": {"message": message, "code": code}}, headers or {})

    def cut(self, text):
        return self.says(text, stop="length")

    def refusal(self, why):
        return self.says(None, refusal=why)

    def too_long(self):
        return self.error(400, "context_length_exceeded", "Your input is over the limit.")

    def busy(self):
        return self.error(429, "rate_limit_exceeded", "Slow down.", {"retry-after-ms": 1})

    def fatal(self, message):
        return self.error(401, "invalid_api_key", message)


class OllamaVendor(FakeOllama):
    def environment(self):
        return {"OLLAMA_URL": self.url}

    says = staticmethod(chat)

    def cut(self, text):
        return chat(text, done_reason="length")

    def too_long(self):
        return Raw(400, {"error": "the input length exceeds the context length"})

    def busy(self):
        return Raw(503, {"error": "server busy"})

    def fatal(self, message):
        return Raw(404, {"error": message})


_RELAY = """
import http.client, json, sys
server = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))
server.request("POST", "/", json.dumps(sys.stdin.buffer.read().decode()).encode())
status, text = json.load(server.getresponse())
(sys.stderr if status else sys.stdout).buffer.write(text.encode())
sys.exit(status)
"""


class FakeProgram(FakeServer):
    """A real program for `command`, which asks this server what to print and how to end."""

    def environment(self):
        words = [sys.executable, "-ISc", _RELAY, str(self.server_port)]
        return {"RLM_COMMAND_RUN": shlex.join(words), "SOME_API_KEY": KEY}

    def route(self, path, body):
        answer = self.play(body, body)
        return Raw(200, [0, answer]) if isinstance(answer, str) else answer

    def too_long(self):
        return Raw(200, [1, "Error: prompt is too long"])

    def busy(self):
        return Raw(200, [75, "later"])

    def fatal(self, message):
        return Raw(200, [1, message])


FAKES = {"ollama": OllamaVendor, "claude": FakeClaude, "openai": FakeOpenAI, "command": FakeProgram}


@contextmanager
def serving(provider, monkeypatch):
    """The fake for a provider, with the environment pointing at it."""
    with FAKES[provider]() as server:
        for name, value in server.environment().items():
            monkeypatch.setenv(name, value)
        yield server
