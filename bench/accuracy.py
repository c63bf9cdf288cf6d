#!/usr/bin/env python3
"""Measures the figures of docs/accuracy.md with the built program.

DATA is a folder of labelled sets, each a folder with questions.json and dev.jsonl.

    bench/accuracy.py DATA calibrated      after calibration, on rows that the fit has not seen
    bench/accuracy.py DATA unlabelled      with no calibration
    bench/accuracy.py DATA temperatures    the catalogue's defaults, leaving one set out at a time

A temperature is fitted for each type of question by log loss, and is not used if it is over 5%
worse than none on a set that was left out. Those of nli-base were chosen for the starter's pairs.

bench/thresholds.py fits the catalogue's thresholds to the same sets.
"""

import argparse
import hashlib
import json
import math
import random
import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
FOLDS = 5
SHORT_STATE = 400  # characters of JSON

SETS = [
    *("tickets", "tickets-names", "banking77", "issues", "issues-short", "chinese-routing"),
    *("review-stars", "asks", "moderation", "moderation-all", "merge-risk"),
]
ONLY_QUESTION = {"moderation": "unsafe"}
EMBEDDINGS = ["minilm", "minilm-multilingual", "mpnet", "e5-small"]
MODELS = [*EMBEDDINGS, "nli-base", "flan-t5-base", "flan-t5-small", "smollm2-135m", "gpt2"]

CALIBRATED = [
    ("tickets", "minilm", ["--max-error", "0.05"]),
    ("banking77", "minilm", ["--max-error", "0.10"]),
    ("banking77-large", "minilm", ["--max-error", "0.10"]),
    ("issues", "minilm", ["--max-error", "0.10"]),
    ("merge-risk", "minilm", []),
    ("chinese-routing", "minilm-multilingual", ["--max-error", "0.05"]),
    ("moderation", "starter", ["--max-miss", "0.05"]),
    ("review-stars", "starter", ["--within", "1"]),
]


@dataclass
class Task:
    """One question of one set, with the rows that have a label for it, shuffled."""

    name: str
    id: str
    question: dict[str, Any]
    rows: list[dict[str, Any]]

    def suits(self, model: str) -> bool:
        if self.name == "chinese-routing":
            return model == "minilm-multilingual"
        return self.question["type"] != "noul" or not set(model.split("+")) & set(EMBEDDINGS)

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


Sets = dict[str, list[Task]]


def load_set(data: Path, name: str, limit: int | None) -> list[Task]:
    """NAME-all has all of a folder's questions, NAME-names has options without descriptions, and
    NAME-short has only the short texts."""
    folder = data / re.sub("-(all|names|short)$", "", name)
    questions = json.loads((folder / "questions.json").read_text("utf-8"))
    if name in ONLY_QUESTION:
        questions = {ONLY_QUESTION[name]: questions[ONLY_QUESTION[name]]}
    if name.endswith("-names"):
        for question in questions.values():
            question["criteria"] = dict.fromkeys(question["criteria"])
    with open(folder / "dev.jsonl", encoding="utf-8") as lines:
        rows = list(map(json.loads, lines))
    random.Random(0).shuffle(rows)
    if name.endswith("-short"):
        rows = [row for row in rows if len(json.dumps(row["state"])) <= SHORT_STATE]
    rows = [row for row in rows if row["labels"].keys() & questions.keys()][:limit]
    tasks = [
        Task(name, key, question, [row for row in rows if key in row["labels"]])
        for key, question in questions.items()
    ]
    return [task for task in tasks if task.rows]


@dataclass
class Answer:
    p: list[float]
    label: int
    notes: dict[str, Any]  # its `x_umpire`

    @classmethod
    def of(cls, answer: dict[str, Any], label: object) -> "Answer":
        if answer["type"] == "noul":
            p = {"False": 1 - answer["noul"], "True": answer["noul"]}
        else:
            p = answer["probabilities"]
        return cls(list(p.values()), list(p).index(str(label)), answer["x_umpire"])

    @property
    def confident(self) -> bool:
        return bool(self.notes["verdict"] == "confident")

    @property
    def right(self) -> bool:
        return self.p.index(max(self.p)) == self.label


Answers = list[Answer]


@dataclass
class Umpire:
    program: Path
    flags: list[str]
    folder: Path
    kept: Path | None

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

    def batch(self, model: str, task: Task, rows: Sequence[Any], *flags: str) -> list[Any]:
        lines = self.run("batch", model, task, rows, *flags).split("\n")[:-1] if rows else []
        return [json.loads(line)["answers"][task.id] for line in lines]

    def answers(self, model: str, task: Task, rows: Sequence[Any], *flags: str) -> Answers:
        found = zip(self.batch(model, task, rows, *flags), rows, strict=True)
        return [Answer.of(answer, row["labels"][task.id]) for answer, row in found]

    def unlabelled(self, model: str, tasks: Sequence[Task]) -> Answers:
        """Asks only about the rows that have no answer in the kept folder."""
        answers = []
        for task in tasks:
            key = hashlib.sha256(json.dumps([model, task.question]).encode()).hexdigest()[:16]
            path = (self.kept or self.folder) / f"{task.id}-{key}.json"
            known = json.loads(path.read_text()) if path.exists() else {}
            states = [json.dumps(row["state"]) for row in task.rows]
            new = {s: row for s, row in zip(states, task.rows, strict=True) if s not in known}
            if new:
                known.update(zip(new, self.batch(model, task, list(new.values())), strict=True))
                path.write_text(json.dumps(known))
            for state, row in zip(states, task.rows, strict=True):
                answers.append(Answer.of(known[state], row["labels"][task.id]))
        return answers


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


