import csv
import io
import json
import re

import pytest
from hypothesis import given, strategies as st

from rlm_core import InputError, LimitError, TimeLimitError

OPTIONS = {
    "dedupe": {},
    "sort": {},
    "whitespace": {},
    "strip_markup": {},
    "extract": {"pattern": r"needle \w+"},
    "replace": {"pattern": "hay", "replacement": "straw"},
    "select": {"fields": "note"},
    "redact": {},
}
LOG = """\
2024-05-01 10:00:02 ERROR failed
    at b.run(B.java:1)
    at a.run(A.java:1)
2024-05-01 10:00:01 ERROR other
    at b.run(B.java:1)
2024-05-01 10:00:00 INFO start
2024-05-01 10:00:00 INFO start
"""
TABLE = 'name,amount,note\nzed,10,"two\nlines"\namy,9,plain\nzed,10,"two\nlines"\nbob,-1.5,"two\nmore"\n'


@pytest.fixture
def text_of(ws, project):
    def read(name):
        ws.export(name, "exported")
        text = (project / "exported").read_text("utf-8")
        (project / "exported").unlink()
        return text

    return read


@pytest.fixture
def run(ws, project, text_of):
    """Load a text as the file `file`, or a folder from a dict, and give the result's text."""

    def run(transform, text, file="a.txt", **options):
        files = text if isinstance(text, dict) else {file: text}
        for name, content in files.items():
            (project / name).write_bytes(content.encode())
        ws.load("in", path=list(files))
        ws.transform("in", "out", transform, options)
        return text_of("out")

    return run


def places(ws, query, name="out"):
    return [(match["source"], match["line"]) for match in ws.search(name, query)["matches"]]


@pytest.mark.parametrize("transform", OPTIONS)
def test_a_result_is_an_ordinary_context(ws, run, text_of, transform):
    files = {
        "a.csv": "id,note\n2,hay\n2,hay\n1,more hay\n",
        "b.csv": "id,note\n3,hay  stack\n4,needle here\n",
    }
    text = run(transform, files, **OPTIONS[transform])
    assert places(ws, "needle") == [("b.csv", 3)]
    assert "needle here" in ws.slice("out", 3, 3, source="b.csv")["text"]
    assert ws.slice("out")["text"] == text
    for strategy in ("lines", "auto"):
        count = ws.chunk("out", strategy)["chunk_count"]
        assert any("needle" in ws.get_chunk("out", n) for n in range(count))
    ws.transform("out", "again", "replace", {"pattern": "needle", "replacement": "pin"})
    assert places(ws, "pin", "again") == [("b.csv", 3)]
    assert text_of("again") == text.replace("needle", "pin")


@pytest.mark.parametrize("transform", OPTIONS)
def test_an_empty_result_works(ws, run, text_of, transform):
    assert run("extract", "hay\n", pattern="needle") == ""
    assert ws.search("out", "x")["total"] == ws.chunk("out")["chunk_count"] == 0
    assert ws.transform("out", "again", transform, OPTIONS[transform])["lines"] == 0
    assert text_of("again") == ""


def test_a_failure_leaves_the_old_content(ws, run, text_of):
    run("dedupe", "old\n")
    with pytest.raises(InputError, match="line 50001"):
        run("select", '{"a":1}\n' * 50_000 + "{oops\n", "a.jsonl", fields="a")
    assert text_of("out") == "old\n"


def test_options_from_the_command_line_and_from_mcp(rlm, mcp):
    rlm("load", "t", "--content", '{"a":1,"b":2,"c":3}\n{"a":4,"b":5,"c":6}\n')
    rlm("transform", "t", "cli", "select", "-o", "fields=c, a")
    rlm("transform", "cli", "cli", "sort", "-o", "key=a", "-o", "reverse=true")
    assert mcp("slice", name="cli")["text"] == '{"c":6,"a":4}\n{"c":3,"a":1}\n'
    mcp("transform", name="t", output_name="m", transform="select", options={"fields": ["b"]})
    assert mcp("slice", name="m")["text"] == '{"b":2}\n{"b":5}\n'


