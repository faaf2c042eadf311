import os

import pytest

from rlm_core import InputError, LimitError, NotFoundError, UnreadableError, Workspace

KEY = "-----BEGIN RSA " + "PRIVATE KEY-----\ncanary\n"


def tree(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def sources(ws, name="t"):
    return sorted({match["source"] for match in ws.search(name, "", limit=10**6)["matches"]})


def reasons(reply):
    return {row["source"]: row["reason"] for row in reply["skipped"]}


def test_a_folder_leaves_out_what_it_should_and_says_why(ws, project):
    kept = {".gitignore": "*.tmp\n/build/\n!keep.tmp\n[\n", "keep.tmp": "k", "src/build/a.py": "a"}
    kept |= {
        ".env.example": "A=",
        "env": "a script",
        "src/.gitignore": "gen.py",
        "notes.md": f"See\n{KEY}",
    }
    left_out = {
        ".git/config": (".git/", "version control"),
        "build/out.py": ("build/", ".gitignore"),
        "src/x.tmp": ("src/x.tmp", ".gitignore"),
        "src/gen.py": ("src/gen.py", ".gitignore"),
        "tune.MP3": ("tune.MP3", "binary"),
        **{name: (name, "secret") for name in (".env", "src/.env.local", "prod.env", "id_ed25519")},
    }
    tree(
        project,
        kept | dict.fromkeys(left_out, "canary") | {"deploy": KEY, "tls.pem": f"Bag\n{KEY}"},
    )
    tree(project, {"program": b"\x7fELF\2\1\1" + bytes(range(256))})
    loaded = ws.load("t", path=".")
    assert sources(ws) == sorted(kept)
    expected = dict(left_out.values()) | {
        "deploy": "secret",
        "tls.pem": "secret",
        "program": "binary",
    }
    assert reasons(loaded).keys() == expected.keys()
    assert [name for name, word in expected.items() if word not in reasons(loaded)[name]] == []
    assert (loaded["documents"], loaded["skipped_total"]) == (len(kept), len(expected))


def test_what_is_named_outright_is_loaded(ws, project):
    tree(project, {".git/x": "", ".gitignore": "logs/\n*.log", ".env": "A=1", "key": KEY})
    tree(project, {"logs/a.log": "a", "src/b.log": "b", "src/c.py": "c"})
    ws.load("t", path=[".env", "key", "logs", "src"])
    assert sources(ws) == [".env", "key", "logs/a.log", "src/c.py"]
    ws.load("t", path="src/*.log")
    assert sources(ws) == ["src/b.log"]
    ws.load("t", path="src", gitignore=False)
    assert sources(ws) == ["src/b.log", "src/c.py"]
    with pytest.raises(UnreadableError, match="gitignore"):
        ws.load("t", path="src", include="*.log")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"path": "*.py"}, "a.py"),
        ({"path": "**/*.py"}, "a.py s/b.py s/t/c.py"),
        ({"path": "s/*"}, "s/b.py"),
        ({"path": "*/t/**"}, "s/t/c.py s/t/d.md"),
        ({"path": "[id].md"}, "[id].md"),
        ({"path": ["s", "s/b.py", "./s/t"]}, "s/b.py s/t/c.py s/t/d.md"),
        ({"path": ".", "include": "*.md"}, "[id].md s/t/d.md"),
        ({"path": ".", "include": ["*.py"], "exclude": "t"}, "a.py s/b.py"),
        ({"path": ".", "exclude": ["*.md", "s/b.py"]}, "a.py s/t/c.py"),
    ],
)
def test_globs_and_several_paths(ws, project, arguments, expected):
    tree(project, dict.fromkeys(["a.py", "[id].md", "s/b.py", "s/t/c.py", "s/t/d.md"], "x"))
    assert ws.load("t", **arguments)["documents"] == len(expected.split())
    assert sources(ws) == expected.split()


