"""A slow remote: timeouts, the bound on requests in flight, and local answers meanwhile."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.checkpoints.t5 import tiny_t5
from support.daemon import serve, wait_until
from support.remote import completion, config_with, mock

NOUL = {"type": "noul", "instructions": "Is it spam?"}
YES = completion({"Yes": 0.9, "No": 0.1})


def request_for(model, questions=1):
    asked = {f"q{i}": NOUL | {"instructions": f"Is it {i}?"} for i in range(questions)}
    return {"model": model, "state": "Win a prize", "questions": asked}


def serving(server, *flags, **settings):
    config = config_with(near={"source": str(tiny_t5())}, far={"url": server.url, **settings})
    return serve("near", "far", "--config", config, "--threads", 1, *flags)


def held_until(event):
    return lambda _: event.wait(60) and YES


def test_local_requests_are_answered_while_a_remote_hangs():
    release = threading.Event()
    with mock(held_until(release)) as server, serving(server, timeout=60) as daemon:
        with ThreadPoolExecutor(24) as pool:
            waiting = [pool.submit(daemon.ask, request_for("near+far")) for _ in range(24)]
            wait_until(lambda: len(server.seen) == 8, "a full set of requests in flight")
            daemon.ask(request_for("near"))
            assert len(server.seen) == 8 and not any(call.done() for call in waiting)
            release.set()
        checks = {call.result()["answers"]["q0"]["x_umpire"]["check"] for call in waiting}
    assert checks <= {"agreed", "disagreed"}


def test_a_timeout_is_a_failed_check_and_frees_its_slot():
    release = threading.Event()
    with (
        mock(held_until(release)) as server,
        serving(server, timeout=0.5, max_in_flight=1) as daemon,
    ):
        verdict = daemon.ask(request_for("near+far"))["answers"]["q0"]["x_umpire"]
        assert verdict["check"] == "failed" and "check_failed" in verdict["reasons"]
        release.set()
        wait_until(lambda: daemon.post("/v1/systemone", request_for("far")).status == 200, "a slot")


def test_the_requests_deadline_ends_the_wait_for_a_remote():
    release = threading.Event()
    with (
        mock(held_until(release)) as server,
        serving(server, "--timeout", 0.2, timeout=60) as daemon,
    ):
        response = daemon.post("/v1/systemone", request_for("far"))
        release.set()
    assert response.json["detail"]["error_type"] == "deadline_exceeded"


@pytest.mark.parametrize("model", ["far", "far+near"])
def test_a_batch_keeps_what_a_remote_answered_before_the_deadline(model):
    release = threading.Event()

    def script(body):
        return held_until(release)(body) if "Hold" in str(body) else YES

    with mock(script) as server, serving(server, "--timeout", 2, timeout=60) as daemon:
        response = daemon.post("/v1/batch", request_for(model) | {"states": ["a", "Hold", "b"]})
        release.set()
    assert [r.get("error", {}).get("code") for r in response.json["results"]] == [None, 504, 504]


def test_a_second_opinion_without_log_probabilities_is_never_agreement():
    with mock({"choices": [{"message": {"content": "Yes"}}]}) as server, serving(server) as daemon:
        alone, checked = (daemon.ask(request_for(m))["answers"]["q0"] for m in ["near", "near+far"])
        assert "top_logprobs" in daemon.log
    assert checked["noul"] == alone["noul"]
    assert (checked["x_umpire"]["check"], checked["x_umpire"]["verdict"]) == ("failed", "review")


def test_a_client_that_hangs_up_frees_its_slot():
    release = threading.Event()

    def script(body):
        return held_until(release)(body) if "Hold" in str(body) else YES

    with mock(script) as server, serving(server, timeout=60, max_in_flight=1) as daemon:
        connection = daemon.connect()
        body = json.dumps(request_for("far") | {"state": "Hold"})
        connection.request("POST", "/v1/systemone", body, {"Content-Type": "application/json"})
        wait_until(lambda: server.seen, "the first request")
        connection.close()
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(daemon.ask, request_for("far")).result(30)
        release.set()


def test_requests_in_flight_are_bounded_and_connections_reused():
    lock, all_open, open_now, counts = threading.Lock(), threading.Event(), [0], []

    def script(_):
        with lock:
            open_now[0] += 1
            counts.append(open_now[0])
            if open_now[0] == 3:
                all_open.set()
        all_open.wait(60)
        time.sleep(0.01)  # time for a fourth to come
        with lock:
            open_now[0] -= 1
        return YES

    with (
        mock(script) as server,
        serving(server, timeout=60, max_in_flight=3) as daemon,
        ThreadPoolExecutor(6) as pool,
    ):
        replies = list(pool.map(daemon.ask, [request_for("far", 10)] * 6))
    assert {answer["noul"] for r in replies for answer in r["answers"].values()} == {0.9}
    assert len(counts) == 60 and max(counts) == 3
    assert len({port for *_, port in server.seen}) < 30
