"""The vendors' stand-ins with their routes for batches, held to the types in their own packages."""

import email
import email.policy
import itertools
import json
import re
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from urllib.parse import parse_qsl

import anthropic.types.messages as claude
import openai.types
from support.fakes import DROP, Raw
from support.vendors import FakeClaude, FakeOpenAI, checked

EXPIRE = object()
"""As a model's answer: the batch ends before this request is run."""


@dataclass
class Batch:
    id: str
    requests: dict
    created: float
    extra: dict = field(default_factory=dict)
    answers: dict = field(default_factory=dict)
    ended: bool = False
    cancelled: bool = False

    def count(self, good):
        return sum((answer.status == 200) == good for answer in self.answers.values())


class Batching:
    """A batch ends when it is first looked at, or if `slow`, when `work` is called.

    `intercept(step, act)` sees each request, and calls `act` to have it carried out. `steps` lists
    those that were, and `submitted` every batch that was created. The clock is `ahead` of ours.
    """

    def __init__(self):
        super().__init__()
        self.batches, self.files, self.submitted, self.steps = {}, {}, [], []
        self.slow, self.ahead, self.page = False, 0, 1000
        self.intercept = lambda step, act: act()
        self.ids, self.state = itertools.count(1), threading.RLock()
        self.http.RequestHandlerClass = _handler(self, self.http.RequestHandlerClass)

    def work(self, most=None):
        """Answer so many requests of each open batch; without a number, all, and end it."""
        with self.state:
            for batch in [batch for batch in self.batches.values() if not batch.ended]:
                self._work(batch, most)

    def _work(self, batch, most=None):
        left = [name for name in batch.requests if name not in batch.answers]
        for name in () if batch.cancelled else left[:most]:
            if (answer := self.route(self.path, batch.requests[name])) is not EXPIRE:
                batch.answers[name] = answer
        if most is None:
            batch.ended = True
            self.finish(batch)

    def finish(self, batch):
        pass

    def create_batch(self, requests, **extra):
        assert all(re.fullmatch(r"[\w-]{1,64}", name) for name, _ in requests)
        assert all(self.takes(body) for _, body in requests)
        batch = Batch(f"batch_{next(self.ids)}", dict(requests), time.time() + self.ahead, extra)
        assert len(batch.requests) == len(requests) > 0
        self.batches[batch.id] = batch
        self.submitted.append(batch)
        return batch

    def on_state(self, batch, **_):
        if not (self.slow or batch.ended):
            self._work(batch)
        return self.shown(batch)

    def on_cancel(self, batch, **_):
        assert not batch.ended
        batch.cancelled = True
        return self.shown(batch)

    def paged(self, entries, after, limit):
        ids = [entry["id"] for entry in entries]
        rest = entries[ids.index(after) + 1 :] if after else entries
        size = min(int(limit), self.page)
        return {"data": rest[:size], "has_more": len(rest) > size}

    def serve(self, method, target, headers, data):
        path, _, query = target.partition("?")
        for step, route in self.steps_by_route.items():
            if found := re.fullmatch(route.replace("ID", "([^/]+)"), f"{method} {path}"):
                given = {"headers": headers, "data": data, **dict(parse_qsl(query))}
                return self.intercept(step, lambda: self._act(step, found.groups(), given))  # noqa: B023
        raise AssertionError(f"No such route: {method} {target}")

    def _act(self, step, ids, given):
        with self.state:
            self.steps.append(step)
            known = self.batches | self.files
            if any(name not in known for name in ids):
                return self.error(404, "not_found_error", "No such object.")
            answer = getattr(self, f"on_{step}")(*map(known.get, ids), **given)
        return answer if isinstance(answer, Raw) else Raw(200, answer)


def _handler(vendor, base):
    class Handler(base):
        def date_time_string(self, timestamp=None):
            return super().date_time_string(time.time() + vendor.ahead)

        def do_POST(self):
            if not re.match("/v1/(files|batches|messages/batches)", self.path):
                return super().do_POST()
            data = self.rfile.read(int(self.headers.get("content-length", 0)))
            try:
                raw = vendor.serve(self.command, self.path, self.headers, data)
            except Exception as error:
                self.server.errors.append(error)
                raw = DROP
            if raw == DROP:
                self.close_connection = True
                return None
            body = raw.body if isinstance(raw.body, bytes) else json.dumps(raw.body).encode()
            self.send_response(raw.status)
            usual = {"content-type": "application/json", "content-length": len(body)}
            for name, value in (usual | dict(raw.headers)).items():
                self.send_header(name, str(value))
            self.end_headers()
            return self.wfile.write(body)

        do_GET = do_DELETE = do_POST

    return Handler


