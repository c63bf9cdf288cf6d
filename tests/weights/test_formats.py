"""safetensors and GGUF, against the packages that define them, and with damage."""

import hashlib
import json
import os
import struct
import subprocess

import gguf
import numpy as np
import pytest
from safetensors.numpy import save_file
from support.program import probe

Type = gguf.GGMLQuantizationType
RANDOM = np.random.default_rng(0)


def call(*args):
    return subprocess.run([probe("checkpoint"), *args], capture_output=True, text=True, timeout=120)


def read(path, *names, mode="read"):
    done = call(mode, path, *names)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def refusal(path):
    done = call("read", path)
    assert done.returncode == 1, done.stderr
    return done.stderr


def values(tensor):
    return np.frombuffer(bytes.fromhex(tensor["values"]), np.float32).reshape(tensor["shape"])


def write_gguf(path, tensors, describe=lambda writer: None, **options):
    writer = gguf.GGUFWriter(path, "llama", **options)
    describe(writer)
    for name, (data, kind) in tensors.items():
        writer.add_tensor(name, data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def random_blocks(kind, rows, blocks):
    return RANDOM.integers(0, 256, (rows, blocks * gguf.GGML_QUANT_SIZES[kind][1]), np.uint8)


def write_header(folder, header, data=bytes(16)):
    text = json.dumps(header).encode()
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + data)


def write_index(folder, **files):
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))


TYPES = (
    "F32 F16 BF16 Q8_0 Q4_0 Q4_1 Q5_0 Q5_1 Q2_K Q3_K Q4_K Q5_K Q6_K MXFP4 "
    "IQ4_NL IQ4_XS IQ3_S IQ3_XXS IQ2_S IQ2_XS IQ2_XXS IQ1_M IQ1_S"
)


@pytest.mark.parametrize("name", TYPES.split())
def test_random_blocks_decode_exactly_as_the_gguf_package_decodes_them(tmp_path, name):
    data = random_blocks(Type[name], 63, 13)  # enough to meet every point of a codebook
    tensor = read(write_gguf(tmp_path / "m.gguf", {"w": (data, Type[name])}), "w")["w"]
    with np.errstate(all="ignore"):
        expected = gguf.dequantize(data, Type[name])
    assert tensor["type"] == name
    np.testing.assert_array_equal(values(tensor), expected, strict=True)


def test_every_half_precision_value(tmp_path):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    save_file({"w": halves}, tmp_path / "model.safetensors")
    ours = values(read(tmp_path, "w")["w"])
    np.testing.assert_array_equal(ours, halves.astype(np.float32))
    np.testing.assert_array_equal(np.signbit(ours), np.signbit(halves))


def test_safetensors_of_any_shape_and_alignment(tmp_path):
    tensors = {
        "cube": RANDOM.standard_normal((2, 3, 5), np.float32),
        "scalar": np.array(2.5, np.float32),
        "empty": np.zeros((0, 4), np.float32),
        "ids": np.arange(3),
    }
    save_file(tensors, tmp_path / "model.safetensors", {"format": "pt"})
    found = read(tmp_path, *tensors, "absent")
    np.testing.assert_array_equal(values(found["cube"]), tensors["cube"], strict=True)
    assert values(found["scalar"]) == 2.5
    assert found["empty"]["shape"] == [0, 4]
    assert found["ids"] == {"type": "I64", "shape": [3], "values": None}
    assert found["absent"] is None

    header = {
        "byte": {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]},
        "w": {"dtype": "BF16", "shape": [2], "data_offsets": [1, 5]},
    }
    write_header(tmp_path, header, bytes.fromhex("00803f40c0"))
    assert values(read(tmp_path, "w")["w"]).tolist() == [1, -3]


def test_shards(tmp_path):
    for name in "ab":
        save_file({name: np.full(2, ord(name), np.float32)}, tmp_path / f"{name}.safetensors")
    write_index(tmp_path, b="b.safetensors", a="a.safetensors")
    found = read(tmp_path, "a", "b")
    assert (values(found["a"])[0], values(found["b"])[0]) == (97, 98)

    save_file({"a": np.zeros(1, np.float32)}, tmp_path / "b.safetensors")
    assert "two tensors named a" in refusal(tmp_path)
    (tmp_path / "b.safetensors").unlink()
    assert "b.safetensors: No such file" in refusal(tmp_path)


@pytest.mark.parametrize(
    "name", ["../w.safetensors", "sub/../../w.safetensors", "..", "", "w\0", 3]
)
def test_a_shard_cannot_leave_the_folder(tmp_path, name):
    save_file({"w": np.zeros(1, np.float32)}, tmp_path / "w.safetensors")
    (tmp_path / "model/sub").mkdir(parents=True)
    write_index(tmp_path / "model", w=name)
    assert "must be a file in the same folder" in refusal(tmp_path / "model")


