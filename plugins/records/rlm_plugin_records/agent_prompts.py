"""The provider `agent`, which leaves prompts for the caller's agents to claim.

A batch has `items` while they are open, and in `calls` what is known of each, open or done.
"""

import json
from contextlib import suppress
from typing import Any

from rlm_core import (
    BadReplyError,
    BatchQueue,
    CallRecord,
    Completion,
    JobRecord,
    Model,
    ProviderError,
    ReplayedTurns,
    Reply,
    Request,
    Result,
    Run,
    Store,
    TooLongError,
    count_tokens,
    to_json,
    truncate_for_json,
    validate_reply,
)

from .agent_batches import AGENT, MOST_TRIES, RECORDS_IN_ALL, ids_in, progress
from .label_task import fresh_ids

# A claim must fit a tool's reply of 24,000 characters. Prose that fills this window does.
_WINDOW, _MOST_CHARACTERS = 6000, 22_500
_LONGEST_REASON, _ROOM_BESIDE_A_PROMPT, _MOST_PROMPTS = 350, 450, 20
_HOW = (
    "Each item is a prompt for a language model. Reply to each as that model would, from its text "
    "alone, and run no code that it asks for. Give rlm_map_complete results={id: reply}; add "
    "claim_next=true if you will do another batch."
)
_NEXT = (
    "Any number of agents can each call rlm_map_claim once, then rlm_map_complete with claim_next "
    "until `status` is no longer running."
)


class Agent:
    """Your own agents: they claim a job's prompts or records, and complete them.

    It needs no key. A job waits without a process, and whoever completes its last open batch runs
    it again on the replies so far. Only `exec` must keep its process meanwhile. A rejected value is
    offered again with the reason, and a batch whose lease has run out can be claimed again.
    """

    remote = automatic = False

    async def model(self, name: str | None) -> Model:  # noqa: ARG002
        """The callers already have the text, so it goes nowhere new."""
        return Model(AGENT, _WINDOW, remote=False, deferred=True)

    def queue(self, run: Run) -> "PromptQueue":
        """Where a job's requests wait."""
        return PromptQueue(run)

    async def complete(self, model: Model, request: Request) -> Reply:  # noqa: ARG002
        """Nothing but a job can wait for them."""
        raise ProviderError("The provider 'agent' answers only through a job. Choose another.")

    async def aclose(self) -> None:
        """It has no connections."""


class PromptQueue:
    """A job's prompts, as they stood when it was made. It is a `ReplyQueue`."""

    def __init__(self, run: Run) -> None:
        self._run, self._work = run, BatchQueue(run.store)
        payloads = self._work.payloads(run.job.id)
        prompts = [payload for payload in payloads if "calls" in payload]
        self._ids = ids_in(payloads)
        self._calls: dict[str, Result] = {
            call["key"]: call for p in prompts for call in p["calls"].values()
        }
        self._open = {key for payload in prompts for key, _ in payload["items"].values()}
        self._new: list[tuple[Any, str, Result]] = []
        earlier = ((key, call["label"]) for key, call in self._calls.items())
        self.first_key = ReplayedTurns(earlier).first_key

    def reply(self, key: str) -> Result | None:
        """What this job's own agents gave stands, whatever another job has cached since."""
        call = self._calls.get(key, {})
        if call.get("tries", 0) >= MOST_TRIES:
            raise BadReplyError(f"The agents gave no valid reply. {call['reason']}")
        return call.get("reply")

    def add(self, request: Request, key: str, label: Result) -> None:
        """Keep a request for the next `submit`."""
        if key in self._open:
            return
        text = _readable(request)
        if (size := _size(text) + len(to_json(request.schema))) > _MOST_CHARACTERS:
            raise TooLongError(
                f"A prompt takes {size:,} characters, and the most for an agent is "
                f"{_MOST_CHARACTERS:,}. Use smaller pieces."
            )
        call = {"key": key, "label": label, "tokens": request.input_tokens, "tries": 0}
        self._new.append((request.schema, text, self._calls.setdefault(key, call)))
        self._open.add(key)

    def submit(self) -> Result:
        """Offer the new prompts, and say how far the job is."""
        run = self._run
        if self._new:
            self._work.put(run.job.id, self._batches())
            self._new.clear()
        records = None if self._open else run.scratch.get(RECORDS_IN_ALL)
        total, unit = (records, "distinct records") if records else (len(self._calls), "prompts")
        return progress(total, unit, *self._work.remaining(run.job.id)) | {"next": _NEXT}

    def _batches(self) -> list[Result]:
        """Short prompts that have the same schema share a batch."""
        batches: list[Result] = []
        ids, room = fresh_ids(len(self._new), self._ids), 0
        for schema, text, call in self._new:
            last = batches[-1] if _size(text) <= room else None
            if not last or last["schema"] != schema or len(last["items"]) == _MOST_PROMPTS:
                last = {"schema": schema, "items": {}, "done": {}, "calls": {}}
                batches.append(last)
                room = _MOST_CHARACTERS - len(to_json(schema))
            name = next(ids)
            last["items"][name], last["calls"][name] = [call["key"], text], call
            room -= _size(text)
        return batches


