import json
import os

import pytest
from support.checkpoints.laya import tiny_laya
from support.program import run


def bench(*flags, **options):
    return run("bench", tiny_laya(), "--runs", 1, *flags, **options)


def test_the_figures_agree_with_each_other():
    report = json.loads(bench("--json", "--tokens", 90, "--precision", "int8").stdout)
    [timing] = report["passes"]
    assert (report["family"], report["precision"], timing["tokens"]) == ("laya", "int8", 90)
    assert timing["tokens_per_second"] == pytest.approx(90 / timing["seconds"], rel=0.01)
    assert timing["share_of_peak"] == pytest.approx(
        timing["operations_per_second"] / report["peak_operations_per_second"], rel=0.01
    )
    assert sum(timing["time_shares"].values()) == pytest.approx(1, abs=0.01)


def test_the_table_names_the_kernels_that_were_asked_for():
    lines = bench("--kernels", "c", "--threads", 1, "--tokens", 60).stdout.splitlines()
    assert lines[0].endswith("on c kernels, 1 thread") and lines[-1].split()[0] == "60"


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no affinity mask")
def test_threads_follow_the_affinity_mask():
    one = {min(os.sched_getaffinity(0))}
    done = bench("--json", "--tokens", 40, preexec_fn=lambda: os.sched_setaffinity(0, one))
    assert json.loads(done.stdout)["threads"] == 1


def test_unknown_kernels_are_refused_with_those_that_the_cpu_has():
    done = bench("--kernels", "sse9", check=False)
    assert done.returncode != 0 and "sse9" in done.stderr and " c" in done.stderr
