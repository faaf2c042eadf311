"""Our own parsers on generated input: only our errors, no hang, and no text lost.

`--hypothesis-profile deep` runs them for minutes. Each `example` once failed.
"""

import ast
import csv
import io
import json
import os
import re
import sys
import time
from contextlib import nullcontext, suppress

import jsonschema
import pytest
from hypothesis import example, given, strategies as st
from pydantic_core import to_json
from support.texts import document

from rlm_core import (
    BadReplyError,
    Completion,
    Corpus,
    InputError,
    Message,
    Reply,
    Request,
    check_schema,
    events as events_in,
    locate_quote,
    records,
    strict_schema,
    table_of,
    time_span,
    violation,
)
from rlm_core.kit.formats.csv_rows import Dialect, cells_of, rows_in
from rlm_core.models.replies import validate_reply
from rlm_plugin_records.label_task import Task, with_ids
from rlm_plugin_repl.loop import first_block
from rlm_plugin_sandbox.output import Output
from rlm_plugin_sandbox.worker.protocol import framed, length_prefixed
from rlm_plugin_strategies.citations import infer, verify


def soup(*pieces, most=25):
    """Text made of a parser's own marks, and now and then of any character."""
    piece = st.sampled_from(pieces)
    return st.lists(st.one_of(piece, piece.map(str), st.text(max_size=1)), max_size=most).map(
        "".join
    )


def refused_only_if(invalid):
    """Invalid input may be refused, or read leniently. Any other must be accepted."""
    return suppress(InputError) if invalid else nullcontext()


def is_json(text):
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def is_table(text, delimiter):
    lines = io.StringIO(text.replace("\r", "a"))  # Only a line feed ends a row.
    try:
        list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    return True


JSON_MARKS = [*'[]{}",:\\ \n-.e01', '"a"', '"value"', "true", "null", "NaN", "1e999", "```", "json"]
REPLIES = soup(*JSON_MARKS, "<think>", "</think>", "\\ud800", "\ud800", "[" * 300, "]" * 300)
WORDS = soup(*'a"\\[]{},/*\n`ü', most=5)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=12,
)

# Replies

KINDS = st.sampled_from(["object", "array", "string", "integer", "number", "boolean", "null"])
KEYS = st.sampled_from(["a", "value", "$ref", "type"])
REFERENCES = ["#", "#a", "#/$defs/a", "#/properties/a", "#/properties", "#/required", "#/anyOf/0"]


def schemas_of(inner):
    several, named = st.lists(inner, min_size=1, max_size=2), st.dictionaries(KEYS, inner)
    keywords = {
        "type": KINDS | st.lists(KINDS, min_size=1, unique=True),
        "required": st.lists(KEYS, unique=True),
        "enum": st.lists(VALUES, max_size=3),
        "$ref": st.sampled_from(REFERENCES),
        "$anchor": st.just("a"),
        "multipleOf": st.just(0.1),
        **dict.fromkeys(["items", "additionalProperties", "not"], inner | st.booleans()),
        **dict.fromkeys(["anyOf", "oneOf", "allOf"], several),
        **dict.fromkeys(["properties", "$defs"], named),
    }
    pairs = st.one_of(*(st.tuples(st.just(name), value) for name, value in keywords.items()))
    return st.lists(pairs, max_size=3).map(dict)


SCHEMAS = st.recursive(st.fixed_dictionaries({"type": KINDS}), schemas_of, max_leaves=6)
NESTED = {"items": {"$ref": "#"}}


def judged(text, schema, cut=False):
    request = Request((Message("user", "q"),), schema=schema)
    return validate_reply(request, Reply(text, stop="length" if cut else "end"))


@given(REPLIES, st.sampled_from([None, {}, NESTED, {"multipleOf": 0.1}]), st.booleans())
@example("[" * 600 + "]" * 600, NESTED, False)
@example("[" * 300 + "]" * 300, {}, False)
@example('"\\ud800"', {}, False)
@example("\ud800", None, False)
@example("9" * 400, {"multipleOf": 0.1}, False)
@example("<think>a</think><think>b</think>", None, False)
def test_any_reply_is_a_failure_or_can_be_stored(text, schema, cut):
    with suppress(BadReplyError):
        done = judged(text, schema, cut)
        assert to_json([done.text, done.value])
        assert done.text
        assert not done.text.startswith("<think>")


