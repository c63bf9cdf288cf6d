"""A scripted server on loopback, and config files that name remote models."""

import contextlib
import json
import math
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.mock_hub import serve_tls
from support.sources import scratch


def config_with(**models):
    path = scratch("config") / "umpire.json"
    path.write_text(json.dumps({"models": models}))
    return path


def completion(tokens):
    """A chat reply whose first token has these probabilities."""
    top = [{"token": token, "logprob": math.log(p)} for token, p in tokens.items()]
    choice = {"logprobs": {"content": [{**top[0], "top_logprobs": top}]}}
    return {"model": "mock", "choices": [choice], "usage": {"prompt_tokens": 11}}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = self.server.answer(self)
        status, body, *headers = reply if isinstance(reply, tuple) else (200, reply)
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Content-Length": len(body)} | dict(headers)
        self.close_connection = headers["Content-Length"] != len(body)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


class Mock(ThreadingHTTPServer):
    """Answers umpire's trial question itself, unless `on_trial` is set, and others by `script`.

    A script takes the request's body, and gives a reply's body or (status, body, *headers)."""

    def __init__(self, script, on_trial, certificate):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.server_port}"
        if certificate:
            serve_tls(self, certificate)
        self.script, self.on_trial = script, on_trial
        self.seen = []  # (path, headers, body, the client's port)

    def answer(self, request):
        if "The cat sleeps" in str(request.body) and not self.on_trial:
            if request.path.endswith("/systemone"):
                return {"answers": {"0": {"probabilities": {"animal": 1, "vehicle": 0}}}}
            return completion({"A": 0.5, "B": 0.5})
        self.seen.append((request.path, request.headers, request.body, request.client_address[1]))
        return self.script(request.body)

    def handle_error(self, *args):
        """umpire hangs up on replies that it no longer wants."""


@contextlib.contextmanager
def mock(script, on_trial=False, certificate=None):
    with Mock(script if callable(script) else lambda _: script, on_trial, certificate) as server:
        threading.Thread(target=server.serve_forever, args=[0.005]).start()
        try:
            yield server
        finally:
            server.shutdown()
