"""Each operation on the device against the CPU's, through tests/gpu/gpu_kernels.c."""

import pytest
from support.program import probe, run
from support.vulkan import DEVICE, environment, validated, with_fault, with_layers

pytestmark = pytest.mark.full

PROGRAM = probe("gpu/gpu_kernels")
SMALL = ["random-shapes", "beyond-f16", "fine-inputs", "large-matrix", "neighbours"]


@pytest.mark.parametrize("cooperative", [False, True])
def test_kernels(cooperative):
    with validated(cooperative) as env:
        done = run(DEVICE, *SMALL, "many-transfers", program=PROGRAM, env=env)
    assert "cooperative" in done.stdout or not cooperative


def test_running_out_of_memory_leaks_nothing():
    with validated() as env:
        run(DEVICE, "starved", program=PROGRAM, env=env)


def test_subgroups_of_four():
    env = environment() | {"LP_NATIVE_VECTOR_WIDTH": "128"}
    assert "128 bits" in run(DEVICE, program=PROGRAM, env=env).stdout


def test_small_limits_are_kept():
    with validated(env=with_fault("small-limits")) as env:
        run(DEVICE, *SMALL, program=PROGRAM, env=env)


@pytest.mark.parametrize("cooperative", [False, True])
def test_the_layers_would_notice_a_missing_barrier(tmp_path, cooperative):
    env = with_fault("no-barriers") | environment(cooperative)
    run(DEVICE, program=PROGRAM, env=with_layers(env, tmp_path / "log", cooperative), check=False)
    assert "SYNC-HAZARD-READ-AFTER-WRITE" in (tmp_path / "log").read_text()