def _readable(request: Request) -> str:
    turns = [("system", request.system), *((m.role, m.content) for m in request.messages)]
    shown = "\n\n".join(f"[{role}]\n{content}" for role, content in turns if content)
    return f"{shown}\n\n[Reply in at most {request.max_tokens:,} tokens.]"


def _size(text: str) -> int:
    return len(to_json(text)) + _ROOM_BESIDE_A_PROMPT


def show_prompts(payload: Result) -> Result:
    """What a claim says of a batch of prompts."""
    items = []
    for name, (_, text) in payload["items"].items():
        reason = payload["calls"][name].get("reason")
        again = f"\n[An earlier reply was rejected. {reason}]" if reason else ""
        items.append({"id": name, "text": text + again})
    if payload["schema"] is None:
        return {"instruction": _HOW, "items": items}
    instruction = f"{_HOW} Each reply must be JSON that satisfies `schema`."
    return {"instruction": instruction, "schema": payload["schema"], "items": items}


def take_replies(
    store: Store, job: JobRecord, payload: Result, results: list[Result], *, claimed: bool
) -> Result:
    """Trace each reply as a call, and cache the valid ones. Gives `accepted` and `rejected`."""
    # Only the job can tell whether its budget allows another try, so it makes that offer itself.
    limited = job.arguments.get("budget", {}).keys() & {"calls", "tokens"}
    accepted, rejected, tried = 0, [], set[str]()
    for row in results:
        name, kept, reason = str(row["id"]), None, ""
        try:
            kept = vars(_completion(row["value"], payload["schema"]))
        except BadReplyError as error:
            reason = truncate_for_json(str(error), _LONGEST_REASON)
        call = payload["calls"].get(name)
        if name not in payload["items"]:
            if not (call and kept and kept == call.get("reply")):
                reason = "it is closed; claim again" if call else "the batch has no such id"
        elif kept or (claimed and name not in tried):  # A repeat is no new try.
            tried.add(name)
            call |= {"reply": kept} if kept else {"reason": reason, "tries": call["tries"] + 1}
            facts = job.id, call["key"], AGENT, call["label"]
            written = count_tokens(kept["text"] if kept else to_json(row["value"]))
            outcome = "ok" if kept else BadReplyError.code
            store.calls.record(
                CallRecord(*facts, outcome, call["tokens"], written, billed=True), kept
            )
            accepted += bool(kept)
            if kept or limited or call["tries"] >= MOST_TRIES:
                payload["done"][name] = payload["items"].pop(name)[0]
        if reason:
            rejected.append({"id": name[:20], "reason": reason})
    return {"accepted": accepted, "rejected": rejected}


def _completion(value: Any, schema: Result | None) -> Completion:
    """A string is the reply's text or, if only that satisfies the schema, its JSON value."""
    request, as_json = Request((), schema=schema), json.dumps(value, ensure_ascii=False)
    if not isinstance(value, str):
        return validate_reply(request, Reply("" if value is None and schema is None else as_json))
    try:
        return validate_reply(request, Reply(value))
    except BadReplyError:
        if schema is not None:
            with suppress(BadReplyError):
                return validate_reply(request, Reply(as_json))
        raise
