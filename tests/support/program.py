"""Runs the built program. UMPIRE_BUILD names another build folder, such as a sanitized one."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("UMPIRE_BUILD", ROOT / "build")).resolve()
UMPIRE = BUILD / "umpire"


def run(*args, stdin=None, env=None, check=True, timeout=600, program=UMPIRE, **options):
    done = subprocess.run(
        [program, *map(str, args)],
        input=stdin or "",
        env={**os.environ, **(env or {})},
        capture_output=True,
        encoding="utf-8",
        timeout=timeout,
        **options,
    )
    assert done.returncode >= 0, f"killed by signal {-done.returncode}: {done.stderr}"
    assert not check or done.returncode == 0, done.stderr
    return done


def ask(model, request, *flags):
    """The Jev reply to one request."""
    done = run("ask", "-m", model, "--request", "-", *flags, stdin=json.dumps(request))
    return json.loads(done.stdout)


def probabilities(answer):
    """In the order of the options; [no, yes] for a noul."""
    if answer["type"] == "noul":
        return [1 - answer["noul"], answer["noul"]]
    return list(answer["probabilities"].values())


def probe(name):
    """The path of a program in tests/probes."""
    return BUILD / "tests" / name