def test_export_writes_only_new_and_allowed_files(mcp, project):
    mcp("load_context", name="t", content="é\n")
    assert mcp("export_context", name="t", path="out.txt")["bytes"] == 3
    mcp("load_context", name="t", content="other\n")
    assert "never overwritten" in mcp.error("export_context", name="t", path="out.txt")["message"]
    (project / ".hidden").mkdir()
    for path in ("../out.txt", ".env", ".hidden/out.txt"):
        assert mcp.error("export_context", name="t", path=path)["error"] == "path_not_allowed"
        assert not (project / path).exists()
    assert (project / "out.txt").read_text("utf-8") == "é\n"


def test_dedupe_keeps_the_first_across_documents(ws, run):
    files = {"a.txt": "one\nStraße\none\n", "b.txt": "STRASSE\none\ntwo"}
    assert run("dedupe", files) == "one\nStraße\nSTRASSE\ntwo\n"
    assert places(ws, "one|two") == [("a.txt", 1), ("b.txt", 3)]
    assert run("dedupe", files, ignore_case=True, count=True) == "3\tone\n2\tStraße\n1\ttwo\n"


def test_rows_events_and_items_stay_whole(ws, run):
    assert run("dedupe", TABLE, "a.csv", count=True) == (
        'count,name,amount,note\n2,zed,10,"two\nlines"\n1,amy,9,plain\n1,bob,-1.5,"two\nmore"\n'
    )
    rows = list(csv.reader(io.StringIO(run("sort", TABLE, "a.csv", key=" Amount", numeric=True))))
    assert [row[1] for row in rows] == ["amount", "-1.5", "9", "10", "10"]
    assert places(ws, "more") == [("a.csv", 8)]
    lines = LOG.splitlines(keepends=True)
    assert run("dedupe", LOG, "a.log") == "".join(lines[:-1])
    assert run("dedupe", LOG, "a.log", by_line=True).count("b.run") == 1
    assert run("sort", LOG, "a.log") == "".join(lines[5:] + lines[3:5] + lines[:3])
    items = [{"n": 10}, {"n": 9}, {"n": 10}]
    assert run("dedupe", json.dumps(items, indent=1), "a.json") == '{ "n": 10 }\n{ "n": 9 }\n'
    wrapped = json.dumps({"page": 1, "data": items})
    assert run("sort", wrapped, "a.json", key="n", numeric=True) == (
        '{"page": 1, "data": []}\n{"n": 9}\n{"n": 10}\n{"n": 10}\n'
    )


@given(st.lists(st.text("abBé 1", max_size=3), min_size=1, max_size=20), st.booleans())
def test_sort_and_dedupe_equal_pythons(run, lines, reverse):
    text = "\n".join([*lines, ""])
    expected = sorted(lines, key=str.casefold, reverse=reverse)
    assert run("sort", text, reverse=reverse, ignore_case=True).splitlines() == expected
    assert run("dedupe", text).splitlines() == list(dict.fromkeys(lines))


@pytest.mark.parametrize(
    "ordered",
    [
        ["-$1,200.50", "-3", ".5", "2", "1e1", "1,000", "n/a"],
        ["-0,5", "2,25", "10,5", "1.000", "1.200,75"],
        ["12345678901234567890", "12345678901234567891"],
    ],
)
def test_sort_reads_numbers_as_people_write_them(run, ordered):
    table = "id;value\n" + "".join(f"x;{value}\n" for value in reversed(ordered))
    result = run("sort", table, "a.csv", key="value", numeric=True)
    assert result.replace("x;", "").split()[1:] == ordered


def test_sort_by_a_pattern_puts_lines_without_it_last(run):
    text = "none\nb took 9ms\na took 10ms\nc took 9ms\n"
    result = run("sort", text, key=r"took (\d+)", numeric=True, reverse=True)
    assert result == "a took 10ms\nb took 9ms\nc took 9ms\nnone\n"


def test_tables_with_one_header_are_sorted_into_one(ws, run, text_of):
    files = {"a.csv": "n,password\n2,bb\n4,dd\n", "b.csv": "n,password\n3,cc\n1,aa\n"}
    assert run("sort", files, key="n") == "n,password\n1,aa\n2,bb\n3,cc\n4,dd\n"
    assert places(ws, "aa|dd") == [("b.csv", 3), ("a.csv", 3)]
    assert ws.chunk("out", "auto")["chunk_count"]
    ws.transform("out", "down", "sort", {"key": "n", "reverse": True})
    ws.transform("down", "safe", "redact")
    assert text_of("safe").count("[REDACTED:password]") == 4
    ws.transform("safe", "n", "select", {"fields": "n"})
    assert text_of("n") == "n\n4\n3\n2\n1\n"


