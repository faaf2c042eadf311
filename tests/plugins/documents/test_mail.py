import gzip
import tracemalloc
from email.message import EmailMessage

import pytest
from compressed_rtf import compress
from support.binary_office import compound_file, properties
from support.office import load, paragraph, pdf, word

from rlm_core import LimitError

SEPARATOR = b"From a@example.org Mon Jan  1 10:00:00 2024\n"
TOP = "From: José <a@example.org>\nSubject: Rückerstattung\nMessage-ID: <1@example.org>\n"


def mail(body="Please send the refund.", subtype="plain", files=None):
    message = EmailMessage()
    message["Received"] = "from relay"
    for line in TOP.splitlines():
        message.add_header(*line.split(": "))
    message.set_content(body, subtype, cte="base64")
    for name, data in (files or {}).items():
        message.add_attachment(data, "application", "octet-stream", filename=name)
    return message


def body_of(ws, project, data):
    return load(ws, project, {"a.eml": data})[0]["a.eml"].partition("\n\n")[2]


@pytest.mark.parametrize("name", ["a.eml", "a.msg", "cur/1700000000.M1P2.example.org", "a.emlx"])
def test_a_message_is_decoded_under_any_name(ws, project, name):
    data = bytes(mail())
    stored = b"%d\n%s<plist/>" % (len(data), data) if name.endswith("x") else data
    assert load(ws, project, {name: stored}) == ({name: f"{TOP}\nPlease send the refund.\n"}, {})
    assert load(ws, project, {name: stored}, raw=True)[0][name].startswith(stored.decode())


def test_text_that_only_opens_with_headers_stays_as_it_is(ws, project):
    files = {
        "memo": "From: a@example.org\nTo: All\nDate: Monday\nRoom: 4\nSubject: Lunch\n\nNoon.\n",
        "a.yaml": "From: a@example.org\nReceived: yes\nitems:\n- one\n",
        "b.py": "From: str = 'a@example.org'\nReceived: bool = True\n\nprint(From)\n",
        "0001-fix": f"From {'a' * 40} Mon Sep 17 00:00:00 2001\n{TOP}MIME-Version: 1.0\n\ndiff\n",
        "fix.patch": f"{TOP}Origin: upstream\n\ndiff\n",
        "letter": "From the desk of Bo, 10:30 on 1 May 2024\nRe: rent\n\nPay.\n",
        "note.eml": "Note: call Bo\n",
        "reply": "Content-Type: text/html\nDate: Mon, 1 Jan 2024\n\n<p>x</p>\n",
    }
    assert load(ws, project, files) == (files, {})


def test_attachments_are_members_and_are_screened(ws, project):
    key = b"-----BEGIN PRIVATE KEY-----\nabc\n"
    secrets = {".env": b"A=1", "C:\\keys\\id_rsa": b"x", "note": key}
    inner = mail("Inner", files={"a.pdf": pdf("one", "FACT two"), ".netrc": b"x"})
    outer = mail(files={"Bericht ü.docx": word(paragraph("FACT one")), **secrets})
    outer.add_attachment(inner)
    texts, skipped = load(ws, project, {"a.eml": bytes(outer)})
    assert [(m["source"], m.get("page")) for m in ws.search("t", "FACT")["matches"]] == [
        ("a.eml!/Bericht ü.docx", None),
        ("a.eml!/1.eml!/a.pdf", 2),
    ]
    assert texts["a.eml!/1.eml"] == f"{TOP}Attachments: a.pdf, .netrc\n\nInner\n"
    assert ["secret" in reason for reason in skipped.values()] == [True] * 4


def test_an_attachment_cannot_expand_without_limit(ws, project, monkeypatch):
    monkeypatch.setattr("rlm_core.loading.file_reader.FREE_EXPANSION", 1000)
    bomb = gzip.compress(gzip.compress(b"a" * 10**7))
    (project / "a.eml").write_bytes(bytes(mail(files={"a.gz.gz": bomb})))
    with pytest.raises(LimitError, match="RLM_MAX_EXPANSION"):
        ws.load("t", path="a.eml")


@pytest.mark.parametrize(
    ("plain", "html", "text"),
    [
        (None, "<p>A &amp; <s>B</s></p>", "A & ~~B~~\n"),
        ("> Pay now", "<p>Pay <b>now</b></p>", "> Pay now\n"),
        ("Pay 500750", "<p>Pay <s>500</s>750</p>", "Pay ~~500~~ 750\n"),
        ("Code 77", "<p>Pay the rent</p>", "Pay the rent\n\nCode 77\n"),
    ],
)
def test_no_version_of_a_body_is_lost_or_doubled(ws, project, plain, html, text):
    message = mail(plain) if plain else mail(html, "html")
    if plain:
        message.add_alternative(html, "html")
    assert body_of(ws, project, bytes(message)) == text


