"""Fails each allocation of a request in turn."""

import collections
import contextlib
import gzip
import http.client
import itertools
import json
import os
import subprocess

import pytest
from support.checkpoints.embed import tiny_embed
from support.checkpoints.gliner import tiny_gliner
from support.checkpoints.laya import tiny_laya
from support.checkpoints.t5 import tiny_t5
from support.daemon import Response
from support.program import probe
from support.wire import QUESTIONS, REQUEST, encoded, refusal

Blocks = collections.namedtuple("Blocks", "allocated live")


class Starved:
    def __init__(self, process):
        self.process = process
        self.address = process.stdout.readline().strip().removeprefix("http://")

    def fail_after(self, allowed, persistently=False):
        print(allowed, int(persistently), file=self.process.stdin, flush=True)
        return Blocks(*map(int, self.process.stdout.readline().split()))

    def send(self, path, body, allowed=-1, persistently=False):
        """The response, or None if even the connection's own memory was refused."""
        self.fail_after(allowed, persistently)
        with contextlib.closing(http.client.HTTPConnection(self.address, timeout=60)) as client:
            try:
                packed = body and gzip.compress(body)
                client.request(
                    "POST" if body else "GET", path, packed, {"Content-Encoding": "gzip"}
                )
                return Response.read(client.getresponse())
            except ConnectionError:
                return None


@contextlib.contextmanager
def starved_server(models, **env):
    command = [probe("starved_server"), *(f"{name}={path}" for name, path in models.items())]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, text=True, env=os.environ | env, **pipes) as process:
        yield Starved(process)
    assert process.returncode == 0


@pytest.fixture(scope="module")
def starved():
    models = {"laya": tiny_laya(), "embed": tiny_embed(), "gliner": tiny_gliner(), "t5": tiny_t5()}
    with starved_server(models) as server:
        yield server


def check(response, expected):
    """Gives whether the response shows the failure."""
    if response is None:
        return True
    if response.status == 503:
        assert "out of memory" in refusal(response, 503)
        return True
    assert response.status == expected.status, response.body
    if response.body == expected.body:
        return False
    wanted = expected.json.get("results", [expected.json])
    for result, right in zip(response.json.get("results", [response.json]), wanted, strict=True):
        text = json.dumps(result)
        assert result == right or "out of memory" in text or "check_failed" in text
    return True


ONE_QUESTION = {"questions": {"desk": QUESTIONS["desk"]}}
SMALL = {"state": {"note": "My parcel is late again."}, **ONE_QUESTION}
WINDOWED = {"state": "My parcel is late again. " * 50, "questions": {"late": QUESTIONS["late"]}}
full = pytest.mark.full


@pytest.mark.parametrize("persistently", [False, True])
@pytest.mark.parametrize(
    ("path", "request_"),
    [
        ("/v1/systemone", SMALL),
        ("/v1/systemone", {**SMALL, "x_umpire": {"unknown": 1}}),
        ("/v1/models", None),
        pytest.param("/v1/systemone", {**REQUEST, "model": "t5+embed"}, marks=full),
        pytest.param("/v1/systemone", {**SMALL, "model": "gliner"}, marks=full),
        pytest.param("/v1/systemone", WINDOWED, marks=full),
        pytest.param("/v1/batch", {**SMALL, "states": ["late", None, ["b"]]}, marks=full),
        pytest.param("/v1/batch", {"states": ["\ud83d", "late"], **ONE_QUESTION}, marks=full),
    ],
)
def test_each_failure_gives_an_error_and_no_leak(starved, path, request_, persistently):
    check_each_failure(starved, path, request_, persistently)


@full
def test_so_does_each_failure_while_auto_repeats_a_question():
    with starved_server({"t5": tiny_t5()}, PROBE_PRECISION="auto") as server:
        first = server.send("/v1/systemone", encoded(SMALL)).json["answers"]["desk"]
        doubted = SMALL | {"x_umpire": {"min_confidence": first["confidence"]}}
        repeated = server.send("/v1/systemone", encoded(doubted)).json["answers"]["desk"]
        assert repeated["probabilities"] != first["probabilities"]
        check_each_failure(server, "/v1/systemone", doubted, persistently=False)


def check_each_failure(starved, path, request_, persistently):
    body = request_ and encoded(request_)
    expected = starved.send(path, body)
    before = starved.fail_after(-1)
    starved.send(path, body)
    needed = starved.fail_after(-1).allocated - before.allocated
    unaffected = 0
    for allowed in itertools.count():
        failed = check(starved.send(path, body, allowed, persistently), expected)
        assert starved.fail_after(-1).live <= before.live, f"a leak after {allowed} allocations"
        unaffected = 0 if failed else unaffected + 1
        if allowed >= needed and unaffected >= 10:  # resizes come on top of `needed`
            break
    assert allowed - unaffected >= needed - 1 > 0
    assert starved.send(path, body).body == expected.body
