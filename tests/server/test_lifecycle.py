"""Loading, draining, and what the service manager is told."""

import signal
import socket
import tempfile

import pytest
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