@pytest.mark.parametrize(
    ("kind", "body", "text"),
    [
        ("charset=iso-8859-1", b"\x805 caf\xe9", "€5 café"),
        ("charset=us-ascii", "Größe".encode(), "Größe"),
        ("charset=unknown-8bit", "Größe".encode(), "Größe"),
        ("format=flowed; delsp=yes", b"> re \n> fund\nnow  \nplease", "> refund\nnow please"),
    ],
)
def test_a_body_is_read_as_a_mail_program_shows_it(ws, project, kind, body, text):
    data = f"{TOP}Content-Type: text/plain; {kind}\n\n".encode() + body
    assert body_of(ws, project, data) == f"{text}\n"


def test_what_cannot_be_read_is_reported(ws, project):
    sealed = f"{TOP}Content-Type: application/pkcs7-mime\n\nabc"
    cut = bytes(mail(files={"a.txt": b"words " * 99}))[:-200]
    _, skipped = load(ws, project, {"a.eml": sealed, "b.eml": cut})
    assert "encrypted" in skipped["a.eml"]
    assert "cut short" in skipped["b.eml"]


@pytest.mark.parametrize("name", ["a.mht", "a.doc"])
def test_a_saved_web_page_is_its_text(ws, project, name):
    page = (
        'MIME-Version: 1.0\nContent-Type: multipart/related; boundary="b"\n\n--b\n'
        "Content-Type: text/html; charset=utf-8\nContent-Transfer-Encoding: quoted-printable\n\n"
        "<p>caf=C3=A9 op=\nen</p>\n--b\nContent-Type: text/css\n\np {}\n--b--\n"
    )
    assert load(ws, project, {name: page}) == ({name: "café open\n"}, {})


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_a_mailbox_has_a_document_for_each_message(ws, project, ending):
    first = f"{TOP}\n>From me\n\nFrom here on, 10:00 in 2024\nAll: meet.\n\n".encode()
    data = SEPARATOR + first + SEPARATOR + bytes(mail(files={"a.txt": b"kept\n", ".env": b"A=1"}))
    texts, skipped = load(ws, project, {"Inbox": data.replace(b"\n", ending)})
    assert texts["Inbox!/1.eml"] == f"{TOP}\nFrom me\n\nFrom here on, 10:00 in 2024\nAll: meet.\n"
    assert texts["Inbox!/2.eml!/a.txt"] == "kept\n"
    assert list(skipped) == ["Inbox!/2.eml!/.env"]


def test_a_mailbox_is_never_in_memory_whole(ws, project):
    message = SEPARATOR + f"{TOP}\n".encode() + (b"word " * 200 + b"\n") * 100
    (project / "a.mbox").write_bytes(message)
    ws.load("warm", path="a.mbox")
    (project / "a.mbox").write_bytes(message * 300)
    tracemalloc.start()
    try:
        assert ws.load("t", path="a.mbox")["documents"] == 300
        assert tracemalloc.get_traced_memory()[1] < len(message) * 150
    finally:
        tracemalloc.stop()


def test_an_outlook_message_has_its_people_attachments_and_forwards(ws, project):
    inner = properties(24, p0037="Inner", p1009=compress(rb"{\rtf1 Only {\strike rich} text}"))
    message = properties(
        numbers={0x39: 133485408000000000, 0x3FDE: 1251},
        p001A="IPM.Note",
        p0037="Rückerstattung",
        p0C1A="José",
        p5D01="a@example.org",
        p1013="<p>Привет</p>".encode("cp1251"),
    ) | {
        "__recip_version1.0_#00000000": properties(8, {0xC15: 2}, p3001="Bo", p39FE="b@x.org"),
        "__attach_version1.0_#00000000": properties(8, p3707="a.txt", p3701=b"kept\n"),
        "__attach_version1.0_#00000001": properties(8, p3707=".env", p3701=b"A=1"),
        "__attach_version1.0_#00000002": properties(8, p3001="Fwd", p3701=inner),
    }
    texts, skipped = load(ws, project, {"m": compound_file(message)})
    assert texts == {
        "m": "From: José <a@example.org>\nCc: Bo <b@x.org>\nDate: Mon, 01 Jan 2024 00:00:00 +0000\n"
        "Subject: Rückerstattung\nAttachments: a.txt, .env, Fwd\n\nПривет\n",
        "m!/a.txt": "kept\n",
        "m!/Fwd": "Subject: Inner\n\nOnly ~~rich~~ text\n",
    }
    assert "secret" in skipped["m!/.env"]
