"""A log that nobody reads, or that cannot be written."""

import contextlib
import os
import re
import resource
import threading

import pytest
from support.checkpoints.laya import tiny_laya
from support.daemon import Daemon, wait_until
from support.program import UMPIRE
from support.wire import REQUEST, encoded

DROPPED = "umpire_log_dropped_lines_total"
LONG_LINE = {**REQUEST, "model": "unknown", "state": "x" * 2000}


@pytest.fixture(params=["blocking", "non-blocking"])
def stalled(request):
    """A daemon whose log is a pipe, filled until lines were dropped."""
    reader, writer = os.pipe()
    os.set_blocking(writer, request.param == "blocking")
    daemon = Daemon([tiny_laya(), "--threads", 1, "--log-states"], None, None, UMPIRE, writer)
    os.close(writer)
    with contextlib.ExitStack() as stack:
        daemon.pipe = stack.enter_context(os.fdopen(reader))
        stack.callback(daemon.process.wait)
        stack.callback(daemon.process.kill)
        daemon.url = next(line for line in daemon.pipe if "ready; " in line).split()[3]
        with contextlib.closing(daemon.connect(timeout=20)) as connection:
            daemon.sent = 700
            for _ in range(daemon.sent):
                connection.request("POST", "/v1/systemone", encoded(LONG_LINE))
                assert b"Unknown model" in connection.getresponse().read()
        assert daemon.metrics()[DROPPED] > 0
        yield daemon


def test_the_daemon_answers_and_stops_though_nobody_reads(stalled):
    assert stalled.get("/health").status == 200
    stalled.ask(REQUEST)
    stalled.process.terminate()
    assert stalled.process.wait(60) == 0


def test_every_line_is_whole_or_counted(stalled):
    dropped = stalled.metrics()[DROPPED]
    lines = []
    reader = threading.Thread(target=lines.extend, args=(stalled.pipe,))
    reader.start()
    wait_until(lambda: stalled.metrics()["umpire_log_queued_bytes"] == 0, "the log")
    stalled.process.terminate()
    reader.join()
    requests = [line for line in lines if line.startswith("umpire: request ")]
    assert all(line.endswith(f" state={LONG_LINE['state']}\n") for line in requests)
    assert len(requests) + dropped == stalled.sent
    assert sum(map(int, re.findall(r"warning: dropped (\d+) lines", "".join(lines)))) == dropped
    assert lines[-1] == "umpire: stopped\n"


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs prlimit")
def test_a_log_file_that_is_full_for_a_while(start):
    daemon = start()
    limit = (daemon.process.pid, resource.RLIMIT_FSIZE)
    before = resource.prlimit(*limit)
    resource.prlimit(*limit, (daemon.log_path.stat().st_size, before[1]))
    for _ in range(3):
        daemon.ask(REQUEST)
    wait_until(lambda: daemon.metrics()[DROPPED] == 3, "the lines to be dropped")
    resource.prlimit(*limit, before)
    daemon.ask(REQUEST)
    assert "dropped 3 lines" in daemon.log
