"""A decoder is judged by its config or its header, before its weights are downloaded."""

import json

import pytest
from support.checkpoints.chat import ARCHITECTURES, tiny_chat
from support.checkpoints.chat_gguf import write_gguf
from support.families import edited
from support.host import CATALOGUE
from support.mock_hub import files_of
from support.program import run


def test_every_architecture_is_pulled(hub):
    for name in ARCHITECTURES:
        hub.publish(f"acme/{name}", files_of(tiny_chat(name)))
    pulled = run("pull", *(f"acme/{name}" for name in ARCHITECTURES)).stdout.split()
    assert len(pulled) == len(ARCHITECTURES)


@pytest.mark.parametrize(
    ("architecture", "changes", "named"),
    [
        ("llama", {"model_type": "bloom", "architectures": ["BloomForCausalLM"]}, "bloom"),
        ("llama", {"rope_scaling": {"rope_type": "dynamic", "factor": 2}}, "dynamic"),
        ("opt", {"do_layer_norm_before": False}, "do_layer_norm_before"),
        ("falcon", {"alibi": True}, "alibi"),
        ("stablelm", {"qk_layernorm": True}, "qk_layernorm"),
        ("qwen3_5", {"quantization_config": {"quant_method": "fp8"}}, "quantization_config"),
    ],
)
def test_a_folder_is_refused_before_its_weights_come(hub, architecture, changes, named):
    hub.publish("acme/m", files_of(edited(tiny_chat(architecture), "config.json", **changes)))
    done = run("pull", "acme/m", check=False)
    assert done.returncode == 1 and named in done.stderr
    assert run("plan", "acme/m", check=False).returncode == 1
    assert hub.sent == []


def test_a_gguf_is_refused_by_a_key_in_its_header(hub, tmp_path):
    def edit(writer):
        writer.add_uint32("qwen35.attention.indexer.top_k", 64)

    content = write_gguf(tiny_chat("qwen3_5_text"), tmp_path / "m.gguf", edit=edit).read_bytes()
    hub.publish("acme/g", {"m-F32.gguf": content.ljust(40 << 20, b"\0")})
    assert "qwen35.attention.indexer.top_k" in run("pull", "acme/g", check=False).stderr
    assert sum(hub.sent) == 16 << 20


def test_qwen3_5_runs_by_its_name_with_its_weights_in_one_shard(hub):
    files, shard = files_of(tiny_chat("qwen3_5")), "model.safetensors-00001-of-00001.safetensors"
    files[shard] = files.pop("model.safetensors")
    index = {"weight_map": {"model.language_model.norm.weight": shard}}
    files["model.safetensors.index.json"] = json.dumps(index).encode()
    hub.publish("Qwen/Qwen3.5-0.8B", files, commit=CATALOGUE["models"]["qwen3.5-0.8b"]["revision"])
    run("pull", "qwen3.5-0.8b")
    reply = json.loads(run("ask", "-m", "qwen3.5-0.8b", "help", "--noul", "Urgent?").stdout)
    assert 0 < reply["answers"]["q1"]["noul"] < 1
