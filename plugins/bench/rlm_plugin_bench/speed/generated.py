"""Seeded inputs of several kinds, at any size."""

import json
import random
import string
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from itertools import accumulate, chain, islice
from pathlib import Path

FILES = 20_000
_POOL, _BLOCK = 20_000, 1 << 18
_RARE = (
    "FATAL worker panic: Connection Reset by 10.0.0.7:31337 after OutOfMemory",
    "Срочно: пожар на мосту, 橋が燃えている",
)
_ALPHABETS = {
    "оеаинтсрвлкмдпуяыьгзб": 6,
    "αοειτνσρκπμλάέί": 2,
    "esaitnruloéèàçdcm": 2,
    "".join(map(chr, range(0x4E00, 0x5200))): 1,
}
_LEVELS = ["INFO"] * 16 + ["DEBUG", "DEBUG", "WARN", "ERROR"]
_VALUES = ["10.{0}.{1}.{2}:50010", "blk_{3}", "{0} ms", "/data/{1}/part-{2}", "user{2}", "0x{3:x}"]
_CODE = '''def {0}_{1}({2}, {3}=None):
    """{0} the {2} of each {3}."""
    if {2} is None:
        raise ValueError("error: no {2}")
    return [{1}.{0} for {1} in {2} if {1}.size > {4}]

'''


def generate(kind: str, size: int, folder: Path, logs: Path | None) -> Path:
    """Write an input of about `size` bytes. With `logs`, the lines of a `log` are drawn from them."""
    rng, path = random.Random(f"{kind} {size}"), folder / _NAMES[kind]
    pool = _real_lines(logs) if logs and kind == "log" else list(islice(_PARTS[kind](rng), _POOL))
    pieces = [piece.encode() for piece in pool]
    if kind == "tree":
        _write_tree(path, size, pieces, rng)
    elif kind == "services":
        path.mkdir()
        for name in ("api.log", "db.log", "web.log"):
            _write_service(path / name, size // 3, pieces, rng)
    else:
        with path.open("wb") as out:
            start, end = _ENDS.get(kind, (b"", b""))
            out.writelines(chain([start], _blocks(size, pieces, _NEEDLES[kind], rng), [end]))
    return path


def _blocks(size: int, pieces: list[bytes], needle: str, rng: random.Random) -> Iterator[bytes]:
    usual = sum(map(len, pieces)) // len(pieces)
    blocks = max(size // _BLOCK, 1)
    for number in range(blocks):
        # Other digits in each block, or a large input would only repeat its first part.
        digits = "".join(rng.sample("123456789", 9)).encode()
        block = b"".join(rng.choices(pieces, k=_BLOCK // usual))
        yield block.translate(bytes.maketrans(b"123456789", digits))
        if number % 40 == min(2, blocks - 1):
            yield needle.encode()


def _write_tree(path: Path, size: int, pieces: list[bytes], rng: random.Random) -> None:
    usual = sum(map(len, pieces)) // len(pieces)
    for number in range(FILES):
        file = path / f"p{number % 20}" / f"q{number % 400}" / f"m{number}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        rare = f"# {_RARE[0]}\n".encode() if number % 1000 == 999 else b""
        text = b"".join(rng.choices(pieces, k=size // FILES // usual + 1))[: size // FILES]
        file.write_bytes(rare + text[: text.rfind(b"\n") + 1])


def _write_service(path: Path, size: int, pieces: list[bytes], rng: random.Random) -> None:
    """The pieces are lines of a `log`. Here they get times that rise, in place of their own."""
    now, messages = datetime(2026, 3, 1), [piece.split(b" ", 2)[2] for piece in pieces]
    with path.open("wb") as out:
        for block in _blocks(size, messages, f"{_RARE[0]}\n", rng):
            for message in block.splitlines(keepends=True):
                now += timedelta(milliseconds=rng.random() * 200)
                out.write(b"%s %s" % (now.isoformat(" ", "milliseconds").encode(), message))


def _real_lines(logs: Path) -> list[str]:
    files = sorted(logs.glob("*.log")) if logs.is_dir() else [logs]
    return [f"{line}\n" for file in files for line in file.read_text("utf-8").splitlines()]


def _words(rng: random.Random, letters: str, count: int) -> Callable[[int], list[str]]:
    """Draws from a vocabulary in which a few words are frequent and most are rare."""
    longest = 9 if len(letters) < 100 else 3
    words = ["".join(rng.choices(letters, k=rng.randint(2, longest))) for _ in range(count)]
    weights = list(accumulate(1 / rank for rank in range(1, count + 1)))
    return lambda n: rng.choices(words, cum_weights=weights, k=n)


def _log(rng: random.Random) -> Iterator[str]:
    words = _words(rng, string.ascii_lowercase, 800)
    kinds = [
        f"{rng.choice(_LEVELS)} {'.'.join(words(3))}: "
        + " ".join(f"{' '.join(words(3))} {value}" for value in rng.sample(_VALUES, 2))
        for _ in range(300)
    ]
    while True:
        clock = ":".join(f"{rng.randrange(most):02}" for most in (24, 60, 60))
        values = [rng.randrange(most) for most in (256, 256, 256, 10**12)]
        yield f"2026-03-01 {clock} {rng.choice(kinds).format(*values)}\n"


def _prose(rng: random.Random) -> Iterator[str]:
    languages = [_words(rng, letters, 8000) for letters in _ALPHABETS]
    while True:
        (words,) = rng.choices(languages, list(_ALPHABETS.values()))
        sentence = " ".join(words(rng.randint(5, 16))).capitalize()
        yield sentence + rng.choice([". ", ".\n", ".\n\n"])


def _code(rng: random.Random) -> Iterator[str]:
    words = _words(rng, string.ascii_lowercase, 3000)
    while True:
        yield _CODE.format(*(f"{word}x" for word in words(4)), rng.randrange(1000))


def _json(rng: random.Random) -> Iterator[str]:
    for number, line in enumerate(_log(rng)):
        yield json.dumps({"id": number + 1, "event": line.strip()}) + ","


def _rows(rng: random.Random) -> Iterator[str]:
    words = _words(rng, string.ascii_lowercase, 200)
    while True:
        region, *note = words(5)
        amount, order = rng.randrange(10**6) / 100, rng.randrange(10**9)
        yield f'{amount:.2f},{region},{order},"{", ".join(note)}"\n'


_PARTS = {
    "log": _log,
    "prose": _prose,
    "tree": _code,
    "line": _json,
    "services": _log,
    "table": _rows,
}
_NAMES = {
    "log": "app.log",
    "prose": "book.txt",
    "tree": "tree",
    "line": "events.json",
    "services": "logs",
    "table": "sales.csv",
}
_ENDS = {"line": (b"[", b"null]"), "table": (b"amount,region,order_id,note\n", b"")}
_NEEDLES = {"log": f"{_RARE[0]}\n", "prose": f"{_RARE[1]}\n", "line": f'"{_RARE[0]}",', "table": ""}
