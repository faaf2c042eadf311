"""CodeQA-style: a multiple-choice question that joins two functions of a Python tree."""

import ast
import random
import warnings
from collections import Counter
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from rlm_core import InputError, count_tokens

from ..scoring import LETTERS, choice_score
from .case import Case, Family, create_file
from .filler import ADJECTIVES, PEOPLE, PLACES, word_mixes

QUESTION = (
    "The function `{name}` ends by returning the result of a call to another function. How many "
    "parameters does that other function have? {options} Reply with the letter."
)
_COUNTS = (1, 2, 3, 4)
_VERBS = "audit build check count fetch index load merge parse price rank save sort split".split()
_OPTIONAL = "limit=10 strict=False scale=1.0 retries=3 cache=None offset=0 label=None".split()
_MODULE_FUNCTIONS, _MODULE_TOKENS = 8, 712


class _Function(NamedTuple):
    name: str
    parameters: int
    returns: str | None


class _Module(NamedTuple):
    source: str
    text: str
    functions: list[_Function]


class Code(Family):
    """The answer is drawn first, and then a function that has it, so chance is one in four."""

    title = "CodeQA-style"

    def write(self, folder: Path, tokens: int, seed: int) -> Case:
        """A generated package, or a random choice of the Python files in `data`."""
        rng = self.rng(tokens, seed)
        links = self._copy(folder, tokens, rng) if self.data else _generate(folder, tokens, rng)
        parameters, options = rng.choice(_COUNTS), rng.sample(_COUNTS, len(_COUNTS))
        name = rng.choice([caller for caller, count in links.items() if count == parameters])
        listed = " ".join(f"({letter}) {n}" for letter, n in zip(LETTERS, options, strict=True))
        truth = LETTERS[options.index(parameters)]
        score = partial(choice_score, truth=truth, options=options)
        return Case(QUESTION.format(name=name, options=listed), truth, score)

    @cached_property
    def _modules(self) -> list[_Module]:
        documents = self.data.documents() if self.data else ()
        files = ((d.source, d.text) for d in documents if d.source.endswith(".py"))
        return [_Module(name, text, found) for name, text in files if (found := _functions(text))]

    def _copy(self, folder: Path, tokens: int, rng: random.Random) -> dict[str, int]:
        """Whole files while they fit. A tree is never repeated, since its names would be too."""
        total = sum(count_tokens(module.text) for module in self._modules)
        if total < tokens * 0.9:
            raise InputError(
                f"`data` has {total:,} tokens of Python, too few for a size of {tokens:,}. "
                "Give a larger tree, or smaller `sizes`."
            )
        modules = rng.sample(self._modules, len(self._modules))
        # Small files that can be asked about go first, one for each answer.
        offers = [(m, _links(m.functions)) for m in modules if len(m.text) < tokens]
        first = [next((m for m, links in offers if n in links.values()), None) for n in _COUNTS]
        functions, used = list[_Function](), 0
        for source, text, own in {m.source: m for m in [*filter(None, first), *modules]}.values():
            if used + (size := count_tokens(text)) <= tokens * 1.05:
                inside = [part for part in Path(source).parent.parts if part.isidentifier()]
                with create_file(folder.joinpath(*inside, Path(source).name)) as file:
                    file.write(text)
                functions += own
                used += size
        links = _links(functions)
        if not set(links.values()).issuperset(_COUNTS):
            raise InputError(
                f"{tokens:,} tokens of `data` have too few functions that return another's result "
                "to make a fair question. Give larger `sizes`, or another tree."
            )
        return links


def _functions(text: str) -> list[_Function]:
    """Every function of a module. A method, or one with `*args`, counts as having no parameters."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return []
    found = []
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            given, top, returns = node.args, node.col_offset == 0, None
            count = len(given.posonlyargs + given.args + given.kwonlyargs)
            match node.body[-1]:
                case ast.Return(ast.Call(ast.Name(name))) if top and name != node.name:
                    returns = name
            countable = top and not (given.vararg or given.kwarg)
            found.append(_Function(node.name, count if countable else 0, returns))
    return found


def _links(functions: list[_Function]) -> dict[str, int]:
    """The number of parameters of the function whose result each one returns, if both names are unique."""
    times = Counter(function.name for function in functions)
    unique = {function.name: function for function in functions if times[function.name] == 1}
    return {name: unique[f.returns].parameters for name, f in unique.items() if f.returns in unique}


def _generate(folder: Path, tokens: int, rng: random.Random) -> dict[str, int]:
    """Each function passes one argument to a function of another module."""
    modules = max(2, round(tokens / _MODULE_TOKENS))
    fresh = word_mixes([_VERBS, ADJECTIVES, PLACES, PEOPLE, _VERBS], rng)
    names = ["_".join(next(fresh)) + "s" for _ in range(modules * _MODULE_FUNCTIONS)]
    counts = [_COUNTS[number % len(_COUNTS)] for number in range(len(names))]
    rng.shuffle(counts)
    # Every function is called once, so a name's frequency gives nothing away.
    shift = rng.randrange(_MODULE_FUNCTIONS, len(names) - _MODULE_FUNCTIONS + 1)
    links = {}
    for module in range(modules):
        imports, bodies = [], []
        for own in range(module * _MODULE_FUNCTIONS, (module + 1) * _MODULE_FUNCTIONS):
            other = (own + shift) % len(names)
            imports.append(f"from {_module(other // _MODULE_FUNCTIONS)} import {names[other]}\n")
            bodies.append(_source(names[own], counts[own], names[other], rng))
            links[names[own]] = counts[other]
        with create_file(folder / f"{_module(module).replace('.', '/')}.py") as file:
            file.writelines([*imports, *bodies])
    return links


def _module(number: int) -> str:
    return f"app.part{number // 100:03}.unit{number % 100:02}"


def _source(name: str, parameters: int, callee: str, rng: random.Random) -> str:
    signature = ", ".join(["rows", *rng.sample(_OPTIONAL, parameters - 1)])
    return (
        f"\n\ndef {name}({signature}):\n"
        f'    """Keep the rows that concern the {rng.choice(PLACES)}."""\n'
        f"    kept = [row for row in rows if row.{rng.choice(PEOPLE)} > {rng.randrange(100)}]\n"
        f"    return {callee}(kept)\n"
    )