def calibrated(umpire: Umpire, sets: Sets, models: list[str], nested: bool) -> None:
    """Nested, every row is answered by a whole run of calibrate on the other rows."""
    file = str(umpire.folder / "calibration.json")
    print_figures_header()
    for name, model, flags in CALIBRATED:
        if name not in sets or model not in models:
            continue
        [task] = sets[name]
        if not nested:
            report = umpire.run(
                "calibrate", model, task, task.rows, *flags, "--force", "-o", file, "--json"
            )
            fitted = json.loads(report)["questions"][task.id]
            print_figures(task, model, "before", fitted["before"])
            print_figures(task, model, " ".join(["after", *flags]), fitted["after"])
            continue
        answers = []
        for fold in range(FOLDS):
            others = [row for i, row in enumerate(task.rows) if i % FOLDS != fold]
            umpire.run("calibrate", model, task, others, *flags, "--force", "-o", file)
            answers += umpire.answers(model, task, task.rows[fold::FOLDS], "--calibration", file)
        print_figures(task, model, " ".join(["nested", *flags]), figures(answers))


def unlabelled(umpire: Umpire, sets: Sets, models: list[str]) -> None:
    print_figures_header()
    for model in models:
        for tasks in (tasks for tasks in sets.values() if tasks[0].suits(model)):
            print_figures(tasks[0], model, "", figures(umpire.unlabelled(model, tasks)))


def tempered(answers: Sequence[Answer], temperature: float) -> Answers:
    result = []
    for answer in answers:
        p = [max(x, 2e-7) ** (1 / temperature) for x in answer.p]  # replies have six decimals
        total = sum(p)
        result.append(Answer([x / total for x in p], answer.label, answer.notes))
    return result


def log_loss(answers: Sequence[Answer]) -> float:
    return -sum(math.log(answer.p[answer.label]) for answer in answers) / len(answers)


def best_temperature(sets: Sequence[Sequence[Answer]]) -> float:
    """Each set counts the same."""
    candidates = [2 ** (step / 16) for step in range(-32, 65)]
    return min(candidates, key=lambda t: sum(log_loss(tempered(answers, t)) for answers in sets))


def untempered(umpire: Umpire, sets: Sets, model: str) -> dict[str, dict[str, Answers]]:
    """By type and set. Easy nouls are also made from the tickets."""
    catalogue = json.loads((ROOT / "models/catalogue.json").read_text("utf-8"))["models"]
    asked = [task for tasks in sets.values() for task in tasks if task.suits(model)]
    if "tickets" in sets and model not in EMBEDDINGS:
        asked += sets["tickets"][0].as_nouls()
    found: dict[str, dict[str, Answers]] = {}
    for task in asked:
        kind = task.question["type"]
        current = catalogue[model].get("temperatures", {}).get(kind, 1)
        answers = tempered(umpire.unlabelled(model, [task]), 1 / current)
        found.setdefault(kind, {}).setdefault(task.name, []).extend(answers)
    return found


def temperatures(umpire: Umpire, all_sets: Sets, models: list[str]) -> None:
    """A set is judged at the temperature of the other sets of its type, or of all the others.
    A fit that does badly so judged is not adopted."""
    print_header(
        *("model", "type", "sets", "fitted", "log loss at 1", "left out"),
        *("ECE at 1", "left out", "default"),
    )
    for model in models:
        found = untempered(umpire, all_sets, model)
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


def common_arguments(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--models", nargs="+")
    parser.add_argument("--sets", nargs="+", default=SETS, metavar="NAME[=ROWS]")
    parser.add_argument("--rows", type=int, help="use only this many of each set")
    parser.add_argument(
        "--keep",
        type=Path,
        help="a folder that keeps answers for later runs; empty it when the program changes",
    )
    parser.add_argument("--threads")
    parser.add_argument("--umpire", type=Path, default=ROOT / "build/umpire")
    return parser


@contextmanager
def prepared(args: argparse.Namespace) -> Iterator[tuple[Umpire, Sets]]:
    sets = {
        name: load_set(args.data, name, int(rows) if rows else args.rows)
        for name, _, rows in (given.partition("=") for given in args.sets)
    }
    if args.keep:
        args.keep.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--threads", args.threads] if args.threads else []
        yield Umpire(args.umpire, flags, Path(folder), args.keep), sets


def main() -> None:
    parser = common_arguments(__doc__)
    parser.add_argument("table", choices=["calibrated", "unlabelled", "temperatures"])
    parser.add_argument("--nested", action="store_true", help="cross-validate calibrate itself")
    args = parser.parse_args()

    with prepared(args) as (umpire, sets):
        if args.table == "calibrated":
            calibrated(umpire, sets, args.models or [*MODELS, "starter"], args.nested)
        elif args.table == "unlabelled":
            unlabelled(umpire, sets, args.models or ["starter"])
        else:
            temperatures(umpire, sets, args.models or MODELS)


if __name__ == "__main__":
    main()
