"""Texts with a label each: generated questions, TREC's label file, or a table."""

import re

from rlm_core import Corpus, Document, InputError, fold, table_of

from .filler import ADJECTIVES, PEOPLE, PLACES

_TREC = {
    "ABBR": "abbreviation",
    "DESC": "description",
    "ENTY": "entity",
    "HUM": "person",
    "LOC": "location",
    "NUM": "number",
}
TREC_LINE = re.compile(rf"^({'|'.join(_TREC)}):\w+ (.+)$", re.MULTILINE)
_TEMPLATES = {
    "abbreviation": (
        "What do the letters on the {who}'s badge at the {where} stand for?",
        "What is the short form of the name of the {where}?",
    ),
    "description": (
        "Why did the {who} leave the {where}?",
        "How does a {who} keep the {where} in good repair?",
    ),
    "entity": (
        "What tool did the {who} use at the {where}?",
        "Which animal lives beside the {where}?",
    ),
    "person": ("Who taught the {who} at the {where}?", "Which architect designed the {where}?"),
    "location": (
        "Where did the {who} go after seeing the {where}?",
        "In which country is the {where}?",
    ),
    "number": ("How many years did the {who} spend at the {where}?", "How tall is the {where}?"),
}
_LABEL_COLUMNS = ("label", "category", "class", "intent", "kind", "topic", "sentiment")
_LEAST_LABELS, _MOST_LABELS = 3, 200


def labelled(data: Corpus | None) -> dict[str, str]:
    """Each text, on one line, with its label. A text that has two labels is left out."""
    if data is None:
        return {
            template.format(who=who, where=f"{adjective} {place}"): label
            for label, templates in _TEMPLATES.items()
            for template in templates
            for adjective in ADJECTIVES
            for place, who in zip(PLACES, PEOPLE * 2, strict=False)
        }
    seen: dict[str, set[str]] = {}
    for text, given in (pair for document in data.documents() for pair in _pairs(document)):
        label = " ".join(re.sub(r"""[,.:?"']""", " ", fold(given)).split())
        if label and any(map(str.isalpha, text)):
            seen.setdefault(" ".join(text.split()), set()).add(label)
    labels = {text: found.pop() for text, found in seen.items() if len(found) == 1}
    if not _LEAST_LABELS <= (kinds := len(set(labels.values()))) <= _MOST_LABELS:
        raise InputError(
            f"These tasks need {_LEAST_LABELS} to {_MOST_LABELS} different labels, and `data` has "
            f"{kinds:,}. Give TREC's label file, or a table with the columns text and label."
        )
    return labels


def _pairs(document: Document) -> list[tuple[str, str]]:
    if found := TREC_LINE.findall(document.text):
        return [(text, _TREC[label]) for label, text in found]
    if not (table := table_of(document)) or len(table.columns) < 2:
        return []
    columns = [name.strip().lower() for name in table.columns]
    rows = [cells for _, cells in table.rows() if len(cells) >= len(columns)]
    label = next((columns.index(n) for n in _LABEL_COLUMNS if n in columns), len(columns) - 1)
    text = max(
        (number for number in range(len(columns)) if number != label),
        key=lambda number: (columns[number] == "text", sum(len(row[number]) for row in rows)),
    )
    return [(row[text], row[label]) for row in rows]
