"""Chat models as folders and as GGUF files, sound and unsound."""

import json
import random
import struct

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from support.checkpoints.chat import ARCHITECTURES, TEXT_HALVES, YARN, tiny_chat, write_chat
from support.checkpoints.chat_gguf import tiny_chat_gguf, write_gguf
from support.families import drift, edited, refusal, report, reported_probabilities, run_family
from support.program import run
from support.samples import prose, request_about

LONG = request_about(prose(20), "desk", "leaving")
SHORT = request_about("help", "leaving")

WINDOWED = ["mistral", "qwen2", "phi3"]  # whose GGUFs do not say in which layers
WITHOUT_GGUF = ["opt", *TEXT_HALVES]


def answers(model):
    return [reported_probabilities(report(model, LONG))]


def with_keys(path, architecture, keys):
    def edit(writer):
        adders = {bool: writer.add_bool, int: writer.add_uint32, float: writer.add_float32}
        for key, value in keys.items():
            adders.get(type(value), writer.add_string)(key, value)

    return write_gguf(tiny_chat(architecture), path / "m.gguf", edit=edit)


@pytest.mark.parametrize(
    "architecture",
    [name for name in ARCHITECTURES if name not in WINDOWED + WITHOUT_GGUF],
)
def test_a_gguf_answers_as_its_folder_does(architecture):
    assert drift(answers(tiny_chat_gguf(architecture)), answers(tiny_chat(architecture))) < 1e-4


@pytest.mark.parametrize(
    ("architecture", "changes"),
    [
        ("llama", {"attention_bias": True, "mlp_bias": True}),
        ("mistral", {"sliding_window": None}),
        ("qwen2", {"use_sliding_window": False}),
        ("lfm3", {"use_sandwich_norm": False}),
        ("qwen3", {"rope_parameters": YARN | {"beta_fast": 8.0, "beta_slow": 2.0}}),
        ("gpt_neox", {"use_parallel_residual": False}),
        ("falcon", {"new_decoder_architecture": False}),
        ("phi3", {"sliding_window": None}),
        ("stablelm", {"use_parallel_residual": True}),
    ],
)
def test_and_with_other_switches(tmp_path, architecture, changes):
    folder = write_chat(architecture, **changes)
    assert drift(answers(write_gguf(folder, tmp_path / "m.gguf")), answers(folder)) < 1e-4


def test_a_gguf_can_list_the_layers_that_rotate(tmp_path):
    def edit(writer):
        writer.add_array("smollm3.attention.rope_pattern", [False, True, True, True])

    folder = write_chat("smollm3", no_rope_layers=[0, 1, 1, 1])
    path = write_gguf(folder, tmp_path / "m.gguf", edit=edit)
    assert drift(answers(path), answers(folder)) < 1e-4


def test_a_ggufs_layers_that_draft_further_tokens_are_skipped(tmp_path):
    def edit(writer):
        writer.add_block_count(5)
        writer.add_nextn_predict_layers(1)
        writer.add_array("qwen35.attention.recurrent_layers", [True, True, True, False, False])
        writer.add_tensor("blk.4.nextn.enorm.weight", np.ones(64, np.float32))

    path = write_gguf(tiny_chat("qwen3_5_text"), tmp_path / "m.gguf", edit=edit)
    assert report(path, SHORT) == report(tiny_chat_gguf("qwen3_5_text"), SHORT)


def test_longrope_is_held_to_its_first_context():
    for model in [tiny_chat("phi3"), tiny_chat_gguf("phi3")]:
        assert "1024" in refusal(model, max_tokens=1025)


def test_a_gguf_in_several_files(tmp_path):
    write_gguf(tiny_chat(), tmp_path / "m.gguf", split_max_tensors=25)
    assert report(tmp_path / "m-00001-of-00002.gguf", SHORT) == report(tiny_chat_gguf(), SHORT)


def test_a_window_on_unnamed_layers_limits_the_context(tmp_path):
    path = with_keys(tmp_path, "llama", {"llama.attention.sliding_window": 500})
    question = report(path, SHORT)["questions"]["leaving"]
    assert (
        question["room"]
        == report(tiny_chat(), SHORT, max_tokens=500)["questions"]["leaving"]["room"]
    )


def test_a_gguf_is_not_copied_to_the_cache(tmp_path):
    def cached(model):
        run("ask", "-m", model, "help", "--noul", "Urgent?", env={"UMPIRE_CACHE": str(tmp_path)})
        return sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file())

    assert cached(tiny_chat_gguf()) < 1000 and cached(tiny_chat()) > 100_000


