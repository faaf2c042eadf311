import json
import re
from collections import Counter

import pytest
from support.fakes import text_of

from rlm_core import BadReplyError, BudgetError, InputError

# Sorted by topic, as exports often are, so that a sample from the top would show only one.
SIZES = {"billing": 500, "login": 300, "delivery": 120, "refund": 70, "spam": 10}
LINES = [f"Message {n} is about <{topic}>" for topic, size in SIZES.items() for n in range(size)]
ASK = "What are these customers writing about?"


def propose(prompt, most):
    seen = Counter(re.findall("<([a-z]+)>", prompt))
    names = [name for name, _ in seen.most_common(most) if name != "spam"]
    return {"themes": [{"name": name, "meaning": f"It is about {name}."} for name in names]}


def label(text, instruction):
    topic = re.search("<(.+)>", text)[1]
    return topic if f"- {topic}:" in instruction else "other"


def analyst(most=2):
    """A model that proposes only the `most` common topics that it is shown."""

    def respond(prompt):
        if "Propose at most" in prompt:
            return json.dumps(propose(prompt, most))
        items = (line.split(" ", 1) for line in text_of(prompt).split("\n"))
        return "\n".join(f"{name} {label(text, prompt)}" for name, text in items)

    return respond


@pytest.fixture(autouse=True)
def loaded(ws, ollama):
    ollama.window, ollama.respond = 8192, analyst()
    ws.load("mail", "\n".join(LINES))


EXPECTED = {"billing": 500, "login": 300, "delivery": 120, "refund": 70, "other": 10}


def test_a_large_other_is_split_and_each_theme_has_its_count_and_examples(ws, ollama, mcp):
    reply = mcp("map", instruction=ASK, context_name="mail", output_name="out", labels="auto")
    assert (reply["status"], reply["counts"]) == ("completed", EXPECTED)
    assert {theme["label"]: theme["count"] for theme in reply["themes"]} == EXPECTED
    for theme in reply["themes"][:-1]:
        assert theme["meaning"] == f"It is about {theme['label']}."
        assert len({example["line"] for example in theme["examples"]}) == 2
        for example in theme["examples"]:
            assert LINES[example["line"] - 1] == example["text"]
            assert theme["label"] in example["text"]
    assert "<refund>" in ollama.prompts[0]
    rows = ws.sql("SELECT value, count(*) AS n FROM out GROUP BY 1")["rows"]
    assert {row["value"]: row["n"] for row in rows} == EXPECTED
    assert ws.map(ASK, "mail", "out", "auto")["usage"]["calls"] == 0


def test_the_estimate_and_the_budget_count_the_labelling(ws, ollama):
    ollama.respond = analyst(9)
    quote = ws.map(ASK, "mail", "out", "auto", dry_run=True)
    with pytest.raises(BudgetError, match="was not started"):
        ws.map(ASK, "mail", "out", "auto", budget={"calls": 5})
    assert not ollama.prompts
    assert "no theme fits" in quote["scope"]
    assert quote["calls"] == ws.map(ASK, "mail", "out", "auto")["usage"]["calls"] == 11


def test_agents_find_themes(ws, ollama):
    job = ws.map(ASK, "mail", "out", "auto", provider="agent")["job_id"]
    state = ws.map_claim(job)
    while state.get("items"):
        values = {
            item["id"]: propose(item["text"], 2)
            if "schema" in state
            else label(item["text"], state["instruction"])
            for item in state["items"]
        }
        state = ws.map_complete(job, state["batch_id"], values, claim_next=True)
    assert ({theme["label"]: theme["count"] for theme in state["themes"]}, ollama.prompts) == (
        EXPECTED,
        [],
    )


def test_a_margin_gives_estimates_and_accuracy_is_refused(ws):
    reply = ws.map(ASK, "mail", "out", "auto", margin=0.05)
    low, high = reply["intervals"]["billing"]
    assert reply["estimated"]
    assert low <= reply["themes"][0]["count"] <= high
    with pytest.raises(InputError, match="needs labels"):
        ws.map(ASK, "mail", "out", "auto", accuracy=0.95)


def test_a_model_that_proposes_nothing_is_an_error(ws, ollama):
    ollama.respond = lambda _: json.dumps({"themes": [{"name": " Other ", "meaning": "All."}]})
    with pytest.raises(BadReplyError, match="proposed no themes"):
        ws.map(ASK, "mail", "out", "auto")
