"""The file of rows, one JSON object a line, written as each trial ends."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from operator import itemgetter
from pathlib import Path

from rlm_core import InputError

from .trial_runner import FAILED, OVER_BUDGET, Row

_TRIAL = ("task", "size", "seed", "strategy", "data", "provider", "model", "sub_model", "window")
_ADVICE = "Choose another file for `out`."


class ResultsFile:
    """Rows that are there already are not run again, unless they failed or were over budget.

    `keys` tell one trial from another, and every row starts with the first of them.
    """

    def __init__(self, path: Path, keys: Sequence[str] = _TRIAL) -> None:
        self.path, self._keys = path, itemgetter(*keys)
        try:
            with path.open("a+b") as file:
                file.seek(0)
                *whole, unfinished = file.read().split(b"\n")
                rows: list[Row] = [json.loads(line) for line in whole if line.strip()]
                if unfinished and not unfinished.startswith(f'{{"{keys[0]}":'.encode()):
                    raise ValueError
                last = []
                with suppress(ValueError):  # An editor can drop the last line feed.
                    last = [json.loads(unfinished)]
                latest = {self._key(row): row for row in rows + last}
                self._done = {key: row for key, row in latest.items() if _is_kept(row)}
                if last:
                    file.write(b"\n")
                else:
                    file.truncate(file.tell() - len(unfinished))  # A kill can leave half a row.
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}. {_ADVICE}") from None
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{path} holds something other than rows. {_ADVICE}") from None

    def find(self, trial: Row) -> Row | None:
        """The row of the same trial, if it was finished."""
        return self._done.get(self._key(trial))

    def _key(self, row: Row) -> object:
        return self._keys(row), row.get("ranking")  # Only an unusual one is written.

    def add(self, row: Row) -> None:
        """Append a row."""
        with self.path.open("a", encoding="utf-8", newline="\n") as file:
            file.write(json.dumps(row) + "\n")


def _is_kept(row: Row) -> bool:
    return row["status"] not in (FAILED, OVER_BUDGET) or isinstance(row.get("right"), bool)


def results_path(out: str | None) -> Path:
    """The file that the user named, or a new one."""
    return Path(out or time.strftime("rlm-bench-%Y%m%d-%H%M%S.jsonl")).expanduser()


@contextmanager
def resumable(results: ResultsFile | None) -> Iterator[None]:
    """Have an interruption say how to continue."""
    try:
        yield
    except KeyboardInterrupt as interruption:  # Its note is about a job that is gone.
        interruption.__notes__ = [f"To continue, add `--out {results.path}`."] if results else []
        raise
