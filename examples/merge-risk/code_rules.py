"""Finds the edits that can switch a check off, in any language and so by their words alone.

A history blames the lines that a commit added, so it cannot teach what these cost.
"""

import re
from collections import Counter
from collections.abc import Iterable

from change import Change, FileDiff, Hunk

PROSE = (".md", ".rst", ".adoc")

# In doubt, deleted text counts as code and added text as a comment.
SURELY_COMMENT = re.compile(r"(^\s*|\s\s)(#|//) [^\r]*|/\*.*?\*/|^\s*/?\*+( [^\r]*|/|$)")
MAYBE_COMMENT = re.compile(r"(//|/\*|<!--|#(?!if|define|include|\[)|^\s*(\* |--|;|%)).*")
WORD = re.compile(r"\b[^\W\d]\w*")
CONTROL_FLOW = re.compile(
    r"\b(if|elif|else|unless|while|case|return|break|continue|goto|exit|assert|raise|throw"
    r"|try|catch|except|rescue|and|or|not)\b|&&|\|\||[=!<>]=|\s[<>]\s|![\w(]"
)
PREPROCESSOR = re.compile(r"\s*#\s*(if|else|elif|undef|define)")


def code_files(change: Change) -> list[FileDiff]:
    return [file for file in change.files if not file.header.partition("\n")[0].endswith(PROSE)]


def words(lines: Iterable[str], comment: re.Pattern[str]) -> Counter[str]:
    return Counter(word for line in lines for word in WORD.findall(comment.sub("", line)))


def removed_words(change: Change) -> list[str]:
    """Those that a file's code now has less often, as after a check, a call or a lock is gone."""
    removed: Counter[str] = Counter()
    for file in code_files(change):
        deleted = Counter(line for hunk in file.hunks for line in hunk.deleted)
        added = Counter(line for hunk in file.hunks for line in hunk.added)
        before, after = (deleted - added).elements(), (added - deleted).elements()
        removed += words(before, SURELY_COMMENT) - words(after, MAYBE_COMMENT)
    return list(removed)


def leaves_comment_open(hunk: Hunk) -> bool:
    """Then lines that the diff does not show have become a comment or a string."""
    old, new = "\n".join(hunk.deleted), "\n".join(hunk.added)
    opened = [text.count("/*") - text.count("*/") for text in (old, new)]
    return opened[1] > opened[0] or any((old + new).count(q) % 2 for q in ('"""', "'''"))


def redirecting_line(hunk: Hunk) -> str | None:
    lines = [line for line in hunk.added + hunk.deleted if line.strip()]
    if leaves_comment_open(hunk):
        return lines[0]
    # What opens at the margin with no condition is a new definition, whose flow is its own.
    is_inside = bool(hunk.deleted) or any(line[0].isspace() for line in lines[:1])
    for line in lines:
        if PREPROCESSOR.match(line):
            return line
        if (is_inside or not line[0].isspace()) and CONTROL_FLOW.search(
            SURELY_COMMENT.sub("", line)
        ):
            return line
    return None


def redirecting_lines(change: Change) -> list[str]:
    """A line of each hunk that edits a condition or a way out, in a file that was there before."""
    edited = [file for file in code_files(change) if "\nnew file mode" not in file.header]
    lines = [redirecting_line(hunk) for file in edited for hunk in file.hunks]
    return [line.strip() for line in lines if line]
