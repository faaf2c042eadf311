"""Reviews whose words state what a model should say of them, and SQL macros that say the same."""

import json
import random
import re

from support.fakes import text_of

MOODS = "['glad', 'sad', 'calm']"
TRUE_FUNCTIONS = r"""
CREATE MACRO ai_if(t, question) AS CASE WHEN trim(t) <> '' THEN contains(t, question) END;
CREATE MACRO ai_label(t, instruction, labels) AS
    CASE WHEN trim(t) <> '' THEN coalesce(nullif(regexp_extract(t, 'glad|sad'), ''), 'calm') END;
CREATE MACRO ai_score(t, instruction, low, high) AS
    CASE WHEN trim(t) <> '' THEN coalesce(try_cast(regexp_extract(t, '\*(\d)', 1) AS DOUBLE), 1) END;
CREATE MACRO ai_extract(t, instruction) AS nullif(regexp_extract(t, '@(\w+)', 1), '');
"""


def tables():
    """The CSV text of 200 reviews, of which 10 are blank and 10 repeat another, and of 10 films."""
    dice, texts = random.Random(0), []
    for n in range(200):
        words = [dice.choice(options) for options in (["glad", "sad", "calm"], ["long", "short"])]
        words += [f"*{dice.randint(1, 5)}", dice.choice(["@ann", "@bob", "@cy", "nobody"])]
        texts.append(
            "" if n % 20 == 19 else texts[n - 10] if n % 20 == 18 else f"R{n} {' '.join(words)}"
        )
    reviews = "".join(
        f"r{n},f{n % 10},{dice.randint(1, 90)},{text}\n" for n, text in enumerate(texts)
    )
    people = ["ann", "bob", "dee"]
    films = "".join(
        f"f{n},{['horror', 'comedy', 'drama'][n % 3]},{people[n % 3]}\n" for n in range(1, 11)
    )
    return {"reviews": f"id,film,likes,body\n{reviews}", "films": f"film,genre,director\n{films}"}


def value_for(text, instruction):
    if "Give a score" in instruction:
        return int((re.findall(r"\*(\d)", text) or [1])[0])
    if "double quotes" in instruction:
        return json.dumps(next(iter(re.findall(r"@(\w+)", text)), None))
    if '["yes", "no"]' in instruction:
        word = re.search(r"record[:.]\n(.*)", instruction)[1]
        return "yes" if word in text else "no"
    return (re.findall("glad|sad", text) or ["calm"])[0]


class Reviewer:
    """A model that gives the values of `TRUE_FUNCTIONS`, except for texts that hold `fails_on`."""

    def __init__(self):
        self.asked, self.fails_on = [], "\0"

    def __call__(self, prompt):
        instruction = prompt.rpartition("</text-")[2]
        if "is one record" in instruction:
            return "?"
        items = dict(line.split(" ", 1) for line in text_of(prompt).split("\n"))
        self.asked += items.values()
        return "\n".join(
            f"{name} {'?' if self.fails_on in text else value_for(text, instruction)}"
            for name, text in items.items()
        )
