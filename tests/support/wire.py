"""What the daemon's tests share: a request, raw HTTP, the schemas, and a model that can be held."""

import contextlib
import functools
import http.client
import http.server
import json
import socket
import threading

from jsonschema import Draft202012Validator
from referencing import Registry, Resource

from support.daemon import Response
from support.program import ROOT

QUESTIONS = {
    "desk": {
        "type": "choice",
        "instructions": "Which desk?",
        "criteria": {"billing": "Charges", "tech": None, "other": None},
    },
    "mood": {"type": "score", "instructions": "How upset?", "criteria": ["calm", "tense", "angry"]},
    "late": {"type": "noul", "instructions": "Is it late?"},
}
REQUEST = {"model": "jev-latest", "state": "My parcel is late again.", "questions": QUESTIONS}


def encoded(request=REQUEST):
    return json.dumps(request).encode()


def head(path="/v1/systemone", method="POST", **headers):
    lines = [f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items()]
    return f"{method} {path} HTTP/1.1\r\nHost: localhost\r\n{''.join(lines)}\r\n".encode()


def send(daemon, data=b""):
    client = socket.create_connection(("127.0.0.1", daemon.port), timeout=120)
    client.sendall(data)
    return client


def begin(daemon, request=REQUEST, path="/v1/systemone"):
    """Sends a whole request, and leaves its response to receive()."""
    body = encoded(request)
    return send(daemon, head(path, Content_Length=len(body)) + body)


def receive(client):
    with client:
        response = http.client.HTTPResponse(client)
        response.begin()
        return Response.read(response)


@functools.cache
def validator(file, name=None):
    schema = json.loads((ROOT / "schemas" / f"{file}.schema.json").read_text())
    Draft202012Validator.check_schema(schema)
    others = Registry().with_resources(
        (path.name, Resource.from_contents(json.loads(path.read_text())))
        for path in (ROOT / "schemas").glob("re*.schema.json")
    )
    root = {**schema, "$ref": f"#/$defs/{name}"} if name else schema
    return Draft202012Validator(root, registry=others)


def refusal(response, status):
    """Checks all that every error has, and gives its message."""
    assert response.status == status, response.body
    assert response.headers["Content-Type"] == "application/json"
    assert response.headers["x-typesafe-request-id"].startswith("req_")
    assert ("Retry-After" in response.headers) == (status in (503, 529))
    validator("reply", "Error").validate(response.json)
    assert response.json["error"]["code"] == status
    return response.json["error"]["message"]


@contextlib.contextmanager
def gate(upstream):
    """A server that passes requests to a daemon only while `.open` is set. As a remote model, it
    keeps requests under way for exactly as long as a test needs. `.refuse(body)` may give a status
    to answer with instead."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.open.wait()
            if status := server.refuse(body):
                response = Response(status, None, b'{"error": {"message": "refused"}}')
            else:
                response = upstream.request(self.command, self.path, body or None)
            with contextlib.suppress(ConnectionError):
                self.send_response(response.status)
                self.end_headers()
                self.wfile.write(response.body)

        do_GET = do_HEAD = do_POST

        def log_message(self, *args):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.open = threading.Event()
        server.open.set()
        server.refuse = lambda body: None
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.open.set()
            server.shutdown()
