#!/usr/bin/env python3
"""Measures the figures of docs/tuning.md with the built program, on one thread.

DATA is a folder of labelled sets, each a folder with questions.json and dev.jsonl.

    bench/tuning.py DATA accuracy [SET[=MODEL] ...]   on the rows that `tune` sets aside
    bench/tuning.py DATA folds [SET[=MODEL] ...]      on every row, by five runs
    bench/tuning.py DATA teacher                      minilm taught by starter, beside starter
    bench/tuning.py DATA torch [SET]                  minilm tuned by umpire, and by torch
    bench/tuning.py DATA adapters [SET]               by torch: whole layers, and low-rank adapters

Times are seconds of CPU, so that other work on the machine moves them little.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import mean, stdev
from typing import Any

from accuracy import FOLDS, ROOT

UMPIRE = Path(os.environ.get("UMPIRE_BUILD", ROOT / "build")) / "umpire"

BASES = {
    "banking77-large": "minilm",
    "review-stars": "nli-large",
    "moderation": "nli-base",
    "issues": "nli-base",
}


@dataclass
class Measured:
    output: str
    seconds: float
    peak_bytes: int

    def cost(self) -> str:
        return f"{self.seconds:.0f} s, {self.peak_bytes / 1e6:.0f} MB"


def measure(*command: object) -> Measured:
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        sys.exit(f"{command[1]} failed")
    return Measured(output, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def umpire(command: str, model: object, folder: Path, rows: Path, *flags: object) -> Measured:
    inputs = ["-m", model, "--questions", folder / "questions.json", rows]
    return measure(UMPIRE, command, *inputs, "--threads", 1, "--json", *flags)


def read_rows(folder: Path) -> list[Any]:
    return [json.loads(line) for line in (folder / "dev.jsonl").read_bytes().splitlines()]


def write_rows(path: Path, rows: list[Any]) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def mean_and_error(each: list[float]) -> str:
    return f"{mean(each):.3f}, standard error {stdev(each) / len(each) ** 0.5:.3f}, of {each}"


def accuracy(folder: Path, model: str, flags: list[str], scratch: Path) -> None:
    run = umpire("tune", model, folder, folder / "dev.jsonl", *flags, "-o", scratch / "tuned")
    print(f"{folder.name}, {model}: {run.cost()}")
    for question, figures in json.loads(run.output)["questions"].items():
        for side in ("calibrate", "tuned"):
            print(f"  {question}, {side}: {json.dumps(figures[side])}", flush=True)


def judge_fold(folder: Path, model: str, flags: list[str], scratch: Path, fold: int) -> Any:
    """The fold takes the place of most rows that `tune` would judge on, so about as many train."""
    rows, tuned = read_rows(folder), scratch / f"tuned-{fold}"
    random.Random(0).shuffle(rows)
    unseen = write_rows(scratch / f"unseen-{fold}.jsonl", rows[fold::FOLDS])
    del rows[fold::FOLDS]
    others = write_rows(scratch / f"others-{fold}.jsonl", rows)
    umpire("tune", model, folder, others, "--holdout", 0.05, "--no-compare", *flags, "-o", tuned)
    return json.loads(umpire("eval", tuned, folder, unseen).output)["models"][0]["questions"]


def folds(folder: Path, model: str, flags: list[str], scratch: Path) -> None:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        judged = list(pool.map(partial(judge_fold, folder, model, flags, scratch), range(FOLDS)))
    print(f"{folder.name}, {model}")
    for question in judged[0]:
        for figure in ("accuracy", "macro_f1", "auroc"):
            each = [fold[question].get(figure) for fold in judged]
            if None not in each:
                print(f"  {question}, {figure}: {mean_and_error(each)}", flush=True)


def teacher(data: Path, scratch: Path) -> None:
    """A quarter of the rows judge both models by the set's own labels. `tune` never sees those."""
    folder, tuned = data / "tickets", scratch / "tuned"
    rows = read_rows(folder)
    random.Random(0).shuffle(rows)
    cut = len(rows) // 4
    texts = write_rows(scratch / "texts.jsonl", [{"state": row["state"]} for row in rows[cut:]])
    run = umpire("tune", "minilm", folder, texts, "--teacher", "starter", "-o", tuned)
    print(f"tuning on {len(rows) - cut} texts: {run.cost()}")
    for model in (tuned, "minilm", "starter"):
        run = umpire("eval", model, folder, write_rows(scratch / "test.jsonl", rows[:cut]))
        (figures,) = json.loads(run.output)["models"][0]["questions"].values()
        print(f"  {model}: {figures['accuracy']:.3f} of {cut}, in {run.seconds:.1f} s", flush=True)


def with_torch(folder: Path, plan: str, *flags: object) -> Measured:
    return measure(sys.executable, ROOT / "bench/tuning_torch.py", folder, plan, *flags)


def beside_torch(data: Path, name: str, scratch: Path) -> None:
    """umpire's whole command also calibrates the base and the result, which torch does not."""
    ours = umpire("tune", "minilm", data / name, data / name / "dev.jsonl", "-o", scratch / "tuned")
    plan = json.loads(ours.output)
    (figures,) = plan["questions"].values()
    print(f"{name}, {plan['training']['steps']} steps")
    print(f"  umpire: {figures['tuned']['accuracy']:.3f}; in all {ours.cost()}", end="")
    print(f"; training {plan['training']['cpu_seconds']:.0f} s", flush=True)
    theirs = with_torch(data / name, ours.output)
    figures = json.loads(theirs.output)
    print(f"  torch:  {figures['accuracy']:.3f}; in all {theirs.cost()}", end="")
    print(f"; training {figures['seconds']:.0f} s")


def adapters(folder: Path, scratch: Path) -> None:
    """umpire's own run gives the schedule. Five parts of the rows then judge in turn."""
    flags = ["--no-compare", "-o", scratch / "tuned"]
    plan = umpire("tune", "minilm", folder, folder / "dev.jsonl", *flags).output
    for name, rank in (("whole layers", 0), ("adapters", 8)):
        runs = [with_torch(folder, plan, "--rank", rank, "--fold", fold) for fold in range(FOLDS)]
        each = [json.loads(run.output) for run in runs]
        print(f"{folder.name}, {name}: {max(run.peak_bytes for run in runs) / 1e6:.0f} MB")
        for figure in each[0]:
            print(f"  {figure}: {mean_and_error([fold[figure] for fold in each])}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("what", choices=["accuracy", "folds", "teacher", "torch", "adapters"])
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--epochs", help="for accuracy and folds, in place of the default")
    parser.add_argument("--learning-rate", help="likewise")
    parser.add_argument("--no-compare", action="store_true", help="for accuracy")
    args = parser.parse_args()
    one_set = args.sets[0] if args.sets else "review-stars"
    with tempfile.TemporaryDirectory() as folder:
        if args.what in ("accuracy", "folds"):
            judge = accuracy if args.what == "accuracy" else folds
            flags = ["--epochs", args.epochs] if args.epochs else []
            flags += ["--learning-rate", args.learning_rate] if args.learning_rate else []
            flags += ["--no-compare"] if args.no_compare and judge is accuracy else []
            for name, _, model in (given.partition("=") for given in args.sets or BASES):
                judge(args.data / name, model or BASES[name], flags, Path(folder))
        elif args.what == "teacher":
            teacher(args.data, Path(folder))
        elif args.what == "torch":
            beside_torch(args.data, one_set, Path(folder))
        else:
            adapters(args.data / one_set, Path(folder))


if __name__ == "__main__":
    main()
