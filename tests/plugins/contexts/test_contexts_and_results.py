import pytest
from hypothesis import given, strategies as st

from rlm_core import InputError, NotFoundError


@given(st.integers(1, 30_000), st.integers(0, 300))
def test_a_slice_has_both_ends(ws, start, more):
    lines = [f"ü {n}\n" for n in range(1, 30_001)]
    if not ws.list()["contexts"]:
        ws.load("t", "".join(lines))
    assert ws.slice("t", start, start + more)["text"] == "".join(lines[start - 1 : start + more])


@pytest.mark.parametrize(("start", "end"), [(0, 1), (2, 1), (3, 9)])
def test_a_slice_outside_the_text_is_an_error(ws, start, end):
    ws.load("t", "a\nb\n")
    with pytest.raises(InputError):
        ws.slice("t", start, end)


def test_a_missing_context_lists_the_loaded_ones(ws):
    ws.load("logs", "x")
    with pytest.raises(NotFoundError, match="Loaded: logs"):
        ws.inspect("log")


def test_results_keep_their_order_and_their_values(ws):
    ws.load("r", "x")
    ws.store_result("r", "1.10", {"chunk": 1})
    assert ws.store_result("r", {"a": [1]})["count"] == 2
    ws.delete("r")
    assert ws.get_results("r")["results"] == [
        {"result": "1.10", "metadata": {"chunk": 1}},
        {"result": {"a": [1]}, "metadata": {}},
    ]
    ws.delete("r", results=True)
    assert ws.get_results("r")["count"] == 0
