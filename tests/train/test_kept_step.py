"""A run keeps its last step, unless that is clearly worse on the stopping rows."""

import json
import random
import re

import pytest
from support.checkpoints.embed import tiny_embed
from support.labelled import make_rows, only
from support.program import run
from support.tuning import tune_command


def train_on_noisy_labels(folder, seed, epochs, rate):
    """The training's figures, and the loss at each check."""
    draw, rows = random.Random(seed), make_rows(200, seed)
    for row in rows:
        row["labels"] = {"urgent": row["labels"]["urgent"] ^ (draw.random() < 0.1)}
    flags = ["--epochs", epochs, "--learning-rate", rate, "--no-compare", "--json"]
    done = run(*tune_command(folder, rows, *flags, model=tiny_embed(), questions=only("urgent")))
    losses = [float(loss) for loss in re.findall(r"a loss of ([\d.]+)", done.stderr)]
    return json.loads(done.stdout)["training"], losses


def test_the_last_step_is_kept_if_another_is_only_a_little_better(tmp_path):
    training, losses = train_on_noisy_labels(tmp_path, 0, 2, 0.0003)
    assert min(losses) < losses[-1]
    assert training["kept_step"] == training["planned_steps"]


@pytest.mark.parametrize("seed", [0, 1])
def test_a_ruined_encoder_is_not_kept_though_few_rows_show_it(tmp_path, seed):
    training, losses = train_on_noisy_labels(tmp_path, seed, 3, 0.1)
    assert training["kept_step"] == 0 and training["kept_loss"] == pytest.approx(losses[0])
