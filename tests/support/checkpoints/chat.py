"""Small, seeded checkpoints of each decoder architecture, as transformers saves them."""

import functools
import json

import numpy as np
from safetensors.numpy import save_file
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
FULL, WINDOW, CONV = "full_attention", "sliding_attention", "conv"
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
    "gpt2": {"n_embd": 64, "n_layer": 4, "n_head": 4, "n_inner": 96, "n_positions": 2048},
    "lfm2": {"full_attn_idxs": [1, 3], "conv_L_cache": 3, "block_auto_adjust_ff_dim": False},
    "lfm3": LFM3,
    "lfm3_vl": LFM3,
}
# Of a model that also sees: its text half's type, and where that half's tensors are.
TEXT_HALVES = {
    "gemma3": ("gemma3_text", "language_model.model."),
    "lfm3_vl": ("lfm3", "model.language_model."),
}
# The vision half has no tensors here. transformers makes some up, so it is small.
VISION = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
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


class Weights(dict):
    """Sized so that attention is sharp and every block moves the answer."""

    def __init__(self, config):
        super().__init__()
        self.random = np.random.default_rng(6)
        self.config = config
        self.kind = config["model_type"]
        self.width = config.get("n_embd") or config["hidden_size"]

    def normal(self, name, shape, deviation):
        self[name] = self.random.normal(0, deviation, shape).astype(np.float32)

    def dense(self, name, outputs, inputs, bias=False, gain=1.0):
        shape = (inputs, outputs) if self.kind == "gpt2" else (outputs, inputs)
        self.normal(f"{name}.weight", shape, gain * inputs**-0.5)
        if bias:
            self.normal(f"{name}.bias", outputs, 0.3)

    def norm(self, name, size=None, gain=1.0):
        self.normal(f"{name}.weight", size or self.width, 0.2)
        self[f"{name}.weight"] += gain - (self.kind == "gemma3_text")
        if self.kind == "gpt2":
            self.normal(f"{name}.bias", self.width, 0.1)

    def gpt2_layer(self, at):
        wide = self.config["n_inner"]
        self.norm(at + "ln_1")
        self.dense(at + "attn.c_attn", 3 * self.width, self.width, bias=True, gain=1.5)
        self.dense(at + "attn.c_proj", self.width, self.width, bias=True)
        self.norm(at + "ln_2")
        self.dense(at + "mlp.c_fc", wide, self.width, bias=True)
        self.dense(at + "mlp.c_proj", self.width, wide, bias=True)

    def attention(self, at):
        config, lfm2 = self.config, self.kind == "lfm2"
        heads = config["num_attention_heads"]
        size = config.get("head_dim", self.width // heads)
        bias = config.get("attention_bias", False)
        qkv_bias = bias or self.kind == "qwen2"
        self.dense(at + "q_proj", heads * size, self.width, qkv_bias, gain=2)
        for name in ["k_proj", "v_proj"]:
            self.dense(at + name, config["num_key_value_heads"] * size, self.width, qkv_bias)
        self.dense(at + ("out_proj" if lfm2 else "o_proj"), self.width, heads * size, bias)
        if self.kind in ["qwen3", "gemma3_text", "lfm2", "lfm3"]:
            self.norm(at + ("q_layernorm" if lfm2 else "q_norm"), size, gain=2)
            self.norm(at + ("k_layernorm" if lfm2 else "k_norm"), size)
        if self.kind == "lfm3" and config.get("use_attention_gate", True):
            self.dense(at + "gate_proj", heads, self.width)

    def convolution(self, at):
        bias, taps = self.config.get("conv_bias", False), self.config["conv_L_cache"]
        self.dense(at + "in_proj", 3 * self.width, self.width, bias)
        self.normal(at + "conv.weight", (self.width, 1, taps), taps**-0.5)
        self.dense(at + "out_proj", self.width, self.width, bias)
        if bias:
            self.normal(at + "conv.bias", self.width, 0.3)

    def layer(self, at, kind):
        config, lfm = self.config, self.kind.startswith("lfm")
        norms = ["operator_norm", "ffn_norm"]
        feed_forward = [f"feed_forward.{name}" for name in ["w1", "w3", "w2"]]
        if not lfm:
            norms = ["input_layernorm", "post_attention_layernorm"]
            feed_forward = [f"mlp.{name}_proj" for name in ["gate", "up", "down"]]
        if self.kind == "gemma3_text":
            norms += ["pre_feedforward_layernorm", "post_feedforward_layernorm"]
        if self.kind == "lfm3" and config.get("use_sandwich_norm", True):
            norms += ["post_operator_norm", "post_ffn_norm"]
        for name in norms:
            self.norm(at + name)
        if kind == CONV:
            self.convolution(at + "conv.")
        else:
            self.attention(at + "self_attn.")
        wide, bias = config["intermediate_size"], config.get("mlp_bias", False)
        self.dense(at + feed_forward[0], wide, self.width, bias)
        self.dense(at + feed_forward[1], wide, self.width, bias)
        self.dense(at + feed_forward[2], self.width, wide, bias)


def layer_types(config):
    if "full_attn_idxs" in config:
        return [FULL if i in config["full_attn_idxs"] else CONV for i in range(4)]
    return config.get("layer_types", [FULL] * 4)


def weights(config, prefix):
    w = Weights(config)
    table = (config["vocab_size"], w.width)
    if w.kind == "gpt2":
        w.normal("wte.weight", table, 0.15)
        w.normal("wpe.weight", (config["n_positions"], w.width), 0.15)
        w.norm("ln_f")
        for i in range(config["n_layer"]):
            w.gpt2_layer(f"h.{i}.")
        return w
    w.normal(prefix + "embed_tokens.weight", table, 0.15)
    w.norm(prefix + ("embedding_norm" if w.kind.startswith("lfm") else "norm"))
    if not config["tie_word_embeddings"]:
        w.normal("lm_head.weight", table, 0.15)
    for i, kind in enumerate(layer_types(config)):
        w.layer(f"{prefix}layers.{i}.", kind)
    return w


def write_chat(architecture, **changes):
    """A new folder. `changes` go into the config of its text model."""
    kind, prefix = TEXT_HALVES.get(architecture, (architecture, "model."))
    shared = {k: v for k, v in SHARED.items() if kind != "gpt2" or "token" in k or "vocab" in k}
    text = {"model_type": kind, **shared, **ARCHITECTURES[architecture], **changes}
    config = text
    if kind != architecture:
        config = {"model_type": architecture, "text_config": text, "vision_config": VISION}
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
