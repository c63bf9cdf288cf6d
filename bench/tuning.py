#!/usr/bin/env python3
"""Measures the figures of docs/tuning.md with the built program, on one thread.

DATA is a folder of labelled sets, each a folder with questions.json and dev.jsonl.

    bench/tuning.py DATA accuracy [SET[=MODEL] ...]   on the rows that `tune` sets aside
    bench/tuning.py DATA folds [SET[=MODEL] ...]      on every row, by five runs
    bench/tuning.py DATA teacher                      minilm taught by starter, beside starter
    bench/tuning.py DATA torch [SET]                  minilm tuned by umpire, and by torch

Times are seconds of CPU, so that other work on the machine moves them little.
"""

import argparse
import hashlib
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import mean, stdev
from typing import Any

from accuracy import FOLDS, ROOT

UMPIRE = Path(os.environ.get("UMPIRE_BUILD", ROOT / "build")) / "umpire"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"

BASES = {
    "banking77-large": "minilm",
    "review-stars": "nli-large",
    "moderation": "nli-base",
    "issues": "minilm",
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
        for figure in ("accuracy", "auroc"):
            each = [fold[question].get(figure) for fold in judged]
            if None not in each:
                spread = f"standard error {stdev(each) / FOLDS**0.5:.3f}"
                print(f"  {question}, {figure}: {mean(each):.3f}, {spread}, of {each}", flush=True)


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


def mark(state: str) -> str:
    """The order in which `tune` sets rows aside."""
    return hashlib.sha256(b"".join(state.encode().lower().split())).hexdigest()


def train_with_torch(folder: Path, plan: Any) -> None:
    """Takes as many steps as umpire did, on the same rows and schedule, from a fitted head."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    torch.set_num_threads(1)
    torch.manual_seed(0)
    ((key, question),) = json.loads((folder / "questions.json").read_text()).items()
    rows = sorted(read_rows(folder), key=lambda row: mark(row["state"]))
    options = list(question["criteria"])
    labels = [row["labels"][key] for row in rows]
    targets = torch.tensor([x if isinstance(x, int) else options.index(x) for x in labels])
    judging, stopping = plan["rows"]["judge"], plan["rows"]["stop"]
    judge, stop = list(range(judging)), list(range(judging, judging + stopping))
    train = list(range(judging + stopping, len(rows)))
    tokenizer, body = AutoTokenizer.from_pretrained(MINILM), AutoModel.from_pretrained(MINILM)
    body.embeddings.requires_grad_(False)
    head = torch.nn.Linear(body.config.hidden_size, len(options))
    loss_of = torch.nn.functional.cross_entropy

    def embed(some: list[int]) -> Any:
        texts = [rows[i]["state"] for i in some]
        batch = tokenizer(texts, padding=True, truncation=True, max_length=256, return_tensors="pt")
        states = body(**batch).last_hidden_state * batch["attention_mask"][..., None]
        return torch.nn.functional.normalize(states.sum(1), dim=1)

    def embed_all(some: list[int]) -> Any:
        body.eval()
        with torch.no_grad():
            return torch.cat([embed(some[at : at + 32]) for at in range(0, len(some), 32)])

    features = embed_all(train)
    solver = torch.optim.LBFGS(head.parameters(), max_iter=100, line_search_fn="strong_wolfe")

    def head_loss() -> Any:
        solver.zero_grad()
        loss = loss_of(head(features), targets[train], reduction="sum")
        loss = loss + 0.05 * head.weight.square().sum()
        loss.backward()
        return loss

    solver.step(head_loss)
    training = plan["training"]
    rate, total = training["learning_rate"], training["planned_steps"]
    per_epoch, rising = total // training["epochs"], -(-total // 10)
    layers = list(body.encoder.parameters())
    head_rate = rate * 3 * body.config.hidden_size**0.5
    groups = [{"params": layers}, {"params": head.parameters(), "lr": head_rate, "weight_decay": 0}]
    optimiser = torch.optim.AdamW(groups, lr=rate, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda at: min((at + 1) / rising, (total - at) / (total - rising + 1))
    )
    limit, scale, draw, start = float("inf"), 1.0, random.Random(0), time.process_time()
    guessing = torch.distributions.Categorical(targets[stop].bincount().float()).entropy().item()
    with tempfile.NamedTemporaryFile() as best:
        for step in range(training["steps"] + 1):
            if step == 0 or step * 8 // total > (step - 1) * 8 // total:
                logits = head(embed_all(stop)).detach()
                sharpened = [logits * 1.25**n for n in range(-6, 17) if 1.25**n <= 2.5 / scale]
                loss = min(loss_of(each, targets[stop]).item() for each in sharpened)
                noise = max((loss / stopping) ** 0.5, 1 / stopping)
                limit = min(limit, loss + min(noise, max(0, guessing - loss) / 4))
                if loss <= limit:
                    torch.save([body.state_dict(), head.state_dict()], best.name)
            if step == 0:
                scale = min(1, 8 * len(options) ** 0.5 / head.weight.norm().item())
                head.weight.data *= scale
                head.bias.data *= scale
            if step == training["steps"]:
                break
            if (place := step % per_epoch) == 0:
                draw.shuffle(train)
            some = train[place * len(train) // per_epoch : (place + 1) * len(train) // per_epoch]
            body.train()
            optimiser.zero_grad()
            loss_of(head(embed(some)), targets[some]).backward()
            torch.nn.utils.clip_grad_norm_([*layers, *head.parameters()], 1)
            optimiser.step()
            schedule.step()
        seconds = time.process_time() - start
        for module, state in zip((body, head), torch.load(best.name, mmap=True), strict=True):
            module.load_state_dict(state)
    right = (head(embed_all(judge)).argmax(1) == targets[judge]).float().mean().item()
    print(json.dumps({"accuracy": right, "seconds": seconds}))


def beside_torch(data: Path, name: str, scratch: Path) -> None:
    """umpire's whole command also calibrates the base and the result, which torch does not."""
    ours = umpire("tune", "minilm", data / name, data / name / "dev.jsonl", "-o", scratch / "tuned")
    plan = json.loads(ours.output)
    (figures,) = plan["questions"].values()
    print(f"{name}, {plan['training']['steps']} steps")
    print(f"  umpire: {figures['tuned']['accuracy']:.3f}; in all {ours.cost()}", end="")
    print(f"; training {plan['training']['cpu_seconds']:.0f} s", flush=True)
    theirs = measure(sys.executable, __file__, data, "torch", name, "--plan", ours.output)
    figures = json.loads(theirs.output)
    print(f"  torch:  {figures['accuracy']:.3f}; in all {theirs.cost()}", end="")
    print(f"; training {figures['seconds']:.0f} s")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("what", choices=["accuracy", "folds", "teacher", "torch"])
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--epochs", help="for accuracy and folds, in place of the default")
    parser.add_argument("--learning-rate", help="likewise")
    parser.add_argument("--no-compare", action="store_true", help="for accuracy")
    parser.add_argument("--plan", type=json.loads, help=argparse.SUPPRESS)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.plan:
            train_with_torch(args.data / args.sets[0], args.plan)
        elif args.what in ("accuracy", "folds"):
            judge = accuracy if args.what == "accuracy" else folds
            flags = ["--epochs", args.epochs] if args.epochs else []
            flags += ["--learning-rate", args.learning_rate] if args.learning_rate else []
            flags += ["--no-compare"] if args.no_compare and judge is accuracy else []
            for name, _, model in (given.partition("=") for given in args.sets or BASES):
                judge(args.data / name, model or BASES[name], flags, Path(folder))
        elif args.what == "teacher":
            teacher(args.data, Path(folder))
        else:
            beside_torch(args.data, args.sets[0] if args.sets else "review-stars", Path(folder))


if __name__ == "__main__":
    main()
