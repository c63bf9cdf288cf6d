"""Programs that Debian lacks, or has too old."""

import functools
import shutil
import subprocess
from pathlib import Path

import pytest

from support.program import ROOT


@functools.cache
def conda_program(name, package, prefix=None):
    """conda-forge's build, installed under `prefix` or .cache/."""
    prefix = Path(prefix or ROOT / ".cache" / name)
    if not (prefix / "bin" / name).exists():
        if not shutil.which("micromamba"):
            pytest.skip(f"{package} is not on the PATH, and there is no micromamba to install it")
        install = ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", package]
        done = subprocess.run(install, capture_output=True, text=True)
        if done.returncode != 0:
            pytest.skip(f"conda-forge's {package} cannot be installed here: {done.stderr[-300:]}")
    return prefix / "bin" / name