def _json_lines(rows):
    """In another order than the requests, and with every character as it is."""
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows[::-1]).encode()


class BatchingClaude(Batching, FakeClaude):
    provider = "claude"
    steps_by_route = {  # noqa: RUF012
        "create": "POST /v1/messages/batches",
        "list": "GET /v1/messages/batches",
        "state": "GET /v1/messages/batches/ID",
        "results": "GET /v1/messages/batches/ID/results",
        "cancel": "POST /v1/messages/batches/ID/cancel",
        "delete": "DELETE /v1/messages/batches/ID",
    }

    @property
    def kept(self):
        return list(self.batches)

    def shown(self, batch):
        at = datetime.fromtimestamp(batch.created, UTC).isoformat().replace("+00:00", "Z")
        counts = dict.fromkeys(["processing", "succeeded", "errored", "canceled", "expired"], 0)
        if batch.ended:
            counts |= {"succeeded": batch.count(True), "errored": batch.count(False)}
        rest = "processing" if not batch.ended else "canceled" if batch.cancelled else "expired"
        counts[rest] = len(batch.requests) - sum(counts.values())
        status = "ended" if batch.ended else "canceling" if batch.cancelled else "in_progress"
        shown = {"id": batch.id, "type": "message_batch", "created_at": at, "expires_at": at}
        shown |= {"processing_status": status, "request_counts": counts} | batch.extra
        shown["cancel_initiated_at"] = at if batch.cancelled else None
        shown["results_url"] = f"{self.url}/v1/messages/batches/{batch.id}/results"
        return checked(shown, claude.MessageBatch)

    def on_create(self, headers, data):
        assert headers["content-type"] == "application/json"
        body = checked(json.loads(data), claude.BatchCreateParams)
        return self.shown(
            self.create_batch([(r["custom_id"], r["params"]) for r in body["requests"]])
        )

    def on_list(self, limit=20, after_id=None, **_):
        for batch in self.batches.values():
            self.on_state(batch)
        return self.paged([*map(self.shown, self.batches.values())][::-1], after_id, limit)

    def on_results(self, batch, **_):
        assert batch.ended
        rows = []
        for name in batch.requests:
            result = {"type": "canceled" if batch.cancelled else "expired"}
            if answer := batch.answers.get(name):
                kind, key = (
                    ("succeeded", "message") if answer.status == 200 else ("errored", "error")
                )
                result = {"type": kind, key: answer.body}
            row = {"custom_id": name, "result": result}
            rows.append(checked(row, claude.MessageBatchIndividualResponse))
        return Raw(200, _json_lines(rows))

    def on_delete(self, batch, **_):
        assert self.batches.pop(batch.id).ended
        gone = {"id": batch.id, "message_batch_id": batch.id, "type": "message_batch_deleted"}
        return checked(gone, claude.DeletedMessageBatch)


