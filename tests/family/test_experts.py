"""Mixtures of experts: one answer from every layout and budget, and few reads."""

import functools
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support.checkpoints.experts import ALL_LAYOUTS, tiny_experts, write_experts
from support.daemon import serve
from support.families import edited, refusal, report, reports
from support.host import confined
from support.labelled import json_lines, make_rows, only
from support.program import UMPIRE, run
from support.samples import QUESTIONS, prose, request_about
from support.sources import scratch
from support.tuning import QUICK, tune_command

REQUEST = request_about(prose(20), "desk", "leaving")
SMALL = ["--expert-cache-mb", 1]


def model():
    """Its experts take 5 MB."""
    return tiny_experts("qwen3_moe", "gguf")


@functools.cache
def answer(kind):
    return report(tiny_experts(kind), REQUEST, readout="letters")["questions"]


@functools.cache
def letters_config(**keys):
    path = scratch("config") / "umpire.json"
    models = {"m": {"source": str(model()), "settings": {"readout": "letters"}}}
    path.write_text(json.dumps({"models": models, **keys}))
    return path


def planned(*flags, **options):
    return json.loads(run("plan", "--json", "--threads", 1, *flags, **options).stdout)["models"][0]


def bytes_read(*args):
    """By umpire, in all its reads of any file."""
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([UMPIRE, *map(str, args)], **pipes) as process:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        counts = Path(f"/proc/{process.pid}/io").read_text()
    assert process.returncode == 0
    return int(re.search(r"rchar: (\d+)", counts)[1])


