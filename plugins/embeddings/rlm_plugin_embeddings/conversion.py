"""Turning the weights of a BERT or RoBERTa encoder into an 8-bit ONNX model, without PyTorch."""

from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

from .model_files import WEIGHTS, read_json

_CONTRIB = "com.microsoft"  # ONNX Runtime's own fused operators.
_LARGEST_WEIGHT = 64  # Beyond it, sums of products overflow on processors without VNNI.


def can_convert(config: dict[str, Any]) -> bool:
    """Whether a model's `config.json` is that of a plain encoder."""
    return (
        config.get("model_type") in ("bert", "roberta", "xlm-roberta")
        and config.get("position_embedding_type", "absolute") == "absolute"
        and config.get("hidden_act") == "gelu"
        and "auto_map" not in config
    )


def convert(folder: Path) -> bytes:
    """A model from `input_ids`, for one text without padding, to a vector for each token."""
    config = read_json(folder / "config.json")
    graph = _Graph(folder / WEIGHTS, config)
    state = graph.embeddings(0 if config["model_type"] == "bert" else config["pad_token_id"] + 1)
    for number in range(config["num_hidden_layers"]):
        state = graph.layer(state, f"encoder.layer.{number}")
    ids = helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, "tokens"])
    states = helper.make_tensor_value_info(state, TensorProto.FLOAT, None)
    model = helper.make_model(
        helper.make_graph(graph.nodes, "encoder", [ids], [states], graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_CONTRIB, 1)],
        ir_version=8,
    )
    return bytes(model.SerializeToString())


class _Graph:
    """Each method adds operators, and gives the name of their result."""

    def __init__(self, weights: Path, config: dict[str, Any]) -> None:
        self.config = config
        self.weights = {
            name.removeprefix("bert.").removeprefix("roberta."): values.astype(np.float32)
            for name, values in load_file(weights).items()
        }
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        self.nodes.append(helper.make_node(operator, names, [f"n{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

    def constant(self, values: Any) -> str:
        self.constants.append(numpy_helper.from_array(values, f"c{len(self.constants)}"))
        return str(self.constants[-1].name)

    def embeddings(self, first_position: int) -> str:
        word, place, kind = (
            self.weights[f"embeddings.{name}_embeddings.weight"]
            for name in ("word", "position", "token_type")
        )
        length = self.add("Shape", "input_ids", start=1)
        places = self.add("Slice", place[first_position:] + kind[0], np.zeros(1, np.int64), length)
        words = self.add("Gather", word.astype(np.float16), "input_ids")
        return self.normalised(self.add("Cast", words, to=TensorProto.FLOAT), places, "embeddings")

    def layer(self, state: str, name: str) -> str:
        parts = (self.dense(state, f"{name}.attention.self.{n}") for n in ("query", "key", "value"))
        heads = self.config["num_attention_heads"]
        mixed = self.add("MultiHeadAttention", *parts, num_heads=heads, domain=_CONTRIB)
        mixed = self.dense(mixed, f"{name}.attention.output.dense")
        state = self.normalised(mixed, state, f"{name}.attention.output")
        wide = self.add("Gelu", self.dense(state, f"{name}.intermediate.dense"), domain=_CONTRIB)
        return self.normalised(self.dense(wide, f"{name}.output.dense"), state, f"{name}.output")

    def dense(self, state: str, name: str) -> str:
        matrix, bias = self.weights[f"{name}.weight"].T, self.weights[f"{name}.bias"]
        scale = np.maximum(abs(matrix).max(axis=0), 1e-12) / _LARGEST_WEIGHT
        rounded = np.round(matrix / scale).astype(np.int8)
        return self.add("DynamicQuantizeMatMul", state, rounded, scale, "", bias, domain=_CONTRIB)

    def normalised(self, state: str, residual: str, name: str) -> str:
        scale, bias = (self.weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        total, epsilon = self.add("Add", state, residual), self.config["layer_norm_eps"]
        return self.add("LayerNormalization", total, scale, bias, epsilon=epsilon)
