import bz2
import gzip
import io
import lzma
import random
import stat
import sys
import tarfile
import zipfile
from contextlib import suppress

import pytest
from hypothesis import given, strategies as st
from support.office import load, paragraph, pdf, tarred, word, zipped

from rlm_core import LimitError, UnreadableError, Workspace

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CODECS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd.compress}
ARCHIVES = {
    "zip": zipped,
    "tar": tarred,
    "tgz": lambda files: gzip.compress(tarred(files)),
    "tbz2": lambda files: bz2.compress(tarred(files)),
    "txz": lambda files: lzma.compress(tarred(files)),
    "tar.zst": lambda files: zstd.compress(tarred(files)),
}
NOISE = random.Random(0).randbytes(300_000).hex("\n", 32).encode()
KEY = b"-----BEGIN RSA " + b"PRIVATE KEY-----\nabc\n"


@pytest.mark.parametrize("suffix", CODECS)
def test_every_frame_is_read_whatever_the_name(ws, project, suffix):
    data = CODECS[suffix](b"one\r\n") + CODECS[suffix](b"two\r\n")
    names = [f"app.log.{suffix}", "app.log.1", "wrong.zip"]
    loaded = load(ws, project, dict.fromkeys(names, data))
    assert loaded == (dict.fromkeys(names, "one\ntwo\n"), {})


@pytest.mark.parametrize(
    "data",
    [gzip.compress(b"fact"), ARCHIVES["tgz"]({"a": b"fact"}), pdf("fact"), word(paragraph("fact"))],
    ids=["gz", "tgz", "pdf", "docx"],
)
def test_piped_input_is_recognised(data):
    with Workspace(stdin=io.BytesIO(data)) as ws:
        ws.load("t", path="-")
        assert ws.slice("t")["text"].strip() == "fact"


def test_text_is_not_taken_for_an_archive(ws, project):
    files = {"a": "BZh9 is a code\n", "b": "PK is a key\n", "c.gz": "the browser unpacked it\n"}
    assert load(ws, project, files) == (files, {})


@pytest.mark.parametrize("suffix", ARCHIVES)
def test_members_are_read_like_files_and_secrets_left_out(ws, project, suffix):
    inner = zipped({"b.pdf": pdf("deep"), "id_rsa": "secret"})
    files = {"./d/é.txt": b"a\n", "in.zip": inner, ".env": b"A=1", ".env.gz": gzip.compress(b"A=1")}
    texts, skipped = load(ws, project, {f"a.{suffix}": ARCHIVES[suffix](files | {"k": KEY})})
    assert texts == {f"a.{suffix}!/d/é.txt": "a\n", f"a.{suffix}!/in.zip!/b.pdf": "deep\n"}
    secrets = {source.partition("!/")[2] for source, why in skipped.items() if "secret" in why}
    assert secrets == {".env", ".env.gz", "k", "in.zip!/id_rsa"}


def test_a_secret_is_known_behind_backslashes(ws, project):
    _, skipped = load(ws, project, {"a.zip": zipped({"app\\.netrc": "password", "b": "b"})})
    assert "secret" in skipped["a.zip!/app/.netrc"]


@pytest.mark.parametrize("suffix", ["zip", "tar"])
def test_nothing_is_written_where_a_member_says(ws, project, tmp_path, suffix):
    files = {"../escaped": b"a", str(tmp_path / "escaped"): b"b"}
    texts, _ = load(ws, project, {f"a.{suffix}": ARCHIVES[suffix](files)})
    assert sorted(texts.values()) == ["a", "b"]
    assert not list(tmp_path.rglob("escaped"))


def test_links_devices_and_locked_members_are_reported(ws, project):
    special = {"s": (tarfile.SYMTYPE, "f"), "h": (tarfile.LNKTYPE, "f"), "d": (tarfile.CHRTYPE, "")}
    link = zipfile.ZipInfo("link")
    link.external_attr = stat.S_IFLNK << 16
    data = bytearray(zipped({"odd": "x", "f": "text", link: "f", "locked": "x"}))
    data[data.rindex(b"PK\1\2") + 8] |= 1
    data[data.index(b"PK\1\2") + 10] = 98
    files = {"a.tar": tarred({"f": b"text", "dir": (tarfile.DIRTYPE, "")} | special), "a.zip": data}
    texts, skipped = load(ws, project, files)
    assert texts == {"a.tar!/f": "text", "a.zip!/f": "text"}
    reasons = {
        "a.tar!/s": "link",
        "a.tar!/h": "link",
        "a.tar!/d": "device",
        "a.zip!/link": "link",
        "a.zip!/locked": "encrypted",
        "a.zip!/odd": "method 98",
    }
    assert skipped.keys() == reasons.keys()
    assert all(word in skipped[source] for source, word in reasons.items())