class BatchingOpenAI(Batching, FakeOpenAI):
    """It fails a batch of more than `most_queued` requests. Flex is served at `flex_as`."""

    provider = "openai"
    steps_by_route = {  # noqa: RUF012
        "upload": "POST /v1/files",
        "files": "GET /v1/files",
        "results": "GET /v1/files/ID/content",
        "delete": "DELETE /v1/files/ID",
        "create": "POST /v1/batches",
        "list": "GET /v1/batches",
        "state": "GET /v1/batches/ID",
        "cancel": "POST /v1/batches/ID/cancel",
    }

    def __init__(self):
        super().__init__()
        self.offer({"id": "gpt-6-luna"})
        self.most_queued, self.flex_as = 50_000, "flex"

    def environment(self):
        return super().environment() | {"RLM_OPENAI_VENDOR": "openai"}

    @property
    def kept(self):
        return list(self.files)

    def route(self, path, body):
        answer = super().route(path, body)
        if path == self.path and isinstance(answer, Raw) and answer.status == 200:
            tier = self.flex_as if body.get("service_tier") == "flex" else "default"
            return Raw(
                200, checked(answer.body | {"service_tier": tier}, openai.types.chat.ChatCompletion)
            )
        return answer

    def store_file(self, name, purpose, data):
        file = {"id": f"file-{next(self.ids)}", "object": "file", "filename": name}
        file |= {"bytes": len(data), "created_at": 1, "purpose": purpose, "status": "processed"}
        self.files[file["id"]] = checked(file, openai.types.FileObject), data
        return file

    def shown(self, batch):
        status = "cancelling" if batch.cancelled else "in_progress"
        if batch.ended:
            whole = len(batch.answers) == len(batch.requests)
            status = "cancelled" if batch.cancelled else "completed" if whole else "expired"
        counts = {"total": len(batch.requests), "completed": batch.count(True)}
        shown = {"id": batch.id, "object": "batch", "created_at": int(batch.created)}
        shown |= {"status": status, "request_counts": counts | {"failed": batch.count(False)}}
        return checked(shown | batch.extra, openai.types.Batch)

    def finish(self, batch):
        rows = {"output": [], "error": []}
        for name in batch.requests:
            row = {"id": "batch_req_1", "custom_id": name, "response": None, "error": None}
            if answer := batch.answers.get(name):
                row["response"] = {
                    "status_code": answer.status,
                    "request_id": "r",
                    "body": answer.body,
                }
            else:
                code = "batch_cancelled" if batch.cancelled else "batch_expired"
                row["error"] = {"code": code, "message": "It was not run."}
            rows["output" if answer and answer.status == 200 else "error"].append(row)
        for kind in filter(rows.get, rows):
            file = self.store_file(f"{kind}.jsonl", "batch_output", _json_lines(rows[kind]))
            batch.extra[f"{kind}_file_id"] = file["id"]

    def on_upload(self, headers, data):
        head = f"content-type: {headers['content-type']}\r\n\r\n".encode()
        form = email.message_from_bytes(head + data, policy=email.policy.HTTP)
        parts = {p.get_param("name", header="content-disposition"): p for p in form.iter_parts()}
        assert (form.defects, parts.keys()) == (
            [],
            openai.types.FileCreateParams.__annotations__.keys() - {"expires_after"},
        )
        assert parts["purpose"].get_payload() == "batch"
        name = parts["file"].get_filename()
        assert name.endswith(".jsonl")
        return self.store_file(name, "batch", parts["file"].get_payload(decode=True))

    def on_files(self, purpose, limit=10_000, after=None, **_):
        files = [file for file, _ in self.files.values() if file["purpose"] == purpose]
        return self.paged(files[::-1], after, limit)

    def on_results(self, file, **_):
        return Raw(200, file[1], {"content-type": "application/octet-stream"})

    def on_delete(self, file, **_):
        name = file[0]["id"]
        assert all(b.ended or b.extra["input_file_id"] != name for b in self.batches.values())
        del self.files[name]
        return checked({"id": name, "object": "file", "deleted": True}, openai.types.FileDeleted)

    def on_create(self, data, **_):
        order = checked(json.loads(data), openai.types.BatchCreateParams)
        lines = [*map(json.loads, self.files[order["input_file_id"]][1].splitlines())]
        assert all(line.keys() == {"custom_id", "method", "url", "body"} for line in lines)
        assert {(line["method"], line["url"]) for line in lines} == {("POST", order["endpoint"])}
        assert len({line["body"]["model"] for line in lines}) == 1
        batch = self.create_batch([(line["custom_id"], line["body"]) for line in lines], **order)
        if len(lines) > self.most_queued:
            error = {"code": "token_limit_exceeded", "message": "Enqueued token limit reached."}
            batch.ended = True
            batch.extra |= {"status": "failed", "errors": {"object": "list", "data": [error]}}
        return self.shown(batch)

    def on_list(self, limit=20, after=None, **_):
        return self.paged([*map(self.shown, self.batches.values())][::-1], after, limit)


@contextmanager
def batching(provider, monkeypatch):
    """The fake for a provider, which is also made the default one."""
    with {"claude": BatchingClaude, "openai": BatchingOpenAI}[provider]() as server:
        for name, value in (server.environment() | {"RLM_PROVIDER": provider}).items():
            monkeypatch.setenv(name, value)
        yield server
