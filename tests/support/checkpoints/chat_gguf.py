"""Writes a decoder's folder as a GGUF, with the names and conventions of llama.cpp's converter."""

import functools
import json
import math

import gguf
import numpy as np
import safetensors
from support.checkpoints.chat import CONV, FULL, WINDOW, layer_types, tiny_chat
from support.sources import scratch

# The gguf package does not know LFM3 yet. It is LFM2 with these tensors.
LFM3_NAMES = {
    "self_attn.gate_proj": "attn_gate",
    "post_operator_norm": "post_attention_norm",
    "post_ffn_norm": "post_ffw_norm",
}


def read_tensors(folder):
    for name, tensor in safetensors.deserialize((folder / "model.safetensors").read_bytes()):
        if tensor["dtype"] == "BF16":
            values = (np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16).view("f4")
        else:
            values = np.frombuffer(tensor["data"], np.float32)
        yield name, values.reshape(tensor["shape"])


def gguf_name(architecture, name):
    stem, _, suffix = name.rpartition(".")
    if architecture == "lfm3":
        if stem == "model.embedding_norm":
            return "output_norm.weight"
        for ending, role in LFM3_NAMES.items():
            if stem.endswith(ending):
                return f"blk.{stem.split('.')[2]}.{role}.{suffix}"
    return f"{name_map(architecture).get_name(stem)}.{suffix}"


@functools.cache
def name_map(architecture):
    known = {name: arch for arch, name in gguf.MODEL_ARCH_NAMES.items()}
    return gguf.get_tensor_name_map(known.get(architecture, gguf.MODEL_ARCH.LFM2), 64)


def stored(architecture, name, values, head_size):
    """A tensor's values as a GGUF holds them."""
    if architecture in ["llama", "smollm3"] and ("q_proj" in name or "k_proj" in name):
        halves = values.reshape(-1, 2, head_size // 2, *values.shape[1:])
        return halves.swapaxes(1, 2).reshape(values.shape)
    if architecture == "gemma3" and name.endswith("norm.weight"):
        return values + 1
    if architecture == "gpt2" and ".c_" in name:
        return values.T
    return values.squeeze()


def frequency_divisors(rope, theta, head_size):
    """The rope_freqs tensor, which stands for any scaling that is not linear."""
    pairs = np.arange(head_size // 2)
    if rope["rope_type"] == "proportional":
        return np.where(pairs < rope["partial_rotary_factor"] * len(pairs), 1, 1e30)
    turns = rope["original_max_position_embeddings"] / (2 * math.pi * theta ** (pairs / len(pairs)))
    low, high = rope["low_freq_factor"], rope["high_freq_factor"]
    kept = np.clip((turns - low) / (high - low), 0, 1)
    return 1 / (kept + (1 - kept) / rope["factor"])


def add_rotary(writer, config, head_size):
    default = {"gemma3": 1e6, "lfm2": 1e6, "smollm3": 2e6}.get(writer.arch, 1e4)
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    if local := rope.get(WINDOW, {}).get("rope_theta", config.get("rope_local_base_freq")):
        writer.add_rope_freq_base_swa(local)
    rope = rope.get(FULL, rope)
    theta = rope.get("rope_theta", config.get("rope_theta", default))
    writer.add_rope_freq_base(theta)
    writer.add_rope_dimension_count(head_size)
    if rope.get("rope_type") == "linear":
        writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
        writer.add_rope_scaling_factor(rope["factor"])
    elif rope.get("rope_type", "default") != "default":
        divisors = frequency_divisors(rope, theta, head_size)
        writer.add_tensor("rope_freqs.weight", divisors.astype(np.float32))


def add_shape(writer, config):
    """Gives the size of a head."""
    if writer.arch == "gpt2":
        writer.add_block_count(config["n_layer"])
        writer.add_context_length(config["n_positions"])
        writer.add_embedding_length(config["n_embd"])
        writer.add_feed_forward_length(config["n_inner"])
        writer.add_head_count(config["n_head"])
        writer.add_layer_norm_eps(1e-5)
        return config["n_embd"] // config["n_head"]
    heads, kv_heads = config["num_attention_heads"], config["num_key_value_heads"]
    head_size = config.get("head_dim", config["hidden_size"] // heads)
    lfm = writer.arch.startswith("lfm")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(
        [0 if kind == CONV else kv_heads for kind in layer_types(config)] if lfm else kv_heads
    )
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_layer_norm_rms_eps(config.get("rms_norm_eps", 1e-5 if lfm else 1e-6))
    add_rotary(writer, config, head_size)
    if lfm:
        writer.add_shortconv_l_cache(config["conv_L_cache"])
    if writer.arch in ["gemma3", "lfm3"]:
        writer.add_sliding_window(config["sliding_window"])
        writer.add_sliding_window_pattern(
            config.get("sliding_window_pattern") or [k == WINDOW for k in layer_types(config)]
        )
    if cap := config.get("final_logit_softcapping"):
        writer.add_final_logit_softcapping(cap)
    return head_size


def add_tokenizer(writer, folder, config):
    """For byte-level BPE, split as GPT-2 or SmolLM splits."""
    described = json.loads((folder / "tokenizer.json").read_text())
    pieces = {index: piece for piece, index in described["model"]["vocab"].items()}
    types = dict.fromkeys(pieces, gguf.TokenType.NORMAL)
    for added in described["added_tokens"]:
        pieces[added["id"]], types[added["id"]] = added["content"], gguf.TokenType.CONTROL
    ids = range(config["vocab_size"])
    merges = described["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm" if "Digits" in str(described["pre_tokenizer"]) else "gpt-2")
    writer.add_token_list([pieces.get(i, f"[PAD{i}]") for i in ids])
    writer.add_token_types([types.get(i, gguf.TokenType.UNUSED) for i in ids])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(
        json.loads((folder / "tokenizer_config.json").read_text())["chat_template"]
    )


def write_gguf(folder, path, matrix_type=np.float32, edit=None, **options):
    """`edit` may change the GGUFWriter, which gets the options, before the file is written."""
    config = json.loads((folder / "config.json").read_text())
    kind = config["model_type"]
    architecture = {"gemma3_text": "gemma3", "mistral": "llama"}.get(kind, kind)
    writer = gguf.GGUFWriter(path, architecture, **options)
    head_size = add_shape(writer, config)
    add_tokenizer(writer, folder, config)
    for name, values in sorted(read_tensors(folder)):
        values = stored(writer.arch, name, values, head_size)
        is_matrix = values.ndim == 2 and "conv.conv" not in name
        values = np.ascontiguousarray(values, matrix_type if is_matrix else np.float32)
        writer.add_tensor(gguf_name(writer.arch, name), values)
    if edit:
        edit(writer)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@functools.cache
def tiny_chat_gguf(architecture="llama"):
    """A file that tests share and must not change."""
    return write_gguf(tiny_chat(architecture), scratch("gguf") / f"{architecture}.gguf")
