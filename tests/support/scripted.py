"""A /v1/systemone server whose answers the state dictates, for exact checks of what umpire makes of
them. Model "a" answers with state["a"], and so on:

    {"a": [3, 1], "b": 0.9, "c": "fail"}

A list holds the weights of levels, or of the options n0, n1, ... A number is a noul's answer.
"""

import contextlib
import http.server
import json
import threading


def answer(question, script):
    if question["type"] == "noul":
        return {"noul": script}
    criteria = question["criteria"]
    names = list(criteria) if question["type"] == "choice" else map(str, range(len(criteria)))
    weights = {name: script[int(name.lstrip("n"))] if script else 1 for name in names}
    return {"probabilities": {name: w / sum(weights.values()) for name, w in weights.items()}}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        state = request["state"] if isinstance(request["state"], dict) else {}
        script = state.get(request["model"])
        self.server.requests.append(request)
        self.send_response(500 if script == "fail" else 200)
        self.end_headers()
        if script != "fail":
            answers = {key: answer(q, script) for key, q in request["questions"].items()}
            for one in answers.values():
                one["x_umpire"] = {"reasons": state.get("reasons", [])}
            self.wfile.write(json.dumps({"answers": answers}).encode())

    def log_message(self, *args):
        pass


class Server(http.server.ThreadingHTTPServer):
    def model(self, name, **settings):
        """An entry for a config's `models`."""
        url = f"http://127.0.0.1:{self.server_port}/v1/systemone"
        return {"url": url, "model": name, **settings}

    def models_asked(self):
        """Since the last call."""
        requests, self.requests = self.requests, []
        return [request["model"] for request in requests]


@contextlib.contextmanager
def scripted():
    with Server(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()
