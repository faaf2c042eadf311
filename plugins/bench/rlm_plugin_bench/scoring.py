"""Scoring an answer in prose: any form will do, but it must commit to one value."""

import re
from collections.abc import Callable, Collection, Iterable

_QUOTED = re.compile(r'"[^"\n]{12,}"|“[^”]{12,}”|^> .*$', re.MULTILINE)
_MARKED = re.compile(r"\banswer\W{0,3}(?:is\b:?|:)", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
_HEDGE = re.compile(
    r"\b(?:or|either|maybe|perhaps|possibly|alternatively|also|might|could|may)\b", re.IGNORECASE
)
_NUMBER = r"(?<![\w.])\d+(?:,\d{3}(?!\d))*(?:\.\d+)?(?!\w)"
_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen twenty".split()
)
_SPELLED = re.compile(rf"\b(?:{'|'.join(_SMALL)})\b(?!-)", re.IGNORECASE)
_WHOLE = re.compile(rf"\b(?:out of|of|among)(?: the| all)? {_NUMBER}(?= [a-z]|\W*$)|/ ?{_NUMBER}")
_LETTER = re.compile(r"(?<![\w'’])(?:[B-D]|A(?! (?!or\b|and\b|is\b)[a-z]))(?![\w'’])")  # noqa: RUF001
LETTERS = "ABCD"


def committed_value(answer: str, values_in: Callable[[str], set[str]]) -> str | None:
    """The one value that an answer commits to; None if it gives none, or several.

    What follows "Answer:" outranks the reasoning around it, and an answer's own words outrank
    what it quotes. A sentence that offers an alternative always counts.
    """
    plain = re.sub(r"[*`]", "", answer)
    own = _QUOTED.sub(" ", plain)
    marked: set[str] = set()
    for rest in _MARKED.split(own)[1:]:
        first, *later = _SENTENCE_END.split(rest.strip())
        claims = [first, *(s for s in later if _HEDGE.search(s) or len(s.split()) <= 3)]
        marked = marked.union(*map(values_in, claims))
    found = marked or values_in(own) or values_in(plain)
    return found.pop() if len(found) == 1 else None


def numbers(text: str) -> set[str]:
    """The numbers in a text: in digits or, if it has none, in words."""
    digits = {found.replace(",", "") for found in re.findall(_NUMBER, text)}
    return digits or {str(_SMALL.index(word.lower())) for word in _SPELLED.findall(text)}


def count_score(answer: str, truth: int, given: str = "") -> float:
    """0.75 to the power of the error. `given` is a phrase of the question that holds a number."""

    def counts(text: str) -> set[str]:
        text = re.sub(rf"\b{re.escape(given)}\b", " ", text) if given else text
        return numbers(_WHOLE.sub(" ", text)) or numbers(text)

    value = committed_value(answer, counts)
    return 0.0 if value is None else float(0.75 ** abs(float(value) - truth))


def code_score(answer: str, truth: str) -> float:
    """1 for the right code, beside no other number of about its length."""
    shortest = len(truth) - 2
    code = committed_value(answer, lambda text: {n for n in numbers(text) if len(n) >= shortest})
    return float(code == truth)


def name_score(answer: str, truth: str, names: set[str]) -> float:
    """1 for the right one of some one-word names, which are given in lower case."""
    name = committed_value(answer, lambda text: names & set(re.findall(r"\w+", text.lower())))
    return float(name == truth.lower())


def label_score(answer: str, truth: str, labels: Iterable[str]) -> float:
    """1 for the right label. One that is ruled out, or listed among the counts, is not a claim."""
    spellings = sorted(map(_normalise, labels), key=len, reverse=True)
    label = rf"\b({'|'.join(map(re.escape, spellings))})s?\b"
    counted = rf"{label}\W{{1,3}}{_NUMBER}\)?"
    beaten = rf"\b(?:than|not|ahead of|followed by|versus|vs)\W+(?:the |kind |of )*\W?{label}"

    def claimed(text: str) -> set[str]:
        text = re.sub(beaten, " ", _normalise(text))
        return set(
            re.findall(label, re.sub(rf"{counted}(?:(?:\W|and){{1,6}}{counted})+", " ", text))
        )

    # A label may be long enough to pass for a quotation.
    bare = re.sub(
        r'["“]([^"”\n]*)["”]', lambda q: q[1] if _normalise(q[1]) in spellings else q[0], answer
    )
    bare = re.sub(r"(?im)\.?\s*\b(?:all )?counts:.*$", "", bare) or bare
    return float(committed_value(bare, claimed) == _normalise(truth))


def choice_score(answer: str, truth: str, options: Iterable[int]) -> float:
    """1 for the right letter of a multiple choice, or for its option's number alone."""
    letters = dict(zip(map(str, options), LETTERS, strict=True))

    def chosen(text: str) -> set[str]:
        lone = re.fullmatch(r"\W*([a-d])\W*", text)
        found = {lone[1].upper()} if lone else set(_LETTER.findall(text))
        return found or {letters.get(number, number) for number in numbers(text)}

    return float(committed_value(answer, chosen) == truth)


def pairs_score(answer: str, truth: Collection[frozenset[str]], users: Collection[str]) -> float:
    """F1 over unordered pairs of ids. Listing most of the possible pairs is no answer."""
    between = r"""["']?(?:\s*[,&/–-]\s*| and | with | +)["']?(?:user )?"""  # noqa: RUF001
    found = re.findall(rf"(?i)\b(\d{{4}}){between}(\d{{4}})\b", answer)
    given = {frozenset(pair) for pair in found}
    if len(given) > len(users) * (len(users) - 1) / 4:
        return 0.0
    return 2 * len(given.intersection(truth)) / (len(given) + len(truth))


def _normalise(text: str) -> str:
    return text.casefold().replace("_", " ")
