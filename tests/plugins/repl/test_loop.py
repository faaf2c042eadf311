import re

import pytest
from support.fakes import asker, filler, finder

from rlm_core import count_tokens

FACT = "The harbour master keeps the spare key under the blue anchor."
COUNT = "How many entries are there?"


def code(text):
    return f"```python\n{text}\n```"


@pytest.fixture
def ask(ws):
    ws.load("t", f"{filler(600)}{FACT}\n{filler(400)}")
    return lambda question=COUNT, strategy="repl", **arguments: ws.ask(
        question, "t", strategy=strategy, **arguments
    )


def test_the_briefing_lets_an_easy_question_take_one_call(ask, ollama):
    ollama.window = 16_000
    ollama.respond = lambda prompt: code(
        f"submit('Under the anchor', quotes=[{re.search('The harbour.*', prompt)[0]!r}])"
    )
    reply = ask("Where is the spare key?")
    assert (reply["status"], reply["answer"], reply["usage"]["calls"]) == (
        "completed",
        "Under the anchor",
        1,
    )
    assert reply["citations"] == [{"source": "t", "line": 601, "page": None, "quote": FACT}]


def test_only_what_executed_code_submits_counts(ask, ollama):
    invented = f"{code('print(context.count(chr(69)))')}\nOutput: 7\n{code('submit(7)')}\nFINAL(7)"
    ollama.script(
        invented, "I am done now. The answer is 7.", code("submit(search('Entry')['total'])")
    )
    assert ask()["answer"] == 1000
    assert "Output: 7" not in ollama.prompts[1]
    assert "\n1000\n" in ollama.prompts[1]
    assert "Nothing ran" in ollama.prompts[2]


def test_reserved_names_are_restored(ask, ollama):
    ollama.script(code("context = ''\nsubmit = print"), code("submit(context.count('Entry'))"))
    assert ask()["answer"] == 1000


def test_each_prompt_starts_with_the_last_and_shows_what_is_left(ask, ollama):
    ollama.script(code("print(context)"), code("x = 1"), code("submit(x)"))
    ask(budget={"calls": 9})
    first, second, third = (request["messages"] for request in ollama.requests)
    assert (second[: len(first)], third[: len(second)]) == (first, second)
    assert "characters not shown" in second[-1]["content"]
    assert "13 turns, 7 calls" in third[-1]["content"]
    assert ask(budget={"calls": 9})["usage"]["calls"] == 0


def test_quotes_are_verified_and_a_schema_is_repaired(ask, ollama):
    ollama.script(
        code("submit('many')"),
        code("submit({'n': 1}, quotes=['under the red anchor'])"),
        code("submit({'n': 1}, quotes=['under the red anchor', 'under  the blue\\nanchor'])"),
    )
    reply = ask(schema={"type": "object", "required": ["n"]})
    assert "does not fit the schema" in ollama.prompts[1]
    assert "Not in the text" in ollama.prompts[2]
    assert (reply["answer"], reply["unverified_quotes"]) == ({"n": 1}, ["under the red anchor"])
    assert [(c["line"], c["quote"]) for c in reply["citations"]] == [(601, "under the blue anchor")]


def test_sub_calls_go_to_the_sub_model(ask, ollama):
    ollama.models.append({"name": "small"})
    ollama.script(code("submit(llm_query('hello'))"), "hi")
    assert ask(sub_model="small")["answer"] == "hi"
    assert [request["model"] for request in ollama.requests] == ["gemma3:4b", "small"]


def test_depth_is_one_unless_the_budget_says_more(ask, ollama):
    def respond(prompt):
        level = int(re.findall(r"level (\d)", prompt)[-1])
        return (
            code(f"submit('<' + rlm_query('level {level + 1}', context[:99]))")
            if "briefing" in prompt
            else "leaf"
        )

    ollama.respond = respond
    assert ask("level 0")["answer"] == "<<leaf"
    assert ask("level 0", budget={"depth": 2})["answer"] == "<<<leaf"


