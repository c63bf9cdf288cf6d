"""Scores the merge of HEAD into BASE, and prints a summary in Markdown.

Exits with 0 for low risk, 3 for high risk, and 4 if a person must look, as after any failure.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from change import MAX_CHARACTERS, Change, GitError, git, read_change, resolve, text
from code_rules import redirecting_lines, removed_words

LOW_RISK, HIGH_RISK, NEEDS_REVIEW = 0, 3, 4  # as `umpire ask --fail-if` exits
HEADLINES = {LOW_RISK: "low", HIGH_RISK: "high", NEEDS_REVIEW: "needs review"}
POLICY = ".umpire/merge-risk"
LISTED, QUOTED_CHARACTERS = 10, 300


class PolicyError(Exception):
    pass


@dataclass
class Outcome:
    risk: float | None = None
    is_high: bool = False
    doubts: list[str] = field(default_factory=list)
    """In Markdown. Each one needs review, whatever the risk."""

    @property
    def exit_code(self) -> int:
        return HIGH_RISK if self.is_high else NEEDS_REVIEW if self.doubts else LOW_RISK


def quote(untrusted: str) -> str:
    """A code span on one line, fenced by more backticks than the text has in a row."""
    if len(untrusted) > QUOTED_CHARACTERS:
        untrusted = untrusted[:QUOTED_CHARACTERS] + "…"
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in untrusted)
    fence = "`" * (1 + max(map(len, re.findall("`+", shown)), default=0))
    return f"{fence} {shown} {fence}" if "`" in shown or not shown else f"`{shown}`"


def quote_list(items: list[str]) -> str:
    more = f" and {len(items) - LISTED} more" if len(items) > LISTED else ""
    return ", ".join(map(quote, items[:LISTED])) + more


def copy_policy(base: str, folder: Path) -> None:
    """From the base branch, so that a change is not judged by rules that it brings along."""
    for name in git("ls-tree", "--full-tree", "-z", "--name-only", base, POLICY + "/").split(b"\0"):
        if name:
            path = os.fsdecode(name)
            (folder / Path(path).name).write_bytes(git("cat-file", "blob", f"{base}:{path}"))
    for needed in ("always-review.txt", "questions.json", "umpire.json"):
        if not (folder / needed).exists():
            raise PolicyError(f"the base branch has no {POLICY}/{needed}")


def read_patterns(policy: Path) -> list[str]:
    content = (policy / "always-review.txt").read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in content or "\ufffd" in content:
        raise PolicyError(f"{POLICY}/always-review.txt is not UTF-8")
    patterns = [line.strip() for line in content.splitlines()]
    if never := [p for p in patterns if p.startswith("./") or re.match(r"[^#]*\\\w", p)]:
        raise PolicyError(f"{POLICY}/always-review.txt: write {never[0]} without ./ or \\")
    return patterns


def matching(paths: list[str], patterns: list[str]) -> list[str]:
    """By git's own rules for .gitignore, in an empty repository so that no real one has a say."""
    with tempfile.TemporaryDirectory() as empty:
        there = ["-C", empty, "--git-dir=.git", "--work-tree=."]
        git(*there, "init", "--template=")
        Path(empty, ".git/patterns").write_text("\n".join(patterns), encoding="utf-8")
        # With "./" before it, a name such as ":(top)x" is no pathspec.
        found = git(
            *there,
            *["-c", "core.excludesFile=.git/patterns", "check-ignore"],
            *["--no-index", "-z", "--stdin"],  # a tracked file never counts as ignored
            stdin="".join(f"./{path}\0" for path in paths).encode(),
            good_codes=(0, 1),
        )
    return [path.removeprefix("./") for path in text(found).split("\0")[:-1]]


