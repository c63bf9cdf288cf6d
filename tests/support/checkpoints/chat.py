"""Small, seeded checkpoints of each decoder architecture, as transformers saves them."""

import functools
import json

import numpy as np
from safetensors.numpy import save_file
from support.checkpoints.chat_names import LLAMA_NAMES, NAMES
from support.sources import scratch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
WORDS = (
    "yes no Yes No the a is it this text question answer option letter with user assistant card "
    "lost stolen bill pay refund account help please thanks good bad which team urgent spam"
)
SHARED = {
    "vocab_size": 512,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 2048,
    "bos_token_id": 0,
    "eos_token_id": 2,
    "pad_token_id": 2,
    "tie_word_embeddings": True,
}
FULL, WINDOW, CONV, DELTA = "full_attention", "sliding_attention", "conv", "linear_attention"
LFM3 = {
    "head_dim": 32,
    "norm_eps": 1e-5,
    "conv_L_cache": 7,
    "sliding_window": 12,
    "layer_types": [CONV, FULL, WINDOW, CONV],
    "rope_parameters": {
        WINDOW: {"rope_type": "default", "rope_theta": 1e4},
        FULL: {"rope_type": "proportional", "rope_theta": 100.0, "partial_rotary_factor": 0.5},
    },
}
GEMMA3 = {
    "head_dim": 32,
    "query_pre_attn_scalar": 32,
    "sliding_window": 12,
    "sliding_window_pattern": 2,
    "rope_local_base_freq": 500.0,
    "rope_scaling": {"rope_type": "linear", "factor": 8.0},
}
QWEN3_5 = {
    "head_dim": 32,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 16,
    "linear_conv_kernel_dim": 4,
    "layer_types": [DELTA, DELTA, DELTA, FULL],
    "rope_parameters": {
        "rope_type": "default",
        "rope_theta": 1e3,
        "partial_rotary_factor": 0.25,
        "mrope_section": [2, 1, 1],
        "mrope_interleaved": True,
    },
}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 512}
LONGROPE = {
    "type": "longrope",
    "short_factor": [1.0, 1.1, 1.3, 1.6, 2.0, 3.0],
    "long_factor": [1.0, 2.0, 4.0, 8.0, 16.0, 32.0],
}
SHORT_KEYS = {"n_embd": 64, "n_layer": 4, "n_head": 4, "n_inner": 96, "n_positions": 2048}
UNTIED = {"tie_word_embeddings": False}
# Each architecture with its rarer switches on.
ARCHITECTURES = {
    "llama": {
        "tie_word_embeddings": False,
        "rope_theta": 5e4,
        "rope_scaling": {
            "rope_type": "llama3",
            "factor": 8.0,
            "low_freq_factor": 1.0,
            "high_freq_factor": 4.0,
            "original_max_position_embeddings": 128,
        },
    },
    "mistral": {"sliding_window": 12, "head_dim": 32, "tie_word_embeddings": False},
    "smollm3": {"no_rope_layers": [1, 1, 1, 0]},
    "qwen2": {"use_sliding_window": True, "sliding_window": 12, "max_window_layers": 2},
    "qwen3": {"head_dim": 32, "rope_parameters": {"rope_type": "default", "rope_theta": 1e6}},
    "gemma3_text": GEMMA3 | {"final_logit_softcapping": 4.0},
    "gemma3": GEMMA3 | {"query_pre_attn_scalar": 24},
    "qwen3_5_text": QWEN3_5,
    "qwen3_5": QWEN3_5 | {"layer_types": [DELTA, FULL, DELTA, DELTA], "linear_value_head_dim": 24},
    "gpt2": SHORT_KEYS,
    "gpt_neox": UNTIED | {"rotary_pct": 0.5, "rotary_emb_base": 500},
    "gptj": UNTIED | SHORT_KEYS | {"rotary_dim": 8},
    "opt": {"ffn_dim": 96},
    "falcon": {"ffn_hidden_size": 96, "new_decoder_architecture": True, "num_kv_heads": 2},
    "phi": UNTIED | {"rope_theta": 500.0},
    "phi3": {
        "partial_rotary_factor": 0.75,
        "rope_scaling": LONGROPE,
        "max_position_embeddings": 16384,
        "original_max_position_embeddings": 1024,
        "sliding_window": 12,
    },
    "stablelm": UNTIED | {"use_qkv_bias": True},
    "lfm2": {"full_attn_idxs": [1, 3], "conv_L_cache": 3, "block_auto_adjust_ff_dim": False},
    "lfm3": LFM3,
    "lfm3_vl": LFM3,
}
# Of a model that also sees: its text half's type, and where that half's tensors are.
TEXT_HALVES = {
    "gemma3": ("gemma3_text", "language_model.model."),
    "lfm3_vl": ("lfm3", "model.language_model."),
    "qwen3_5": ("qwen3_5_text", "model.language_model."),
}
LAYER_NORMED = ["gpt2", "gpt_neox", "gptj", "opt", "falcon", "phi", "stablelm"]
# The vision half has no tensors here. transformers makes some up, so it is small.
VISION = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "depth": 1,
    "num_heads": 2,
    "out_hidden_size": 64,
    "num_position_embeddings": 4,
}


