"""A git repository for the merge-risk example, whose policy holds that large changes are risky."""

import functools
import json
import os
import shutil
import subprocess
import sys

from support.checkpoints.embed import tiny_embed
from support.labelled import json_lines
from support.program import ROOT, UMPIRE, run
from support.sources import scratch

EXAMPLE = ROOT / "examples/merge-risk"
POLICY = ".umpire/merge-risk"
LOW, HIGH, REVIEW = 0, 3, 4
ENV = {
    **{name: value for name, value in os.environ.items() if not name.startswith("GIT_")},
    **{f"GIT_{who}_NAME": "test" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "test@example.com" for who in ("AUTHOR", "COMMITTER")},
    "GIT_CONFIG_GLOBAL": os.devnull,
    "UMPIRE": str(UMPIRE),
}


@functools.cache
def policy_folder():
    folder = shutil.copytree(EXAMPLE / "policy", scratch("policy"), dirs_exist_ok=True)
    config = json.loads((folder / "umpire.json").read_text())
    config["profiles"]["merge-risk"]["models"] = [str(tiny_embed())]
    config["profiles"]["merge-risk"]["allow_reasons"] = [
        "unknown_tokens",
        "truncated",
    ]  # it is tiny
    (folder / "umpire.json").write_text(json.dumps(config))

    sizes = [*range(20), *range(100, 120)]
    rows = [{"state": {"lines_added": n}, "labels": {"risk": n >= 100}} for n in sizes]
    flags = ["--questions", folder / "questions.json", "-o", folder / "calibration.json"]
    flags += ["--max-error", "0.2"]
    run("calibrate", "-m", tiny_embed(), *flags, "-", stdin=json_lines(rows))
    return folder


class Repository:
    def __init__(self, folder):
        self.folder = folder
        shutil.copytree(policy_folder(), folder / POLICY)
        self.git("init", "-b", "main")
        self.commit("Start", {"app.py": "a = 1\n", "auth/session.py": "hours = 8\n"})

    def run(self, *command, **variables):
        env = {**ENV, **variables}
        return subprocess.run(
            command, cwd=self.folder, env=env, capture_output=True, encoding="utf-8", timeout=300
        )

    def git(self, *args):
        done = self.run("git", *args)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, message, files):
        """A content of None deletes the file. Gives the commit's id."""
        for name, content in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
        self.git("add", "--all")
        self.git("commit", "--allow-empty-message", "--message", message)
        return self.git("rev-parse", "HEAD")

    def propose(self, files, message="Change", **variables):
        """Commits on a new branch from main, and checks it."""
        self.git("checkout", "--detach", "main")
        self.commit(message, files)
        return self.script("check.py", "main", **variables)

    def script(self, name, *args, **variables):
        return self.run(sys.executable, "-B", EXAMPLE / name, *args, **variables)
