import json
import os
import re
import shutil
from pathlib import Path

import pytest
from support.checkpoints.chat import tiny_chat
from support.checkpoints.embed import tiny_embed
from support.checkpoints.gliner import SMALL, write_gliner
from support.checkpoints.laya import write_laya_base
from support.checkpoints.t5 import tiny_t5
from support.daemon import serve
from support.host import CATALOGUE, REQUEST, confined, downloaded
from support.llama_cpp import smollm2_gguf
from support.program import run


def plan(*args, **options):
    return json.loads(run("plan", "--json", *args, **options).stdout)


def peak_memory(daemon):
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024


def test_a_pair_is_timed_and_warned_of_what_is_true_of_each():
    both = plan(f"{tiny_t5()}+{tiny_embed()}")
    t5, embed = both["models"]
    assert (t5["family"], t5["warnings"]) == ("t5", [])
    assert ["cannot answer a noul" in warning for warning in embed["warnings"]] == [True]
    assert both["memory_bytes"] > t5["memory_bytes"] + embed["memory_bytes"]
    for model in (t5, embed):
        tokens = [timing["tokens"] for timing in model["latency"]]
        assert len(tokens) > 1 and tokens == sorted(set(tokens))
        assert all(timing["seconds"] > 0 for timing in model["latency"])
    assert re.search(r"latency +[\d.]+ ms for \d+ tokens", run("plan", tiny_t5()).stdout)


def test_a_model_that_is_not_here_is_estimated_and_not_downloaded(hub):
    [laya] = plan("laya")["models"]
    assert laya["download_bytes"] == CATALOGUE["models"]["laya"]["bytes"]
    assert (laya["path"], laya["latency"]) == (None, [])
    assert plan("laya", "--precision", "int8")["memory_bytes"] < 0.7 * laya["memory_bytes"]
    assert "run `umpire pull acme/m` first" in run("plan", "acme/m", check=False).stderr
    assert hub.seen == []


def test_shortages_are_named(hub):
    short = plan("laya", program=confined(500_000_000, small_disk=hub.cache))
    warnings = " ".join(short["models"][0]["warnings"])
    assert short["fit"] == "needs memory" and short["available_memory_bytes"] < 500_000_000
    assert "--precision int8" in warnings and "1.0 MB of disk is free" in warnings


def test_serve_refuses_what_cannot_load():
    done = run("serve", tiny_t5(), "--listen", "127.0.0.1:0", program=confined(1000), check=False)
    assert done.returncode == 1 and "of memory to load" in done.stderr


@pytest.mark.full
def test_serve_only_warns_of_what_can_be_paged(tmp_path, monkeypatch):
    monkeypatch.setenv("UMPIRE_CACHE", str(tmp_path))
    model, small = downloaded("flan-t5-small"), confined(100_000_000)

    def is_refused(*flags):
        done = run("serve", model, "--listen", "127.0.0.1:0", *flags, program=small, check=False)
        return "of memory to load" in done.stderr

    assert is_refused()
    plan(model)  # which leaves its prepared weights on disk
    assert is_refused("--no-cache") and is_refused("--precision", "f32")
    for pageable in (model, smollm2_gguf()):
        with serve(pageable, program=small) as daemon:
            assert "will be paged from disk" in daemon.log
            assert daemon.ask(REQUEST)["answers"]["q"]["choice"]


def just_written(name, folder):
    """One large write leaves a file in large pages, of which the kernel maps all or nothing."""

    def rewrite(source, target):
        Path(target).write_bytes(Path(source).read_bytes())

    return shutil.copytree(downloaded(name), folder, copy_function=rewrite, dirs_exist_ok=True)


@pytest.mark.full
def test_a_file_that_was_just_written_needs_no_more_memory(tmp_path):
    fresh = plan(just_written("flan-t5-small", tmp_path), "--no-measure")["memory_bytes"]
    with (tmp_path / "model.safetensors").open() as weights:
        os.fsync(weights)
        os.posix_fadvise(weights.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    assert fresh == pytest.approx(plan(tmp_path, "--no-measure")["memory_bytes"], rel=0.05)


MODELS = {
    "t5": lambda folder: just_written("flan-t5-base", folder),
    "embed": lambda folder: just_written("minilm-multilingual", folder),
    "chat": lambda folder: downloaded("smollm2-135m"),
    "gguf": lambda folder: smollm2_gguf(),
    "laya": write_laya_base,
    "gliner": lambda folder: write_gliner(folder, SMALL._replace(width=512, layers=8)),
}


@pytest.mark.full
@pytest.mark.parametrize("kind", MODELS)
def test_the_planned_memory_is_within_15_percent_of_the_measured(tmp_path, kind):
    model = MODELS[kind](tmp_path)
    planned = plan(model, "--no-measure")
    with serve(model) as daemon:
        daemon.ask(REQUEST)
        assert planned["memory_bytes"] == pytest.approx(peak_memory(daemon), rel=0.15)


def test_a_chat_models_format_is_named():
    assert "  format    chatml\n" in run("plan", tiny_chat(), "--no-measure").stdout
