"""The config's "server" section, and SIGHUP. Also run under ThreadSanitizer."""

import contextlib
import json
import os
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.checkpoints.embed import tiny_embed
from support.checkpoints.laya import tiny_laya
from support.daemon import serve, wait_until
from support.program import run
from support.wire import QUESTIONS, REQUEST, begin, refusal, validator

BUSY = ("--threads", 2, "--max-queue-tokens", 1_000_000)


@pytest.fixture
def config(tmp_path):
    def write(server=None, **rest):
        path = tmp_path / "config.json"
        path.write_text(json.dumps({"version": 1, "server": server or {}, **rest}))
        return path

    return write


@pytest.mark.parametrize(
    "server",
    [
        {"max_request": 1},
        {"max_requests": 0},
        {"timeout": "60"},
        {"log_format": "xml"},
        {"allow_origin": ["https://app.example/"]},
        {"allow_host": "umpire"},
    ],
)
def test_a_bad_setting_is_named(config, server):
    done = run("serve", "--listen", 0, "--config", config(server), check=False)
    assert done.returncode == 1
    assert f'config.json: server: "{next(iter(server))}"' in done.stderr
    assert not validator("server").is_valid(server)


def test_the_schema_the_reader_and_the_flags_have_the_same_settings(config):
    keys = set(validator("server").schema["properties"])
    error = run("serve", "--config", config({"?": 1}), check=False).stderr
    assert set(error.split("are: ")[1].strip().split(", ")) == keys
    flags = re.findall("--([a-z-]+)", run("serve", "--help").stdout)
    assert keys <= {flag.replace("-", "_") for flag in flags}
    assert run("serve", "--max-requests", "many", check=False).returncode == 2


def test_a_reload_takes_keys_and_settings_and_a_bad_one_changes_nothing(start, config, tmp_path):
    server = {"api_key_file": "keys", "max_questions": 1, "max_states": 1}
    (tmp_path / "keys").write_text("old\n")
    daemon = start("--config", config(server), "--max-states", 2)
    daemon.key = "old"
    assert "max_questions" in refusal(daemon.post("/v1/systemone", REQUEST), 400)

    (tmp_path / "keys").write_text("new\n")
    config({**server, "max_questions": 3}, thresholds={"min_confidence": 0.75})
    assert daemon.reload()
    refusal(daemon.post("/v1/systemone", REQUEST), 401)
    daemon.key = "new"
    reply = daemon.ask(REQUEST)
    assert reply["answers"]["desk"]["x_umpire"]["min_confidence"] == 0.75
    assert daemon.post("/v1/batch", {**REQUEST, "states": ["a", "b"]}).status == 200

    (tmp_path / "keys").write_text("")
    assert not daemon.reload()
    (tmp_path / "keys").write_text("newer\n")
    (tmp_path / "config.json").write_text("{")
    assert not daemon.reload()
    assert daemon.ask(REQUEST) == reply
    assert daemon.metrics()['umpire_reloads_total{result="failed"}'] == 2


def test_a_reload_reads_the_config_once(start, config):
    path = config()
    daemon = start("--config", path)
    path.unlink()
    os.mkfifo(path)  # which gives its text to one reader
    daemon.process.send_signal(signal.SIGHUP)
    config({"max_questions": 3}, thresholds={"min_confidence": 0.75})
    daemon.wait_for_log("reloaded", seconds=30)
    assert daemon.ask(REQUEST)["answers"]["desk"]["x_umpire"]["min_confidence"] == 0.75


def test_a_reload_takes_a_new_calibration(start, tmp_path):
    questions, rows, fitted = (tmp_path / name for name in ("q.json", "rows.csv", "fit.json"))
    questions.write_text(json.dumps({"late": QUESTIONS["late"]}))

    def calibrate(every):
        labels = (f"parcel {i},{'yes' if i % every else 'no'}\n" for i in range(40))
        rows.write_text("text,late\n" + "".join(labels))
        run("calibrate", "-m", tiny_laya(), "--questions", questions, rows, "-o", fitted)

    def in_use():
        return daemon.ask(REQUEST)["answers"]["late"]["x_umpire"]["calibration"]

    calibrate(2)
    daemon = start("--calibration", fitted)
    first = in_use()
    calibrate(4)
    assert daemon.reload()
    second = in_use()
    fitted.write_text(fitted.read_text()[:50])
    assert not daemon.reload()
    assert in_use() == second != first


@contextlib.contextmanager
def traffic(send):
    """Six clients call `send` again and again, and none may fail."""
    stop = threading.Event()

    def client():
        send()
        while not stop.is_set():
            send()

    with ThreadPoolExecutor(6) as pool:
        clients = [pool.submit(client) for _ in range(6)]
        try:
            yield
        finally:
            stop.set()
    for finished in clients:
        finished.result()


def test_reloads_drop_no_request_and_leak_nothing(start, config):
    daemon = start("--config", config(), *BUSY)
    expected = daemon.ask(REQUEST)

    def send():
        assert daemon.ask(REQUEST) == expected
        daemon.metrics()

    def blocks():
        return daemon.metrics()["umpire_heap_blocks"]

    def reload_under_load():
        with traffic(send):
            assert all(daemon.reload() for _ in range(10))

    reload_under_load()
    before = blocks()
    reload_under_load()
    wait_until(lambda: blocks() <= before, "the blocks to be freed", 30)


def test_a_reload_swaps_models_under_load_and_each_request_sees_one_set(config):
    request = {"states": ["late", "charged twice"], "questions": {"desk": QUESTIONS["desk"]}}
    seen = []

    def use(source):
        return config(models={"main": {"source": str(source)}})

    def send():
        begin(daemon, REQUEST).close()
        response = daemon.post("/v1/batch", request)
        assert response.status == 200, response.body
        seen.append(response.body)

    with serve("--config", use(tiny_laya()), *BUSY) as daemon:
        send()
        with traffic(send):
            for source in [tiny_embed(), tiny_laya()] * 2:
                use(source)
                assert daemon.reload()
                send()
    assert len(set(seen)) == 2
    assert not any(b'"error"' in body for body in seen)
