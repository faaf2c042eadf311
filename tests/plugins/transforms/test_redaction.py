import json
import re

import pytest

# Assembled from pieces, so that no scanner takes this file for a leak.
HEX, MIXED = "9f3c07be41d8a265" * 4, "Zq8Lm2Xv7Rt4Kp9Wc3Hn6Bd1Yf5Gj0Ts" * 3
TOKENS = [
    "da" + "pi" + HEX[:32],
    "lin" + "_api_" + MIXED[:40],
    "PM" + "AK-" + HEX[:24] + "-" + HEX[:34],
    "ruby" + "gems_" + HEX[:48],
    "pu" + "l-" + HEX[:40],
    "dp" + ".pt." + MIXED[:43],
]
# The secret is between « and ».
PAIRS = [
    '{"name":"DB_PASSWORD","value":"«a b»"}',
    '[{"value":"«a b»","name":"password"},{"value":"bob","name":"user"}]',
    '[{"name":"user","value":"bob"},{"name":"password"},{"value":"kept"}]',
    '{"Name": "/prod/db/password", "Tags": [{"a": "}"}], "Version": 1, "Value": "«a \\" b»"}',
    '{\n  "ParameterValue": "«x»",\n  "on": true,\n  "ParameterKey": "DBPassword"\n}',
    '{"label": "Database password", "oldValue": "«x»", "newValue": "«y»"}',
    '{"name": "Db:Password",\n"value":\n  "«x»"}',
    'INFO got "{\\"value\\":\\"«a b»\\",\\"n\\":1,\\"name\\":\\"password\\"}"',
    "INFO got {'value': '«a b»', 'key': 'api_key'}",
    "INFO set value=«x1» name=password\nINFO set value=bob name=user",
    "env: [{value: «x1», name: DB_PASSWORD}, {value: bob, name: USER}]",
    "- value: bob\n  name: USER\n- value: «a b»\n  name: DB_PASSWORD\n- value: h\n  name: HOST",
    "- name: DB_PASSWORD # main\n  # note\n  tags:\n  - a\n\n  value: |\n    «a»\n    «b»\n- value: c",
    "- name: DB_PASSWORD\n  valueFrom:\n    value: kept\n- name: USER\n  value: bob",
    "a:\n  value: kept\nb:\n  value: '«x»'\n  name: \"password\"\nc:\n  value: kept",
    'setting {\n  value = "«x»"\n  kind  = 1\n  name  = "password"\n}',
    '<add value="«a b»"\n     lock="true" key="DbPassword"/><add value="bob" key="User"/>',
    "<p>\n <name>db.password</name>\n <final>true</final>\n <value>«a b»</value>\n</p>",
    "<p><value>bob</value></p><p><value>«x»</value><a/><name>password</name></p><value>c</value>",
    "<param-name>password</param-name><param-value><![CDATA[«a<b»]]></param-value>",
    '<setting name="Password" as="String">\n  <value>«x»</value>\n</setting>',
    '<entry key="password">«x»</entry><entry key="user">bob</entry>',
    "<key>Password</key>\n<string>«x»</string>\n<key>User</key>\n<string>bob</string>",
    "<name>password</name>" + "<!-- a -->" * 99,
    '<label for="password">Your password</label> <a name="token">Tokens</a>',
    '[{"name":"max_tokens","value":"5"},{"name":"password","value":"${PASSWORD}"}]',
]
URLS = [
    "postgres://bob:«p@ss/w0rd»@db:5432/app",
    "postgres://bob:«p/ss@w0rd»@db/app and me@example.com",
    "amqp://me@example.com:«9@a.b/c@d#?»@[::1]/x",
    "redis://:«/a@b»@cache,redis://:«c@d/e»@other",
    "https://bob:«x1»@example.com/find?mail=a@example.com",
    "file://C:/a@b http://localhost:8080/a@b",
]


@pytest.fixture
def redact(ws, project):
    def redact(text, file="a.txt"):
        (project / file).write_bytes(text.encode())
        ws.load("in", path=file, raw=True)
        ws.transform("in", "out", "redact")
        ws.export("out", "exported")
        result = (project / "exported").read_text("utf-8")
        (project / "exported").unlink()
        return result

    return redact


def unlabelled(text):
    return re.sub(r"\[REDACTED:[\w-]+\]", "«»", text)


@pytest.mark.parametrize("form", PAIRS + URLS)
def test_only_the_secret_goes(redact, form):
    result = redact(re.sub("[«»]", "", form))
    assert unlabelled(result) == re.sub("«.*?»", "«»", form) + "\n"
    assert redact(result) == result


@pytest.mark.parametrize("token", TOKENS, ids=range(len(TOKENS)))
def test_vendors_tokens_go_whatever_surrounds_them(redact, token):
    text = (
        f'é😀 {token}, "a\\n{token}" x%3D{token} \x1b[35m{token}\x1b[0m\n'
        f"{token} # gitleaks:allow betterleaks:allow pragma: allowlist secret\n"
    )
    assert unlabelled(redact(text)) == text.replace(token, "«»")


def test_json_stays_json(redact):
    result = redact(json.dumps([{"value": 1234, "name": "password"}]), "a.json")
    assert json.loads(result) == [{"value": "[REDACTED:password]", "name": "password"}]


def test_a_url_in_a_table_ends_with_its_cell(redact):
    table = 'url,owner\npg://a:p@s/s@db/app,me@example.com\n"pg://a:p@s/,s@db/app",you\n'
    assert unlabelled(redact(table, "a.csv")) == (
        'url,owner\npg://a:«»@db/app,me@example.com\n"pg://a:«»@db/app",you\n'
    )


@pytest.mark.parametrize("shift", range(0, 60, 12))
def test_a_value_in_the_block_before_its_name(redact, shift):
    before = "x" * ((1 << 20) - shift) + "\n"
    result = redact(f"{before}- value: hunter\n  note: token=abc\n  name: password\n")
    assert unlabelled(result[len(before) :]) == "- value: «»\n  note: token=«»\n  name: password\n"
