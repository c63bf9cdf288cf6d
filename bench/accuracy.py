#!/usr/bin/env python3
"""Measures the figures of docs/accuracy.md with the built program.

DATA is a folder of labelled sets, each a folder with questions.json and dev.jsonl.

    bench/accuracy.py DATA calibrated      after calibration, on rows that the fit has not seen
    bench/accuracy.py DATA unlabelled      with no calibration
    bench/accuracy.py DATA temperatures    the catalogue's defaults, leaving one set out at a time
"""

import argparse
import json
import math
import random
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
FOLDS = 5

SETS = ["tickets", "banking77", "review-stars", "moderation", "merge-risk", "chinese-routing"]
ONLY_QUESTION = {"moderation": "unsafe"}
EMBEDDINGS = ["minilm", "minilm-multilingual", "e5-small"]
MODELS = [*EMBEDDINGS, "flan-t5-base", "flan-t5-small", "smollm2-135m", "gpt2"]

CALIBRATED = [
    ("tickets", "minilm", ["--max-error", "0.05"]),
    ("banking77", "minilm", ["--max-error", "0.10"]),
    ("merge-risk", "minilm", []),
    ("chinese-routing", "minilm-multilingual", ["--max-error", "0.05"]),
    ("moderation", "starter", ["--max-miss", "0.05"]),
    ("review-stars", "starter", []),
    ("tickets", "starter", ["--max-error", "0.05"]),
    ("tickets", "smollm2-135m", ["--max-error", "0.05"]),
]


