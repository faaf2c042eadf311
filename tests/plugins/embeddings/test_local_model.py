import hashlib
import math
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from support.embeddings import VOCABULARY, embed, notes, write_json, write_model

from rlm_core import InputError, SetupError, Workspace
from rlm_core.testing import JsonServer, Raw, check_installer
from rlm_plugin_embeddings.conversion import convert
from rlm_plugin_embeddings.download import download_model

NETWORK = {name: value for name, value in os.environ.items() if name.lower().endswith("_proxy")}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("RLM_EMBEDDING_MODEL", str(tmp_path / "model"))
    return tmp_path / "model"


def vectors(texts, **settings):
    with Workspace(**settings) as ws:
        return embed(ws, texts)


def search(query="dog", **settings):
    with Workspace(**settings) as ws:
        ws.load("notes", content=notes(5, n3="A puppy."))
        return ws.search("notes", query, "semantic")


def bert(weights, ids, first_position):
    """The encoder of Devlin et al., with two layers of two heads."""

    def apply(name, x):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(name, x):
        x = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    rows = {"word": ids, "position": first_position + np.arange(len(ids)), "token_type": 0}
    x = sum(weights[f"embeddings.{name}_embeddings.weight"][at] for name, at in rows.items())
    x = norm("embeddings", x)
    for layer in ("encoder.layer.0", "encoder.layer.1"):
        parts = (apply(f"{layer}.attention.self.{n}", x) for n in ("query", "key", "value"))
        heads = zip(*(np.hsplit(part, 2) for part in parts), strict=True)
        mixed = np.hstack([softmax(q @ k.T / 2, axis=1) @ v for q, k, v in heads])
        x = norm(f"{layer}.attention.output", x + apply(f"{layer}.attention.output.dense", mixed))
        wide = apply(f"{layer}.intermediate.dense", x)
        wide *= (1 + np.vectorize(math.erf)(wide / 2**0.5)) / 2
        x = norm(f"{layer}.output", x + apply(f"{layer}.output.dense", wide))
    return x


@pytest.mark.parametrize(
    ("kind", "pooling", "pool"),
    [
        ("bert", "mean_tokens", lambda x: x.mean(0)),
        ("roberta", "cls_token", lambda x: x[0]),
        ("bert", "max_tokens", lambda x: x.max(0)),
        ("bert", "lasttoken", lambda x: x[-1]),
    ],
)
def test_a_converted_model_computes_what_its_weights_and_pooling_say(folder, kind, pooling, pool):
    weights, words = write_model(folder, 2, kind, pooling), ["dog", "rain", "car", "refund"]
    ids = [1, *map(VOCABULARY.index, words), 2]
    expected = pool(bert(weights, ids, 2 * (kind == "roberta")))
    (vector,) = vectors([" ".join(words)])
    assert vector == pytest.approx(expected / np.linalg.norm(expected), abs=0.02)


def test_a_folder_with_only_an_onnx_file_gives_the_same(folder):
    write_model(folder, 2)
    before = vectors(["dog rain"])
    (folder / "onnx").mkdir()
    (folder / "onnx/model.onnx").write_bytes(convert(folder))
    (folder / "model.safetensors").unlink()
    assert vectors(["dog rain"]) == pytest.approx(before)


def test_every_text_gets_a_unit_vector_whatever_is_beside_it(folder, tmp_path):
    write_model(folder, 2)
    texts = ["dog", "", " \n", "dog", "日本語" * 500, "x" * 5000, "car rain"]
    found = vectors(texts)
    assert np.linalg.norm(found, axis=1) == pytest.approx(1, abs=1e-5)
    assert (found[-1] == vectors(texts[-1:], data_dir=tmp_path / "other")[0]).all()


def test_all_of_a_long_text_counts(folder):
    write_model(folder)
    long, dog, car, rain = vectors(["dog " * 600 + "car " * 300, "dog", "car", "rain"])
    assert (long @ dog - long @ rain) / (long @ car - long @ rain) == pytest.approx(2, abs=0.15)


def test_prefixes_come_from_the_model_or_the_settings(folder):
    write_model(folder)
    write_json(folder / "config_sentence_transformers.json", {"prompts": {"query": "dog "}})
    assert search("anything")["matches"][0]["section"] == "Note 3"
    assert search("anything", embedding_prefixes={"query": ""})["matches"][0]["section"] != "Note 3"


def test_a_changed_model_is_not_served_from_the_cache(folder):
    write_model(folder, 2)
    before = vectors(["dog"])
    assert not np.allclose(vectors(["dog"], embedding_pooling="cls"), before, atol=0.01)
    write_model(folder, 1)
    assert not np.allclose(vectors(["dog"]), before, atol=0.01)