@pytest.mark.parametrize(
    "change, message",
    [
        ({"data_offsets": [0, 20]}, "truncated"),
        ({"data_offsets": [16, 0]}, "not a start and an end"),
        ({"data_offsets": [-16, 0]}, "not a start and an end"),
        ({"shape": [5]}, "does not match"),
        ({"shape": [(1 << 62) + 4]}, "does not match"),  # whose bytes wrap around to 16
        ({"shape": [1 << 32, 1 << 32, 4]}, "does not match"),
        ({"shape": [1, 1, 1, 1, 1, 4]}, "up to 5 sizes"),
        ({"shape": [3], "data_offsets": [4, 16]}, "does not start where"),
        ({"shape": [3], "data_offsets": [0, 12]}, "4 bytes follow"),
        ({"dtype": None}, "no dtype"),
    ],
)
def test_a_bad_header_is_named(tmp_path, change, message):
    write_header(tmp_path, {"w": {"dtype": "F32", "shape": [4], "data_offsets": [0, 16], **change}})
    assert message in refusal(tmp_path)


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("model.safetensors", b"", "only 0 bytes"),
        ("model.safetensors", b"<!doctype html><title>Sign in</title>", "not a safetensors file"),
        ("model.safetensors", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("pytorch_model.bin", b"PK", "pickle"),
        ("m.gguf", b"<!doctype html>", "not a GGUF file"),
        ("m.gguf", b"GGUF\1\0\0\0", "version 1"),
        ("m.gguf", b"GGUF\0\0\0\3", "big-endian"),
    ],
)
def test_what_people_have_in_place_of_weights(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    assert message in refusal(tmp_path / name if name.endswith(".gguf") else tmp_path)


def describe(writer):
    writer.add_custom_alignment(16)
    writer.add_int8("i8", -3)
    writer.add_uint16("u16", 65535)
    writer.add_int64("i64", -(1 << 40))
    writer.add_float32("f32", 0.25)
    writer.add_float64("nan", float("nan"))
    writer.add_bool("yes", True)
    writer.add_string("text", "né")
    writer.add_array("nested", [[1, 2], [3]])
    writer.add_array("words", ["a", "", "ü"])
    writer.add_array("numbers", [7, -8])


def test_gguf_metadata(tmp_path):
    path = write_gguf(tmp_path / "m.gguf", {}, describe)
    found = read(path, "words", "numbers", "nested", "text")
    assert found["metadata"] == {
        **{"general.architecture": "llama", "general.alignment": 16, "i8": -3, "u16": 65535},
        **{"i64": -(1 << 40), "f32": 0.25, "nan": None, "yes": True, "text": "né"},
    }
    assert (found["words"], found["numbers"]) == (["a", "", "ü"], [7, -8])
    assert found["nested"] is found["text"] is None


def test_a_type_that_is_not_decoded_is_listed_by_name(tmp_path):
    tensors = {name: (random_blocks(Type[name], 2, 1), Type[name]) for name in ("TQ2_0", "Q8_0")}
    found = read(write_gguf(tmp_path / "m.gguf", tensors), *tensors)
    assert found["TQ2_0"] == {"type": "TQ2_0", "shape": [2, 256], "values": None}
    np.testing.assert_array_equal(values(found["Q8_0"]), gguf.dequantize(*tensors["Q8_0"]))


def test_a_split_gguf_opens_from_any_part(tmp_path):
    tensors = {name: (np.full(4, ord(name), np.float32), None) for name in "abc"}
    write_gguf(tmp_path / "m.gguf", tensors, split_max_tensors=2)
    found = read(tmp_path / "m-00002-of-00002.gguf", *tensors)
    assert [values(found[name])[0] for name in tensors] == [97, 98, 99]
    assert found["metadata"]["general.architecture"] == "llama"


@pytest.fixture(params=["model.safetensors", "m.gguf"])
def small_file(tmp_path, request):
    """Mostly header, and with no padding at its end."""
    path = tmp_path / request.param
    plain = {"a": np.ones((2, 4), np.float16), "b": np.ones(4, np.float32)}
    if path.suffix == ".safetensors":
        save_file(plain, path)
        return path
    blocks = {kind.name: (random_blocks(kind, 1, 1), kind) for kind in (Type.Q5_1, Type.Q4_K)}
    return write_gguf(path, {**blocks, **{k: (v, None) for k, v in plain.items()}}, describe)


def test_every_truncation_is_refused_and_no_corruption_crashes(small_file):
    outcome = read(small_file, mode="damage")
    assert outcome["shortest"] == small_file.stat().st_size
    assert 0.5 < outcome["refused"] < 1  # a changed name or value is still a sound file


def test_running_out_of_memory_leaks_nothing(small_file):
    assert (
        read(small_file if small_file.suffix == ".gguf" else small_file.parent, mode="starve") > 5
    )


def test_the_digest_follows_a_change_that_keeps_the_size_and_the_date(tmp_path):
    path = tmp_path / "model.safetensors"
    save_file({"w": np.zeros(4, np.float32)}, path)
    for last in b"abb":
        with path.open("r+b") as file:
            file.seek(-1, os.SEEK_END)
            file.write(bytes([last]))
        os.utime(path, (1, 1))
        for _ in ("hashed", "remembered"):
            assert read(tmp_path)["digest"] == hashlib.sha256(path.read_bytes()).hexdigest()