def test_five_children_stop_within_one_budget(ask, ollama):
    def respond(prompt):
        if child := re.search(r"Question: child (\d)", prompt):
            return code(f"submit([llm_query('{child[1]} ' + str(n)) for n in range(3)])")
        return (
            code("for n in range(5):\n    print(rlm_query('child ' + str(n)))")
            if "briefing" in prompt
            else "leaf"
        )

    ollama.respond = respond
    reply = ask(budget={"calls": 10})
    assert (reply["status"], reply["failure"]["error"], len(ollama.prompts)) == (
        "partial",
        "budget_exceeded",
        10,
    )
    assert "leaf" in reply["answer"]


def test_history_is_compacted_before_it_overflows(ask, ollama):
    turns = iter(range(99))

    def respond(prompt):
        if "Write notes" in prompt:
            return "NOTE: kept is 5."
        turn = next(turns)
        return code("submit(kept)" if turn == 9 else f"kept = 5\nprint({turn}, context[:1500])")

    ollama.respond = respond
    reply = ask()
    assert reply["answer"] == 5, reply.get("failure")
    assert "NOTE: kept is 5." in ollama.prompts[-1]
    assert COUNT in ollama.prompts[-1]
    sizes = [
        sum(count_tokens(m["content"]) for m in r["messages"]) + r["options"]["num_predict"]
        for r in ollama.requests
    ]
    assert max(sizes) < ollama.window


def test_when_turns_run_out_the_result_is_partial(ask, ollama):
    ollama.script(code("print('found 3 so far')"), code("x = 1"), "It is surely 99.")
    reply = ask(options={"turns": 3})
    assert (reply["status"], reply["answer"]) == ("partial", "found 3 so far")
    assert "last turn" in ollama.prompts[-1]


def test_auto_counts_in_code_and_not_from_the_briefing(ask, ollama):
    ollama.script(code("submit(4)"), code("submit(search('Entry')['total'])"))
    ollama.respond = asker(ollama.respond, "computation")
    reply = ask(strategy="auto")
    assert (reply["strategy"], reply["answer"], reply["status"]) == ("repl", 1000, "completed")


@pytest.mark.parametrize("attempt", ["I think there are many.", code("def (")])
def test_auto_falls_back_when_a_model_cannot_code(ask, ollama, attempt):
    ollama.respond = lambda prompt: attempt if "briefing" in prompt else finder("anchor")(prompt)
    ollama.respond = asker(ollama.respond, "computation")
    reply = ask("How many anchors are there?", "auto")
    assert (reply["strategy"], reply["status"], reply["answer"]) == ("scan", "completed", FACT)
    assert "working code" in reply["note"]
    assert sum("briefing" in prompt for prompt in ollama.prompts) == 2


def test_without_a_sandbox_no_code_runs(rlm, ask, ollama, monkeypatch):
    monkeypatch.setenv("RLM_DISABLE_PLUGINS", "sandbox")
    assert rlm.json("exec", "1", "t", status=1)["error"] == "no_sandbox"
    ollama.respond = asker(ollama.respond, "computation")
    assert rlm.json("ask", COUNT, "-c", "t")["strategy"] == "scan"


def test_work_that_the_budget_refused_makes_the_answer_partial(ask, ollama):
    ollama.script(code("map_chunks('Count.')"), code("submit('none')"))
    reply = ask(budget={"calls": 3})
    assert (reply["status"], reply["failure"]["error"]) == ("partial", "budget_exceeded")


def test_a_failed_sub_call_counts_even_if_the_code_catches_it(ask, ollama):
    cell = code("try:\n    llm_query(context[:2000])\nexcept Exception:\n    pass\nsubmit(3)")
    ollama.script(cell, "")
    reply = ask()
    assert (reply["status"], reply["coverage"]["failed"]) == ("partial", 2000)


def test_resuming_with_more_budget_repeats_no_turn(ask, ws, ollama):
    ollama.script(*(code(f"x = {n}") for n in range(5)), code("submit(x)"))
    stopped = ask(budget={"calls": 3})
    assert ws.job(stopped["job_id"], "resume", budget={"calls": 6})["answer"] == 4
    assert len(ollama.prompts) == 6


def test_auto_falls_back_when_the_model_goes_silent_in_the_loop(ask, ollama):
    ollama.respond = lambda p: (
        "" if "Nothing ran" in p else "Hm." if "briefing" in p else finder("anchor")(p)
    )
    ollama.respond = asker(ollama.respond, "computation")
    assert ask("How many anchors are there?", "auto")["status"] == "completed"
