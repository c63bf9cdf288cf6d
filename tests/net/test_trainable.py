"""What a trainable encoder promises beside right gradients."""

import json
import re

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from support.checkpoints.classifiers import LAYOUTS, tiny_nli
from support.checkpoints.encoders import Shape
from support.checkpoints.laya import tiny_laya
from support.families import edited
from support.gradients import (
    ARCHITECTURES,
    SHAPE,
    batch_of,
    loss_weights,
    seeded_encoder,
    train,
    worst_error,
    write_job,
)
from support.program import probe, run

ADAMW = {"rate": 0.01, "epsilon": 1e-8, "weight_decay": 0.1, "max_norm": 1}


def same_bits(a, b):
    return all(a[name].tobytes() == b[name].tobytes() for name in a)


@pytest.mark.parametrize("model_type", ARCHITECTURES)
def test_the_parameter_list_covers_the_checkpoint(model_type):
    folder = seeded_encoder(model_type)
    stored = load_file(folder / "model.safetensors")
    ours = train(folder, [batch_of([4])], frozen_layers=1, adamw=ADAMW | {"rate": 0})
    assert sorted(ours.report["listed"]) == sorted(stored)
    assert set(ours.tensors) == {n for n in stored if re.search(r"layers?\.[12]\.|final_norm", n)}
    for name, values in ours.tensors.items():
        np.testing.assert_array_equal(values, stored[name], strict=True)


@pytest.mark.parametrize("model_type", ["bert", "modernbert"])
def test_a_body_under_a_head_keeps_its_prefix(model_type):
    ours = train(tiny_nli(model_type), [batch_of([4])], width=64)
    assert ours.tensors and all(name.startswith(LAYOUTS[model_type][1]) for name in ours.tensors)


def test_a_body_with_its_config_elsewhere():
    folder = tiny_laya(False)
    config = json.loads((folder / "encoder/config.json").read_text())
    ours = train(folder, [batch_of([4])], config["hidden_size"], config=config, prefix="encoder.")
    assert np.abs(ours.tensors["encoder.layers.0.attn.Wqkv.weight"]).max() > 0


@pytest.mark.parametrize("model_type", ARCHITECTURES)
@pytest.mark.parametrize("precision", ["f32", "int16"])
def test_training_repeats_for_a_seed_on_any_number_of_threads(model_type, precision):
    def trained(seed, threads):
        batches = [batch_of([70, 9, 33], marked, seed) for marked in (False, True)]
        job = {"precision": precision, "dropout": 0.1, "adamw": ADAMW, "threads": threads}
        return train(seeded_encoder(model_type), batches, **job).tensors

    assert same_bits(trained(1, threads=1), trained(1, threads=3))
    assert not same_bits(trained(1, threads=1), trained(2, threads=1))


@pytest.mark.parametrize("model_type", ARCHITECTURES)
def test_freezing_changes_no_gradient_above_it(model_type):
    folder, batches = seeded_encoder(model_type), [batch_of([40, 9, 3], marked=True)]
    whole, top = (train(folder, batches, frozen_layers=n).tensors for n in (0, 2))
    assert same_bits(top, whole)


@pytest.mark.parametrize("model_type", ARCHITECTURES)
def test_with_dropout_the_gradient_is_the_slope_of_the_loss(model_type):
    folder, batches = seeded_encoder(model_type), [batch_of([20, 9, 3], marked=True, seed=5)]
    gradients = train(folder, batches, dropout=0.3).tensors
    norm = np.sqrt(sum((g**2).sum() for g in gradients.values()))
    stored, moved = load_file(folder / "model.safetensors"), edited(folder, "config.json")

    def loss_at(distance):
        changed = {n: stored[n] + np.float32(distance / norm) * g for n, g in gradients.items()}
        save_file(stored | changed, moved / "model.safetensors")
        (states,) = train(moved, batches, dropout=0.3).states
        return (states * loss_weights(*states.shape)).sum()

    assert (loss_at(0.002) - loss_at(-0.002)) / 0.004 == pytest.approx(norm, rel=1e-3)


@pytest.mark.parametrize("model_type", ARCHITECTURES)
def test_a_full_batch_with_every_row_marked_fits_its_room(model_type):
    """It is also longer than a product takes at once."""
    folder, batch = seeded_encoder(model_type), batch_of([300, 300, 200])
    marked = train(folder, [batch | {"marks": list(range(800))}])
    assert worst_error(marked.tensors, train(folder, [batch]).tensors) < 1e-6
    assert train(folder, [batch_of([1]) | {"marks": [0]}], frozen_layers=1).tensors


@pytest.mark.parametrize("precision", ["f32", "int16"])
def test_a_batch_with_no_marks_adds_nothing(precision):
    ours = train(seeded_encoder("bert"), [batch_of([9]) | {"marks": []}], precision=precision)
    assert not any(gradient.any() for gradient in ours.tensors.values())


@pytest.mark.full
@pytest.mark.parametrize("model_type", ["bert", "deberta-v2", "modernbert"])
def test_memory_is_known_beforehand(model_type):
    def measured(shape, lengths):
        batches = [batch_of(lengths)]
        report = train(seeded_encoder(model_type, shape), batches, shape.width, adamw=ADAMW).report
        return np.array([report["peak_bytes"], report["planned_bytes"]])

    peak, planned = measured(Shape(384, 4, 6, 1536), [200] * 5) - measured(SHAPE, [4])
    assert 0.8 * planned < peak < 1.05 * planned


@pytest.mark.parametrize(
    ("batch", "job", "message"),
    [
        (batch_of([9]), {"tokens": 8}, "a batch has 9 tokens, but there is room for 8"),
        (batch_of([513]), {}, "a sequence has 513 tokens, but the model reads 512"),
        ({"sequences": [[5, 200]]}, {}, "the token 200 has no embedding"),
        (batch_of([9]), {"frozen_layers": 3}, "has 3 layers, so freezing 3 leaves none"),
        (batch_of([9]), {"precision": "int8"}, "needs the precision f32 or int16"),
        (batch_of([9]), {"dropout": 1}, "dropout must be"),
        (batch_of([9]), {"tokens": 0}, "a batch must hold from 1 to"),
        (batch_of([9]), {"config": {"model_type": "t5"}}, "must be bert, roberta"),
        (batch_of([9]), {"prefix": "x."}, "x.embeddings.word_embeddings.weight is missing"),
    ],
)
def test_what_cannot_be_trained_is_named(tmp_path, batch, job, message):
    args = seeded_encoder("bert"), write_job([batch], **job), tmp_path / "out"
    done = run("train", *args, program=probe("gradients"), check=False)
    assert done.returncode == 1 and message in done.stderr


def test_opening_survives_each_failed_allocation():
    job = write_job([batch_of([9])], frozen_layers=1, precision="int16")
    assert run("starve", seeded_encoder("deberta-v2"), job, program=probe("gradients")).stderr == ""