@pytest.mark.parametrize("suffix", CODECS)
def test_damaged_data_spares_the_folder(ws, project, suffix):
    data = CODECS[suffix](NOISE)
    files = {"cut": data[:-2000], "rest": data + bytes(9) + b"?" * 200_000, "z": "fine"}
    texts, skipped = load(ws, project, files | {"bad": data[:12] + b"\xff" * 99 + data[111:]})
    assert texts.keys() <= {"z", "rest"}
    assert "cut short" in skipped["cut"]
    assert "damaged" in skipped["bad"]
    assert "damaged" in skipped["rest"]


def test_a_bad_member_spares_the_archive(ws, project):
    files = {"a": b"first", "bad": b"second", "c": b"third"}
    archives = {
        "a.zip": zipped(files, zipfile.ZIP_STORED).replace(b"second", b"SECOND"),
        "a.tar": tarred(files).replace(b"bad", b"BAD"),
    }
    texts, skipped = load(ws, project, archives)
    assert texts.keys() == {"a.zip!/a", "a.zip!/c", "a.tar!/a", "a.tar!/c"}
    assert "CRC" in skipped["a.zip!/bad"]
    assert "damaged" in skipped["a.tar"]


@pytest.mark.parametrize(
    ("suffix", "size"), [("tar", 1024), ("tar", 1100), ("tar", 9000), ("tgz", 200_000)]
)
def test_a_tar_that_is_cut_short_gives_what_it_has(ws, project, suffix, size):
    data = ARCHIVES[suffix]({"a": b"first", "b": NOISE})[:size]
    texts, skipped = load(ws, project, {f"a.{suffix}": data})
    assert texts == {f"a.{suffix}!/a": "first"}
    assert "cut short" in skipped[f"a.{suffix}"]


def test_a_size_that_a_tar_only_claims_is_not_waited_for(ws, project):
    entry = tarfile.TarInfo("passed-over.png")
    entry.size = 1 << 60
    _, skipped = load(ws, project, {"a.tar": entry.tobuf(), "z": "fine"})
    assert "cut short" in skipped["a.tar"]


def test_joined_tars_are_all_read(ws, project):
    data = tarred({"a": b"1"}) + tarred({"b": b"2"})
    assert load(ws, project, {"x.tar": data}) == ({"x.tar!/a": "1", "x.tar!/b": "2"}, {})


SAMPLES = [make({"a": b"first\n", "b": b"second\n"}) for make in ARCHIVES.values()]


@given(st.sampled_from(SAMPLES), st.integers(0, 2100), st.binary(min_size=1, max_size=4))
def test_damage_is_never_blamed_on_the_plugin(ws, project, data, place, junk):
    place %= len(data)
    (project / "a.zip").write_bytes(data[:place] + junk + data[place + len(junk) :])
    with suppress(LimitError):
        try:
            said = str(ws.load("t", path="a.zip")["skipped"])
        except UnreadableError as error:
            said = str(error)
        assert "plugin" not in said


def test_nesting_is_limited(project):
    (project / "a.zip").write_bytes(zipped({"b.zip": zipped({"c.gz": gzip.compress(b"x")})}))
    with Workspace(max_nesting=2) as ws, pytest.raises(LimitError, match="RLM_MAX_NESTING"):
        ws.load("t", path="a.zip")
    with Workspace(max_nesting=3) as ws:
        assert ws.load("t", path="a.zip")["documents"] == 1


@pytest.mark.parametrize("setting", ["max_bytes", "max_files"])
def test_totals_count_what_is_inside(project, setting):
    (project / "a.zip").write_bytes(zipped({f"{n}": "x" * 100_000 for n in range(4)}))
    limit = {"max_bytes": 50_000, "max_files": 3}[setting]
    with Workspace(**{setting: limit}) as ws, pytest.raises(LimitError, match=setting.upper()):
        ws.load("t", path="a.zip")


@pytest.mark.parametrize("member", [None, "a.txt", "passed-over.png"])
def test_a_bomb_is_refused_long_before_its_end(ws, project, member):
    entry = tarfile.TarInfo(member or "")
    entry.size = 1 << 36
    start = zstd.compress(entry.tobuf() if member else b"")
    (project / "a.zst").write_bytes(start + zstd.compress(b"a" * (1 << 26)) * 64)
    with pytest.raises(LimitError, match="RLM_MAX_EXPANSION"):
        ws.load("t", path="a.zst")