@given(VALUES, st.sampled_from(["{}", "```json\n{}\n```", "<think>[0]</think>{}\nThat is all."]))
@example(0.5, "{}")
def test_a_value_in_a_reply_is_read_whole_or_not_at_all(value, form):
    text = form.format(json.dumps(value))
    assert judged(text, {}).value == value
    for end in range(len(text)):
        with suppress(BadReplyError):
            assert judged(text[:end], {}, cut=True).value == value


@pytest.mark.parametrize(
    "text",
    [
        "1,234",
        "2024-05-01",
        "3 of the 10 failed, so 7",
        "1.5 million",
        "007",
        "true or false",
        '"a" is wrong; it is "b"',
        "```python3\nprint(7)\n```",
        "As [1] shows, they are [4, 5]",
        '{"n": 1}\n{"n": 2}',
    ],
)
def test_the_start_of_a_reply_does_not_pass_for_its_value(text):
    with pytest.raises(BadReplyError):
        judged(text, {})


@given(SCHEMAS, VALUES, REPLIES)
@example({"$ref": "#/$defs/a"}, 1, "")
@example({"$ref": "#"}, 1, "")
@example({"items": {"$ref": "#/required"}, "required": []}, [1], "")
@example({"type": "array", "items": {"type": "null"}}, 1, '{"value":' + "[" * 990 + "]" * 990 + "}")
def test_any_schema_is_refused_or_can_judge_any_value(schema, value, text):
    try:
        check_schema(schema)
    except InputError:
        return
    fits = violation(value, schema) is None
    assert not fits or jsonschema.Draft202012Validator(schema).is_valid(value)
    if strict := strict_schema(schema):
        check_schema(strict.schema)
        for said in (text, json.dumps(value), json.dumps({"value": value})):
            with suppress(BadReplyError):
                assert violation(judged(strict.restore(said), schema).value, schema) is None


@pytest.mark.parametrize("pattern", [r"^(\w+\s?)+$", r"ü$", r"^(?!.*!)"])
def test_a_schemas_pattern_is_searched_for_without_a_hang(pattern):
    sentence = "a rather long sentence that has quite a few words in it " * 9 + "ü"
    assert violation(sentence, {"pattern": pattern}) is None
    assert "does not match" in violation(f"{sentence}!", {"pattern": pattern})


CODE = soup("```", "````", "python", "py", "\n", "\r\n", " ", "  ", "\t", '"""', "x", "\n```\n")


@given(CODE, CODE)
@example("", "a\n  \nb")
@example("", "a\n```\nb")
def test_a_code_block_is_found_and_its_strings_are_unchanged(noise, text):
    if found := first_block(noise):
        assert noise[: found[1]].rstrip().endswith("```")
    code = f"x = '''{text}'''\n"
    with suppress(SyntaxError, ValueError):
        if "\\" not in text and "'" not in text and text.count("```") < 9:
            ast.parse(code)
            reply = f"First:\n```python\n{code}```\nOutput: 7\n```python\nsubmit(7)\n```"
            assert first_block(reply)[0] == code


@pytest.mark.parametrize(
    "reply",
    [
        "```python\r\nx = 1\r\n```\r\n",
        "1. Run:\n    ```python\n    x = 1\n    ```",
        "``` Python\nx = 1\n````",
    ],
)
def test_the_ways_in_which_models_write_a_block(reply):
    assert first_block(reply)[0].rstrip() == "x = 1"


def test_endless_openings_do_not_hang():
    assert first_block("```python\n" * 200_000) is None
    with pytest.raises(BadReplyError):
        judged("[1] " + "[" * 200_000 + " [2]", {"type": "string"})


LABEL = soup(*"ab_ -.1:[]", most=4)
LABELS = st.lists(LABEL | LABEL.map(str.strip).filter(bool), min_size=2, max_size=4, unique=True)


