# ruff: noqa: T201
"""Find what went wrong in a log: python examples/log.py /var/log/app"""

import argparse
import sys
from typing import Any

from rlm_core import RLMError, Workspace


def show(title: str, rows: list[dict[str, Any]]) -> None:
    """Print the first rows of a digest's list."""
    if rows:
        print(f"\n{title}:")
    for row in rows[:5]:
        place = f"{row['source']}:{row['line']}" if "source" in row else f"line {row['line']}"
        print(f"{row.get('count', ''):>9}  {place}: {row['example']}")


def main(path: str) -> None:
    """Sum the log up, which needs no model, and then ask one for the cause."""
    with Workspace() as workspace:
        workspace.load("example-log", path=path)
        digest = workspace.digest("example-log")
        print("{lines:,} lines of {total:,} kinds; {errors:,} errors".format(**digest))
        show("The commonest errors", [t for t in digest["templates"] if t.get("level") == "error"])
        for incident in digest["incidents"]:
            show("Seen just before errors rose", incident["suspects"])

        reply = workspace.ask("What went wrong, and why?", "example-log", strategy="digest")
        print(f"\n[{reply['status']}] {reply['answer'] or reply['note']}")
        for citation in reply["citations"]:
            print("  {source}:{line}: {quote}".format(**citation))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="A file, folder or glob; it may be compressed")
    try:
        main(**vars(parser.parse_args()))
    except RLMError as error:
        sys.exit(str(error))
