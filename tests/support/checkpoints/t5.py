"""A small, seeded checkpoint in Flan-T5's format."""

import functools
import json
import string

import numpy as np
from safetensors.numpy import save_file
from support.sources import scratch
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

WORDS = (
    "yes no the a is it this text question answer best based on above what to options card "
    "lost stolen bill pay refund account help please thanks good bad which team urgent spam"
)


def unigram_tokenizer():
    """Covers ASCII, except the braces and `<` that Flan-T5 lacks as well."""
    special = ["<pad>", "</s>", "<unk>"]
    words = ["▁" + word for word in WORDS.split() + list(string.ascii_uppercase)]
    characters = sorted(set(string.printable + "▁") - set(string.whitespace + "{}<"))
    pieces = [(piece, -5 - i / 64) for i, piece in enumerate(words + characters)]
    tokenizer = Tokenizer(models.Unigram([(piece, 0.0) for piece in special] + pieces, unk_id=2))
    tokenizer.normalizer = normalizers.Replace(Regex(r"\s+"), " ")
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.add_special_tokens(special)
    return tokenizer


def weights(config):
    random = np.random.default_rng(5)
    width, wide = config["d_model"], config["d_ff"]
    inner = config["num_heads"] * config["d_kv"]
    tensors = {}

    def normal(name, rows, cols, deviation=None):
        values = random.normal(0, deviation or cols**-0.5, (rows, cols))
        tensors[f"{name}.weight"] = values.astype(np.float32)

    def norm(name):
        tensors[f"{name}.weight"] = random.uniform(0.5, 1.5, width).astype(np.float32)

    def attention(layer, name):
        norm(f"{layer}.layer_norm")
        normal(f"{layer}.{name}.q", inner, width, 0.5 * width**-0.5)  # scores deviate by about 2
        normal(f"{layer}.{name}.k", inner, width)
        normal(f"{layer}.{name}.v", inner, width)
        normal(f"{layer}.{name}.o", width, inner)

    def feed_forward(layer):
        norm(f"{layer}.layer_norm")
        for up in ["wi_0", "wi_1"] if "gated" in config["feed_forward_proj"] else ["wi"]:
            normal(f"{layer}.DenseReluDense.{up}", wide, width)
        normal(f"{layer}.DenseReluDense.wo", width, wide)

    normal("shared", config["vocab_size"], width, 1)
    if not config["tie_word_embeddings"]:
        normal("lm_head", config["vocab_size"], width)
    for i in range(config["num_layers"]):
        attention(f"encoder.block.{i}.layer.0", "SelfAttention")
        feed_forward(f"encoder.block.{i}.layer.1")
    for i in range(config["num_decoder_layers"]):
        attention(f"decoder.block.{i}.layer.0", "SelfAttention")
        attention(f"decoder.block.{i}.layer.1", "EncDecAttention")
        feed_forward(f"decoder.block.{i}.layer.2")
    for stack in ["encoder", "decoder"]:
        norm(f"{stack}.final_layer_norm")
        bias = f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias"
        normal(bias, config["relative_attention_num_buckets"], config["num_heads"], 2)
    return tensors


@functools.cache
def tiny_t5(**changes):
    """The checkpoint's folder. `changes` go into its config."""
    config = {
        "model_type": "t5",
        "vocab_size": 256,
        "d_model": 64,
        "d_ff": 96,
        "d_kv": 16,
        "num_heads": 3,
        "num_layers": 2,
        "num_decoder_layers": 3,
        "relative_attention_num_buckets": 32,
        "relative_attention_max_distance": 128,
        "feed_forward_proj": "gated-gelu",
        "tie_word_embeddings": False,
        "decoder_start_token_id": 0,
        **changes,
    }
    folder = scratch("t5")
    (folder / "config.json").write_text(json.dumps(config))
    unigram_tokenizer().save(str(folder / "tokenizer.json"))
    save_file(weights(config), folder / "model.safetensors", {"format": "pt"})
    return folder
