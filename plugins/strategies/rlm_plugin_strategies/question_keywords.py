"""What can be told from a question's words."""

import re

from rlm_core import fold

_COMMON = frozenset(
    "a about above according after again also an and answer any are as at be because been "
    "before being between both but by can could did do does during find for from give given had "
    "has have he her here him his how i if in into is it its me mention mentioned mentions my "
    "no not of on or our passage please question quote s said say says sentence she should show "
    "shows so state stated states such t tell text than that the their them then there these "
    "they this those to us was we were what when where which while who whom whose why will with "
    "would you your ".split()
)
_WORD = re.compile(r"[^\W_]+")
_ASKS_FOR_A_FACT = re.compile(
    r"(?:^|[,.:;?] )\W*(?:(?:in|on|at|to|from|for|by|with|under) )?"
    r"(?:what|who|whom|whose|where|when|which|why|how|find|look up|tell me|give me|show me)\b"
)
_NEEDS_EVERYTHING = re.compile(
    r"""\b(?:
      how\ (?:many|much|often|frequent\w*|common|long|big|large) | count\w* | tally | sum | totals?
    | (?:number|amount|share|fraction|proportion|rate|kinds?|types?|sorts?|range)\ of
    | averages? | mean | median | percent\w* | ratio | frequen\w+ | distribution | breakdown
    | summar\w+ | overview | outline | recap | synopsis | gist | tl;?dr | plot | story | themes?
    | topics? | tone | sentiment | main | major | key\ (?:points?|\w+s) | overall | general\w*
    | takeaways? | highlights? | trends? | patterns | timeline | throughout | over\ time | whole
    | entire | all | every\w* | each | any\w* | list | enumerate | distinct | unique | ever | never
    | always | usual\w* | typical\w* | most\w* | least | fewest | top | best | worst | more | fewer
    | max\w* | min(?:imum|imal)? | first | last | final\w* | rank\w* | compar\w+ | differ\w+
    | (?!test|request|guest|interest|forest|rest|west|chest|nest|manifest|digest|priest
        |harvest|contest|arrest|suggest|protest|quest|pytest|unittest|ingest|invest|honest)\w{3,}est
    | evolve\w* | develop | changes? | happen\w* | going\ on | wrong | unusual | anomal\w+
    | peak | avg | p\d\d | rates? | combined | aggregate\w* | cumulative | headcount | duplicat\w+
    | rundown | abstract | brief\w* | digest | essence | (?:who|what)\ (?:calls|uses|imports|logged)
    | else | others? | missing | without | not | no
    | about\W*$ | (?:is|does)\ this\b | (?:what|who|which|where)\ (?:are|were)
    | (?:what|which|find|me)\ (?:the\ )?(?!is\b|was\b|does\b|has\b)
      (?:\w+\ (?!\w+\ (?:the|an?|through|past|across|along|into|onto)\b
        |(?:owns|holds|keeps|lives|lies|belongs|comes|goes|makes|gives|sits|serves|manages)\b))??
      (?!is\b|was\b|does\b|has\b|this\b|his\b|its\b)(?:\w{2,}[^\Wsu]s|ips|ids|people|children)
    )\b | [%\#] | n['’]t\b""",  # noqa: RUF001
    re.VERBOSE,
)


_ABOUT_EVENTS = re.compile(
    r"\b(?:summar|overview|happen|going on|wrong|cause|why\b|incident|outage|anomal|unusual|suspicious"
    r"|notable|problems|issues|(?:kinds?|types?|sorts?) of|(?:what|which|any) (?:errors|warnings|failures))"
)
_ABOUT_VALUES = re.compile(
    r"\b(?:how many|how much|count|number of|average|total|list|each|every|per)\b"
)


_ABOUT_THE_WHOLE = re.compile(
    r"summar|overview|outline|recap|synopsis|gist|rundown|abstract\b|tl;?dr|themes?\b|\babout\W*$"
)


def particulars(question: str) -> list[str]:
    """Its words as written, with addresses and ids kept whole."""
    words = re.findall(r"\w(?:[\w.:/@-]*\w)?", question)
    return [
        word
        for word in words
        if word.lower() not in _COMMON and not _ABOUT_EVENTS.match(word.lower())
    ]


def identifiers(question: str) -> list[str]:
    """What it names in code's way: in backticks, in snake_case or camelCase, or as an id with digits."""
    found = re.findall(
        r"`([^`\n]{3,200})`|\b(\w+_\w+|[A-Za-z]*[a-z][A-Z]\w+|\w+(?:-\w+)*-\d\w*)", question
    )
    return list(dict.fromkeys(quoted or bare for quoted, bare in found))


_COUNTS_RECORDS = re.compile(
    r"(?:^|[.?!:] )how many (?:of (?:the|these|them)|are|(?:[\w,]+ )?(?:records|rows|lines|entries"
    r"|events|messages|tickets|reviews|questions|comments|e?mails|posts|items|instances|examples))\b"
    r"|(?:^|[.?!:] )how many (?:[\w,]+ ){1,3}(?:mention|contain|ask|complain|concern|(?:are|were) about)\b"
    r"|\b(?:most|least) (?:common|frequent)\b"
    r"|\b(?:more|less) (?:common|frequent)(?: than\b|[,:] )"
)


def is_tally(question: str) -> bool:
    """Whether labelling each record answers it. A sum, or a number that the text states, is not that."""
    words = " ".join(question.lower().split())
    return bool(
        _COUNTS_RECORDS.search(words) and not re.search(r"distinct|different|unique|total", words)
    )


def is_summary(question: str) -> bool:
    """Whether it asks for the sense of the whole, which reading gives and code does not."""
    return bool(_ABOUT_THE_WHOLE.search(question.lower()))


def is_about_events(question: str) -> bool:
    """Whether it asks what kinds of thing happened, rather than for values that vary by line."""
    words = " ".join(question.lower().split())
    return bool(_ABOUT_EVENTS.search(words) and not _ABOUT_VALUES.search(words))


def content_words(text: str) -> list[str]:
    """The words that carry meaning, folded."""
    return [word for word in _WORD.findall(fold(text)) if word not in _COMMON]


def stems(text: str) -> set[str]:
    """The content words, shortened so that inflections agree. Numbers and codes stay whole."""
    return {word.removesuffix("s")[:6] if word.isalpha() else word for word in content_words(text)}


def is_lookup(question: str) -> bool:
    """Whether it plainly asks for one fact, which a few passages can settle.

    Anything else, in any language, may depend on all of the text, and so is not one.
    """
    words = " ".join(question.lower().split())
    return bool(
        _ASKS_FOR_A_FACT.search(words)
        and content_words(words)
        and not _NEEDS_EVERYTHING.search(words)
    )
