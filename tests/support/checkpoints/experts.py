"""Small, seeded mixtures of experts, in each layout that they are published in."""

import functools
import json

import gguf
import numpy as np
from safetensors.numpy import save_file
from support.checkpoints.chat import CHATML, SHARED, Weights, byte_level_tokenizer
from support.checkpoints.chat_gguf import add_shape, add_tokenizer, name_map
from support.sources import scratch

MXFP4 = gguf.GGMLQuantizationType.MXFP4
CONFIGS = {
    "qwen3_moe": {
        "head_dim": 32,
        "rope_theta": 1e6,
        "num_experts": 12,
        "num_experts_per_tok": 3,
        "moe_intermediate_size": 160,
        "norm_topk_prob": True,
    },
    "gpt_oss": {
        "head_dim": 32,
        "attention_bias": True,
        "rms_norm_eps": 1e-5,
        "sliding_window": 12,
        "rope_theta": 1.5e5,
        "rope_scaling": {
            "rope_type": "yarn",
            "factor": 4.0,
            "original_max_position_embeddings": 512,
            "truncate": False,
        },
        "num_local_experts": 12,
        "num_experts_per_tok": 3,
        "swiglu_limit": 7.0,
    },
}
# The first of each is the published one.
LAYOUTS = {
    "qwen3_moe": ["apart", "fused", "gguf", "fused gguf"],
    "gpt_oss": ["mxfp4", "transposed", "gguf"],
}
ALL_LAYOUTS = [(kind, layout) for kind, layouts in LAYOUTS.items() for layout in layouts]


class ExpertWeights(Weights):
    """`experts` has each layer's gate, up and down, as [experts, outputs, inputs]. They have values
    that MXFP4 holds exactly, so every layout is the same model."""

    def __init__(self, config):
        super().__init__(config)
        self.experts, self.biases = {}, {}
        self.count = config.get("num_experts") or config["num_local_experts"]
        self.wide = config.get("moe_intermediate_size", config["intermediate_size"])
        self.normal("model.embed_tokens.weight", (config["vocab_size"], self.width), 0.15)
        self.normal("lm_head.weight", (config["vocab_size"], self.width), 0.15)
        self.norm("model.norm")
        for i in range(config["num_hidden_layers"]):
            at = f"model.layers.{i}."
            self.norm(at + "input_layernorm")
            self.norm(at + "post_attention_layernorm")
            self.attention(at + "self_attn.")
            step = config.get("decoder_sparse_step", 1)
            if i in config.get("mlp_only_layers", []) or (i + 1) % step:
                self.feed_forward(at)
            elif self.kind == "gpt_oss":
                self.gpt_oss_layer(at, i)
            else:
                self.dense(at + "mlp.gate", self.count, self.width, gain=2)
                self.experts[i] = self.matrices(1, 1)
            if self.kind == "qwen3_moe":
                self.norm(at + "self_attn.q_norm", config["head_dim"], gain=2)
                self.norm(at + "self_attn.k_norm", config["head_dim"])

    def matrices(self, gain_in, gain_out):
        def matrix(outputs, inputs, gain):
            values = self.random.normal(0, gain * inputs**-0.5, (self.count, outputs, inputs))
            return gguf.dequantize(gguf.quantize(values.astype(np.float32), MXFP4), MXFP4)

        ins = [matrix(self.wide, self.width, gain_in) for _ in range(2)]
        return [*ins, matrix(self.width, self.wide, gain_out)]

    def gpt_oss_layer(self, at, layer):
        """Loud enough inside that the gate's limits are met."""
        self.normal(at + "self_attn.sinks", self.config["num_attention_heads"], 2)
        self.dense(at + "mlp.router", self.count, self.width, bias=True, gain=2)
        self.experts[layer] = self.matrices(4, 0.1)
        self.biases[layer] = [
            self.random.normal(0, 0.3, (self.count, size)).astype(np.float32)
            for size in [self.wide, self.wide, self.width]
        ]


def alternate(gate, up):
    return np.stack([gate, up], axis=2).reshape(len(gate), -1, *gate.shape[2:])