def test_sort_refuses_what_it_cannot_do(run):
    with pytest.raises(InputError, match="Valid names: amount, name, note"):
        run("sort", TABLE, "a.csv", key="amont")
    with pytest.raises(InputError, match="Valid names: age"):
        run("sort", '{"age":1}\n{"age":2}\n', "a.jsonl", key="ag")
    with pytest.raises(InputError, match="No line has a number"):
        run("sort", "b\na\n", numeric=True)
    with pytest.raises(LimitError, match="10,000,000 lines"):
        run("sort", "a\n" * 10_000_001)


def test_whitespace(ws, run):
    text = "a \xa0 b\u3000c\u200b \t\n\n \n\n    if  x:\n\t\ty\t=  1\n"
    assert run("whitespace", text) == "a b c\n\n    if x:\n\t\ty = 1\n"
    assert places(ws, "if") == [("a.txt", 5)]
    assert run("whitespace", text, blank_lines=0, keep_indent=False) == "a b c\nif x:\ny = 1\n"
    for file in ("a.tsv", "a.txt"):
        assert run("whitespace", "a\tb\tc\n\t x  y \t\n", file) == "a\tb\tc\n\tx y\t\n"
    assert run("whitespace", 'a,b\n1,"x\n\n\ny"\n', "a.csv") == 'a,b\n1,"x\n\n\ny"\n'


def test_strip_html(ws, text_of):
    page = (
        "<!DOCTYPE html>\n<html><style>p { x: 1 }</style>\n<script>\nif (a<b) go('</p>')\n</script>\n"
        '<!-- a\n<b>note</b> --><p\n title="a > b">Fish &amp; <b>chip</b>s, a < b</p><p>&lt;i&gt;</p>\n'
        "<table><tr><td>one</td><td>two</td></tr></table>\n"
    )
    ws.load("in", content=page)
    ws.transform("in", "out", "strip_markup")
    assert text_of("out") == "Fish & chips, a < b\n<i>\none two\n"
    assert [line for _, line in places(ws, "Fish|two")] == [8, 9]


@pytest.mark.parametrize(
    ("file", "text", "expected"),
    [
        ("a.xml", "<r><a>1</a><b>2</b><c><![CDATA[<x> &amp;]]></c></r>", "1 2 <x> &amp;"),
        ("a.md", "## A **b** _c_ ##\n> - [d](http://e/(f)) ![g](h) ~~i~~\n---", "A b c\nd g i"),
        (
            "a.md",
            "`<b>*a*</b>` \\*b\\* ***c***\n```sh\n# a_b_ **c**\n```",
            "<b>*a*</b> *b* c\n# a_b_ **c**",
        ),
        ("a.log", "\x1b[1;31mERROR\x1b[0m <b>x</b> *y*", "ERROR x *y*"),
        ("a.jsonl", '{"a":"<p class=\\"x\\">&quot;&eacute;</p>"}', '{"a":"&quot;é"}'),
        ("a.jsonl", '{"a":"<!--"}\n{"a":"-->"}', None),
        ("a.txt", "x<b and y>3, List<String>, <me@example.com>, a_b_c, 2 * 3 * 4, ?a&copy=1", None),
        ("a.py", "# note\nx = a * b * f(**c, **d) <e> 1", None),
    ],
)
def test_strip_markup(run, file, text, expected):
    assert run("strip_markup", text, file) == f"{expected or text}\n"


def test_extract_and_replace(ws, run):
    text = "none\na=1 b=2\n"
    assert run("extract", text, pattern=r"(\w)=(?P<n>\d)") == "a=1\nb=2\n"
    assert places(ws, "=") == [("a.txt", 2)] * 2
    for group in (2, "2", "n"):
        assert run("extract", text, pattern=r"(\w)=(?P<n>\d)", group=group) == "1\n2\n"
    assert run("extract", text, pattern=r"(A)=(\d)", template=r"\2\1", ignore_case=True) == "1a\n"
    assert run("replace", text, pattern=" ", replacement=r"\n") == "none\na=1\nb=2\n"
    assert places(ws, "b") == [("a.txt", 2)]


ATOMS = r"a b . \s \w \W [^a] [ab] ^ $ \b \A \Z a* b+ \s* (?!a) (?<!\s) (?=b) (a|b) |".split()


