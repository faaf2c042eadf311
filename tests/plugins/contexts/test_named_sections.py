"""`slice` with a `section`, and with `fold`."""

import re
from itertools import combinations_with_replacement

import pytest
from support.office import zipped

from rlm_core import InputError, NotFoundError

CODE = '''class Pool:
    def get(self):
        """Give one.

        It may wait.
        Or it may not.
        """
        return f("""a
        b
        c
        d
        e""", 2)

    @overload
    def put(self): ...
    @overload
    def put(self, one): ...


class Other:
    def get(self):
        return 2
'''
LINES = CODE.splitlines(keepends=True)
PROSE = "# Guide\n\nIntro.\n\n## Setup\n\nOne.\n\n### Linux\n\nTwo.\n\n## Notes\n\nA.\n\n## Notes\n\nB.\n"


@pytest.fixture(autouse=True)
def files(project):
    (project / "pool.py").write_text(CODE)
    (project / "guide.md").write_text(PROSE)


@pytest.mark.parametrize(
    ("section", "text"),
    [
        ("Pool.get", "".join(LINES[1:12])),
        ("Pool", "".join(LINES[:17])),
        ("put", "".join(LINES[13:17])),
        ("Other.get", "".join(LINES[20:])),
        ("Setup", "## Setup\n\nOne.\n\n### Linux\n\nTwo.\n\n"),
        ("Guide > Setup > Linux", "### Linux\n\nTwo.\n\n"),
        ("Guide", PROSE),
    ],
)
def test_a_section_is_given_whole(ws, section, text):
    assert ws.slice(path=".", section=section)["text"] == text


def test_a_name_that_means_several_or_none_is_not_guessed(ws, project):
    with pytest.raises(InputError, match=r"lines 2 to 12 \(Pool.get\).*\(Other.get\)"):
        ws.slice(path=".", section="get")
    with pytest.raises(InputError, match="2 sections"):
        ws.slice(path=".", section="Notes")
    with pytest.raises(NotFoundError, match="No definition or heading"):
        ws.slice(path=".", section="ool.get")
    (project / "copy.py").write_text(CODE)
    assert ws.slice(path=".", section="Other", source="copy.py")["source"] == "copy.py"


def test_folding_names_the_lines_that_it_hides_and_hides_no_code(ws):
    assert ws.slice(path="pool.py", section="Pool.get", fold=True, numbers=True)["text"] == (
        '2:     def get(self):\n3:         """Give one.\n[lines 4-6 are folded]\n7:         """\n'
        '8:         return f("""a\n[lines 9-11 are folded]\n12:         e""", 2)\n'
    )
    assert ws.slice(path="guide.md", fold=True)["text"] == PROSE


def test_a_heading_needs_no_number_and_a_source_may_be_an_archive(ws, project):
    (project / "book.zip").write_bytes(
        zipped({"a.md": "# One\n", "b.md": "# 3.1. Setup\n\nHere.\n"})
    )
    assert (
        ws.slice(path=".", source="book.zip", section="Setup")["text"] == "# 3.1. Setup\n\nHere.\n"
    )


def test_folding_accounts_for_every_line_wherever_a_slice_begins_and_ends(ws, project):
    (project / "pool.py").write_text(CODE.replace("Or it may not.", "Or not.\n"))
    for start, end in combinations_with_replacement(range(1, 15), 2):
        text = ws.slice(path="pool.py", start=start, end=end, fold=True, numbers=True)["text"]
        shown = set(map(int, re.findall(r"^(\d+):", text, re.MULTILINE)))
        ranges = re.findall(r"^\[lines (\d+)-(\d+)", text, re.MULTILINE)
        folded = {n for first, last in ranges for n in range(int(first), int(last) + 1)}
        assert folded <= {4, 5, 6, 7, 8, 10, 11, 12}
        assert sorted([*shown, *folded]) == list(range(start, end + 1))
