"""Programs that Debian lacks, or has too old."""

import fcntl
import functools
import shutil
import subprocess

import pytest

from support.program import ROOT


@functools.cache
def conda_program(name, package):
    """conda-forge's build, installed under .cache/ by the first test process that needs it."""
    prefix = ROOT / ".cache" / package.partition("=")[0]
    prefix.parent.mkdir(exist_ok=True)
    with open(f"{prefix}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "bin" / name).exists():
            install(package, prefix)
    return prefix / "bin" / name


def install(package, prefix):
    if not shutil.which("micromamba"):
        pytest.skip(f"{package} is not on the PATH, and there is no micromamba to install it")
    command = ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", package]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        pytest.skip(f"conda-forge's {package} cannot be installed here: {done.stderr[-300:]}")
