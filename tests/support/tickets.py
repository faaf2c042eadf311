"""Records with known labels, and a model that labels them."""

import json
import random
import re

from support.fakes import text_of

LABELS = ["billing", "billing error", "login", "other"]
ASK = "What is the ticket about?"


def tickets(count, seed=0):
    dice = random.Random(seed)
    return [
        f"Ticket {n} says something of <{dice.choices(LABELS, [5, 2, 2, 1])[0]}>"
        for n in range(count)
    ]


def truth(text):
    return re.search("<(.+)>", text)[1]


def labeller(judge=truth, damage=0.0):
    """Plays a model that knows the answers, and drops, repeats, invents or garbles a share of them."""
    dice = random.Random(1)

    def respond(prompt):
        if "is one record" in prompt:
            return json.dumps(judge(text_of(prompt)))
        lines = []
        for name, text in (line.split(" ", 1) for line in text_of(prompt).split("\n")):
            line = f"{name} {judge(text)}"
            faults = [
                [],
                [line, line],
                [line, f"{name} other"],
                [line, "zzzz login", "aei login"],
                [f"{name} ?"],
            ]
            lines += dice.choice(faults) if dice.random() < damage else [line]
        return "\n".join(dice.sample(lines, len(lines)) if damage else lines)

    return respond