@given(LABELS, soup(*JSON_MARKS, "ID", "\nID ", "a", "->", "|", "*"), st.booleans())
def test_a_maps_reply_gives_only_valid_values_and_loses_none(labels, noise, cut):
    ids = list(with_ids(labels, 0))
    reply = Completion(noise.replace("ID", ids[0]), cut=cut)
    assert to_json(Task("q", schema={}).values_in(reply, ids))
    task = Task("q", labels)
    if not all(label and label == label.strip() and label.isprintable() for label in labels):
        with pytest.raises(InputError, match="Each label must be one line"):
            task.check()
        return
    task.check()
    assert set(task.values_in(reply, ids).values()) <= set(labels)
    said = dict(zip(ids, labels, strict=True))
    lines = "\n".join(f"{name} {label}" for name, label in said.items())
    assert task.values_in(Completion(lines), ids) == said


PROSE = soup(*'"“”\n .…>ßİ😀-', "the harbour ", "master ", "Key ", "8080", "...", "\n> ", "。")


@given(PROSE, PROSE, st.integers(0, 40), st.integers(0, 40))
def test_citations_lie_in_the_source_and_a_true_quote_is_found(text, answer, first, count):
    corpus = Corpus.of(text)
    whole = corpus.whole
    cited = verify([text[first:], answer], [whole], "Who?")[0] + infer(
        answer, "Which key?", [whole]
    )
    assert all(span.text.strip() and span.text in whole.text for span in cited)
    quote = " ".join(whole.text.split()[first % 4 :][:count])
    if any(map(str.isalnum, quote[1:])):
        assert locate_quote(quote, corpus, answer)


# Records

CELLS = soup(*'a ,;\t|"\nü`\\', most=6).filter(lambda cell: "\r" not in cell)


def solid(text):
    return "".join(text.split())


@given(
    st.lists(st.lists(CELLS, min_size=4, max_size=4), max_size=5),
    st.integers(1, 4),
    st.sampled_from(",;|\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
@example([["two\nlines", "z"]] * 2, 2, "\t", csv.QUOTE_MINIMAL)
def test_rows_are_those_of_the_csv_module(cells, width, delimiter, quoting):
    # Tab-separated lines that each have a row's width are rows, whatever their quotes.
    tab = " " if delimiter == "\t" else "\t"
    rows = [[str(n), *(c.replace("\t", tab) for c in row[:width])] for n, row in enumerate(cells)]
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, quoting=quoting, lineterminator="\n").writerows(rows)
    found = rows_in(Corpus.of(file.getvalue()).whole, Dialect(delimiter))
    assert [cells_of(row.text, Dialect(delimiter)) for row in found] == rows


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ('a\tb\tc\n1\t"two\nlines"\tz\n', [["1", "two\nlines", "z"]]),
        ('a\tb\n1\t"x\n5"\ty\n', [["1", '"x'], ['5"', "y"]]),
    ],
)
def test_the_header_tells_a_cell_of_two_lines_from_two_rows(text, rows):
    assert [cells for _, cells in table_of(document(text, "a.tsv")).rows()] == rows


@given(soup(*'a ,\t"\n', '""', "```"), st.sampled_from(",\t"), st.booleans())
def test_a_table_loses_no_cell_and_is_refused_only_for_broken_quotes(text, delimiter, strict):
    whole = Corpus.of(text).whole
    with refused_only_if(strict and not is_table(whole.text, delimiter)):
        rows = list(rows_in(whole, Dialect(delimiter), strict=strict))
        cells = "".join(cell for row in rows for cell in cells_of(row.text, Dialect(delimiter)))
        assert cells.count("a") == sum(row.text.count("a") for row in rows)
        assert "```" in text or cells.count("a") == text.count("a")


@given(st.lists(VALUES, max_size=5), st.sampled_from([None, 0, 2]), st.booleans())
def test_items_and_lines_are_those_of_the_json_module(items, indent, escaped):
    text = json.dumps(items, indent=indent, ensure_ascii=escaped)
    assert [json.loads(item.text) for item in records(document(text, "a.json"))] == items
    for end in range(1, len(text), 3):
        with pytest.raises(InputError):
            list(records(document(text[:end], "a.json")))
    lines = [json.dumps({"v": item}, ensure_ascii=escaped) for item in items]
    assert [line.text for line in records(document("\n".join(lines), "a.jsonl"))] == lines


