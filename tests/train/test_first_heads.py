"""A large first head is scaled down before the encoder is trained."""

import re

import numpy as np
import pytest
from safetensors.numpy import load_file
from support.checkpoints.embed import write_bare_encoder
from support.labelled import make_hard_rows
from support.program import run
from support.sources import scratch
from support.tuning import QUICK, tune, tune_command

OUTPUTS = {"desk": slice(0, 3), "mood": slice(3, 6), "urgent": slice(6, 8)}


def head_lengths(folder):
    squares = (load_file(folder / "tuned/model.safetensors")["heads.weight"] ** 2).sum(1)
    return {question: np.sqrt(squares[rows].mean()) for question, rows in OUTPUTS.items()}


def test_shrinking_does_not_count_against_the_later_steps(tmp_path):
    """At this rate, nothing else changes between the checks."""
    flags, model = [*QUICK, "--learning-rate", 1e-9], write_bare_encoder(scratch("base"))
    log = run(*tune_command(tmp_path, make_hard_rows(400), *flags, model=model)).stderr
    first, *later = map(float, re.findall(r"a loss of ([\d.]+)", log))
    assert later and later == pytest.approx([first] * len(later), rel=0.05)


def test_each_head_is_shrunk_for_training_but_kept_whole_if_that_fails(tmp_path):
    rows, model = make_hard_rows(400), write_bare_encoder(scratch("base"))
    ruinous = [*QUICK, "--learning-rate", 0.1]
    assert tune(tmp_path, rows, *ruinous, model=model)["training"]["kept_step"] == 0
    assert min(head_lengths(tmp_path).values()) > 10
    assert tune(tmp_path, rows, *QUICK, model=model)["training"]["kept_step"] > 0
    assert head_lengths(tmp_path) == pytest.approx(dict.fromkeys(OUTPUTS, 8), abs=0.5)
