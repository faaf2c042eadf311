import pytest
from support.texts import chunks_of

from rlm_core import InputError


def test_lines_defaults_to_a_hundred(ws):
    ws.load("t", "x\n" * 250)
    reply = ws.chunk("t")
    assert [(c["index"], c["length"], c["line"]) for c in reply["chunks"]] == [
        (0, 200, 1),
        (1, 200, 101),
        (2, 100, 201),
    ]
    assert ws.inspect("t")["chunk_count"] == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"size": 0}, "greater than or equal to 1"),
        ({"size": -5}, "greater than or equal to 1"),
        ({"strategy": "nope"}, "chars.*lines.*paragraphs.*regex"),
        ({"size": 3, "options": {"overlap": 3}}, "0 to 2"),
        ({"options": {"overlpa": 1}}, "valid names: overlap, size"),
        ({"strategy": "regex"}, "'pattern' is required"),
        ({"strategy": "regex", "options": {"pattern": "("}}, "not a valid regular expression"),
    ],
)
def test_bad_arguments_name_the_valid_ones_and_keep_the_old_chunks(ws, arguments, message):
    chunks_of(ws, "a\nb\n", "lines", 1)
    with pytest.raises(InputError, match=message):
        ws.chunk("t", **arguments)
    assert ws.get_chunk("t", 1) == "b\n"


@pytest.mark.parametrize("index", [-2, -1, 2])
def test_a_chunk_index_out_of_range_names_the_range(ws, index):
    chunks_of(ws, "a\nb\n", "lines", 1)
    with pytest.raises(InputError, match="0 to 1"):
        ws.get_chunk("t", index)


def test_new_text_never_has_the_old_chunks(ws):
    chunks_of(ws, "old\n", "lines")
    ws.load("t", "new\n")
    with pytest.raises(InputError, match="Chunk it first"):
        ws.get_chunk("t", 0)