@given(
    st.lists(st.sampled_from(ATOMS), min_size=1, max_size=4).map("".join),
    st.lists(st.text("ab é", max_size=4), min_size=1, max_size=5),
)
def test_replace_equals_re_on_each_line(run, pattern, lines):
    result = run("replace", "\n".join([*lines, ""]), pattern=pattern, replacement="<>")
    assert result.splitlines() == [re.sub(pattern, "<>", line) for line in lines]


@pytest.mark.parametrize(
    ("transform", "options", "message"),
    [
        ("extract", {"pattern": "("}, "not a valid"),
        ("extract", {"pattern": "(z)", "group": 2}, "groups are: 0, 1"),
        ("extract", {"pattern": "z", "template": r"\g<n>"}, "template"),
        ("replace", {"pattern": "z", "replacement": r"\1"}, "template"),
        ("replace", {"pattern": "z", "replacement": "\\"}, "template"),
        ("replace", {"pattern": "(z)", "replacement": "$1"}, "not \\$1"),
        ("redact", {"pattern": "["}, "not a valid"),
        ("select", {"fields": ""}, "fields"),
        ("strip_markup", {"markup": "rtf"}, "markdown"),
    ],
)
def test_bad_options_are_refused_even_if_nothing_matches(run, transform, options, message):
    with pytest.raises(InputError, match=message):
        run(transform, "text\n", **options)


def test_costly_patterns_are_stopped(run):
    with pytest.raises(TimeLimitError, match="timeout"):
        run("extract", "a" * 80 + "!\n", pattern="^(a|aa)+$", timeout=0.1)
    assert run("extract", "a\n", pattern="((a{999}){999}){999}") == ""


def test_the_server_replies_while_a_pattern_runs(mcp):
    mcp("load_context", name="t", content="a" * 80 + "!")
    options = {"pattern": "^(a|aa)+$", "timeout": 2}
    slow = mcp.start("transform", name="t", output_name="o", transform="extract", options=options)
    assert all(mcp("slice", name="t")["lines"] == 1 for _ in range(5))
    assert not slow.done()
    assert json.loads(slow.result(60).content[0].text)["error"] == "timeout"


def test_select_json(ws, run):
    record = (
        '{"id":12345678901234567890,"v":1.10,"u":{"n":"é\\ud800"},"a.b":null,"l":[{"x":1e3},{}]}'
    )
    expected = '{"v":1.10,"id":12345678901234567890,"u.n":"é\\ud800","a.b":null,"l.x":[1e3,null],"l[0].x":1e3}\n{"v":2}\n'
    fields = "v,id,u.n,a.b,l.x,l[0].x"
    assert run("select", f'{record}\n\n{{"v":2}}\n', "a.jsonl", fields=fields) == expected
    assert run("select", f'[\n{record},\n{{\n"v":2}}]', "a.json", fields=fields) == expected
    assert places(ws, ":2") == [("a.json", 3)]
    wrapped = '{"page":1,"data":[{"v":1},{"v":2}]}'
    assert run("select", wrapped, "a.json", fields="v") == '{"v":1}\n{"v":2}\n'
    assert run("select", wrapped, "a.json", fields="page") == '{"page":1}\n'
    with pytest.raises(InputError, match=r"'u\.m'\. Valid names: u\.n, .*l\.x"):
        run("select", record, "a.jsonl", fields="u.m")


def test_select_columns(ws, run, text_of):
    table = 'Report\n\n Name ;Age;Note\r\nAmy;3;"a, ""b""\r\nc"\r\nBob;4;\r\n'
    assert run("select", table, "a.csv", fields="note,NAME,2") == (
        'Note,Name,Age\n"a, ""b""\nc",Amy,3\n,Bob,4\n'
    )
    assert places(ws, "Bob") == [("a.csv", 6)]
    ws.transform("out", "again", "select", {"fields": ["note"]})
    assert text_of("again") == 'Note\n"a, ""b""\nc"\n""\n'
    with pytest.raises(InputError, match="Valid names: Name, Age, Note"):
        run("select", table, "a.csv", fields="nme")


