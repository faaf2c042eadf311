"""The file of rows, one JSON object a line, written as each trial ends."""

import json
from operator import itemgetter
from pathlib import Path

from rlm_core import InputError

from .trial_runner import FAILED, OVER_BUDGET, Row

_TRIAL = ("task", "size", "seed", "strategy", "data", "provider", "model", "sub_model", "window")
_key = itemgetter(*_TRIAL)
_ADVICE = "Choose another file for `out`."


class ResultsFile:
    """Rows that are there already are not run again, unless they failed or were over budget."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with path.open("a+b") as file:
                file.seek(0)
                *whole, unfinished = file.read().split(b"\n")
                rows: list[Row] = [json.loads(line) for line in whole if line.strip()]
                self._done = {_key(r): r for r in rows if r["status"] not in (FAILED, OVER_BUDGET)}
                if unfinished and not unfinished.startswith(b'{"task":'):
                    raise ValueError
                file.truncate(file.tell() - len(unfinished))  # A kill can leave half a row.
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}. {_ADVICE}") from None
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{path} holds something other than rows. {_ADVICE}") from None

    def find(self, trial: Row) -> Row | None:
        """The row of the same trial, if it was finished."""
        return self._done.get(_key(trial))

    def add(self, row: Row) -> None:
        """Append a row."""
        with self.path.open("a", encoding="utf-8", newline="\n") as file:
            file.write(json.dumps(row) + "\n")