@pytest.mark.parametrize(("kind", "layout"), ALL_LAYOUTS)
def test_every_layout_and_budget_gives_one_answer(kind, layout, monkeypatch):
    path = tiny_experts(kind, layout)
    total = planned(path, "--no-measure")["experts"]["bytes"]
    whole = report(path, REQUEST, readout="letters")
    assert whole["expert_bytes_read"] == 0
    for name, question in answer(kind).items():
        np.testing.assert_allclose(whole["questions"][name]["logits"], question["logits"], 0, 1e-4)
    for budget in [total // 5, total - 1]:
        monkeypatch.setenv("PROBE_EXPERT_BYTES", str(budget))
        first, second = reports(path, [REQUEST] * 2, readout="letters")
        assert first["questions"] == second["questions"] == whole["questions"]
        assert first["allocations"] == 0
        assert 0 < first["expert_bytes_read"] <= total
        assert 0 < second["expert_bytes_read"] - first["expert_bytes_read"] <= total


def test_answers_depend_on_neither_threads_nor_neighbours(tmp_path):
    rows = [{"state": prose(3 + 5 * n, n)} for n in range(6)]
    (questions := tmp_path / "q.json").write_text(json.dumps({"q": QUESTIONS["leaving"]}))

    def answers(rows, *flags):
        command = ["batch", "-m", "m", "--config", letters_config(), "-q", questions, "-", *flags]
        return run(*command, stdin=json_lines(rows)).stdout.splitlines()

    together = answers(rows, "--threads", 1)
    assert len({json.loads(line)["answers"]["q"]["noul"] for line in together}) == len(rows)
    assert answers(rows[::-1], "--threads", 3, *SMALL) == together[::-1]
    assert answers(rows[:1], "--threads", 2, *SMALL) == together[:1]


@pytest.mark.parametrize("command", ["batch", pytest.param("tune", marks=pytest.mark.full)])
def test_many_rows_share_a_reading_of_the_experts(tmp_path, command):
    """The rows are 12,000 tokens or so: two passes, and for a teacher one that times it."""
    rows, questions = [{"state": row["state"]} for row in make_rows(100)], only("urgent")
    args = tune_command(tmp_path, rows, *QUICK, "--teacher", "m", questions=questions)
    if command == "batch":
        args = ["batch", "-m", "m", *args[3:6], "--threads", 1]
    args += ["--config", letters_config()]
    experts = planned(model(), "--no-measure", *SMALL)["experts"]
    in_place = bytes_read(*args, "--no-cache")
    shutil.rmtree(tmp_path / "tuned", ignore_errors=True)
    readings = (bytes_read(*args, "--no-cache", *SMALL) - in_place) / experts["streamed_bytes"]
    assert 1 < readings < 2.3


def test_the_plan_says_what_stays_what_streams_and_how_long_a_row_takes():
    whole = planned(model(), "--no-measure")["experts"]
    assert whole == whole | {"streamed_bytes": 0, "memory_bytes": whole["bytes"], "batch": None}

    experts = planned("m", "--config", letters_config(expert_cache_mb=3))["experts"]
    assert 2.8e6 < experts["memory_bytes"] <= 3e6
    assert whole["bytes"] - 3e6 < experts["streamed_bytes"] < whole["bytes"] - 1e6
    batch = experts["batch"]
    assert 8000 < batch["rows_per_pass"] * batch["row_tokens"] <= 8192
    disk_seconds = experts["streamed_bytes"] / batch["disk_bytes_per_second"]
    assert batch["row_seconds"] * batch["rows_per_pass"] > 0.99 * disk_seconds
    text = run("plan", model(), "--threads", 1, *SMALL).stdout
    assert re.search(r"experts .* read from disk in each pass\n  disk .*\n  batch .* ms", text)


def test_by_default_experts_that_do_not_fit_get_under_half_of_the_memory():
    experts = planned("gpt-oss-120b", program=confined(16 * 10**9))["experts"]
    assert 0 < experts["memory_bytes"] < 8e9
    assert experts["memory_bytes"] + experts["streamed_bytes"] == experts["bytes"] > 60e9


def test_the_plan_gives_a_second_model_only_the_memory_that_the_first_leaves():
    done = run("plan", "--json", "qwen3-30b-a3b", "gpt-oss-120b", program=confined(16 * 10**9))
    plan = json.loads(done.stdout)
    first, second = plan["models"]
    assert first["experts"]["memory_bytes"] > 0
    left = plan["available_memory_bytes"] - first["memory_bytes"]
    assert second["experts"]["memory_bytes"] < left / 4  # its other weights take 4 GB of that


def test_a_model_streams_by_itself_where_memory_is_short():
    command = ["ask", "-m", model(), "--request", "-", "--threads", 1]
    free = run(*command, stdin=json.dumps(REQUEST))
    short = run(*command, stdin=json.dumps(REQUEST), program=confined(40_000_000))
    assert json.loads(short.stdout)["answers"] == json.loads(free.stdout)["answers"]
    assert "read from disk in each pass" in short.stderr and "disk" not in free.stderr


@pytest.mark.parametrize("damage", ["truncated", "overwritten"])
def test_a_file_that_changes_gives_an_error_until_it_is_loaded_again(tmp_path, damage):
    path = Path(shutil.copy(model(), tmp_path))
    with serve(path, "--threads", 1, *SMALL) as daemon:
        before = daemon.ask(REQUEST)["answers"]
        with path.open("r+b") as file:
            file.seek(path.stat().st_size // 2)
            file.truncate() if damage == "truncated" else file.write(bytes(1 << 20))
        for _ in range(2):
            response = daemon.post("/v1/systemone", REQUEST)
            assert response.status == 500 and "truncated or overwritten" in response.body.decode()
        os.replace(shutil.copy(model(), tmp_path / "new"), path)
        assert daemon.reload()
        assert daemon.ask(REQUEST)["answers"] == before


@pytest.mark.parametrize(
    ("kind", "changes", "message"),
    [
        ("qwen3_moe", {"num_experts_per_tok": 13}, '"num_experts_per_tok"'),
        ("qwen3_moe", {"num_experts": 11}, "is 12 x 64, but the config implies 11 x 64"),
        ("qwen3_moe", {"moe_intermediate_size": 128}, "experts.0.gate_proj.weight is 160 x 64"),
        ("qwen3_moe", {"quantization_config": {"quant_method": "fp8"}}, '"quantization_config"'),
        ("gpt_oss", {"quantization_config": {"quant_method": "awq"}}, '"quantization_config"'),
        ("gpt_oss", {"intermediate_size": 64}, "_blocks is 12 x 192 x 2 x 16, but the config"),
        ("gpt_oss", {"model_type": "mixtral"}, "mixtral"),
    ],
)
def test_what_does_not_match_is_refused_by_name(kind, changes, message):
    assert message in refusal(edited(tiny_experts(kind), "config.json", **changes))


def test_a_budget_that_is_too_small_names_the_least():
    path = write_experts("qwen3_moe", "fused", moe_intermediate_size=704, num_hidden_layers=1)
    done = run("ask", "-m", path, "Hello", "--noul", "Polite?", *SMALL, check=False)
    assert done.returncode == 1 and "need --expert-cache-mb 2 or more" in done.stderr