@pytest.mark.parametrize(
    ("files", "place", "kept"),
    [
        ({"a.jsonl": '{"a":1}\n{oops\n'}, "a.jsonl, line 2", "{oops"),
        ({"a.csv": "a,b\n1,2\n3,4,5\n6,7\n8,9\n"}, "a.csv, line 3", "3,4,5"),
        ({"a.jsonl": '{"a":1}\n', "b.md": "prose\n"}, "b.md is markdown", "prose"),
    ],
)
def test_select_drops_nothing_unasked(run, files, place, kept):
    with pytest.raises(InputError, match=place):
        run("select", files, fields="a")
    assert kept in run("select", files, fields="a", others="keep")
    assert kept not in run("select", files, fields="a", others="drop")


# Assembled from pieces, so that no scanner takes this file for a leak.
FILLER = "aB3" * 12
BEGIN, END = (f"-----{word} RSA PRIVATE" + " KEY-----" for word in ("BEGIN", "END"))
TOKENS = {
    "aws-key": "AK" + "IA" + "Q7" * 8,
    "github-token": "gh" + "p_" + FILLER,
    "gitlab-token": "gl" + "pat-" + FILLER,
    "slack-token": "xo" + "xb-12-" + FILLER,
    "stripe-key": "sk" + "_live_" + FILLER,
    "google-key": "AI" + "za" + FILLER,
    "openai-key": "sk" + "-proj-" + FILLER,
    "anthropic-key": "sk" + "-ant-api03-" + FILLER,
    "npm-token": "np" + "m_" + FILLER,
    "huggingface-token": "h" + "f_" + FILLER,
    "jwt": ".".join(["ey" + "J" + FILLER] * 3),
}
# The secret is between « and ».
FORMS = r"""
DB_PASSWORD=«two words» # note
export API_KEY="«a \" b»"
STRIPE_KEY=«abc123»
password="«no way in»"
  client_secret: «correct horse»
  - password: '«it''s»'
INFO login password=«p&ss,w0rd» user=bob
INFO login(user=bob, passwd=«x1»), done
INFO got {"apiKey": "«a b»", "n": 1}
INFO got "{\"password\":\"«a b»\",\"n\":1}"
INFO got {'tokens': 5, 'api_keys': ['«a»', '«b»']}
GET /a?access_token=«abc%20d»&page=2 HTTP/1.1
GET /a?key=«abc» HTTP/1.1
run --password «x1» --token=«y2» --api-key "«a b»" --verbose
["run", "--password", "«x1»"]
mysql -u root -p«x1» db
curl -u bob:«x1» localhost
curl -H "Authorization: «Basic Ym9iOng=»" localhost
Authorization: «Digest username="bob", response="abc"»
Cookie: «a=1; b=2»
sent Bearer «abcdef123456789» upstream
postgres://bob:«p@ss»@db:5432/app redis://:«x1»@cache
Server=db;Pwd=«x1»;Database=app
<password>«a b»</password> <add key="ApiKey" value="«x1»"/>
os.environ["SECRET_KEY"] = "«a b»"
password: str = "«a b»"
Your API key: «abc123»
CREATE USER bob WITH PASSWORD '«x1»';
""".strip().splitlines()
FORMS += [
    "INFO \x1b[36mapi_key\x1b[0m=\x1b[35m«abc»\x1b[0m",
    'PASSWORD="«one»\n«two»"\nUSER="bob"',
    "**Password:** «x1», then auth: «Basic Ym9iOng=»",
    'got {"password": {"value": "«x1»"}} password=, user=bob password=**** ',
    "key:\n  password: |\n    «a: b»\n    «c»\n  user: bob",
    "- name: DB_PASSWORD\n  value: «a b»\n- name: USER\n  value: bob",
    "secret:\n  name: web\npassword:\nuser: bob",
]
ORDINARY = """\
Failed password for root from 10.0.0.1 port 22 ssh2
Access denied (using password: YES)
max_tokens=100 token_count=12345 tokenizer=bert bypass=1 password_file=/run/p sort_key=name
commit 9fceb02d0ae598e95dc970b74767f19372d61af8 id 123e4567-e89b-12d3-a456-426614174000
sudo: bob : PWD=/home/bob ; pam_unix(sshd:auth): check pass; user unknown
task-0123456789abcdefghijklmn http://localhost:8080/a@b me@example.com
token=Token{78af589 u0} (auth:SIMPLE) first pass: nothing found
password=${DB_PASSWORD} token: null secret="" Invalid token: expired
"""