def apply_rules(outcome: Outcome, change: Change, policy: Path) -> None:
    if listed := matching(change.paths, [*read_patterns(policy), f"/{POLICY}"]):
        outcome.doubts.append(f"On the always-review list: {quote_list(listed)}")
    if change.opaque_paths:
        outcome.doubts.append(
            f"Binary, a link or a new mode, so not read: {quote_list(change.opaque_paths)}"
        )
    if change.is_cut:
        outcome.doubts.append(f"Only {MAX_CHARACTERS:,} characters of its lines were read.")
    if not change.paths:
        outcome.doubts.append("Nothing changed. Are BASE and HEAD the right way round?")
    if words := removed_words(change):
        outcome.doubts.append(f"It removes code: {quote_list(words)}")
    if lines := redirecting_lines(change):
        outcome.doubts.append(f"It changes which code runs: {quote_list(lines)}")


def ask_model(outcome: Outcome, change: Change, policy: Path, threshold: float) -> None:
    if not (policy / "calibration.json").exists():
        outcome.doubts.append(f"No history was learnt: there is no {POLICY}/calibration.json.")
        return
    name = os.environ.get("UMPIRE", "umpire")
    if not (program := shutil.which(name)):
        raise FileNotFoundError(f"{name} is not installed")
    done = subprocess.run(
        [os.path.abspath(program), "ask", "--config", "umpire.json", "--model", "merge-risk"]
        + ["--questions", "questions.json", "--state", "-", "--fail-if", f"risk>={threshold}"],
        cwd=policy,  # not the checkout, where a folder could pass for the model
        input=json.dumps(change.state()).encode(),
        capture_output=True,
    )
    if done.returncode not in HEADLINES:
        last_line = text(done.stderr).strip().rpartition("\n")[2]
        outcome.doubts.append(f"The model did not answer: {quote(last_line)}")
        return

    answer = json.loads(done.stdout)["answers"]["risk"]
    outcome.risk, outcome.is_high = answer["noul"], done.returncode == HIGH_RISK
    if reasons := answer["x_umpire"]["reasons"]:
        outcome.doubts.append(f"The answer is in doubt: {', '.join(map(quote, reasons))}")
    if "no_threshold" in reasons:
        outcome.doubts.append("The history was too short, or predicts its bugs too poorly.")
    if answer["x_umpire"]["calibration"] in ("default", "none"):
        outcome.doubts.append("There is no calibration, and without one the score is near chance.")


def summary(outcome: Outcome, change: Change | None, threshold: float) -> str:
    also = ", and needs review" if outcome.is_high and outcome.doubts else ""
    lines = [f"## Merge risk: {HEADLINES[outcome.exit_code]}{also}", ""]
    if change:
        size = f"+{change.lines_added} −{change.lines_deleted}"
        lines.append(f"- Change: {quote(change.title)}")
        lines.append(f"- Files ({size} lines): {quote_list(change.paths) or 'none'}")
    if outcome.risk is not None:
        lines.append(f"- Risk: **{outcome.risk:.2f}** (high from {threshold})")
    return "\n".join(lines + [f"- {doubt}" for doubt in outcome.doubts])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("base", metavar="BASE", help="the branch that is merged into")
    parser.add_argument("head", metavar="HEAD", nargs="?", default="HEAD")
    parser.add_argument("--threshold", type=float, default=0.5, help="risk is high from here up")
    args = parser.parse_args()
    if not 0 <= args.threshold <= 1:
        parser.error("--threshold is a probability, from 0 to 1")

    outcome, change = Outcome(), None
    try:
        base, head = resolve(args.base), resolve(args.head)
        change = read_change(text(git("merge-base", base, head)).strip(), head)
        with tempfile.TemporaryDirectory() as folder:
            copy_policy(base, Path(folder))
            apply_rules(outcome, change, Path(folder))
            ask_model(outcome, change, Path(folder), args.threshold)
    except (GitError, PolicyError, OSError, ValueError, KeyError) as error:
        outcome.doubts.append(f"The check could not run: {quote(str(error))}")
    sys.stdout.buffer.write(summary(outcome, change, args.threshold).encode() + b"\n")
    return outcome.exit_code


if __name__ == "__main__":
    sys.exit(main())
