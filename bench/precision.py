#!/usr/bin/env python3
"""Measures how far int16, int8 and auto move a model's answers, for docs/speed.md.

DATA is as for accuracy.py. A row's Δp is the largest change of any option's probability.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import mean

from accuracy import ROOT, SETS, Answer, Umpire, load_set, print_header, print_row


def shifts(exact: list[Answer], rounded: list[Answer]) -> list[float]:
    return [
        max(abs(p - q) for p, q in zip(a.p, b.p, strict=True))
        for a, b in zip(exact, rounded, strict=True)
    ]


def agreement(exact: list[Answer], rounded: list[Answer]) -> str:
    pairs = list(zip(exact, rounded, strict=True))
    same = mean(
        (a.p.index(max(a.p)), a.confident) == (b.p.index(max(b.p)), b.confident) for a, b in pairs
    )
    return f"{same:.1%} the same answer and verdict"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--rows", type=int, help="of each set, at most")
    parser.add_argument(
        "--precisions", nargs="+", default=["f32", "int16", "int8"], help="the first is the basis"
    )
    parser.add_argument("--kernels", help="as for umpire")
    parser.add_argument("--threads", help="likewise")
    args = parser.parse_args()
    flags = [f"--{name}={value}" for name in ("kernels", "threads") if (value := vars(args)[name])]

    print_header(
        *("model", "set", "rows", "precision", "mean Δp", "max Δp", "accuracy", "change", "")
    )
    with tempfile.TemporaryDirectory() as folder:
        umpire = Umpire(ROOT / "build/umpire", flags, Path(folder), None)
        for model in args.models:
            tasks = (task for name in args.sets for task in load_set(args.data, name, args.rows))
            for task in (task for task in tasks if task.suits(model)):
                exact, *others = (
                    umpire.answers(model, task, task.rows, "--precision", precision)
                    for precision in args.precisions
                )
                for precision, rounded in zip(args.precisions[1:], others, strict=True):
                    moved, accuracy = shifts(exact, rounded), mean(a.right for a in rounded)
                    print_row(
                        *(Path(model).name, task.name, len(moved), precision),
                        *(f"{mean(moved):.4f}", f"{max(moved):.4f}", f"{accuracy:.3f}"),
                        f"{accuracy - mean(a.right for a in exact):+.3f}",
                        agreement(exact, rounded),
                    )


if __name__ == "__main__":
    main()