def split_mxfp4(values):
    blocks = gguf.quantize(values, MXFP4).reshape(*values.shape[:2], -1, 17)
    codes = np.concatenate([blocks[..., 1:] & 15, blocks[..., 1:] >> 4], axis=-1)
    return codes[..., ::2] | codes[..., 1::2] << 4, blocks[..., 0]


def folder_tensors(w, layer, layout):
    gate, up, down = w.experts[layer]
    if layout == "apart":
        parts = {"gate": gate, "up": up, "down": down}
        return {f"{e}.{n}_proj.weight": m[e] for n, m in parts.items() for e in range(w.count)}
    if layout == "fused":
        return {"gate_up_proj": np.concatenate([gate, up], axis=1), "down_proj": down}
    gate_bias, up_bias, down_bias = w.biases[layer]
    found = {"gate_up_proj_bias": alternate(gate_bias, up_bias), "down_proj_bias": down_bias}
    for name, values in {"gate_up_proj": alternate(gate, up), "down_proj": down}.items():
        if layout == "transposed":
            found[name] = values.swapaxes(1, 2)
        else:
            found[f"{name}_blocks"], found[f"{name}_scales"] = split_mxfp4(values)
    return found


def write_folder(folder, w, layout):
    """In two shards, so that a layer's experts come from both."""
    tensors = dict(w)
    for layer in w.experts:
        for name, values in folder_tensors(w, layer, layout).items():
            tensors[f"model.layers.{layer}.mlp.experts.{name}"] = np.ascontiguousarray(values)
    files = {name: f"model-{'down' in name:d}.safetensors" for name in tensors}
    for file in set(files.values()):
        shard = {name: values for name, values in tensors.items() if files[name] == file}
        save_file(shard, folder / file, {"format": "pt"})
    index = {"metadata": {}, "weight_map": files}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    return folder


def gguf_tensors(w, layer, layout):
    parts = dict(zip(["gate", "up", "down"], w.experts[layer], strict=True))
    for name, bias in zip(parts, w.biases.get(layer, []), strict=False):
        yield f"ffn_{name}_exps.bias", bias, None
    if layout == "fused gguf":
        parts["gate_up"] = np.concatenate([parts.pop("gate"), parts.pop("up")], axis=1)
    for name, values in parts.items():
        if w.kind == "gpt_oss" or (name == "down" and layer % 2):  # as files mix their types
            yield f"ffn_{name}_exps.weight", gguf.quantize(values, MXFP4), MXFP4
        else:
            yield f"ffn_{name}_exps.weight", values, None


def write_gguf(folder, w, layout):
    writer = gguf.GGUFWriter(folder / "m.gguf", "gpt-oss" if w.kind == "gpt_oss" else "qwen3moe")
    add_shape(writer, w.config)
    add_tokenizer(writer, folder, w.config)
    writer.add_expert_count(w.count)
    writer.add_expert_used_count(w.config["num_experts_per_tok"])
    writer.add_expert_feed_forward_length(w.wide)
    if w.kind == "gpt_oss":
        writer.add_sliding_window(w.config["sliding_window"])
    for name, values in w.items():
        stem, _, suffix = name.replace("sinks", "sinks.weight").rpartition(".")
        writer.add_tensor(f"{name_map(writer.arch).get_name(stem)}.{suffix}", values)
    for layer in w.experts:
        for name, values, kind in gguf_tensors(w, layer, layout):
            writer.add_tensor(f"blk.{layer}.{name}", values, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return folder / "m.gguf"


@functools.cache
def seeded_weights(config_text):
    return ExpertWeights(json.loads(config_text))


def write_experts(kind, layout=None, **changes):
    """A new folder or GGUF file. `changes` go into its config."""
    layout = layout or LAYOUTS[kind][0]
    config = {
        "model_type": kind,
        **SHARED,
        "tie_word_embeddings": False,
        **CONFIGS[kind],
        **changes,
    }
    w, folder = seeded_weights(json.dumps(config)), scratch(kind)
    if layout == "mxfp4":
        config["quantization_config"] = {"quant_method": "mxfp4"}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": CHATML}))
    byte_level_tokenizer().save(str(folder / "tokenizer.json"))
    return (write_gguf if "gguf" in layout else write_folder)(folder, w, layout)


@functools.cache
def tiny_experts(kind="qwen3_moe", layout=None):
    """One that tests share and must not change."""
    return write_experts(kind, layout)
