"""A tuned folder of each version opens whole, and gives the same answers.

Nothing in tuned-1/ is ever to be changed, and nor is write_weights(): the calibrations hold the
digest of its bytes. tuned-1.json has requests, and the answers that they first got.
tuned-2.json has the keys that make that folder one of version 2, and its answers then."""

import hashlib
import json
import math
import shutil
import struct
from pathlib import Path

import jsonschema
import pytest
from support.program import ROOT, ask, probabilities

STORED = Path(__file__).with_name("tuned-1")

WIDTH, WIDE, LAYER = 16, 32, "encoder.layer.0."
TABLES = {"word": 24, "position": 32, "token_type": 2}
NORMS = ["embeddings.", LAYER + "attention.output.", LAYER + "output."]
LINEARS = {f"{LAYER}attention.self.{name}": (WIDTH, WIDTH) for name in ("query", "key", "value")}
LINEARS |= {LAYER + "attention.output.dense": (WIDTH, WIDTH), "heads": (7, WIDTH)}
LINEARS |= {LAYER + "intermediate.dense": (WIDE, WIDTH), LAYER + "output.dense": (WIDTH, WIDE)}


def read(path):
    return json.loads(path.read_text())


def write_weights(folder):
    """With no library, so that no new version of one can move a byte."""
    shapes = {f"embeddings.{name}_embeddings.weight": (n, WIDTH) for name, n in TABLES.items()}
    for name, shape in (LINEARS | {at + "LayerNorm": (WIDTH,) for at in NORMS}).items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    header, data = {}, b""
    for name, shape in shapes.items():
        scale = 32 if name == "heads.weight" else 128 if "word" in name else 512
        drawn = hashlib.shake_128(name.encode()).digest(math.prod(shape))
        values = [(byte - 128) / scale + name.endswith("Norm.weight") for byte in drawn]
        offsets = [len(data), len(data) + 4 * len(values)]
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": offsets}
        data += struct.pack(f"<{len(values)}f", *values)
    text = json.dumps(header).encode()
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + data)
    return folder


def answers_to(folder, state, questions, precision):
    reply = ask(folder, {"state": state, "questions": questions}, "--precision", precision)
    return {
        key: {"p": probabilities(answer), "calibration": answer["x_umpire"]["calibration"]}
        for key, answer in reply["answers"].items()
    }


@pytest.mark.parametrize(("precision", "tolerance"), [("f32", 1e-4), ("int8", 0.05)])
def test_it_gives_the_same_answers(tmp_path, precision, tolerance):
    folder = write_weights(shutil.copytree(STORED, tmp_path / "tuned"))
    recorded = read(STORED.with_suffix(".json"))
    for case in recorded["cases"]:
        now = answers_to(folder, case["state"], recorded["questions"], precision)
        for key, then in case[precision].items():
            assert now[key]["calibration"] == then["calibration"]
            assert now[key]["p"] == pytest.approx(then["p"], abs=tolerance)


def write_version_2(folder, keys):
    """The calibrations would notice the new keys."""
    write_weights(shutil.copytree(STORED, folder, ignore=shutil.ignore_patterns("calibration*")))
    (folder / "tuned.json").write_text(json.dumps(read(STORED / "tuned.json") | keys))
    return folder


def test_version_2_gives_the_same_answers(tmp_path):
    recorded = read(STORED.with_name("tuned-2.json"))
    folder = write_version_2(tmp_path / "tuned", recorded["keys"])
    questions = read(STORED.with_suffix(".json"))["questions"]
    for case in recorded["cases"]:
        now = answers_to(folder, case["state"], questions, "f32")
        for key, then in case["f32"].items():
            assert now[key]["p"] == pytest.approx(then, abs=1e-4)


def test_it_suits_the_schema():
    jsonschema.validate(read(STORED / "tuned.json"), read(ROOT / "schemas/tuned.schema.json"))
