"""Checkpoints in the formats of d3 and KnowLine. Their answers mean nothing."""

import functools
import itertools
import json
import string

import numpy as np
from safetensors.numpy import load_file, save_file
from support.checkpoints.chat import WORDS, write_chat
from support.checkpoints.encoders import write_json
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

QWEN2_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
CONTROLS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
THINKING = ["<think>", "</think>"]  # added to Qwen3.5's vocabulary, but not as special
PAIRS = map("".join, itertools.product(string.ascii_uppercase, repeat=2))
CODES = [*string.ascii_uppercase, *(pair for pair in PAIRS if pair[1] not in "DQ")][:255]
D3_TEMPERATURE, SCORE_TEMPERATURE = 1.25, 0.65


def qwen_tokenizer():
    """Like Qwen's, it joins punctuation to the line breaks that follow, and lacks some codes."""
    vocabulary = {piece: i for i, piece in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}
    breaks = [".ĊĊ", "!ĊĊ", "}ĊĊ", ":ĊĊ", "ĠĊĊ", "ĊĊĊ", "ĠĠĠ"]
    merges = []
    for word in [*(f"Ġ{word}" for word in [*CODES, *WORDS.split()]), *CODES, *breaks]:
        for end in range(2, len(word) + 1):
            if word[:end] not in vocabulary:
                vocabulary[word[:end]] = len(vocabulary)
                merges.append((word[: end - 1], word[end - 1]))
    tokenizer = Tokenizer(models.BPE(vocabulary, merges))
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(QWEN2_WORDS), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(CONTROLS)
    tokenizer.add_tokens(THINKING)
    return tokenizer


def write_qwen(**changes):
    folder = write_chat("qwen3_5", vocab_size=1024, max_position_embeddings=8192, **changes)
    qwen_tokenizer().save(str(folder / "tokenizer.json"))
    write_json(folder / "tokenizer_config.json", {"tokenizer_class": "Qwen2Tokenizer"})
    return folder


@functools.cache
def tiny_d3(attention_mode="noncausal_full_attention"):
    """A folder that tests share and must not change."""
    folder = write_qwen()
    config = json.loads((folder / "config.json").read_text())
    write_json(folder / "config.json", config | {"architectures": ["Qwen3_5Model"]})
    weights = load_file(folder / "model.safetensors")
    trunk = {name.removeprefix("model."): values for name, values in weights.items()}
    save_file(trunk, folder / "model.safetensors", {"format": "pt"})
    rows = np.random.default_rng(2).normal(0, 0.2, (255, config["text_config"]["hidden_size"]))
    save_file({"weight": rows.astype(np.float32)}, folder / "readout.safetensors")
    decision = {
        "format_version": 1,
        "format_id": "d3-code-readout-v1",
        "prompt": "d3",
        "codes": CODES,
        "token_ids": list(map(qwen_tokenizer().token_to_id, CODES)),
        "temperature": D3_TEMPERATURE,
        "attention_mode": attention_mode,
        "pooling": "last",
        "max_length": None,
        "readout_dtype": "float32",
    }
    write_json(folder / "decision_config.json", decision)
    return folder


@functools.cache
def tiny_knowline(first_generation=False):
    """Likewise. The first generation read once; here it also has an output matrix of its own."""
    folder = write_qwen(tie_word_embeddings=not first_generation)
    (folder / "knowline_server.py").write_text("raise SystemExit\n")
    if not first_generation:
        (folder / "knowline_layout.py").write_text("raise SystemExit\n")
        write_json(folder / "temperatures.json", {"score": SCORE_TEMPERATURE})
    return folder
