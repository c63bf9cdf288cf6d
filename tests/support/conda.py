"""Programs that Debian lacks, or has too old."""

import fcntl
import functools
import re
import shutil
import subprocess

import pytest

from support.program import ROOT


def conda_program(name, package):
    return conda_file(f"bin/{name}", package)


@functools.cache
def conda_file(path, package, *others):
    """Of conda-forge's build, installed under .cache/ by the first test process that needs it."""
    prefix = ROOT / ".cache" / re.split("[>=]", package)[0]
    prefix.parent.mkdir(exist_ok=True)
    with open(f"{prefix}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / path).exists():
            install(prefix, package, *others)
    return prefix / path


def install(prefix, package, *others):
    if not shutil.which("micromamba"):
        pytest.skip(f"{package} is not on the PATH, and there is no micromamba to install it")
    command = ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", package, *others]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        pytest.skip(f"conda-forge's {package} cannot be installed here: {done.stderr[-300:]}")
