"""Seeded weights and configs of the encoders, under transformers' names."""

import json
from typing import NamedTuple

import numpy as np
from safetensors.numpy import save_file


class Shape(NamedTuple):
    width: int
    layers: int
    heads: int
    wide: int
    vocabulary: int = 2304

    def config(self, positions):
        return {
            "hidden_size": self.width,
            "num_hidden_layers": self.layers,
            "num_attention_heads": self.heads,
            "intermediate_size": self.wide,
            "vocab_size": self.vocabulary,
            "max_position_embeddings": positions,
        }


class Weights(dict):
    """No tensor is all zeros or ones, and attention is sharp, so that every mistake shows."""

    def __init__(self, dtype=np.float32):
        super().__init__()
        self.random = np.random.default_rng(3)
        self.dtype = dtype

    def normal(self, name, shape, deviation=1.0, mean=0.0):
        values = self.random.standard_normal(shape, dtype=np.float32) * deviation + mean
        self[name] = values.astype(self.dtype)

    def dense(self, name, outputs, inputs, gain=0.7, bias=True):
        self.normal(f"{name}.weight", (outputs, inputs), gain * inputs**-0.5)
        if bias:
            self.normal(f"{name}.bias", outputs, 0.1)

    def norm(self, name, width, bias=True):
        self.normal(f"{name}.weight", width, 0.1, mean=1)
        if bias:
            self.normal(f"{name}.bias", width, 0.1)

    def rename(self, old, new):
        """Changes the prefix of the names that have it."""
        renamed = {new + n[len(old) :] if n.startswith(old) else n: v for n, v in self.items()}
        self.clear()
        self.update(renamed)

    def save(self, folder):
        save_file(dict(self), folder / "model.safetensors", {"format": "pt"})


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def modernbert(w, shape, local_theta=10000.0):
    """Adds its tensors, and gives its config. So do the others."""
    width = shape.width
    w.normal("encoder.embeddings.tok_embeddings.weight", (shape.vocabulary, width))
    w.norm("encoder.embeddings.norm", width, bias=False)
    w.norm("encoder.final_norm", width, bias=False)
    for layer in range(shape.layers):
        at = f"encoder.layers.{layer}."
        if layer > 0:
            w.norm(at + "attn_norm", width, bias=False)
        w.dense(at + "attn.Wqkv", 3 * width, width, gain=1.5, bias=False)
        w.dense(at + "attn.Wo", width, width, bias=False)
        w.norm(at + "mlp_norm", width, bias=False)
        w.dense(at + "mlp.Wi", 2 * shape.wide, width, bias=False)
        w.dense(at + "mlp.Wo", width, shape.wide, bias=False)
    return shape.config(8192) | {
        "model_type": "modernbert",
        "local_attention": 128,
        "layer_types": [
            "sliding_attention" if layer % 3 else "full_attention" for layer in range(shape.layers)
        ],
        "rope_parameters": {
            "full_attention": {"rope_type": "default", "rope_theta": 160000.0},
            "sliding_attention": {"rope_type": "default", "rope_theta": local_theta},
        },
        **{f"{name}_token_id": 1 for name in ["pad", "bos", "eos", "cls", "sep"]},
    }


def post_norm_layers(w, shape, prefix, suffix):
    width = shape.width
    w.normal(f"{prefix}embeddings.word_embeddings.weight", (shape.vocabulary, width))
    w.norm(f"{prefix}embeddings.LayerNorm", width)
    for layer in range(shape.layers):
        at = f"{prefix}encoder.layer.{layer}."
        for name, gain in [("query", 1.6), ("key", 1.6), ("value", 1.0)]:
            w.dense(f"{at}attention.self.{name}{suffix}", width, width, gain)
        w.dense(at + "attention.output.dense", width, width)
        w.norm(at + "attention.output.LayerNorm", width)
        w.dense(at + "intermediate.dense", shape.wide, width)
        w.dense(at + "output.dense", width, shape.wide)
        w.norm(at + "output.LayerNorm", width)


def deberta(w, shape):
    post_norm_layers(w, shape, "encoder.", "_proj")
    w.normal("encoder.encoder.rel_embeddings.weight", (512, shape.width))
    w.norm("encoder.encoder.LayerNorm", shape.width)
    return shape.config(512) | {
        "model_type": "deberta-v2",
        "layer_norm_eps": 1e-7,
        "relative_attention": True,
        "position_buckets": 256,
        "max_relative_positions": -1,
        "pos_att_type": ["p2c", "c2p"],
        "share_att_key": True,
        "norm_rel_ebd": "layer_norm",
        "position_biased_input": False,
        "type_vocab_size": 0,
    }


def bert(w, shape, model_type="bert"):
    positions, types = (512, 2) if model_type == "bert" else (514, 1)
    post_norm_layers(w, shape, "", "")
    w.normal("embeddings.position_embeddings.weight", (positions, shape.width), 0.5)
    w.normal("embeddings.token_type_embeddings.weight", (types, shape.width), 0.2)
    return shape.config(positions) | {
        "model_type": model_type,
        "type_vocab_size": types,
        "pad_token_id": 0 if model_type == "bert" else 1,
    }


def mpnet(w, shape):
    config = bert(w, shape, "mpnet")
    del w["embeddings.token_type_embeddings.weight"]
    w.normal("encoder.relative_attention_bias.weight", (32, shape.heads))
    names = {f"self.{name}": f"attn.{name[0]}" for name in ["query", "key", "value"]}
    names |= {"output.dense": "attn.o", "output.LayerNorm": "LayerNorm"}
    for layer in range(shape.layers):
        for old, new in names.items():
            at = f"encoder.layer.{layer}.attention."
            w.rename(at + old, at + new)
    return config


def body(w, shape, model_type):
    """Any of them, without a prefix."""
    if model_type == "mpnet":
        return mpnet(w, shape)
    if model_type not in ("deberta-v2", "modernbert"):
        return bert(w, shape, model_type)
    config = deberta(w, shape) if model_type == "deberta-v2" else modernbert(w, shape)
    w.rename("encoder.", "")
    return config
