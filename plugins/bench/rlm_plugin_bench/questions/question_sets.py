"""Reading files of questions, and choosing some from each."""

import random
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from rlm_core import InputError

from ..arguments import check_names


class _Line(BaseModel, coerce_numbers_to_str=True):
    question: Annotated[str, Field(pattern=r"\S")]
    answer: Annotated[str, Field(pattern=r"\S")]
    evidence: list[str] = []
    corpus: Annotated[str, Field(min_length=1)]


class GoldQuestion(NamedTuple):
    """One line of a set."""

    set: str
    line: int
    text: str
    gold: str
    evidence: list[str]
    corpus: Path


def files_in(path: Path, names: Sequence[str] | None, but: Path) -> list[Path]:
    """The file of each named set, or of every set. `but` is no set, though it may lie among them."""
    found = [path] if path.is_file() else sorted(path.glob("*.jsonl"))
    if not (files := {file.stem: file for file in found if file.resolve() != but.resolve()}):
        raise InputError(f"{path} is neither a file of questions nor a folder with *.jsonl files.")
    return [files[name] for name in check_names("set", names or files, files)]


def holds_questions(folder: Path) -> bool:
    """Whether a file in a folder starts with a question."""
    for path in folder.glob("*.jsonl"):
        with suppress(OSError, ValidationError), path.open("rb") as file:
            _Line.model_validate_json(file.readline())
            return True
    return False


def choose(file: Path, count: int | None, offset: int, seed: int | None) -> list[GoldQuestion]:
    """`count` questions after the first `offset`, in the file's order or in that of a seed."""
    try:
        lines = file.read_bytes().splitlines()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    questions = [_parse(file, n, line) for n, line in enumerate(lines, 1) if line.strip()]
    if offset >= len(questions):
        raise InputError(f"{file} has {len(questions)} questions, and `offset` is {offset}.")
    if seed is not None:
        random.Random(seed).shuffle(questions)
    return questions[offset:][:count]


def _parse(file: Path, number: int, text: bytes) -> GoldQuestion:
    try:
        line = _Line.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        problem = ": ".join([*map(str, first["loc"]), first["msg"]])
        raise InputError(f"Line {number} of {file} is not a question: {problem}.") from None
    if not (corpus := file.parent / line.corpus).exists():
        raise InputError(f"Line {number} of {file} names the corpus {corpus}, which is missing.")
    return GoldQuestion(file.stem, number, line.question, line.answer, line.evidence, corpus)
