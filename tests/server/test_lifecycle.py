"""Loading, draining, and what the service manager is told."""

import contextlib
import fcntl
import json
import shutil
import signal
import socket
import tempfile

import pytest
from support.checkpoints.embed import tiny_embed
from support.checkpoints.laya import tiny_laya
from support.daemon import serve, wait_until
from support.wire import REQUEST, begin, encoded, gate, head, receive, refusal, send

HELD = {**REQUEST, "model": "held"}


def is_listening(daemon):
    try:
        send(daemon).close()
    except ConnectionError:
        return False
    return True


def test_alive_but_not_ready_during_a_download_which_sigterm_ends(daemon, tmp_path):
    with gate(daemon) as hub:
        hub.open.clear()
        env = {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "0"}
        with serve("someone/model", "--models-dir", tmp_path, env=env, ready=False) as loading:
            assert loading.get("/health").status == 200
            assert loading.metrics()["umpire_ready"] == 0
            for response in (loading.get("/ready"), loading.post("/v1/systemone", REQUEST)):
                assert "loading" in refusal(response, 503)


def test_sigterm_finishes_what_is_under_way(start_held):
    daemon = start_held()
    idle = send(daemon)
    uploading = send(daemon, head(Content_Length=len(encoded())) + encoded()[:10])
    working = begin(daemon, HELD)
    wait_until(lambda: daemon.metrics()["umpire_requests_in_flight"] == 1, "the request")
    daemon.process.terminate()
    wait_until(lambda: not is_listening(daemon), "the port to close")

    uploading.sendall(encoded()[10:])
    idle.sendall(head("/ready", "GET"))
    refusal(receive(idle), 503)
    daemon.gate.set()
    for response in map(receive, (uploading, working)):
        assert (response.status, response.headers["Connection"]) == (200, "close")
    assert daemon.process.wait(60) == 0


def test_a_drain_that_runs_out_of_time_says_so(start_held):
    daemon = start_held("--drain-timeout", 0)
    working = begin(daemon, HELD)
    wait_until(lambda: daemon.metrics()["umpire_requests_in_flight"] == 1, "the request")
    daemon.process.terminate()
    assert "shutting down" in refusal(receive(working), 503)
    assert daemon.process.wait(60) == 0


@contextlib.contextmanager
def stalled_file(path):
    """A lease makes others' open() wait, for 45 s by default. Gives whether one is waiting."""
    with path.open() as file:
        try:
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # which is ignored, unlike SIGIO
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        except (AttributeError, OSError):
            pytest.skip("this file system has no leases")
        yield lambda: fcntl.fcntl(file, fcntl.F_GETLEASE) != fcntl.F_WRLCK


def test_sigterm_ends_a_reload_that_is_stuck_reading_a_model(tmp_path):
    config, slow = tmp_path / "config.json", shutil.copytree(tiny_embed(), tmp_path / "slow")

    def use(source):
        config.write_text(json.dumps({"models": {"main": {"source": str(source)}}}))

    use(tiny_laya())
    with (
        stalled_file(slow / "config.json") as is_awaited,
        serve("--config", config, "--threads", 1, "--drain-timeout", 0) as daemon,
    ):
        use(slow)
        daemon.process.send_signal(signal.SIGHUP)
        wait_until(is_awaited, "the load", 30)
        with begin(daemon):
            seen = (
                "umpire_queue_tokens",
                'umpire_requests_total{route="/v1/systemone",status="200"}',
            )
            wait_until(lambda: any(map(daemon.metrics().get, seen)), "the request")
            daemon.process.terminate()
            assert daemon.process.wait(30) == 0


def test_a_drain_delay_gives_a_balancer_time_and_a_second_interrupt_ends_it(start):
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        pytest.skip("the tests were started with SIGINT ignored")
    daemon = start("--drain-delay", 600)
    daemon.process.send_signal(signal.SIGINT)
    wait_until(lambda: daemon.get("/ready").status == 503, "the drain")
    daemon.ask(REQUEST)
    daemon.process.send_signal(signal.SIGINT)
    assert daemon.process.wait(60) == -signal.SIGINT


def test_the_service_manager_is_notified(start):
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager,
    ):
        manager.bind(f"{folder}/notify")
        manager.settimeout(60)
        daemon = start(env={"NOTIFY_SOCKET": f"{folder}/notify"}, ready=False)
        assert manager.recv(99) == b"READY=1"
        assert daemon.get("/ready").status == 200
        daemon.reload()
        assert manager.recv(99).startswith(b"RELOADING=1\nMONOTONIC_USEC=")
        assert manager.recv(99) == b"READY=1"
        daemon.process.terminate()
        assert manager.recv(99) == b"STOPPING=1"
        assert daemon.process.wait(60) == 0
