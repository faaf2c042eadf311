import pytest

from rlm_core import Workspace

ENGINE = """
from pathlib import Path
from rlm_core import Extracted, hookimpl, loads

@loads(".scan")
def scan(file, /):
    yield Extracted([file.ocr(image)[0] for image in file.stream.read().split()], paged=True)

def engine(image, /):
    if image == Path.home().joinpath("fail").read_bytes():
        raise KeyboardInterrupt
    with Path.home().joinpath("seen").open("ab") as seen:
        seen.write(image + b" ")
    return [image.decode()[::-1]]

@hookimpl
def rlm_loaders():
    return {"scan": scan}

@hookimpl
def rlm_ocr_engines():
    return {"engine": engine}
"""


@pytest.fixture
def home(install, project, tmp_path, monkeypatch):
    monkeypatch.setenv("RLM_DISABLE_PLUGINS", "ocr")
    install("reverser", ENGINE)
    (project / "a.scan").write_text("laitnedifnoc owt eerht")
    (tmp_path / "home").mkdir(exist_ok=True)
    (tmp_path / "home" / "fail").write_text("eerht")
    return tmp_path / "home"


def traces(store):
    return [p for p in store.rglob("*") if p.is_file() and b"confidential" in p.read_bytes()]


def test_no_image_is_read_twice_and_deleting_leaves_no_trace(home, store):
    with Workspace() as ws:
        with pytest.raises(KeyboardInterrupt):
            ws.load("t", path="a.scan")
        (home / "fail").write_text("")
        for name in ("t", "u"):
            assert ws.load(name, path="a.scan")["converted"] == {"scan+ocr": 1}
            assert ws.slice(name)["text"] == "confidential\ntwo\nthree\n"
        assert (home / "seen").read_text() == "laitnedifnoc owt eerht "
        ws.delete("t")
        ws.delete("u")
        assert traces(store) == []


def test_prune_removes_the_pages_of_a_load_that_never_finished(home, store):
    with Workspace() as ws:
        with pytest.raises(KeyboardInterrupt):
            ws.load("t", path="a.scan")
        assert traces(store)
        ws.prune("30d")
        assert traces(store) == []