def test_nothing_to_load_is_an_error(ws, project):
    (project / "empty").mkdir()
    for path in ("*.nope", "empty", "absent/*.py"):
        with pytest.raises(NotFoundError):
            ws.load("t", path=path)


def test_links_in_a_folder_lead_nowhere(mcp, ws, project, tmp_path):
    tree(tmp_path, {"outside/secret.txt": "canary", "project/a.txt": "a"})
    (project / "file.txt").symlink_to(tmp_path / "outside" / "secret.txt")
    (project / "folder").symlink_to(tmp_path / "outside")
    (project / "loop").symlink_to(project)
    for path in (".", "**/*.txt"):
        assert "symbolic link" in reasons(mcp("load_context", name="t", path=path))["file.txt"]
        assert sources(ws) == ["a.txt"]
    for path in ("folder/*.txt", "../*/secret.txt"):
        assert mcp.error("load_context", name="t", path=path)["error"] == "path_not_allowed"
    assert mcp.error("load_context", name="t", path="*/../../outside/*")["error"]


def test_a_folder_outside_the_project_is_the_root_of_its_names(ws, tmp_path):
    tree(tmp_path / "other", {"a/b.txt": "x"})
    ws.load("t", path=tmp_path / "other")
    assert sources(ws) == ["a/b.txt"]


def test_the_store_does_not_load_itself(project):
    tree(project, {"a": "a"})
    with Workspace(project / "data") as ws:
        assert reasons(ws.load("t", path=".")) == {"data/": "rlm's own store"}


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX")
def test_odd_files_do_not_sink_a_folder(ws, project):
    tree(project, {"line\nbreak": "a"})
    os.mkfifo(project / "pipe")
    assert reasons(ws.load("t", path=".")) == {"pipe": "not a regular file"}
    assert sources(ws) == ["line\\nbreak"]


def test_a_reload_redoes_only_what_changed(ws, project):
    tree(project, {"a": "one", "b": "two", "c": "three", "key": KEY})
    first = ws.load("t", path=".")
    ws.chunk("t")
    assert ws.load("t", path=".") == first | {"reused": 3}
    assert ws.inspect("t")["has_chunks"]
    times = (project / "b").stat()
    tree(project, {"b": "TWO", "d": "four"})
    os.utime(project / "b", ns=(times.st_atime_ns, times.st_mtime_ns))
    (project / "c").unlink()
    again = ws.load("t", path=".")
    assert (again["reused"], reasons(again).keys()) == (1, {"key"})
    assert ws.slice("t")["text"] == "one\nTWO\nfour"
    assert "reused" not in ws.load("t", path=".", encoding="cp1252")


def test_everything_skipped_can_be_paged(mcp, project):
    tree(project, {f"{n}.pyc": "" for n in range(1500)} | {"a": "a", "z.env": ""})
    pages = mcp.pages("load_context", name="t", path=".")
    assert pages[0]["skipped"][0]["source"] == "z.env"
    assert sum(len(page["skipped"]) for page in pages) == pages[0]["skipped_total"] == 1501


@pytest.mark.parametrize(
    ("limit", "name"), [({"max_files": 2}, "RLM_MAX_FILES"), ({"max_bytes": 9}, "RLM_MAX_BYTES")]
)
def test_limits_are_named_and_lose_nothing(project, limit, name):
    tree(project, dict.fromkeys("abc", "four"))
    with Workspace(**limit) as ws:
        ws.load("t", "old")
        with pytest.raises(LimitError, match=name):
            ws.load("t", path=".")
        assert ws.slice("t")["text"] == "old"


def test_filters_by_path_and_by_line(ws, project):
    tree(project, {"a.py": "1\n2\n3\n4", "b.md": "1\n2\n3\n"})
    ws.load("t", path=".")
    ws.filter("t", "code", "*.md", filter="path", mode="remove")
    ws.filter("code", "late", "2-", filter="lines")
    found = ws.search("late", "-2, 4", filter="lines")["matches"]
    assert [(m["source"], m["line"], m["text"]) for m in found] == [
        ("a.py", 2, "2"),
        ("a.py", 4, "4"),
    ]
    for bad in ("5-2", "0", "x", "-"):
        with pytest.raises(InputError, match="100-200"):
            ws.search("t", bad, filter="lines")