JSON_TEXTS = st.one_of(
    soup(*JSON_MARKS, "/*", "*/", "//", '{"a":', "[[[[[", "]]]]]"),
    st.builds(json.dumps, VALUES, indent=st.sampled_from([None, 2])),
    st.lists(VALUES.map(json.dumps), max_size=4).map("\n".join),
)


@given(JSON_TEXTS, st.sampled_from(["a.json", "a.jsonl"]))
def test_json_gives_records_in_order_and_is_refused_only_if_broken(text, name):
    valid = is_json(text) or all(is_json(line) for line in text.split("\n") if line.strip())
    with refused_only_if(not valid):
        found = list(records(document(text, name)))
        edges = [edge for record in found for edge in record[1:]]
        assert edges == sorted(edges)
        assert all(record.size for record in found)
        # Only brackets can be empty, or wrap nothing.
        assert found or not valid or not text.strip() or "[" in text


STAMPS = [
    *("2024-05-01", "01/02/24", "31.12.1999", "Feb 29", "1/Sep/2024", "I0229", "081109 203615"),
    *(" 10:00:00", "T23:59:60", "9:99", ",123", "+14:00", "-00", " PM", "1714557600", "٢٠"),
]


@given(soup(*STAMPS, *"\n\n \t[]0", "\n2024-05-01 10:00:00 ", "ERROR", "Caused by: ", most=40))
def test_log_events_hold_every_line_and_any_line_can_be_asked_its_time(text):
    log = document(text, "a.log")
    # A file named as a log may hold JSON, whose brackets and commas belong to no record.
    like_json = bool(re.fullmatch(r"(?s)\[.*\]|[\[\s]*\{.*", text.strip()))
    with refused_only_if(like_json and not is_json(text)):
        events = [event.text for event in records(log)]
        assert like_json or solid("".join(events)) == solid(text)
    times = list(filter(None, (found := events_in(log)).times.tolist()))
    assert time_span(log) == ((min(times), max(times)) if times and not found.doubt else None)


# The sandbox's channel

posix = pytest.mark.skipif(sys.platform == "win32", reason="CPython cannot be confined here")
HEADS = st.sampled_from(["done", "call", "context", "module", "ready"])
MESSAGES = st.builds(lambda head, rest: [head, *rest], HEADS, st.lists(VALUES, max_size=3))
BYTES = st.one_of(
    MESSAGES.map(framed),
    REPLIES.map(lambda text: length_prefixed(text.encode(errors="surrogatepass"))),
    st.binary(max_size=12),
)


@posix
@given(st.lists(MESSAGES, max_size=3), st.lists(BYTES, max_size=3), st.integers(1, 200))
def test_the_channel_gives_each_message_however_it_arrives_and_then_only_json(sent, junk, size):
    from rlm_plugin_sandbox.pipes import BrokenWorkerError, Pipes

    data, got, pipes = b"".join([*map(framed, sent), *junk]), [], Pipes(print)
    try:
        with suppress(BrokenWorkerError):
            for start in range(0, len(data), size):
                os.write(pipes.worker_ends[1], data[start : start + size])
                while (message := pipes.receive(time.monotonic() + 1e-4)) is not None:
                    got.append(message)
            os.write(pipes.worker_ends[1], b"\xff" * 8)
            while len(got) < len(sent):
                got.append(pipes.receive(time.monotonic() + 60))
    finally:
        pipes.close()
        for descriptor in pipes.worker_ends:
            os.close(descriptor)
    assert got[: len(sent)] == sent
    assert json.dumps(got, ensure_ascii=False, allow_nan=False).encode()


@given(st.lists(st.text(max_size=9)), st.integers(0, 30))
def test_output_is_kept_or_counted(pieces, most):
    output, text = Output(most), "".join(pieces)
    for piece in pieces:
        output.write("stdout", piece)
    done = output.to_execution()
    assert len(done.stdout) <= most
    assert len(done.stdout) + done.omitted - len(text) in (0, len("\n…\n"))
    assert done.omitted or done.stdout == text
