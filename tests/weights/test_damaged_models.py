"""Whole models with damage, through `umpire ask`. It names the cause or, where the damage left a
sound file, answers."""

import json
import random
import shutil
import struct

import gguf
import pytest
from support.checkpoints.chat import tiny_chat
from support.checkpoints.chat_gguf import tiny_chat_gguf
from support.host import REQUEST
from support.program import run

EDGES = [0, 1, 3, 1 << 16, (1 << 31) - 1, (1 << 32) - 1]


def ask(model):
    request = json.dumps(REQUEST)
    return run("ask", "-m", model, "--request", "-", "--no-cache", stdin=request, check=False)


@pytest.fixture(params=["safetensors", "gguf"])
def copy(request, tmp_path):
    """A model, its weights' file, and where the values begin in that."""
    if request.param == "gguf":
        path = shutil.copyfile(tiny_chat_gguf(), tmp_path / "m.gguf")
        return path, path, gguf.GGUFReader(path).data_offset
    path = shutil.copytree(tiny_chat(), tmp_path / "m") / "model.safetensors"
    return path.parent, path, 8 + struct.unpack_from("<Q", path.read_bytes())[0]


def test_a_truncated_file_is_named(copy):
    model, path, start = copy
    whole = path.read_bytes()
    for length in (0, 6, start // 2, start, len(whole) - 64):
        path.write_bytes(whole[:length])
        done = ask(model)
        assert done.returncode == 1 and str(path) in done.stderr and "truncated" in done.stderr


@pytest.mark.parametrize("filling", [b"\xff", b"\x7f"])
def test_values_that_are_not_numbers_or_overflow_give_no_answer(copy, filling):
    model, path, start = copy
    whole = path.read_bytes()
    path.write_bytes(whole[:start] + filling * (len(whole) - start))
    done = ask(model)
    assert (done.returncode, done.stdout) == (1, "") and "are its weights sound" in done.stderr


def test_no_size_in_a_gguf_s_metadata_crashes(tmp_path):
    path = shutil.copyfile(tiny_chat_gguf(), tmp_path / "m.gguf")
    fields = gguf.GGUFReader(path, "r+").fields.values()
    sizes = [f for f in fields if f.types == [gguf.GGUFValueType.UINT32] and "." in f.name]
    seeded, refused = random.Random(0), 0
    for field in sizes:
        value = field.parts[-1]
        sound = value[0]
        for value[0] in seeded.sample(EDGES, 3):
            done = ask(path)
            assert done.returncode in (0, 1) and bool(done.stdout) != bool(done.returncode)
            refused += done.returncode
        value[0] = sound
    assert refused > len(sizes)
