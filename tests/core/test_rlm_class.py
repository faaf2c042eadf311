import asyncio

import pytest
from support.fakes import asker, filler, finder

from rlm_core import RLM, Context, InputError, Model, NoModelError, Reply, Workspace


class Scripted:
    remote = False

    def __init__(self, *replies):
        self.replies, self.prompts = list(replies), []

    async def model(self, name):
        return Model("scripted", 8000, remote=False)

    async def complete(self, model, request):
        self.prompts.append("\n".join(message.content for message in request.messages))
        return Reply(self.replies.pop(0))


def code(text):
    return f"```python\n{text}\n```"


def test_run_gives_an_answer_and_a_trace(store):
    context = Context.from_documents(["Nothing here.", "The key is under the anchor."])
    with RLM(Scripted("Under the anchor.")) as rlm:
        answer, trace = rlm.run("Where is the key?", context)
    assert (answer, trace.status, trace.strategy) == ("Under the anchor.", "completed", "direct")
    assert trace.citations[0]["source"] == "document-2"
    assert [step["response"] for step in trace.steps] == [answer]
    assert list((store / "texts").iterdir()) == []
    with RLM(Scripted("Another object's reply.")) as rlm:
        assert rlm.run("Where is the key?", context)[0] == "Another object's reply."


def test_it_works_inside_a_running_loop(ollama, project):
    (project / "a.txt").write_text("x")
    (project / "b.md").write_text("y")

    async def notebook():
        with RLM("ollama") as rlm:
            blocking = rlm.run("What?", Context.from_text("z"))
            return blocking[0], (
                await rlm.arun("What?", Context.from_path(project, include="*.md"))
            )[0]

    ollama.respond = lambda prompt: prompt.split("\n")[1]
    assert asyncio.run(notebook()) == ("z", "y")


def test_own_functions_and_follow_ups():
    def price(item: str) -> int:
        """The price in cents."""
        return {"tea": 250}[item]

    async def stock(item):
        return 4

    model = Scripted(
        code("price('gin')"),
        code("cents = price('tea')\nsubmit(cents)"),
        code("submit(cents * stock('tea'))"),
        code("cents"),
        code("submit('gone')"),
    )
    with RLM(model, functions=[price, stock]) as rlm:
        assert rlm.run("What is tea?", filler(5))[0] == 250
        assert "price(item: str) -> int: The price in cents." in model.prompts[0]
        assert "KeyError" in model.prompts[1]
        assert rlm.follow_up("And all of it?")[0] == 1000
        assert "What is tea?\nIts answer: 250" in model.prompts[2]
        rlm.run("A new conversation?", filler(5), strategy="repl")
        assert "NameError" in model.prompts[4]


def test_mistakes_are_errors():
    with RLM() as rlm:
        with pytest.raises(InputError, match="call `run` first"):
            rlm.follow_up("And?")
        with pytest.raises(NoModelError, match="ollama"):
            rlm.run("What?", "text")
    with pytest.raises(InputError):
        Context.from_documents([])


def test_a_follow_up_gets_a_plan_of_its_own(ollama):
    ollama.respond = asker(finder("vault"), "whole")
    with RLM() as rlm:
        assert rlm.run("Summarize.", f"{filler(900)}The vault code is 8812.")[1].strategy == "scan"
        ollama.respond = asker(finder("vault"))
        assert rlm.follow_up("What is the vault code?")[1].strategy == "search"
    assert "Earlier question: Summarize." in ollama.prompts[-1]


def test_a_kept_interpreter_s_text_is_not_changed_under_it(project):
    (file := project / "a.txt").write_text(text := "An otter\n" * 10_000)
    (project / "z.txt").write_text("end\n")
    cells = ("submit(1)", "submit(context.count('otter'))")
    model = Scripted(*(f"```python\n{cell}\n```" for cell in cells))
    with RLM(model) as rlm, Workspace() as ws:
        rlm.run("One?", Context.from_path("."), path=".", strategy="repl")
        file.write_text(text.replace("otter", "heron"))
        ws.slice(path=".")
        ws.prune("0s")
        file.write_text(text)
        assert rlm.follow_up("How many?", path=".", strategy="repl")[0] == 10_000