def test_chunks_cross_documents_only_when_asked(ws, project):
    tree(project, {"a": "one", "b": "two\n"})
    ws.load("t", path=".")
    assert [(c["source"], c["preview"]) for c in ws.chunk("t")["chunks"]] == [
        ("a", "one"),
        ("b", "two\n"),
    ]
    assert ws.chunk("t", merge=100)["chunk_count"] == 1
    assert ws.get_chunk("t", 0) == "[a]\none\n[b]\ntwo\n"


def test_inspect_is_a_briefing(ws):
    ws.load("t", "name;city\n" + "".join(f"n{n};Zürich\n" for n in range(5000)))
    briefing = ws.inspect("t")
    assert briefing["type"] == "table"
    assert "city" in str(briefing["outline"])
    assert briefing["tokens"] > 10_000
    assert briefing["next"].startswith("rlm_sql")
    ws.load("t", "2024-01-01 10:00:00 INFO started worker\n" * 1000)
    assert ws.inspect("t")["next"].startswith("rlm_digest")


def test_copies_of_secrets_and_disguised_keys_are_left_out(ws, project):
    names = [
        ".env~",
        "#.env#",
        ".env copy",
        ".env(1)",
        "prod.env.bak",
        ".aws/credentials.bak",
        "config/master.key",
    ]
    keys = {"a": f"# deploy\n{KEY}", "b": f"\ufeff{KEY}", "c.pem": KEY.encode("utf-16")}
    tree(project, dict.fromkeys(names, "canary") | keys | {"kept": "x"})
    assert ws.load("t", path=".")["skipped_total"] == len(names) + len(keys)
    assert sources(ws) == ["kept"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"path": "tests", "include": "test*"}, "tests/test_a.py"),
        ({"path": "tests", "exclude": ["test*", "app"]}, "tests/b.md"),
        ({"path": "tests", "include": "tests/*.md"}, "tests/b.md"),
        ({"path": ["tests/b.md", "tests/test_a.py"], "exclude": "*.md"}, "tests/test_a.py"),
        ({"path": "tests/*.{md,txt}"}, "tests/b.md"),
        ({"path": ["../project/tests/app/i", "../project/tests/app/i/p"]}, "tests/app/i/p"),
        ({"path": "tests", "include": "app/[id]/p"}, "tests/app/[id]/p"),
    ],
)
def test_patterns_choose_below_the_paths(ws, project, arguments, expected):
    tree(project / "tests", dict.fromkeys(["test_a.py", "b.md", "app/[id]/p", "app/i/p"], "x"))
    (project / "tests" / "loop").symlink_to("loop")
    assert ws.load("t", **arguments)["documents"] == 1
    assert sources(ws) == [expected]


def test_a_bad_glob_is_a_bad_argument(ws, project):
    tree(project, {"a": "a"})
    with pytest.raises(InputError, match="glob"):
        ws.load("t", path=".", include="x[z-a]")


def test_files_load_alike_whether_or_not_they_were_just_written(ws, project, monkeypatch):
    texts = ["a", "a\r\nb", "a\rb\r", "\ufeffa", "Grüße\n", "a\0b" + "c" * 99, "", KEY, "%PDF-1.4"]
    files = {f"{n}.md": text.encode() for n, text in enumerate(texts)}
    tree(project, files | {"latin": "Grüße aus Köln".encode("cp1252"), "page.html": "<p>Hi"})
    fresh = ws.load("t", path=".")
    monkeypatch.setattr("rlm_core.loading.snapshot._FRESH_SECONDS", -1)
    assert ws.load("u", path=".") == fresh | {"name": "u"}
