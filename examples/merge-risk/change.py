"""Turns two commits into the state that the model reads.

Only git's plumbing is used, with no shell, so nothing in a commit or a checkout is ever run.
"""

import subprocess
from dataclasses import dataclass

MAX_DIFF_BYTES = 20_000
SUBMODULE_MODE = b"160000"


class GitError(Exception):
    pass


def git(*args: str, stdin: bytes = b"", good_codes: tuple[int, ...] = (0,)) -> bytes:
    done = subprocess.run(["git", *args], input=stdin, capture_output=True)
    if done.returncode not in good_codes:
        raise GitError(f"git {' '.join(args)}: {text(done.stderr).strip()}")
    return done.stdout


def text(data: bytes) -> str:
    return data.decode(errors="replace")


def resolve(revision: str) -> str:
    return text(git("rev-parse", "--verify", "--end-of-options", revision + "^{commit}")).strip()


def diff_tree(old: str, new: str, *options: str) -> bytes:
    """A rename is a deletion and an addition, so that both of its paths are seen."""
    return git("diff-tree", "-r", "--no-renames", "--ignore-submodules=none", *options, old, new)


@dataclass
class Change:
    title: str
    paths: list[str]
    lines_added: int
    lines_deleted: int
    diff: str
    opaque_paths: list[str]
    """Binary files and submodules, whose changes a diff does not show."""
    diff_problem: str | None
    """Why the model cannot be given the whole diff."""

    def state(self) -> dict[str, object]:
        return {
            "title": self.title,
            "lines_added": self.lines_added,
            "lines_deleted": self.lines_deleted,
            "files_changed": len(self.paths),
            "paths": self.paths,
            "diff": self.diff,
        }


def read_diff(old: str, new: str) -> tuple[str, str | None]:
    lines = diff_tree(old, new, "--patch", "--unified=1", "--no-prefix").split(b"\n")
    diff = b"\n".join(line for line in lines if not line.startswith((b"diff --git ", b"index ")))
    if len(diff) > MAX_DIFF_BYTES:
        return "", f"it has {len(diff):,} bytes, and the limit is {MAX_DIFF_BYTES:,}"
    try:
        return diff.decode(), None
    except UnicodeDecodeError:
        return "", "it is not UTF-8"


def read_change(old: str, new: str) -> Change:
    """Both are full commit ids, and `old` is an ancestor of `new`."""
    options = ["--reverse", "--no-merges", "--no-commit-header", "--format=%s"]
    title = "; ".join(text(git("rev-list", *options, f"{old}..{new}")).splitlines())
    counts = [row.split(b"\t", 2) for row in diff_tree(old, new, "-z", "--numstat").split(b"\0")]
    modes = diff_tree(old, new, "-z", "--raw").split(b"\0")[::2]
    diff, problem = read_diff(old, new)

    change = Change(title, [], 0, 0, diff, [], problem)
    for (added, deleted, path), mode in zip(counts[:-1], modes[:-1], strict=True):
        change.paths.append(text(path))
        if added == b"-" or SUBMODULE_MODE in mode[1:].split():
            change.opaque_paths.append(text(path))
        else:
            change.lines_added += int(added)
            change.lines_deleted += int(deleted)
    return change
