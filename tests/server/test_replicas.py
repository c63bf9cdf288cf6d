"""Real HAProxy, with the packaged configuration, over three replicas."""

import contextlib
import os
import socket
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.daemon import free_port, wait_until
from support.program import ROOT
from support.tools import need, self_signed
from support.wire import QUESTIONS, REQUEST

ANSWERED = 'umpire_requests_total{route="/v1/systemone",status="200"}'


@contextlib.contextmanager
def haproxy(replicas, certificate):
    port = free_port()
    env = {f"UMPIRE_REPLICA_{i + 1}": f"127.0.0.1:{r.port}" for i, r in enumerate(replicas)}
    env |= {"UMPIRE_BIND": f"127.0.0.1:{port}", "UMPIRE_CERTIFICATE": str(certificate)}
    command = ["haproxy", "-db", "-f", ROOT / "packaging/haproxy.cfg"]

    def is_up():
        assert process.poll() is None
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command, env={**os.environ, **env}) as process:
        try:
            wait_until(is_up, "HAProxy")
            yield f"https://127.0.0.1:{port}"
        finally:
            process.terminate()


@pytest.mark.full
def test_killing_one_and_restarting_the_others_loses_no_request(start, tmp_path):
    import httpx2
    from typesafe_sdk import TypeSafeClient

    need("haproxy")
    replicas = [start(key="secret") for _ in range(3)]
    expected = replicas[0].ask(REQUEST)["answers"]["late"]["noul"]
    certificate = self_signed(tmp_path)
    stop = threading.Event()

    def client(url):
        trusting = httpx2.Client(verify=ssl.create_default_context(cafile=certificate))
        with TypeSafeClient(api_key="secret", base_url=url, http_client=trusting) as sdk:
            count = 0
            while not stop.is_set():
                assert sdk.system_one(REQUEST["state"], QUESTIONS).answers["late"].noul == expected
                count += 1
            return count

    def wait_for_traffic(replica):
        wait_until(lambda: replica.metrics().get(ANSWERED, 0) > 20, "traffic to a replica")

    with haproxy(replicas, certificate) as url, ThreadPoolExecutor(6) as pool:
        clients = [pool.submit(client, url) for _ in range(6)]
        try:
            for replica in replicas:
                wait_for_traffic(replica)
            replicas[0].process.kill()
            replicas[0].process.wait()
            for replica in replicas[1:]:
                replica.process.terminate()
                assert replica.process.wait(60) == 0
                wait_for_traffic(start("--listen", replica.port, key="secret"))
        finally:
            stop.set()
            print("answered:", sum(finished.result() for finished in clients))
