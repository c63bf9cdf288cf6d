"""Each operation on the device against the CPU's, through tests/gpu/gpu_kernels.c."""

import pytest
from support.program import probe, run
from support.vulkan import CAN_COOPERATE, DEVICE, environment, validated, with_fault, with_layers

pytestmark = pytest.mark.full

PROGRAM = probe("gpu/gpu_kernels")
SMALL = ["random-shapes", "beyond-f16", "fine-inputs", "large-matrix", "neighbours"]


@pytest.mark.parametrize("cooperative", [False, True])
def test_kernels(cooperative):
    with validated(cooperative) as env:
        done = run(DEVICE, *SMALL, "many-transfers", program=PROGRAM, env=env)
    assert "cooperative" in done.stdout or not cooperative


def test_running_out_of_memory_leaks_nothing():
    done = run(DEVICE, "starved", program=PROGRAM, env=with_layers(environment(), "/dev/stdout"))
    assert len(done.stdout.splitlines()) == 1  # the device's name, and no complaint


def test_subgroups_of_four():
    env = environment() | {"LP_NATIVE_VECTOR_WIDTH": "128"}
    assert "128 bits" in run(DEVICE, program=PROGRAM, env=env).stdout


def test_a_long_operation_does_not_wake_the_watchdog():
    with validated(env=with_fault("watchdog")) as env:
        run(DEVICE, "long-operation", program=PROGRAM, env=env)


def test_no_result_depends_on_what_new_memory_holds():
    run(DEVICE, program=PROGRAM, env=with_fault("dirty-memory", cooperative=CAN_COOPERATE))


def test_wrong_cooperative_matrices_are_done_without():
    env = with_fault("wrong-matrices", cooperative=True)
    done = run(DEVICE, "beyond-f16", program=PROGRAM, env=env)
    assert "cooperative" not in done.stdout
    assert "gets products in f16 wrong" in done.stderr and "they are not used" in done.stderr


def test_small_limits_are_kept():
    with validated(env=with_fault("small-limits")) as env:
        run(DEVICE, *SMALL, program=PROGRAM, env=env)


@pytest.mark.parametrize("cooperative", [False, True])
def test_the_layers_would_notice_a_missing_barrier(tmp_path, cooperative):
    env = with_fault("no-barriers", cooperative=cooperative)
    run(DEVICE, program=PROGRAM, env=with_layers(env, tmp_path / "log", cooperative), check=False)
    assert "SYNC-HAZARD-READ-AFTER-WRITE" in (tmp_path / "log").read_text()
