"""Each stated limit gives a clear refusal, and gives back what it held."""

import contextlib
import gzip
import select
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
import zstandard
from support.daemon import wait_until
from support.wire import REQUEST, begin, encoded, head, receive, refusal, send

HELD = {**REQUEST, "model": "held"}


def wait_for(daemon, metric, value):
    wait_until(lambda: daemon.metrics()[metric] == value, f"{metric} to be {value}")


def test_a_body_may_have_32_mib_and_no_more(daemon):
    full = encoded().ljust(32 << 20)
    assert daemon.post("/v1/systemone", full).json == daemon.ask(REQUEST)
    assert "max_body_bytes" in refusal(daemon.post("/v1/systemone", full + b" "), 413)
    bomb = zstandard.compress(full + b" ")
    refusal(daemon.post("/v1/systemone", bomb, {"Content-Encoding": "zstd"}), 413)


def test_a_large_body_is_refused_without_waiting_for_its_end(start):
    daemon = start("--max-body-bytes", 1000)
    refusal(receive(send(daemon, head(Content_Length=1 << 40))), 413)
    refusal(receive(send(daemon, head(Content_Length=1001, Expect="100-continue"))), 413)
    chunk = b"%x\r\n%s\r\n" % (600, b" " * 600)
    refusal(receive(send(daemon, head(Transfer_Encoding="chunked") + chunk * 2)), 413)
    bomb = gzip.compress(encoded().ljust(1001))
    refusal(daemon.post("/v1/systemone", bomb, {"Content-Encoding": "gzip"}), 413)
    wait_for(daemon, "umpire_buffered_bytes", 0)


def trickle(client):
    """Never silent for long, until the daemon has something to say."""
    with contextlib.suppress(ConnectionError):
        while not select.select([client], [], [], 0.02)[0]:
            client.sendall(b"x")
    return client


def test_slow_clients_are_cut_off(start):
    daemon = start("--upload-timeout", 0.1, "--idle-timeout", 0.3)
    slow_body = send(daemon, head(Content_Length=10_000))
    assert "upload_timeout" in refusal(receive(trickle(slow_body)), 408)
    with send(daemon, head()[:-2] + b"Slow: ") as client, contextlib.suppress(ConnectionError):
        assert trickle(client).recv(1) == b""


def test_large_uploads_share_a_budget_that_cannot_shut_out_small_ones(start):
    daemon = start("--max-buffered-bytes", 1 << 20)
    large = encoded().ljust(100_000)
    with send(daemon, head(Content_Length=1 << 21) + b" " * (1 << 20)):
        wait_for(daemon, "umpire_buffered_bytes", 1 << 20)
        assert "max_buffered_bytes" in refusal(daemon.post("/v1/systemone", large), 529)
        daemon.ask(REQUEST)
    wait_for(daemon, "umpire_buffered_bytes", 0)
    assert daemon.post("/v1/systemone", large).status == 200


@pytest.mark.parametrize("chunked", [False, True])
def test_of_many_large_uploads_at_once_those_that_fit_are_answered(start, chunked):
    """Each needs four times its size, so two of the eight fit."""
    daemon = start("--max-buffered-bytes", 32 << 20)
    body = encoded().ljust(30 << 17)
    if chunked:
        whole = head(Transfer_Encoding="chunked") + b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
    else:
        whole = head(Content_Length=len(body)) + body
    for _ in range(3):
        clients = [send(daemon, whole[:-100]) for _ in range(8)]
        wait_until(lambda: daemon.metrics()["umpire_buffered_bytes"] > 8 * (len(body) - 101), "all")
        daemon.process.send_signal(signal.SIGSTOP)  # so that all end at the same moment
        for client in clients:
            client.sendall(whole[-100:])
        daemon.process.send_signal(signal.SIGCONT)
        statuses = [receive(client).status for client in clients]
        assert statuses.count(200) >= 2 and set(statuses) <= {200, 529}
        wait_for(daemon, "umpire_buffered_bytes", 0)


@pytest.mark.full  # a sanitizer keeps what is freed
def test_memory_goes_back_to_the_system_after_large_requests(start):
    daemon = start()
    daemon.ask(REQUEST)
    enough = daemon.metrics()["process_resident_memory_bytes"] + 40e6
    large = encoded({**REQUEST, "state": ["word " * 20] * 100_000})
    with ThreadPoolExecutor(4) as pool:
        responses = list(pool.map(daemon.post, ["/v1/systemone"] * 4, [large] * 4))
    assert 400 in {response.status for response in responses}
    wait_until(lambda: daemon.metrics()["process_resident_memory_bytes"] < enough, "memory", 30)


def test_surplus_connections_are_told_so_and_probes_still_answer(start):
    daemon = start("--max-connections", 2)
    with send(daemon), send(daemon):
        response = daemon.post("/v1/systemone", REQUEST)
        assert "max_connections" in refusal(response, 529)
        assert response.headers["Connection"] == "close"
        assert daemon.get("/health").status == 200
    wait_for(daemon, "umpire_connections", 1)


def test_request_threads_are_bounded(start_held):
    daemon = start_held("--max-requests", 2)
    clients = [begin(daemon, HELD) for _ in range(2)]
    wait_for(daemon, "umpire_requests_in_flight", 2)
    assert "max_requests" in refusal(daemon.post("/v1/systemone", REQUEST), 529)
    assert daemon.get("/health").status == 200
    daemon.gate.set()
    assert [receive(client).status for client in clients] == [200, 200]
    daemon.ask(REQUEST)


def test_a_deadline(start_held):
    response = start_held("--timeout", 0.05).post("/v1/systemone", HELD)
    refusal(response, 504)
    assert response.json["detail"]["error_type"] == "deadline_exceeded"
