"""Replays each fuzz target's seeds, whole and damaged, in whichever build is under test."""

import random
import subprocess

import pytest
from fuzz.corpus import TARGETS
from support.program import BUILD


def damaged(seed, rng):
    start = rng.randrange(len(seed))
    end = start + rng.choice([0, 1, 1, 4, len(seed)])
    other = rng.randrange(len(seed))
    patch = rng.choice([b"", rng.randbytes(1), b"\xff" * 4, b"9" * 20, seed[other : other + 8]])
    return seed[:start] + patch + seed[end:]


@pytest.mark.parametrize("target", TARGETS)
def test_no_input_crashes_or_leaks(target, tmp_path):
    rng = random.Random(target)
    seeds = list(TARGETS[target]())
    inputs = [b"", *seeds, *(damaged(rng.choice(seeds), rng) for _ in range(400))]
    paths = [tmp_path / str(number) for number in range(len(inputs))]
    for path, content in zip(paths, inputs, strict=True):
        path.write_bytes(content)
    done = subprocess.run([BUILD / "tests/fuzz" / target, *paths], capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr[-3000:].decode(errors="replace")
    assert done.stderr.count(b"Running: ") == len(inputs)
