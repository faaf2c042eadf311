import json
import re

import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

from rlm_core import Corpus, as_hits
from rlm_plugin_filters.regex_search import regex

CHAT = [
    {"role": "user", "content": "Options:\nPostgres it is. Ask José."},
    {"role": "assistant", "content": 'She said "ok" in C:\\new\\table 😀'},
]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def agent_turn(number, role, blocks):
    return {
        "uuid": f"{number:08x}-4f1c-4b7e-9d2a-0123456789ab",
        "isMeta": None,
        "timestamp": f"2025-03-01T10:{number % 60:02}:00.000Z",
        "message": {"role": role, "content": blocks},
    }


@pytest.fixture
def chat(ws, project):
    (project / "chat.jsonl").write_text(lines(CHAT))
    ws.load("t", path="chat.jsonl")
    return ws


@pytest.mark.parametrize(
    ("query", "how", "found"),
    [
        ("José", {}, [1]),
        ("JOSÉ", {"ignore_case": True}, [1]),
        (r"\bPostgres\b", {}, [1]),
        ("Options: Postgres", {}, [1]),
        ('said "ok"', {"filter": "substring"}, [2]),
        ("C:\\new\\table", {"filter": "substring"}, [2]),
        ("😀", {}, [2]),
        (r"Jos\\u00e9", {}, [1]),
        (r'"role": "\w+"', {}, [1, 2]),
        (r"^[^{]", {}, []),
        (r"\bew\b", {}, []),
        ("Postgres", {"filter": "bm25"}, [1]),
        ("jose", {"filter": "bm25", "options": {"unit": "lines"}}, [1]),
    ],
)
def test_a_string_is_found_as_written_and_as_escaped(chat, query, how, found):
    reply = chat.search("t", query, **how)
    assert ([match["line"] for match in reply["matches"]], reply["total"]) == (found, len(found))


def test_a_whole_line_is_shown_with_its_letters_and_stays_json(chat):
    (match,) = chat.search("t", "José")["matches"]
    assert "José" in match["text"]
    assert json.loads(match["text"]) == CHAT[0]
    assert chat.slice("t")["text"] == lines(CHAT)


def test_escapes_in_source_code_are_left_alone(ws, project):
    (project / "a.py").write_text('{"a": "x\\nJos\\u00e9"}\n')
    (project / "b.log").write_text('{"a": "x\\nJos\\u00e9"}\n')
    ws.load("t", path=".")
    assert [match["source"] for match in ws.search("t", "José")["matches"]] == ["b.log"]


@pytest.mark.parametrize("repeats", [500, 60_000])
def test_a_long_line_is_shown_around_its_match(ws, repeats):
    filler = "día tras día\n" * repeats
    ws.load("t", lines([{"a": 1}, {"text": f"{filler}Señor Muñoz\n{filler}"}]))
    for how in ({}, {"filter": "bm25"}):
        (match,) = ws.search("t", "Muñoz", **how)["matches"]
        assert match["line"] == 2
        assert "día\nSeñor Muñoz\ndía" in match["text"]


@settings(suppress_health_check=[HealthCheck.too_slow], max_examples=150)
@given(
    st.lists(st.text('abk é\n"\\/<K😀', max_size=8), min_size=1, max_size=6),
    st.lists(
        st.sampled_from(
            r'a b k é " \\ / < 😀 \b \s \w . [ab] [^a] a* .+ (a|é) (?!b) \W{2} $'.split()
        ),
        min_size=1,
        max_size=4,
    ),
    st.booleans(),
    st.booleans(),
)
def test_a_line_matches_if_it_does_with_or_without_escapes(
    strings, atoms, ignore_case, all_escaped
):
    def written(text):
        escapes = "".join(json.dumps(c)[1:-1] if c > "~" else f"\\u{ord(c):04X}" for c in text)
        return f'["{escapes}"]' if all_escaped else json.dumps([text])

    pattern, raw = "".join(atoms), list(map(written, strings))
    search = re.compile(pattern, re.IGNORECASE * ignore_case).search
    plain = ['["{}"]'.format(text.replace("\n", " ")) for text in strings]
    expected = [
        n for n, pair in enumerate(zip(raw, plain, strict=True), 1) if any(map(search, pair))
    ]
    corpus = Corpus.of("\n".join(raw), "a.jsonl")
    hits = as_hits(corpus, regex(corpus, pattern, ignore_case=ignore_case))
    assert [corpus.line_at(at).line for batch in hits for at in batch.offsets] == expected


@pytest.fixture
def transcript(ws):
    talk = "Wir prüfen die nächste Datei.\n" * 200
    turns = [agent_turn(n, "assistant", [{"type": "text", "text": talk}]) for n in range(40)]
    call = {"type": "tool_use", "name": "Bash", "input": {"command": 'grep "Größe" .'}}
    turns[7] = agent_turn(7, "user", f"{talk}Nimm Postgres für die Größe.\n{talk}")
    turns[8] = agent_turn(8, "assistant", [{"type": "text", "text": "Gut."}, call])
    ws.load("t", lines(turns))
    return ws


def test_ranked_search_in_a_transcript_gives_a_passage_with_its_speaker(transcript):
    best = transcript.search("t", "Postgres", filter="bm25")["matches"][0]
    assert (best["line"], best["section"]) == (8, "user, 2025-03-01 10:07")
    assert "\nNimm Postgres für die Größe.\n" in best["text"]
    assert len(best["text"]) < 1000
    assert "`turns`" in transcript.inspect("t")["next"]


def test_turns_keep_the_lines_of_their_file(transcript):
    transcript.transform("t", "u", "turns")
    assert transcript.slice("u", 9, 9, source="t")["text"] == (
        "[timestamp=2025-03-01T10:08:00.000Z]\nassistant: Gut.\ntype: tool_use\nname: Bash\n"
        'command: grep "Größe" .\n'
    )


def test_a_model_reads_turns_and_its_quotation_is_found(chat, ollama):
    ollama.respond = lambda _: 'Postgres: "Postgres it is. Ask José."'
    reply = chat.ask("Which database?", "t", strategy="direct")
    assert "user: Options:\nPostgres it is. Ask José.\nassistant: She" in ollama.prompts[0]
    assert [(c["line"], c["quote"]) for c in reply["citations"]] == [
        (1, "Postgres it is. Ask José")
    ]