@pytest.mark.parametrize("label", TOKENS)
def test_redact_tokens(run, label):
    text = f'saw {TOKENS[label]}, "a\\n{TOKENS[label]}" token={TOKENS[label]}\n'
    assert run("redact", text) == text.replace(TOKENS[label], f"[REDACTED:{label}]")


@pytest.mark.parametrize("form", FORMS)
def test_redact_named_values(run, form):
    result = run("redact", re.sub("[«»]", "", form))
    assert re.sub(r"\[REDACTED:[\w-]+\]", "«»", result) == re.sub("«.*?»", "«»", form) + "\n"
    assert run("redact", result) == result


def test_redact_leaves_ordinary_text(run):
    assert run("redact", ORDINARY, "a.log") == ORDINARY
    code = f'token = self.token\nf(password=password, secret=get())\ninput("Password: ")\nA, B = "{BEGIN}", "{END}"\n'
    assert run("redact", code, "a.py") == code


def test_redact_private_keys(ws, run):
    key, mark = "\n".join([BEGIN, FILLER, FILLER, "AB==", END]), "[REDACTED:private-key]"
    before = "x" * ((1 << 20) - 50) + "\n"  # The key then lies across two blocks.
    assert run("redact", f"{before}{key}\nafter\n") == before + f"{mark}\n" * 5 + "after\n"
    assert places(ws, "after") == [("a.txt", 7)]
    assert run("redact", f"cut\n{BEGIN}\n{FILLER}\nthe end\n") == f"cut\n{mark}\n{mark}\nthe end\n"
    record = json.dumps({"pem": key, "password": 1234, "n": 1})
    assert json.loads(run("redact", record, "a.json")) == {
        "pem": mark,
        "password": "[REDACTED:password]",
        "n": 1,
    }


def test_redact_tables(run):
    table = 'user,API Key,note,n\nbob,"a,""b",token=abc,1\namy,,"{""secret"": ""x y""}",2\n'
    assert run("redact", table, "a.csv") == (
        'user,API Key,note,n\nbob,"[REDACTED:key]",token=[REDACTED:token],1\n'
        'amy,,"{""secret"": ""[REDACTED:secret]""}",2\n'
    )


@pytest.mark.parametrize("first", ["dedupe", "sort", "whitespace", "select"])
def test_a_header_below_a_title_is_still_one_after_a_transform(ws, run, text_of, first):
    options = {"fields": "user,password"} if first == "select" else {}
    run(first, "Staff\n\nuser,password\nzed,swordfish\namy,letmein\n", "a.csv", **options)
    ws.transform("out", "safe", "redact")
    ws.transform("safe", "sorted", "sort")
    assert text_of("sorted").endswith(
        "user,password\namy,[REDACTED:password]\nzed,[REDACTED:password]\n"
    )


def test_redact_on_request(run):
    text = "é.b+c@example.co.uk 10.0.0.1:80 fe80::1 2001:db8:0:0:0:0:2:1. ID-42 at 10:00:01 1.2.3.4.5 a::b\n"
    assert run("redact", text, emails=True, ips=True, pattern=r"ID-\d+") == (
        "[REDACTED:email] [REDACTED:ip]:80 [REDACTED:ip] [REDACTED:ip]. [REDACTED:pattern] "
        "at 10:00:01 1.2.3.4.5 a::b\n"
    )


PIECES = [
    *"password token = : \" ' \\ , | [ ] < > <b> </b> <!-- --> ` ``` * # é 😀 &amp; @ a.bc :// 1".split(),
    *[" ", "\n", "\n  ", BEGIN, END, FILLER],
]


@given(st.lists(st.sampled_from(PIECES)).map("".join), st.sampled_from(["a.txt", "a.md", "a.py"]))
def test_any_text_keeps_its_lines(run, text, file):
    text = f"start\n{text}\nend\n"
    assert run("redact", text, file, emails=True, ips=True).count("\n") == text.count("\n")
    assert run("strip_markup", text, file).startswith("start\n")


def test_a_secret_column_is_redacted_after_a_filter_dropped_the_title(ws, project):
    (project / "users.csv").write_text(
        "Staff list\n\nname,password,city\nann,opensesame,Oslo\nbo,letmein,Rome\n"
    )
    ws.load("t", path="users.csv")
    ws.filter("t", "rows", ",")
    ws.transform("rows", "safe", "redact")
    assert ws.search("safe", "opensesame|letmein")["total"] == 0
    assert ws.search("safe", "Oslo|Rome")["total"] == 2
