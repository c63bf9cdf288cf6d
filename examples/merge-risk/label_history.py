"""Labels a branch's own history for `umpire calibrate`, as JSON Lines on standard output.

Each commit or merge on the branch is one row. It was risky if it was later reverted, or if a later
commit that calls itself a fix names it or changed its lines. These are guesses: look them over.
"""

import argparse
import json
import os
import re
import sys
from dataclasses import dataclass

from change import GitError, diff_tree, git, read_change, resolve, text

FIX = re.compile(r"\b(fix(es|ed)?|bug(fix)?|hotfix|regression)\b", re.IGNORECASE)
COSMETIC = re.compile(r"\b(typos?|spelling|docs?|comments?|lint|format(ting)?)\b", re.IGNORECASE)
NAMED = re.compile(r"^(?:This reverts commit|Fixes:) ([0-9a-f]{7,64})\b", re.MULTILINE)
REMOVED_LINES = re.compile(rb"^@@ -(\d+)(?:,(\d+))? ", re.MULTILINE)
BLAMED = re.compile(rb"^([0-9a-f]{40,64}) \d+ \d+", re.MULTILINE)
DAY = 24 * 60 * 60


@dataclass
class Landing:
    """One step along the branch's first parents: a commit, or a merge with all that it brought."""

    id: str
    parent: str
    time: int
    messages: dict[str, str]  # by commit id


def read_landings(branch: str, limit: int) -> list[Landing]:
    steps = git("rev-list", "--first-parent", "--parents", "--timestamp", f"-{limit}", branch)
    landings = []
    for time, commit, *parents in map(str.split, text(steps).splitlines()):
        if parents:
            log = text(git("log", "-z", "--format=%H%n%B", f"{parents[0]}..{commit}"))
            messages = dict(entry.partition("\n")[::2] for entry in log.split("\0") if entry)
            landings.append(Landing(commit, parents[0], int(time), messages))
    return landings


def is_fix(landing: Landing) -> bool:
    """A merge is one only if all its commits are: a feature's own mends blame nothing older."""
    merged = [m for commit, m in landing.messages.items() if commit != landing.id]
    subjects = [message.partition("\n")[0] for message in merged or landing.messages.values()]
    return all(FIX.search(s) and not COSMETIC.search(s) and "Revert" not in s for s in subjects)


def last_to_touch(fix: Landing) -> set[str]:
    """The landings that wrote the lines which a fix removed or changed."""
    blamed: set[str] = set()
    paths = diff_tree(fix.parent, fix.id, "-z", "--name-only", "--diff-filter=M").split(b"\0")
    for path in (name.decode(errors="surrogateescape") for name in paths if name):
        blobs = [f"{commit}:{path}" for commit in (fix.parent, fix.id)]
        try:
            patch = git("diff", "--no-ext-diff", "--no-textconv", "--no-color", "-U0", *blobs)
        except GitError:
            continue  # a submodule has no lines
        hunks = [(int(start), int(count or 1)) for start, count in REMOVED_LINES.findall(patch)]
        if ranges := [f"-L{start},+{count}" for start, count in hunks if count > 0]:
            options = ["--porcelain", "--first-parent", "--no-textconv", *ranges]
            blamed.update(map(text, BLAMED.findall(git("blame", *options, fix.parent, "--", path))))
    return blamed


def find_risky(landings: list[Landing]) -> set[str]:
    landed_by = {commit: landing.id for landing in landings for commit in landing.messages}
    risky: set[str] = set()
    for landing in landings:
        for named in NAMED.findall("\n".join(landing.messages.values())):
            risky |= {by for c, by in landed_by.items() if c.startswith(named) and by != landing.id}
        if is_fix(landing):
            risky |= last_to_touch(landing)
    return risky


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("branch", nargs="?", default="HEAD")
    parser.add_argument("--limit", type=int, default=1000, help="how many landings to look at")
    parser.add_argument(
        "--settle-days",
        type=int,
        default=90,
        help="leave out the branch's last days, whose bugs have not had time to show",
    )
    args = parser.parse_args()

    branch = resolve(args.branch)
    os.chdir(git("rev-parse", "--show-toplevel").rstrip(b"\n"))  # blame's paths start there
    landings = read_landings(branch, args.limit)
    risky = find_risky(landings)
    settled = [x for x in landings if x.time <= landings[0].time - args.settle_days * DAY]
    for landing in reversed(settled):  # the oldest first, for --holdout-last
        state = read_change(landing.parent, landing.id).state()
        labels = {"risk": landing.id in risky}
        print(json.dumps({"commit": landing.id, "state": state, "labels": labels}))
    print(
        f"{len(settled)} rows, {sum(x.id in risky for x in settled)} of them risky. "
        f"Left out: {len(landings) - len(settled)} too recent.",
        file=sys.stderr,
    )


if __name__ == "__main__":
    try:
        main()
    except GitError as error:
        sys.exit(str(error))
