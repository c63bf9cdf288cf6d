"""Runs tests/probes/gradients.c on seeded encoders."""

import functools
import json
from typing import NamedTuple

import numpy as np

from support.checkpoints.encoders import Shape, Weights, body, write_json
from support.program import probe, run
from support.sources import scratch

ARCHITECTURES = ["bert", "roberta", "mpnet", "deberta-v2", "modernbert"]

# No size is a whole number of panels, and a head is not one of vectors.
SHAPE = Shape(width=60, layers=3, heads=3, wide=104, vocabulary=200)


@functools.cache
def seeded_encoder(model_type, shape=SHAPE, **switches):
    folder, w = scratch("encoder"), Weights()
    write_json(folder / "config.json", body(w, shape, model_type) | switches)
    w.save(folder)
    return folder


def batch_of(lengths, marked=False, seed=0):
    """Random pairs of texts. The marks leave out the last sequence, and name one row twice."""
    random = np.random.default_rng(lengths)
    batch = {
        "sequences": [random.integers(5, SHAPE.vocabulary, n).tolist() for n in lengths],
        "segments": [int(i > n // 2) for n in lengths for i in range(n)],
        "seed": seed,
    }
    starts = np.cumsum([0, *lengths[:-2]]).tolist()
    return batch | {"marks": sorted([*starts, lengths[0] - 1, lengths[0] - 1])} if marked else batch


def rows_of(batch):
    return len(batch["marks"]) if "marks" in batch else sum(map(len, batch["sequences"]))


def loss_weights(rows, width):
    row, col = np.ogrid[:rows, :width]
    return (row * 31 + col * 17 + row * col) % 101 / 50 - 1


class Trained(NamedTuple):
    states: list  # for each batch
    tensors: dict  # gradients or, after AdamW, values
    report: dict


def write_job(batches, **job):
    tokens = max(sum(map(len, batch["sequences"])) for batch in batches)
    path = scratch("job") / "job.json"
    write_json(path, {"tokens": tokens, "threads": 2, "precision": "f32", "batches": batches} | job)
    return path


def train(folder, batches, width=SHAPE.width, **job):
    path = write_job(batches, **job)
    out = path.with_name("out")
    report = json.loads(run("train", folder, path, out, program=probe("gradients")).stdout)
    shapes = [(rows_of(batch), width) for batch in batches] + list(report["trained"].values())
    parts = np.split(np.fromfile(out, np.float32), np.cumsum([np.prod(s) for s in shapes])[:-1])
    arrays = [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
    out.unlink()
    tensors = dict(zip(report["trained"], arrays[len(batches) :], strict=True))
    return Trained(arrays[: len(batches)], tensors, report)


def worst_error(ours, theirs):
    """The largest difference, as a share of its tensor's largest value. A key's bias has no true
    gradient, so a tensor counts as at least a tenth of the usual one."""
    assert ours.keys() == theirs.keys()
    peaks = {name: np.abs(values).max() for name, values in theirs.items()}
    least = np.median(list(peaks.values())) / 10
    return np.max([np.abs(ours[n] - theirs[n]).max() / max(peaks[n], least) for n in theirs])
