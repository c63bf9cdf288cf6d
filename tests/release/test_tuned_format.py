"""A tuned folder of version 1 opens whole, with its calibrations, and gives the same answers.

Nothing in tuned-1/ is ever to be changed, and nor is write_weights(): the calibrations hold the
digest of its bytes. tuned-1.json has requests, and the answers that they first got."""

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
    recorded = json.loads(STORED.with_suffix(".json").read_text())
    for case in recorded["cases"]:
        now = answers_to(folder, case["state"], recorded["questions"], precision)
        for key, then in case[precision].items():
            assert now[key]["calibration"] == then["calibration"]
            assert now[key]["p"] == pytest.approx(then["p"], abs=tolerance)


def test_it_suits_the_schema():
    schema = json.loads((ROOT / "schemas/tuned.schema.json").read_text())
    jsonschema.validate(json.loads((STORED / "tuned.json").read_text()), schema)