@pytest.mark.parametrize(
    ("architecture", "changes", "named"),
    [
        ("llama", {"model_type": "mixtral", "architectures": ["MixtralForCausalLM"]}, "mixtral"),
        ("llama", {"model_type": "mamba"}, '"mamba" is not supported'),
        ("llama", {"architectures": ["LlamaForSequenceClassification"]}, "a classifier must be"),
        ("llama", {"rope_scaling": {"type": "dynamic", "factor": 4}}, "dynamic"),
        ("llama", {"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        ("llama", {"quantization_config": {"quant_method": "awq"}}, "quantization_config"),
        ("llama", {"hidden_act": "relu2"}, "relu2"),
        ("llama", {"num_key_value_heads": 3}, "num_attention_heads"),
        ("llama", {"num_hidden_layers": 5}, "model.layers.4.input_layernorm.weight is missing"),
        ("qwen3", {"tie_word_embeddings": False}, "lm_head.weight is missing"),
        ("qwen3", {"layer_types": ["linear_attention"] * 4}, "linear_attention"),
        ("qwen3", {"is_causal": False}, "is_causal"),
        ("qwen3", {"per_layer_config": {"1": {"sliding_window": 4}}}, "per_layer_config"),
        ("gemma3_text", {"attn_logit_softcapping": 50.0}, "attn_logit_softcapping"),
        ("gemma3_text", {"use_bidirectional_attention": True}, "use_bidirectional_attention"),
        ("gpt2", {"scale_attn_by_inverse_layer_idx": True}, "scale_attn_by_inverse_layer_idx"),
        ("gpt2", {"add_cross_attention": True}, "add_cross_attention"),
        ("lfm3_vl", {"quantization_config": {}}, "quantization_config"),
        ("lfm3_vl", {"text_config": {"model_type": "lfm3_moe"}}, "lfm3_moe"),
        ("lfm3_vl", {"text_config": None}, "text_config"),
        ("qwen3_5", {"text_config": {"model_type": "qwen3_5_moe_text"}}, "qwen3_5_moe_text"),
        ("qwen3_5_text", {"layer_types": ["conv"] * 4}, "conv"),
        ("qwen3_5_text", {"linear_num_value_heads": 3}, "linear_num_value_heads"),
        ("qwen3_5_text", {"attn_output_gate": False}, "attn_output_gate"),
        ("gptj", {"rotary_dim": 18}, "rotary_dim"),
        ("opt", {"do_layer_norm_before": False}, "do_layer_norm_before"),
        ("opt", {"word_embed_proj_dim": 32}, "word_embed_proj_dim"),
        ("opt", {"_remove_final_layer_norm": True}, "_remove_final_layer_norm"),
        ("opt", {"layer_norm_elementwise_affine": False}, "layer_norm_elementwise_affine"),
        ("falcon", {"alibi": True}, "alibi"),
        ("phi3", {"partial_rotary_factor": 1.0}, "short_factor"),
        ("stablelm", {"qk_layernorm": True}, "qk_layernorm"),
        ("gpt2", {"bos_token_id": 512}, "bos_token_id"),
    ],
)
def test_a_config_that_is_not_implemented_is_refused_by_name(architecture, changes, named):
    assert named in refusal(edited(tiny_chat(architecture), "config.json", **changes))


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("general.architecture", "mamba"),
        ("llama.rope.scaling.type", "dynamic"),
        ("llama.expert_count", 8),
        ("llama.rope.dimension_count", 8),
        ("llama.attention.causal", False),
        ("llama.attn_logit_softcapping", 50.0),
        ("llama.pooling_type", 1),
        ("llama.attention.scale", 0.5),
        ("llama.rope.dimension_count_swa", 8),
        ("llama.rope.freq_scale", 0.5),
        ("llama.a_key_of_next_year", True),
        ("prism.hadamard.version", 1),
    ],
)
def test_a_gguf_that_is_not_implemented_is_refused_by_name(tmp_path, key, value):
    message = refusal(with_keys(tmp_path, "llama", {key: value}))
    assert key in message and (not isinstance(value, str) or value in message)


@pytest.mark.parametrize("name", ["rope_factors_long.weight", "dense_2.weight", "output.bias"])
def test_a_ggufs_tensor_that_would_go_unused_is_refused_by_name(tmp_path, name):
    def with_tensor(name):
        def edit(writer):
            writer.add_tensor(name, np.ones(8, np.float32))

        return write_gguf(tiny_chat(), tmp_path / "m.gguf", edit=edit)

    assert name in refusal(with_tensor(name))
    assert report(with_tensor(f"v.{name}"), SHORT) == report(tiny_chat_gguf(), SHORT)


