"""The tests written in C: the kernels' and the cmocka suites."""

import subprocess

import pytest
from support.program import ROOT, probe

NAMES = ["test_kernels", *sorted(path.stem for path in (ROOT / "tests/unit").glob("test_*.c"))]


@pytest.mark.parametrize("name", NAMES)
def test_c_suite(name):
    done = subprocess.run([probe(name)], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
