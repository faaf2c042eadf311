"""A loopback model that makes a fixed series of tool calls, for Codex, OpenCode and rlm's own map."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class ScriptedAgent(ThreadingHTTPServer):
    """`calls` are pairs of a tool and its arguments.

    `tools` has the schemas that the client's first request offered, and `outputs` what each call gave.
    """

    def __init__(self, calls):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.calls, self.tools, self.outputs = calls, None, []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def next_call(self, tools, outputs):
        """The call that follows those outputs, if the script has one."""
        self.tools, self.outputs = tools if self.tools is None else self.tools, outputs
        for tool, arguments in self.calls[len(outputs) :]:
            return f"call_{len(outputs)}", tool, json.dumps(arguments)
        return None

    def responses(self, request):
        """The events of OpenAI's Responses API, which Codex speaks."""
        groups = [tool for tool in request["tools"] if tool.get("name") == "mcp__rlm"]
        tools = {tool["name"]: tool["parameters"] for group in groups for tool in group["tools"]}
        results = [item for item in request["input"] if item.get("type") == "function_call_output"]
        text = [{"type": "output_text", "text": "Done."}]
        item = {"type": "message", "role": "assistant", "content": text}
        if call := self.next_call(tools, [_text(result["output"]) for result in results]):
            item = dict(zip(("call_id", "name", "arguments"), call, strict=True))
            item |= {"type": "function_call", "namespace": "mcp__rlm"}
        response = {"id": f"response_{len(results)}"}
        return [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": response},
        ]

    def chat(self, request):
        """The chunks of a chat completion, which OpenCode streams."""
        functions = (tool["function"] for tool in request["tools"])
        tools = {f["name"][4:]: f["parameters"] for f in functions if f["name"].startswith("rlm_")}
        outputs = [_text(m["content"]) for m in request["messages"] if m["role"] == "tool"]
        delta, reason = {"content": "Done."}, "stop"
        if call := self.next_call(tools, outputs):
            function = {"name": f"rlm_{call[1]}", "arguments": call[2]}
            made = {"index": 0, "id": call[0], "type": "function", "function": function}
            delta, reason = {"tool_calls": [made]}, "tool_calls"
        return [{"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}]


def _labels(request):
    """The reply to rlm's map: every record that the prompt lists gets the label yes."""
    prompt = "\n".join(_text(message["content"]) for message in request["messages"])
    text = "\n".join(
        f"{name} yes" for name in re.findall(r"^(\w+) .*\bticket\d", prompt, re.MULTILINE)
    )
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": text},
        "finish_reason": "stop",
    }
    return {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}


def _text(content):
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(404)

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        streams = {
            "/agent/responses": self.server.responses,
            "/agent/chat/completions": self.server.chat,
        }
        if stream := streams.get(self.path):
            kind = "text/event-stream"
            body = "".join(f"data: {json.dumps(event)}\n\n" for event in stream(request))
        elif self.path == "/rlm/v1/chat/completions":
            kind, body = "application/json", json.dumps(_labels(request))
        else:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
