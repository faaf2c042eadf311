"""Stand-ins for embedding models. To them, the words of one of the `TOPICS` mean the same."""

import json
import re

import numpy as np
from safetensors.numpy import save_file

from rlm_core.testing import Raw

from .fakes import FakeOllama

TOPICS = [("dog", "puppy"), ("car", "sedan"), ("money", "refund"), ("rain", "drizzle")]
WORDS = [word for topic in TOPICS for word in topic]
VOCABULARY = ["[UNK]", "[CLS]", "[SEP]", *WORDS]
SIZE = 8


def write_json(file, value):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(value))


def write_model(folder, layers=0, kind="bert", pooling="mean_tokens", window=32):
    """A model as a hub has it. With no layers it is a bag of topics; with some, its weights are random."""
    random = np.random.default_rng(0)
    words = np.zeros((len(VOCABULARY), SIZE))
    for number in range(len(VOCABULARY)):  # Each has a mean of 0, and all topics are orthogonal.
        axis = (number - 3) // 2 + 1 if number >= 3 else 5
        words[number] = [(-1) ** (axis & place).bit_count() for place in range(SIZE)]
    weights = {
        "embeddings.word_embeddings.weight": words,
        "embeddings.position_embeddings.weight": random.normal(size=(40, SIZE)) * bool(layers),
        "embeddings.token_type_embeddings.weight": random.normal(size=(2, SIZE)) * bool(layers),
        "embeddings.LayerNorm.weight": np.ones(SIZE),
        "embeddings.LayerNorm.bias": np.zeros(SIZE),
    }
    square = ["attention.output.dense", *(f"attention.self.{n}" for n in ("query", "key", "value"))]
    shapes = dict.fromkeys(square, (SIZE, SIZE))
    shapes |= {"intermediate.dense": (16, SIZE), "output.dense": (SIZE, 16)}
    shapes |= {"attention.output.LayerNorm": (SIZE,), "output.LayerNorm": (SIZE,)}
    for layer in range(layers):
        for name, shape in shapes.items():
            weights[f"encoder.layer.{layer}.{name}.weight"] = random.normal(0, 0.4, shape)
            weights[f"encoder.layer.{layer}.{name}.bias"] = random.normal(0, 0.1, shape[0])
    config = {"model_type": kind, "hidden_act": "gelu", "num_hidden_layers": layers}
    config |= {"num_attention_heads": 2, "layer_norm_eps": 1e-12, "pad_token_id": 1}
    write_json(folder / "config.json", config)
    write_json(folder / "sentence_bert_config.json", {"max_seq_length": window})
    write_json(folder / "tokenizer.json", _TOKENIZER)
    if pooling:
        write_json(folder / "1_Pooling/config.json", {f"pooling_mode_{pooling}": True})
    save_file({k: v.astype(np.float32) for k, v in weights.items()}, folder / "model.safetensors")
    return weights


_TOKENIZER = {
    "version": "1.0",
    "added_tokens": [],
    "truncation": {"max_length": 4, "strategy": "LongestFirst", "stride": 0, "direction": "Right"},
    "normalizer": {"type": "Lowercase"},
    "pre_tokenizer": {"type": "Whitespace"},
    "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
    "model": {
        "type": "WordLevel",
        "vocab": {word: number for number, word in enumerate(VOCABULARY)},
        "unk_token": "[UNK]",
    },
}


class FakeEmbeddings(FakeOllama):
    """Embeds by Ollama's API and by OpenAI's. `failures` are answered first; `batches` were embedded."""

    def __init__(self):
        super().__init__()
        self.models.append({"name": "embedder:latest", "size": 1, "digest": "e1"})
        self.batches, self.failures, self.longest = [], [], 10**9

    @property
    def texts(self):
        return [text for batch in self.batches for text in batch]

    def route(self, path, body):
        if path == "/v1/models":
            return {"data": [{"id": "embedder"}]}
        if path not in ("/api/embed", "/v1/embeddings"):
            return super().route(path, body)
        assert all(body["input"])
        assert body.get("truncate") is False or path == "/v1/embeddings"
        with self.lock:
            if self.failures and (failure := self.failures.pop(0)):
                return failure
            if max(map(len, body["input"])) > self.longest:
                return Raw(400, {"error": "the input length exceeds the context length"})
            self.batches.append(body["input"])
        words = [re.findall(r"\w+", text.lower()) for text in body["input"]]
        vectors = [[0.1, *(sum(map(own.count, topic)) for topic in TOPICS)] for own in words]
        tokens = sum(map(len, words))
        if path == "/api/embed":
            return {"embeddings": vectors, "prompt_eval_count": tokens}
        rows = [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)]
        return {"data": rows[::-1], "usage": {"prompt_tokens": tokens}}


def embed(workspace, texts):
    """The helper's vectors, as confined code gets them."""
    workspace.load("scratch", content="x")
    reply = workspace.exec(f"import json\nprint(json.dumps(embed({texts!a})))", "scratch")
    assert not reply["stderr"], reply
    return np.array(json.loads(reply["stdout"]))


def notes(count=60, **special):
    """Sections that say nothing, but for those given as `n7="text"`."""
    bodies = (special.get(f"n{n}", f"Nothing took place on day {n}.") for n in range(count))
    return "".join(f"## Note {n}\n\n{body}\n\n" for n, body in enumerate(bodies))
