"""Runs `umpire tune` on tiny models, and asks what it wrote."""

import functools
import json

from support.checkpoints.embed import write_embed
from support.labelled import QUESTIONS, json_lines, make_rows
from support.program import ask, run
from support.sources import scratch

QUICK = ("--epochs", 1)
THOROUGH = ("--epochs", 4, "--learning-rate", 0.002)


@functools.cache
def tiny_base():
    """It pools one token, which tells a fitted head too little. So its body has to learn."""
    return write_embed(scratch("base"), pooling="cls")


def tune_command(folder, rows, *flags, model=None, questions=QUESTIONS):
    """Writes the inputs into `folder`. The model goes to folder/tuned."""
    (folder / "questions.json").write_text(json.dumps(questions))
    if isinstance(rows, list):
        (folder / "rows.jsonl").write_text(json_lines(rows))
        rows = folder / "rows.jsonl"
    inputs = ["-m", model or tiny_base(), "-q", folder / "questions.json", rows]
    return ["tune", *inputs, "-o", folder / "tuned", "--threads", 1, *flags]


def tune(folder, rows, *flags, **options):
    """The figures that --json gives."""
    return json.loads(run(*tune_command(folder, rows, "--json", *flags, **options)).stdout)


def refusal(folder, rows, *flags, **options):
    done = run(*tune_command(folder, rows, *flags, **options), check=False)
    assert done.returncode != 0
    return done.stderr


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def answers(model, state, questions=QUESTIONS, *flags):
    return ask(model, {"state": state, "questions": questions}, *flags)["answers"]


@functools.cache
def tuned_once():
    """A folder that tests share and must not change, with its figures and its log."""
    folder = scratch("tuning")
    done = run(*tune_command(folder, make_rows(400), "--json", *THOROUGH))
    return folder / "tuned", json.loads(done.stdout), done.stderr