@dataclass
class Task:
    """One question of one set, with the rows that have a label for it, shuffled."""

    name: str
    id: str
    question: dict[str, Any]
    rows: list[dict[str, Any]]

    @classmethod
    def load(cls, data: Path, name: str, limit: int | None) -> "Task":
        questions = json.loads((data / name / "questions.json").read_text("utf-8"))
        key = ONLY_QUESTION.get(name, next(iter(questions)))
        with open(data / name / "dev.jsonl", encoding="utf-8") as lines:
            rows = [row for row in map(json.loads, lines) if key in row["labels"]]
        random.Random(0).shuffle(rows)
        return cls(name, key, questions[key], rows[:limit])

    def suits(self, model: str) -> bool:
        if self.name == "chinese-routing":
            return model == "minilm-multilingual"
        return self.question["type"] != "noul" or model not in EMBEDDINGS

    def rows_for(self, model: str) -> list[dict[str, Any]]:
        """77 options make a long prompt, so a model that reads them gets a quarter of the rows."""
        slow = self.name == "banking77" and model not in EMBEDDINGS
        return self.rows[: len(self.rows) // 4] if slow else self.rows

    def as_nouls(self) -> Iterator["Task"]:
        """For each option of a choice: its own rows, and a share of the others as large."""
        options = list(self.question["criteria"])
        for i, option in enumerate(options):
            own = [row for row in self.rows if row["labels"][self.id] == option]
            others = [row for row in self.rows[i :: len(options)] if row not in own]
            rows = [{**row, "labels": {self.id: row in own}} for row in own + others]
            words = f"Is this message about: {option.replace('_', ' ')}?"
            if option != "other":
                yield Task(self.name, self.id, {"type": "noul", "instructions": words}, rows)


@dataclass
class Answer:
    p: list[float]
    label: int
    confident: bool

    @property
    def right(self) -> bool:
        return self.p.index(max(self.p)) == self.label


Answers = list[Answer]


@dataclass
class Umpire:
    program: Path
    flags: list[str]
    folder: Path

    def run(self, command: str, model: str, task: Task, rows: Sequence[Any], *flags: str) -> str:
        questions = self.folder / "questions.json"
        questions.write_text(json.dumps({task.id: task.question}))
        return subprocess.run(
            [self.program, command, "-m", model, "-q", questions, "-", *flags, *self.flags],
            input="".join(json.dumps(row) + "\n" for row in rows),
            stdout=subprocess.PIPE,
            encoding="utf-8",
            check=True,
        ).stdout

    def answers(self, model: str, task: Task, rows: Sequence[Any], *flags: str) -> Answers:
        found = []
        for line in self.run("batch", model, task, rows, *flags).split("\n")[:-1]:
            row = json.loads(line)
            answer, label = row["answers"][task.id], row["labels"][task.id]
            if answer["type"] == "noul":
                p = {"False": 1 - answer["noul"], "True": answer["noul"]}
            else:
                p = answer["probabilities"]
            confident = answer["x_umpire"]["verdict"] == "confident"
            found.append(Answer(list(p.values()), list(p).index(str(label)), confident))
        return found


def ece(answers: Sequence[Answer]) -> float:
    gaps = [0.0] * 10
    for answer in answers:
        gaps[min(9, int(max(answer.p) * 10))] += answer.right - max(answer.p)
    return sum(map(abs, gaps)) / len(answers)


def auroc(answers: Sequence[Answer]) -> float:
    false, true = ([a.p[1] for a in answers if a.label == label] for label in (0, 1))
    return sum((t > f) + (t == f) / 2 for t in true for f in false) / (len(true) * len(false))


def figures(answers: Sequence[Answer]) -> dict[str, Any]:
    """As `umpire eval --json` names them."""
    confident = [answer for answer in answers if answer.confident]
    return {
        "rows": len(answers),
        "accuracy": sum(answer.right for answer in answers) / len(answers),
        "auroc": auroc(answers) if len(answers[0].p) == 2 else None,
        "ece": ece(answers),
        "coverage": len(confident) / len(answers),
        "confident_error": sum(not a.right for a in confident) / max(len(confident), 1),
    }


def print_row(*cells: object) -> None:
    shown = (f"{cell:.3f}" if isinstance(cell, float) else str(cell or "") for cell in cells)
    print("|", " | ".join(shown), "|", flush=True)


def print_header(*names: str) -> None:
    print_row(*names)
    print("|" + "---|" * len(names))


def print_figures(task: Task, model: str, how: str, m: dict[str, Any]) -> None:
    area = m["auroc"] if task.question["type"] == "noul" else None
    print_row(
        *(task.name, model, how, m["rows"], m["accuracy"], area),
        *(m["ece"], m["coverage"], m["confident_error"]),
    )


def print_figures_header() -> None:
    print_header("set", "model", "how", "rows", "accuracy", "AUROC", "ECE", "confident", "wrong")


def calibrated(umpire: Umpire, tasks: dict[str, Task], models: list[str], nested: bool) -> None:
    """Nested, every row is answered by a whole run of calibrate on the other rows."""
    file = str(umpire.folder / "calibration.json")
    print_figures_header()
    for name, model, flags in CALIBRATED:
        if name not in tasks or model not in models:
            continue
        task = tasks[name]
        if not nested:
            report = umpire.run("calibrate", model, task, task.rows, *flags, "--force", "-o", file, "--json")
            lesson = json.loads(report)["questions"][task.id]
            print_figures(task, model, "before", lesson["before"])
            print_figures(task, model, " ".join(["after", *flags]), lesson["after"])
            continue
        answers = []
        for fold in range(FOLDS):
            others = [row for i, row in enumerate(task.rows) if i % FOLDS != fold]
            umpire.run("calibrate", model, task, others, *flags, "--force", "-o", file)
            answers += umpire.answers(model, task, task.rows[fold::FOLDS], "--calibration", file)
        print_figures(task, model, " ".join(["nested", *flags]), figures(answers))


def unlabelled(umpire: Umpire, tasks: dict[str, Task], models: list[str]) -> None:
    print_figures_header()
    for model in models:
        for task in (task for task in tasks.values() if task.suits(model)):
            report = json.loads(umpire.run("eval", model, task, task.rows_for(model), "--json"))
            found = report["models"][0]["questions"][task.id]
            print_figures(task, model, json.dumps(found["pair"]) if "pair" in found else "", found)


def tempered(answers: Sequence[Answer], temperature: float) -> Answers:
    result = []
    for answer in answers:
        p = [max(x, 2e-7) ** (1 / temperature) for x in answer.p]  # replies have six decimals
        total = sum(p)
        result.append(Answer([x / total for x in p], answer.label, answer.confident))
    return result


def log_loss(answers: Sequence[Answer]) -> float:
    return -sum(math.log(answer.p[answer.label]) for answer in answers) / len(answers)


def best_temperature(sets: Sequence[Sequence[Answer]]) -> float:
    """Each set counts the same."""
    candidates = [2 ** (step / 16) for step in range(-32, 65)]
    return min(candidates, key=lambda t: sum(log_loss(tempered(answers, t)) for answers in sets))


def untempered(umpire: Umpire, tasks: dict[str, Task], model: str) -> dict[str, dict[str, Answers]]:
    """By type and set. Both sets of nouls are hard, so easy ones are made from the tickets."""
    catalogue = json.loads((ROOT / "models/catalogue.json").read_text("utf-8"))["models"]
    asked = [task for task in tasks.values() if task.suits(model)]
    if "tickets" in tasks and model not in EMBEDDINGS:
        asked += tasks["tickets"].as_nouls()
    found: dict[str, dict[str, Answers]] = {}
    for task in asked:
        kind = task.question["type"]
        current = catalogue[model].get("temperatures", {}).get(kind, 1)
        answers = tempered(umpire.answers(model, task, task.rows_for(model)), 1 / current)
        found.setdefault(kind, {}).setdefault(task.name, []).extend(answers)
    return found


def temperatures(umpire: Umpire, tasks: dict[str, Task], models: list[str]) -> None:
    """A set is judged at the temperature of the other sets of its type, or of all the others.
    A fit that does badly so judged is not adopted."""
    print_header(
        *("model", "type", "sets", "fitted", "log loss at 1", "left out"),
        *("ECE at 1", "left out", "default"),
    )
    for model in models:
        found = untempered(umpire, tasks, model)
        everything = [answers for sets in found.values() for answers in sets.values()]
        for kind, named in found.items():
            sets = list(named.values())
            peers = sets if len(sets) > 1 else everything
            unseen = [
                tempered(answers, best_temperature([p for p in peers if p is not answers]))
                for answers in sets
            ]
            fitted = best_temperature(sets)
            losses = [mean(map(log_loss, answers)) for answers in (sets, unseen)]
            errors = [mean(map(ece, answers)) for answers in (sets, unseen)]
            default = fitted if losses[1] <= 1.05 * losses[0] else 1
            print_row(model, kind, len(sets), f"{fitted:.2f}", *losses, *errors, f"{default:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("table", choices=["calibrated", "unlabelled", "temperatures"])
    parser.add_argument("--models", nargs="+")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--rows", type=int, help="use only this many of each set")
    parser.add_argument("--nested", action="store_true", help="cross-validate calibrate itself")
    parser.add_argument("--threads")
    parser.add_argument("--umpire", type=Path, default=ROOT / "build/umpire")
    args = parser.parse_args()

    tasks = {name: Task.load(args.data, name, args.rows) for name in args.sets}
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--threads", args.threads] if args.threads else []
        umpire = Umpire(args.umpire, flags, Path(folder))
        if args.table == "calibrated":
            calibrated(umpire, tasks, args.models or [*MODELS, "starter"], args.nested)
        elif args.table == "unlabelled":
            unlabelled(umpire, tasks, args.models or [*MODELS, "starter"])
        else:
            temperatures(umpire, tasks, args.models or MODELS)


if __name__ == "__main__":
    main()