def test_pooling_is_not_guessed(folder):
    write_model(folder, pooling=None)
    with pytest.raises(InputError, match="RLM_EMBEDDING_POOLING"):
        search()
    assert search(embedding_pooling="mean")["matches"][0]["section"] == "Note 3"


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("model.onnx", "not a model", "Cannot load"),
        ("model.safetensors", "", "Cannot load"),
        ("tokenizer.json", "{}", "Cannot load"),
        ("config.json", "{", "is not JSON"),
        ("config.json", '{"model_type": "mpnet"}', "has no ONNX file"),
        ("modules.json", '[{"type": "sentence_transformers.models.Dense"}]', "after its pooling"),
    ],
)
def test_a_model_that_cannot_be_used_says_why(folder, file, content, message):
    write_model(folder)
    (folder / file).write_text(content)
    with pytest.raises(InputError, match=message):
        search()


def test_a_hub_name_is_never_read_from_the_project(project):
    write_model(project / "intfloat/e5-small-v2")
    with pytest.raises(SetupError, match="rlm setup embeddings"):
        search()
    with pytest.raises(InputError, match="not a folder"):
        search(embedding_model="./absent")


def test_only_setup_goes_to_the_hub_and_a_failure_leaves_nothing(rlm, monkeypatch, tmp_path):
    with JsonServer(lambda *_: Raw(404, {"error": "no such model"})) as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        rlm("load", "notes", stdin=notes(n3="A dog."))
        assert (
            "A dog."
            in rlm("ask", "Which dog?", "--context-name", "notes", "--strategy", "evidence").stdout
        )
        assert "Download intfloat/e5-small-v2" in rlm("setup", "embeddings", "--dry-run").stdout
        assert hub.requests == []
        assert "Hugging Face did not give" in rlm("setup", "embeddings", status=1).stdout
        assert hub.requests
    assert [*(tmp_path / "home").rglob("models/*")] == []


@pytest.mark.parametrize("as_onnx", [False, True])
def test_the_installer_keeps_the_contract(tmp_path, monkeypatch, as_onnx):
    write_model(source := tmp_path / "hub")
    if as_onnx:
        (source / "model.onnx").write_bytes(convert(source))
        (source / "model.safetensors").unlink()
    files = {f.relative_to(source).as_posix(): f.read_bytes() for f in source.rglob("*.*")}

    def answer(path, _):
        if path.startswith("/api/"):
            return [{"type": "file", "path": name, "size": 1, "oid": "0"} for name in files]
        data = files[path.split("/", 5)[5]]
        return Raw(
            200,
            data,
            {
                "etag": hashlib.sha1(data).hexdigest(),
                "x-repo-commit": "0" * 40,
                "connection": "close",
            },
        )

    with JsonServer(answer) as hub:
        monkeypatch.setattr(
            hub.RequestHandlerClass, "do_HEAD", hub.RequestHandlerClass.do_GET, raising=False
        )
        variables = {"HF_ENDPOINT": hub.url}
        check_installer(
            download_model, prepare=lambda s: replace(s, environment=variables), examples=3
        )


def test_declaring_the_plugin_imports_nothing_heavy():
    code = "import sys, rlm_plugin_embeddings; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "onnx", "onnxruntime", "tokenizers", "huggingface_hub"} & {*loaded}


def test_telemetry_is_off_before_the_runtime_is_imported(folder, monkeypatch):
    write_model(folder)
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    code = """if True:
        import os, sys, rlm_core
        def seen(event, arguments):
            if event == "import" and arguments[0] == "onnxruntime":
                print(os.environ.get("ORT_DISABLE_TELEMETRY"))
        sys.addaudithook(seen)
        with rlm_core.Workspace() as ws:
            ws.load("a", content="A dog.")
            ws.search("a", "dog", "semantic")"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1\n"


def test_the_real_default_model(rlm, monkeypatch):
    with monkeypatch.context() as online:
        for name, value in NETWORK.items():
            online.setenv(name, value)
        rlm("setup", "embeddings")
    assert "The model is in" in rlm("setup", "embeddings").stdout
    text = notes(
        n7="The physician prescribed antibiotics.", n31="Our sedan stalled on the highway."
    )
    rlm("load", "notes", stdin=text)
    for query, section in [("doctor gave medicine", "Note 7"), ("car broke down", "Note 31")]:
        found = rlm.json("search", "notes", query, "--filter", "semantic")
        assert found["matches"][0]["section"] == section
    lost, missing, fee = vectors(["I lost my card", "My card is missing", "What is the fee?"])
    assert lost @ missing > lost @ fee + 0.1
