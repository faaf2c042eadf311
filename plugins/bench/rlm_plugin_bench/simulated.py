"""A simulated model: a perfect reader of the prompt that it is sent, and of nothing else.

It knows the wording of the tasks and the kind of each text that a record may hold. It never sees
a case, never guesses, keeps nothing between calls, and writes one fixed query for each
kind of question, but no other code.
"""

import json
import re
from collections import Counter
from collections.abc import Container, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import combinations

from rlm_core import Model, Reply, Request, count_tokens, unfence

from .tasks import code, hops, needle, records

NAME = "simulated"
NOTICE = (
    "The simulated reader is perfect within its prompt, and writes only fixed queries. The figures "
    "measure what rlm shows a model, not any model's accuracy."
)
_NOTHING, _LOOK_UP = "NOT IN TEXT", "LOOK UP"
_RECORD = re.compile(r"User: (\d+)[ |]+Instance: (.*)")


@dataclass(frozen=True)
class Reader:
    """The provider. Its replies are cut at the output limit, as a model's are."""

    labels: Mapping[str, str]
    window: int
    remote = automatic = False

    async def model(self, name: str | None) -> Model:  # noqa: ARG002
        """Always "simulated", so that no figure bears a real model's name."""
        return Model(NAME, self.window, remote=False, concurrency=16, simulated=True)

    async def complete(self, model: Model, request: Request) -> Reply:  # noqa: ARG002
        """What the prompt alone allows it to say."""
        parts = unfence(request.messages[0].content)
        if request.continued or not parts:
            return Reply("I cannot write code.")
        text = self._reply(parts[0], parts[1].lstrip("\n"), request)
        if (tokens := count_tokens(text)) > request.max_tokens:
            return Reply(text[: len(text) * request.max_tokens // tokens], stop="length")
        return Reply(text)

    async def aclose(self) -> None:
        """Nothing is open."""

    def _reply(self, text: str, task: str, request: Request) -> str:
        if offered := re.search(r"^The labels are: (.*)$", task, re.MULTILINE):
            labels = json.loads(offered[1])
            if request.schema:
                return json.dumps(self._label(text, labels))
            lines = (line.split(" ", 1) for line in text.split("\n"))
            return "\n".join(f"{name} {self._label(line, labels)}" for name, line in lines)
        return self._answer(text, task, (request.schema or {}).get("properties", {}))

    def _answer(self, text: str, task: str, fields: Container[str]) -> str:  # noqa: PLR0911
        """With `fields`, a plan, a query or a reading is asked for; else prose."""
        if kinds := _pattern(records.KINDS).search(task):
            if "kind" in fields:
                return json.dumps({"kind": "count_many_records", "subject": "", "queries": []})
            if "sql" in fields:
                return json.dumps(_query(text, task, kinds["kinds"].split(", ")))
            said = self._on_records(text, task, kinds["kinds"].split(", "))
            return _reading(said, None) if fields else said
        for template, read in (
            (needle.QUESTION, _find_needle),
            (hops.QUESTION, _follow_hops),
            (code.QUESTION, _follow_call),
        ):
            if asked := _pattern(template).search(task):
                if "kind" in fields:
                    return json.dumps(
                        {"kind": "chain_of_facts", "subject": asked[1], "queries": [asked[1]]}
                    )
                said, lead = read(text, **asked.groupdict())
                if fields:
                    return _reading(said, lead)
                return f"{said}\n{_LOOK_UP}: {lead}" if lead and _LOOK_UP in task else said
        return _NOTHING

    def _records(self, text: str) -> list[tuple[str, str]]:
        """The user and the kind of each whole record."""
        return [(u, self.labels[t]) for u, t in _RECORD.findall(text) if t in self.labels]

    def _label(self, line: str, labels: list[str]) -> str:
        _, kind = next(iter(self._records(line)), ("", ""))
        return kind if kind in labels else labels[-1]

    def _on_records(self, text: str, task: str, kinds: list[str]) -> str:
        """From records, or from notes of its own, which keep what a later call needs."""
        seen = self._records(text)
        if asked := _counted(task):
            own = sum(kind == asked["a"] and asked.get("user", u) == u for u, kind in seen)
            noted = sum(map(int, re.findall(r"Answer: (\d+)", text)))
            return f"Answer: {own + noted}"
        if pair := _pattern(records.PAIRS).search(task):
            return _pairs(seen, text, pair["a"], pair["b"])
        counts = Counter(kind for _, kind in seen)
        for kind, count in re.findall(r"'([^'\n]+)' (\d+)", "" if seen else text):
            counts[kind] += int(count)
        rivals = _pattern(records.COMPARE).search(task)
        ranked = sorted(rivals.groups() if rivals else kinds, key=lambda kind: -counts[kind])
        listed = ", ".join(f"'{kind}' {counts[kind]}" for kind in ranked)
        return f"Answer: {ranked[0]}.\nCounts: {listed}" if counts else _NOTHING


@cache
def _pattern(template: str, value: str = ".+?", **known: str) -> re.Pattern[str]:
    """A template as a pattern. Each field that is not `known` is a group that matches `value`."""
    fields = {name: f"(?P<{name}>{value})" for name in re.findall(r"\{(\w+)\}", template)}
    fields |= {name: re.escape(text) for name, text in known.items()}
    return re.compile(re.sub(r"\\\{(\w+)\\\}", lambda field: fields[field[1]], re.escape(template)))


def _reading(said: str, lead: str | None) -> str:
    """A reply in prose as the fields of a search's reading."""
    quotes, answer = re.findall(r'"([^"]+)"', said), said * (said != _NOTHING)
    fields = {"quotes": quotes, "answer": answer, "enough": bool(answer) and not lead}
    return json.dumps(fields | {"look_for": [lead] if lead else []})


def _query(text: str, task: str, kinds: list[str]) -> dict[str, object]:
    """The query for a question on records, or the answer once its rows are shown."""
    nothing: dict[str, object] = {"sql": "", "answer": ""}
    if result := re.search(r"It gave ([\d,]+) rows:(.*)", text, re.DOTALL):
        rows = [json.loads(row).values() for row in re.findall(r"\{.*\}", result[2])]
        listed = " ".join(", ".join(map(str, row)) + ";" for row in rows).rstrip(";")
        return nothing | {
            "answer": f"Answer: {listed}" if str(len(rows)) == result[1] else "Pairs:"
        }
    lines = "text" if "a row for each line" in text else "concat_ws(' ', *COLUMNS('^column'))"
    user, where = rf"regexp_extract({lines}, 'User: (\d+)', 1)", "true"
    if asked := _counted(task):
        sql = f"SELECT count(*) FROM results WHERE value = {_literal(asked['a'])}"
        where = f"{user} = '{asked['user']}'" if "user" in asked else where
    elif pair := _pattern(records.PAIRS).search(task):
        both = " AND ".join(f"bool_or(value = {_literal(kind)})" for kind in pair.groups())
        users = f"SELECT id FROM results GROUP BY 1 HAVING {both}"
        sql = f"WITH u AS ({users}) SELECT * FROM u a, u b WHERE a.id < b.id"
    else:
        rivals = _pattern(records.COMPARE).search(task)
        among = ", ".join(map(_literal, rivals.groups() if rivals else kinds))
        sql = f"SELECT mode(value) FROM results WHERE value IN ({among})"
    value = f"ai_label({lines}, 'Which kind is it?', [{', '.join(map(_literal, kinds))}])"
    results = f"SELECT {user} AS id, {value} AS value FROM context WHERE {where}"
    return nothing | {"sql": f"WITH results AS ({results}) FROM ({sql})"}


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _counted(task: str) -> dict[str, str] | None:
    asked = _pattern(records.COUNT).search(task) or _pattern(records.COUNT_OF_USER).search(task)
    return asked.groupdict() if asked else None


def _pairs(seen: list[tuple[str, str]], notes: str, a: str, b: str) -> str:
    having = {kind: {user for user, own in seen if own == kind} for kind in (a, b)}
    for kind, listed in re.findall(r"Users with '(.*)': (.*)", notes):
        having[kind].update(re.findall(r"\d{4}", listed))
    pairs = combinations(sorted(having[a] & having[b]), 2)
    lines = [" ".join(f"({one}, {other})" for one, other in pairs) or "No pair."]
    lines += [f"Users with '{kind}': {'; '.join(sorted(having[kind]))}" for kind in (a, b)]
    return "\n".join(lines) if having[a] or having[b] else _NOTHING


def _find_needle(text: str, place: str) -> tuple[str, str | None]:
    found = _pattern(needle.FACT, r"\w+", place=place).search(text)
    return f'{found[1]}. "{found[0]}"' if found else _NOTHING, None


def _follow_hops(text: str, ship: str) -> tuple[str, str | None]:
    """Quote as much of the chain as the text has. A later link means nothing without the earlier."""
    name, quotes = ship, list[str]()
    for step in hops.STEPS:
        if not (found := _pattern(step, r"\w+", a=name).search(text)):
            return (" ".join(quotes), name) if quotes else (_NOTHING, None)
        name = found[1]
        quotes.append(f'"{found[0]}"')
    return f"The {name}. {' '.join(quotes)}", None


def _follow_call(text: str, name: str, options: str) -> tuple[str, str | None]:
    # The body runs to the next line that is not indented, or to a gap in what is shown.
    caller = re.search(
        rf"def {name}\(.*(?:\n(?:[ \t)].*|))*\n(?:    |\t)(return (\w+)\(.*)", text
    ) or re.search(rf'"def {name}\(" ends in "(return (\w+)\([^"]*)', text)
    if not caller:
        return _NOTHING, None
    ending = caller[1].partition('"')[0]
    step = f'"def {name}(" ends in "{ending}"'
    callee = re.search(rf"(def {caller[2]}\((.*?)\))(?: ?->[^\n]*)?[:\"]", text, re.DOTALL)
    if not callee:
        return step, f"def {caller[2]}"
    flat, nested = callee[2], 1
    while nested:
        flat, nested = re.subn(r"#.*|'[^']*'|\"[^\"]*\"|[(\[{][^()\[\]{}]*[)\]}]", "", flat)
    count = sum(part.strip() not in ("", "*", "/") for part in flat.split(","))
    letter = re.search(rf"\((\w)\) {count}\b", options)
    return f'Answer: {letter[1]}. {step}, and "{callee[1]}"' if letter else _NOTHING, None
