"""Writes a decoder's folder as a GGUF, with the names and conventions of llama.cpp's converter."""

import functools
import json
import math

import gguf
import numpy as np
import safetensors
from support.checkpoints.chat import (
    CONV,
    DELTA,
    FULL,
    LAYER_NORMED,
    WINDOW,
    Shape,
    layer_types,
    tiny_chat,
)
from support.sources import scratch

GGUF_NAMES = {
    "gemma3_text": "gemma3",
    "mistral": "llama",
    "gpt_neox": "gptneox",
    "phi": "phi2",
    "qwen3_5_text": "qwen35",
}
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
    if name.endswith(".A_log"):
        return name_map(architecture).get_name(name)
    stem, _, suffix = name.replace(".dt_bias", ".dt_proj.bias").rpartition(".")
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


def in_turn(values, config, axis=0, first=0):
    """Qwen3.5's value heads, from `first` on, ordered so that the key heads serve them in turn."""
    heads, key_heads = config["linear_num_value_heads"], config["linear_num_key_heads"]
    runs = np.arange(first, values.shape[axis]).reshape(key_heads, heads // key_heads, -1)
    return values.take([*range(first), *runs.swapaxes(0, 1).flat], axis)


def stored_delta(name, values, config):
    keys = config["linear_num_key_heads"] * config["linear_key_head_dim"]
    if "in_proj_qkv" in name or "conv1d" in name:
        return in_turn(values.squeeze(), config, first=2 * keys)
    if name.endswith("norm.weight"):
        return values
    values = -np.exp(values) if name.endswith("A_log") else values
    return in_turn(values, config, axis=1 if "out_proj" in name else 0)


def stored(architecture, name, values, config):
    """A tensor's values as a GGUF holds them."""
    shape = Shape(config)
    if architecture in ["llama", "smollm3"] and ("q_proj" in name or "k_proj" in name):
        halves = values.reshape(-1, 2, shape.head_size // 2, *values.shape[1:])
        return halves.swapaxes(1, 2).reshape(values.shape)
    if "query_key_value" in name:
        groups = values.reshape(shape.kv_heads, -1, shape.head_size, *values.shape[1:])
        parts = np.split(groups, [-2, -1], axis=1)
        return np.concatenate([part.reshape(-1, *values.shape[1:]) for part in parts])
    if "linear_attn" in name:
        return stored_delta(name, values, config)
    if architecture in ["gemma3", "qwen35"] and name.endswith("norm.weight"):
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


def add_scaling(writer, config, rope, theta):
    kind = rope.get("rope_type", rope.get("type", "default"))
    if kind in ["linear", "yarn"]:
        writer.add_rope_scaling_type(gguf.RopeScalingType(kind))
        writer.add_rope_scaling_factor(rope["factor"])
    if kind == "yarn":
        writer.add_rope_scaling_orig_ctx_len(rope["original_max_position_embeddings"])
        for key in rope.keys() & {"beta_fast", "beta_slow"}:
            writer.add_float32(f"{writer.arch}.rope.scaling.yarn_{key}", rope[key])
    elif kind == "longrope":
        first = config["original_max_position_embeddings"]
        stretch = config["max_position_embeddings"] / first
        writer.add_rope_scaling_orig_ctx_len(first)
        writer.add_rope_scaling_attn_factors(math.sqrt(1 + math.log(stretch, first)))
        for length in ["long", "short"]:
            writer.add_tensor(f"rope_factors_{length}.weight", np.float32(rope[f"{length}_factor"]))
    elif kind in ["llama3", "proportional"]:
        divisors = frequency_divisors(rope, theta, Shape(config).head_size)
        writer.add_tensor("rope_freqs.weight", divisors.astype(np.float32))


def add_rotary(writer, config):
    default = {"gemma3": 1e6, "lfm2": 1e6, "smollm3": 2e6}.get(writer.arch, 1e4)
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    if local := rope.get(WINDOW, {}).get("rope_theta", config.get("rope_local_base_freq")):
        writer.add_rope_freq_base_swa(local)
    share = (config | rope).get("partial_rotary_factor", config.get("rotary_pct"))
    share = share or {"phi2": 0.5, "stablelm": 0.25}.get(writer.arch, 1)
    rope = rope.get(FULL, rope)
    theta = (config | rope).get("rope_theta", config.get("rotary_emb_base", default))
    writer.add_rope_freq_base(theta)
    writer.add_rope_dimension_count(config.get("rotary_dim", int(share * Shape(config).head_size)))
    if "mrope_section" in rope:
        writer.add_rope_dimension_sections([*rope["mrope_section"], 0])
    add_scaling(writer, config, rope, theta)


def add_delta_shape(writer, config):
    writer.add_ssm_conv_kernel(config["linear_conv_kernel_dim"])
    writer.add_ssm_state_size(config["linear_key_head_dim"])
    writer.add_ssm_group_count(config["linear_num_key_heads"])
    writer.add_ssm_time_step_rank(config["linear_num_value_heads"])
    writer.add_ssm_inner_size(config["linear_num_value_heads"] * config["linear_value_head_dim"])
    writer.add_full_attention_interval(config["layer_types"].index(FULL) + 1)


def add_shape(writer, config):
    shape, kinds, lfm = Shape(config), layer_types(config), writer.arch.startswith("lfm")
    writer.add_block_count(shape.depth)
    writer.add_context_length(shape.context)
    writer.add_embedding_length(shape.width)
    writer.add_feed_forward_length(shape.wide)
    writer.add_head_count(shape.heads)
    if config["model_type"] in LAYER_NORMED:
        writer.add_layer_norm_eps(1e-5)
    else:
        usual = 1e-5 if lfm or writer.arch == "phi3" else 1e-6
        writer.add_layer_norm_rms_eps(config.get("rms_norm_eps", usual))
    if writer.arch == "gpt2":
        return
    writer.add_head_count_kv(
        [0 if kind == CONV else shape.kv_heads for kind in kinds] if lfm else shape.kv_heads
    )
    writer.add_key_length(shape.head_size)
    writer.add_value_length(shape.head_size)
    add_rotary(writer, config)
    if lfm:
        writer.add_shortconv_l_cache(config["conv_L_cache"])
    if DELTA in kinds:
        add_delta_shape(writer, config)
    if writer.arch in ["gptneox", "stablelm"]:
        writer.add_parallel_residual(config.get("use_parallel_residual", True))
    if writer.arch in ["gemma3", "lfm3"]:
        writer.add_sliding_window(config["sliding_window"])
        writer.add_sliding_window_pattern(
            config.get("sliding_window_pattern") or [kind == WINDOW for kind in kinds]
        )
    if cap := config.get("final_logit_softcapping"):
        writer.add_final_logit_softcapping(cap)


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
    writer = gguf.GGUFWriter(path, GGUF_NAMES.get(kind, kind), **options)
    add_shape(writer, config)
    add_tokenizer(writer, folder, config)
    for name, values in sorted(read_tensors(folder)):
        values = stored(writer.arch, name, values, config)
        is_matrix = values.ndim == 2 and "conv.conv" not in name and "conv1d" not in name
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
