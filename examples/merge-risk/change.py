"""Turns two commits into the state that the model reads.

Only git's plumbing is used, with no shell, so nothing in a commit or a checkout is ever run.
"""

import re
import subprocess
from dataclasses import dataclass, field

MAX_CHARACTERS = 100_000  # of the deleted lines, and again of the added ones
NO_FILE, FILE_MODES = b"000000", (b"100644", b"100755")


class GitError(Exception):
    pass


def git(*args: str, stdin: bytes = b"", good_codes: tuple[int, ...] = (0,)) -> bytes:
    done = subprocess.run(["git", *args], input=stdin, capture_output=True)
    if done.returncode not in good_codes:
        raise GitError(f"git {' '.join(args)}: {text(done.stderr).strip()}")
    return done.stdout


def text(data: bytes) -> str:
    return data.decode(errors="backslashreplace")


def resolve(revision: str) -> str:
    return text(git("rev-parse", "--verify", "--end-of-options", revision + "^{commit}")).strip()


def diff_tree(old: str, new: str, *options: str) -> bytes:
    """A rename is a deletion and an addition, so that both of its paths are seen."""
    return git("diff-tree", "-r", "--no-renames", "--ignore-submodules=none", *options, old, new)


@dataclass
class Hunk:
    deleted: list[str]
    added: list[str]


@dataclass
class FileDiff:
    header: str
    hunks: list[Hunk]


@dataclass
class Change:
    title: str
    paths: list[str] = field(default_factory=list)
    lines_added: int = 0
    lines_deleted: int = 0
    deleted: str = ""
    added: str = ""
    opaque_paths: list[str] = field(default_factory=list)
    """Binary files, links, submodules and new modes, whose effect a diff does not show."""
    files: list[FileDiff] = field(default_factory=list)

    @property
    def is_cut(self) -> bool:
        return max(len(self.deleted), len(self.added)) > MAX_CHARACTERS

    def state(self) -> dict[str, object]:
        return {
            "title": self.title,
            "lines_added": self.lines_added,
            "lines_deleted": self.lines_deleted,
            "files_changed": len(self.paths),
            "paths": self.paths,
            "deleted": self.deleted[:MAX_CHARACTERS],
            "added": self.added[:MAX_CHARACTERS],
        }


def read_lines(change: Change, patch: str) -> None:
    for file in re.split(r"^diff --git ", patch, flags=re.MULTILINE)[1:]:
        header, *parts = file.split("\n@@")
        hunks = [
            Hunk(*([x[1:] for x in part.split("\n") if x[:1] == sign] for sign in "-+"))
            for part in parts
        ]
        change.files.append(FileDiff(header, hunks))
    hunks = [hunk for file in change.files for hunk in file.hunks]
    change.deleted = "".join(line + "\n" for hunk in hunks for line in hunk.deleted)
    change.added = "".join(line + "\n" for hunk in hunks for line in hunk.added)


def keeps_its_mode(raw: bytes) -> bool:
    """Whether a line of `git diff-tree --raw` is of an ordinary file, with one mode throughout."""
    modes = set(raw[1:].split()[:2]) - {NO_FILE}
    return len(modes) == 1 and modes.pop() in FILE_MODES


def read_change(old: str, new: str) -> Change:
    """Both are full commit ids, and `old` is an ancestor of `new`."""
    options = ["--reverse", "--no-merges", "--no-commit-header", "--format=%s"]
    change = Change("; ".join(text(git("rev-list", *options, f"{old}..{new}")).splitlines()))
    counts = [row.split(b"\t", 2) for row in diff_tree(old, new, "-z", "--numstat").split(b"\0")]
    modes = diff_tree(old, new, "-z", "--raw").split(b"\0")[::2]

    for (added, deleted, path), mode in zip(counts[:-1], modes[:-1], strict=True):
        change.paths.append(text(path))
        if added == b"-" or not keeps_its_mode(mode):
            change.opaque_paths.append(text(path))
        if added != b"-":
            change.lines_added += int(added)
            change.lines_deleted += int(deleted)
    read_lines(change, text(diff_tree(old, new, "--patch", "--unified=0")))
    return change
