"""An encoder with no head is a base for `tune`, and nothing else."""

import json

import pytest
from support.checkpoints.embed import write_bare_encoder
from support.labelled import make_rows, only
from support.program import run
from support.sources import scratch
from support.tuning import QUICK, tune, tune_command


def test_asking_it_says_to_tune_it(tmp_path):
    done = run("ask", "-m", write_bare_encoder(tmp_path), "hi", "--noul", "Urgent?", check=False)
    assert done.returncode == 1 and "until `umpire tune` trains it" in done.stderr


def test_tuning_it_says_why_nothing_is_compared(tmp_path):
    model = write_bare_encoder(scratch("base"))
    log = run(*tune_command(tmp_path, make_rows(80), *QUICK, model=model)).stderr
    assert "no modules.json" in log and "nothing to compare with" in log


@pytest.mark.parametrize(
    ("settings", "flags", "window"),
    [({}, [], 256), ({}, ["--long-state", "refuse"], 512), ({"max_tokens": 400}, [], 400)],
)
def test_its_window_is_short_unless_more_is_asked_for(tmp_path, settings, flags, window):
    model = {"source": str(write_bare_encoder(scratch("base"))), "settings": settings}
    (tmp_path / "umpire.json").write_text(json.dumps({"version": 1, "models": {"bare": model}}))
    flags = [*QUICK, "--config", tmp_path / "umpire.json", *flags]
    tune(tmp_path, make_rows(80), *flags, model="bare", questions=only("desk"))
    assert json.loads((tmp_path / "tuned/tuned.json").read_text())["max_tokens"] == window