@pytest.mark.parametrize("size", ["1b", "4b"])
def test_ollamas_gemma_3_answers_as_its_folder_does(tmp_path, size):
    """The 1B file spells the bases otherwise, and the larger ones leave out the scaling too."""
    changes = {"rope_scaling": None, "rope_theta": 5e5}
    if size == "4b":
        changes = {"max_position_embeddings": 131072, "rope_local_base_freq": 1e4}
    folder = write_chat("gemma3_text", **changes)

    def as_ollama_writes(writer):
        keys = writer.kv_data[0]
        rope = {key: keys.pop(key) for key in list(keys) if ".rope." in key or "epsilon" in key}
        if size == "1b":
            keys["gemma3.rope.global.freq_base"] = rope["gemma3.rope.freq_base"]
            keys["gemma3.rope.local.freq_base"] = rope["gemma3.rope.freq_base_swa"]

    path = write_gguf(folder, tmp_path / "m.gguf", edit=as_ollama_writes)
    assert drift(answers(path), answers(folder)) < 1e-4


def test_a_decoder_that_was_trained_to_embed_is_no_chat_model():
    folder = write_chat("qwen3")
    modules = [{"type": f"sentence_transformers.models.{n}"} for n in ["Transformer", "Pooling"]]
    (folder / "modules.json").write_text(json.dumps(modules))
    assert "embedding model" in refusal(folder)


def test_an_adapter_beside_the_weights_is_not_ignored():
    folder = write_chat("llama")
    (folder / "adapter_config.json").write_text('{"peft_type": "LORA"}')
    assert "adapter_config.json" in refusal(folder)


def loads_or_says_why(model):
    done = run_family(model, [SHORT], {})
    assert done.returncode == 0 or (done.returncode == 1 and "Sanitizer" not in done.stderr)
    assert done.stdout if done.returncode == 0 else done.stderr.strip()
    return done.returncode == 0


def test_no_value_in_a_config_crashes():
    draw, loaded = random.Random(1), []
    for architecture in ARCHITECTURES:
        folder = edited(tiny_chat(architecture), "config.json")
        sound = (folder / "config.json").read_text()
        for _ in range(5):
            config = json.loads(sound)
            text = config.get("text_config", config)
            text[draw.choice(list(text))] = draw.choice(
                [0, 1, 2, 3, -1, 256, 2**40, 0.5, "", [], {}]
            )
            (folder / "config.json").write_text(json.dumps(config))
            loaded.append(loads_or_says_why(folder))
    assert any(loaded) and not all(loaded)


def test_no_number_in_a_ggufs_metadata_crashes(tmp_path):
    sound, path = tiny_chat_gguf("lfm3").read_bytes(), tmp_path / "m.gguf"
    keys = [b"block_count", b"embedding_length", b"head_count", b"key_length", b"l_cache"]
    keys += [b"sliding_window", b"context_length", b"bos_token_id"]
    loaded = []
    for key in keys:
        at = sound.index(key) + len(key) + 4
        for value in [0, 1, 2, 2**32 - 1]:
            path.write_bytes(sound[:at] + struct.pack("<I", value) + sound[at + 4 :])
            loaded.append(loads_or_says_why(path))
    assert any(loaded) and not all(loaded)


@pytest.mark.parametrize("share", [0.001, 0.5, 0.999])
def test_a_truncated_file_is_named(tmp_path, share):
    folder, path = write_chat("llama"), write_gguf(tiny_chat(), tmp_path / "m.gguf")
    for model, file in [(folder, folder / "model.safetensors"), (path, path)]:
        file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
        done = run("ask", "-m", model, "help", "--noul", "Urgent?", check=False)
        assert done.returncode == 1 and file.name in done.stderr and not done.stdout


@pytest.mark.parametrize("precision", ["f32", "int16", "int8"])
def test_weights_that_are_not_numbers_give_no_answer(tmp_path, precision):
    folder = write_chat("llama")
    tensors = load_file(folder / "model.safetensors")
    tensors["model.layers.1.mlp.up_proj.weight"][3, 5] = np.nan
    save_file(tensors, folder / "model.safetensors")
    for model in [folder, write_gguf(folder, tmp_path / "m.gguf")]:
        flags = ["--noul", "Urgent?", "--precision", precision]
        done = run("ask", "-m", model, "help", *flags, check=False)
        assert done.returncode == 1 and not done.stdout, done.stdout