def byte_level_tokenizer():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=500,
        special_tokens=["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([WORDS, "yes\nno\nYes\nNo A B C"], trainer)
    return tokenizer


class Shape:
    """A config's sizes, however it spells them."""

    def __init__(self, config):
        def first(*keys):
            return next(config[key] for key in keys if key in config)

        self.width = first("n_embd", "hidden_size")
        self.depth = first("n_layer", "num_hidden_layers")
        self.context = first("n_positions", "max_position_embeddings")
        self.wide = first("n_inner", "ffn_dim", "ffn_hidden_size", "intermediate_size")
        self.heads = first("n_head", "num_attention_heads")
        self.head_size = config.get("head_dim", self.width // self.heads)
        self.kv_heads = config.get("num_kv_heads", config.get("num_key_value_heads", self.heads))
        if config["model_type"] == "falcon" and not config["new_decoder_architecture"]:
            self.kv_heads = 1 if config.get("multi_query", True) else self.heads


class Weights(dict):
    """Sized so that attention is sharp and every block moves the answer."""

    def __init__(self, config):
        super().__init__()
        self.random = np.random.default_rng(6)
        self.config = config
        self.kind = config["model_type"]
        self.names = LLAMA_NAMES | NAMES.get(self.kind, {})
        self.shape = Shape(config)
        self.width = self.shape.width
        self.biased = config.get("bias", self.kind in ["gpt2", "gpt_neox", "opt", "phi"])

    def normal(self, name, shape, deviation):
        self[name] = self.random.normal(0, deviation, shape).astype(np.float32)

    def dense(self, name, outputs, inputs, bias=False, gain=1.0):
        shape = (inputs, outputs) if self.kind == "gpt2" else (outputs, inputs)
        self.normal(f"{name}.weight", shape, gain * inputs**-0.5)
        if bias:
            self.normal(f"{name}.bias", outputs, 0.3)

    def norm(self, name, size=None, gain=1.0):
        self.normal(f"{name}.weight", size or self.width, 0.2)
        self[f"{name}.weight"] += gain - (self.kind in ["gemma3_text", "qwen3_5_text"])
        if self.kind in LAYER_NORMED:
            self.normal(f"{name}.bias", size or self.width, 0.1)

    def attention(self, at):
        config, heads, size = self.config, self.shape.heads, self.shape.head_size
        queries, keys = heads * size, self.shape.kv_heads * size
        bias = config.get("attention_bias", self.biased)
        qkv_bias = config.get("use_qkv_bias", bias or self.kind == "qwen2")
        if "qkv" in self.names:
            self.dense(at + self.names["qkv"], queries + 2 * keys, self.width, bias, gain=1.5)
        else:
            gates = queries if self.kind == "qwen3_5_text" else 0
            self.dense(at + "q_proj", queries + gates, self.width, qkv_bias, gain=2)
            for name in ["k_proj", "v_proj"]:
                self.dense(at + name, keys, self.width, qkv_bias)
        self.dense(at + self.names["attention_out"], self.width, queries, bias)
        normed = self.kind in ["qwen3", "qwen3_5_text", "gemma3_text", "lfm2", "lfm3"]
        if config.get("qk_layernorm", normed):
            norm = "layernorm" if self.kind in ["lfm2", "phi"] else "norm"
            self.norm(f"{at}q_{norm}", size, gain=2)
            self.norm(f"{at}k_{norm}", size)
        if self.kind == "lfm3" and config.get("use_attention_gate", True):
            self.dense(at + "gate_proj", heads, self.width)

    def delta_rule(self, at):
        """Some heads forget within a few tokens, and others remember the whole prompt."""
        config = self.config
        heads, size = config["linear_num_value_heads"], config["linear_value_head_dim"]
        qkv = 2 * config["linear_num_key_heads"] * config["linear_key_head_dim"] + heads * size
        for name, outputs in {"qkv": qkv, "z": heads * size, "b": heads, "a": heads}.items():
            self.dense(f"{at}in_proj_{name}", outputs, self.width)
        self.normal(at + "conv1d.weight", (qkv, 1, config["linear_conv_kernel_dim"]), 0.5)
        self[at + "A_log"] = np.linspace(-6, 0, heads, dtype=np.float32)
        self.normal(at + "dt_bias", heads, 1)
        self.norm(at + "norm", size, gain=2)  # the one norm that holds its gain itself
        self.dense(at + "out_proj", self.width, heads * size)

    def convolution(self, at):
        bias, taps = self.config.get("conv_bias", False), self.config["conv_L_cache"]
        self.dense(at + "in_proj", 3 * self.width, self.width, bias)
        self.normal(at + "conv.weight", (self.width, 1, taps), taps**-0.5)
        self.dense(at + "out_proj", self.width, self.width, bias)
        if bias:
            self.normal(at + "conv.bias", self.width, 0.3)

    def layer_norms(self):
        config, norms = self.config, self.names["norms"]
        if self.kind == "gemma3_text":
            return [*norms, "pre_feedforward_layernorm", "post_feedforward_layernorm"]
        if self.kind == "lfm3" and config.get("use_sandwich_norm", True):
            return [*norms, "post_operator_norm", "post_ffn_norm"]
        if self.kind == "falcon" and config.get("parallel_attn", True):
            count = config.get("num_ln_in_parallel_attn", 1 + config["new_decoder_architecture"])
            return ["ln_attn", "ln_mlp"] if count == 2 else norms[:1]
        if self.kind == "stablelm" and config.get("use_parallel_residual"):
            return norms[:1]
        return norms

    def feed_forward(self, at):
        *ups, down = self.names["feed_forward"]
        wide, bias = (
            self.shape.wide,
            self.config.get("mlp_bias", self.biased or self.kind == "gptj"),
        )
        for name in ups:
            self.dense(at + name, 2 * wide if "gate_up" in name else wide, self.width, bias)
        self.dense(at + down, self.width, wide, bias)

    def layer(self, at, kind):
        for name in self.layer_norms():
            self.norm(at + name)
        if kind == CONV:
            self.convolution(at + "conv.")
        elif kind == DELTA:
            self.delta_rule(at + "linear_attn.")
        else:
            self.attention(at + self.names["attention"])
        self.feed_forward(at)


def layer_types(config):
    if "full_attn_idxs" in config:
        return [FULL if i in config["full_attn_idxs"] else CONV for i in range(4)]
    return config.get("layer_types", [FULL] * Shape(config).depth)


def weights(config, prefix=None):
    w = Weights(config)
    names, table = w.names, (config["vocab_size"], w.width)
    prefix = prefix or names["prefix"]
    w.normal(f"{prefix}{names['embeddings']}.weight", table, 0.15)
    if "positions" in names:
        rows = w.shape.context + (2 if w.kind == "opt" else 0)
        w.normal(f"{prefix}{names['positions']}.weight", (rows, w.width), 0.15)
    w.norm(prefix + names["final_norm"])
    if not config.get("tie_word_embeddings", True):
        w.normal(f"{names['output']}.weight", table, 0.15)
    if w.kind in ["gptj", "phi"]:
        w.normal("lm_head.bias", config["vocab_size"], 0.5)
    for i, kind in enumerate(layer_types(config)):
        w.layer(f"{prefix}{names['layers']}.{i}.", kind)
    return w


def shared_keys(kind):
    """Those that its class has."""
    if kind in ["gpt2", "gptj"]:
        return {key: value for key, value in SHARED.items() if "token" in key or "vocab" in key}
    if kind in ["gpt_neox", "opt", "falcon"]:
        return {key: value for key, value in SHARED.items() if key != "num_key_value_heads"}
    return SHARED


def write_chat(architecture, **changes):
    """A new folder. `changes` go into the config of its text model."""
    kind, prefix = TEXT_HALVES.get(architecture, (architecture, None))
    text = {"model_type": kind, **shared_keys(kind), **ARCHITECTURES[architecture], **changes}
    config = text
    if kind != architecture:
        config = {"model_type": architecture, "text_config": text, "vision_config": VISION}
        config["tie_word_embeddings"] = text["tie_word_embeddings"]
    folder = scratch(architecture)
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": CHATML}))
    byte_level_tokenizer().save(str(folder / "tokenizer.json"))
    save_file(dict(weights(text, prefix)), folder / "model.safetensors", {"format": "pt"})
    return folder


@functools.cache
def tiny_chat(architecture="llama"):
    """A folder that tests share and must not change."""
    return write_chat(architecture)
