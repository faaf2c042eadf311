"""Errors by minute on a log of a million lines, through MCP, the command line and Python.

python3 dev.py python benchmarks/log_sql.py [FILE]
"""

import random
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

from tables import report, through_command, through_mcp, through_python

QUERY = (
    "SELECT date_trunc('minute', time), count(*) FROM t WHERE level = 'error' GROUP BY 1 ORDER BY 1"
)


def write_log(path: Path, lines: int = 1_000_000) -> Path:
    """A seeded log of some 14 hours, in which one line in 30 is an error."""
    chance, time = random.Random(0), datetime(2024, 3, 1)
    with path.open("w") as file:
        for n in range(lines):
            time += timedelta(milliseconds=chance.randrange(100))
            level = "ERROR" if chance.random() < 1 / 30 else "INFO"
            file.write(
                f"{time.isoformat(' ', 'milliseconds')} {level} [web-{n % 9}] served request "
                f"{chance.getrandbits(64):x} for user u{chance.randrange(9999)} in {n % 900}ms\n"
            )
    return path


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        log = Path(sys.argv[1]) if sys.argv[1:] else write_log(Path(folder, "app.log"))
        report((through_mcp, through_command, through_python), log.resolve(), QUERY)
