# ruff: noqa: T201
"""Follow one character through a book: python examples/book.py war_and_peace.txt Karataev"""

import argparse
import sys

from rlm_core import RLMError, Workspace


def main(path: str, name: str) -> None:
    """Keep the passages that name someone, and have a model read all of those, and only those."""
    with Workspace() as workspace:
        book = workspace.load("example-book", path=path)
        # bm25 is blind to case and accents, so Karataev finds Karatáev.
        mentions = workspace.search("example-book", name, filter="bm25", options={"unit": "lines"})[
            "total"
        ]
        print(f"{name} is on {mentions:,} of {book['lines']:,} lines")
        if not mentions:
            return

        part = workspace.filter(
            "example-book", "example-part", name, filter="bm25", options={"unit": "passages"}
        )
        print(f"Those passages are {part['length'] / book['length']:.1%} of the book")

        # Citations still give the lines of the book itself.
        reply = workspace.ask(f"Summarize the story of {name}.", "example-part")
        print(f"\n[{reply['status']}] {reply['answer'] or reply['note']}")
        for citation in reply["citations"]:
            print("  line {line}: {quote}".format(**citation))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="Text, HTML, PDF or Word")
    parser.add_argument("name", help="One word")
    try:
        main(**vars(parser.parse_args()))
    except RLMError as error:
        sys.exit(str(error))
