"""A model's files change, or are slow to come, under a running daemon."""

import contextlib
import json
import os
import shutil
import signal

import pytest
from support.asking import request_to, write_config
from support.checkpoints.chat import tiny_chat
from support.checkpoints.embed import tiny_embed
from support.checkpoints.laya import tiny_laya
from support.checkpoints.t5 import tiny_t5
from support.daemon import serve, wait_until
from support.program import ask, run
from support.samples import choice_of

REQUEST = request_to("", "my card was charged twice", choice_of(3))


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(tiny_t5(), tmp_path / "model")


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_reload_takes_an_edited_config(folder):
    with serve(folder, "--threads", 1) as daemon:
        before = daemon.ask(REQUEST)
        assert daemon.reload() and daemon.ask(REQUEST) == before
        edit_config(folder, layer_norm_epsilon=0.1)
        assert daemon.reload()
        after = daemon.ask(REQUEST)
    assert after["answers"] != before["answers"]
    assert after["x_umpire"]["fingerprint"] != before["x_umpire"]["fingerprint"]


def calibrate(model, tmp_path, *flags):
    questions, rows, fitted = (tmp_path / name for name in ("q.json", "rows.csv", "fit.json"))
    questions.write_text(json.dumps(REQUEST["questions"]))
    rows.write_text("text,q\n" + "".join(f"card {i % 3} of {i},n{i % 3}\n" for i in range(60)))
    run("calibrate", "-m", model, "--questions", questions, rows, "-o", fitted, *flags)
    return fitted


def ask_with(fitted, model, *flags):
    flags = ("-m", model, "--calibration", fitted, "--request", "-", *flags)
    return run("ask", *flags, stdin=json.dumps(REQUEST), check=False)


def test_a_calibration_is_refused_once_the_config_is_edited(folder, tmp_path):
    fitted = calibrate(folder, tmp_path)
    assert ask_with(fitted, folder).returncode == 0
    edit_config(folder, layer_norm_epsilon=0.1)
    done = ask_with(fitted, folder)
    assert done.returncode == 1 and "has changed since it was fitted" in done.stderr


def test_a_calibration_keeps_its_wording_when_the_default_changes(tmp_path):
    def config(wording):
        model = {"source": tiny_chat(), "settings": {"wording": wording}}
        return "--config", write_config(models={"m": model})

    def answers(fitted, wording):
        return json.loads(ask_with(fitted, "m", *config(wording)).stdout)["answers"]

    def plain(wording):
        return ask("m", REQUEST, *config(wording))["answers"]

    assert plain("1") != plain("2")
    for wording in "12":
        fitted = calibrate("m", tmp_path, *config(wording))
        assert answers(fitted, "1") == answers(fitted, "2")
        assert answers(fitted, "1")["q"]["x_umpire"]["calibration"] not in ("none", "default")
        fitted.unlink()


def test_truncated_weights_give_an_error_until_a_reload(folder):
    weights = folder / "model.safetensors"
    whole = weights.read_bytes()
    with serve(folder, "--no-cache", "--threads", 1) as daemon:
        before = daemon.ask(REQUEST)
        os.truncate(weights, 100)
        assert daemon.post("/v1/systemone", REQUEST).status == 500
        weights.write_bytes(whole)
        assert daemon.reload()
        assert daemon.ask(REQUEST) == before


def test_requests_are_answered_while_a_model_loads(tmp_path):
    def open_pipe():
        """It opens once the load has reached the file."""
        with contextlib.suppress(OSError):
            return os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)

    folder = shutil.copytree(tiny_laya(), tmp_path / "model")
    pipe = folder / "encoder/config.json"
    content = pipe.read_bytes()
    pipe.unlink()
    os.mkfifo(pipe)
    config = write_config(models={"old": {"source": tiny_embed()}})
    with serve("--config", config, "--threads", 2) as daemon:
        config.write_text(json.dumps({"models": {"new": {"source": str(folder)}}}))
        daemon.process.send_signal(signal.SIGHUP)
        with open(wait_until(open_pipe, "the load", 20), "wb") as writer:
            connection = daemon.connect(timeout=10)
            headers = {"Content-Type": "application/json"}
            connection.request("POST", "/v1/systemone", json.dumps(REQUEST), headers)
            assert json.load(connection.getresponse())["model"] == "old"
            writer.write(content)
        daemon.wait_for_log("reloaded")
        assert daemon.ask(REQUEST)["model"] == "new"
