"""A webhook for a help desk: a raw mail comes in, and its queue and priority go back.

Whatever umpire is not confident of is left to a person. So is everything, if it does not answer.
"""

import argparse
import email
import json
from email.encoders import encode_base64
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from umpire_client import TypeSafeError, Umpire

QUESTIONS = json.loads(Path(__file__).with_name("questions.json").read_bytes())
PRIORITIES = ["normal", "urgent"]  # one for each level of the urgency question
MAX_BODY_BYTES = 25 << 20

umpire = Umpire()


def read_mail(body: bytes) -> str:
    """The body is a raw mail, or {"message": "..."} from a help desk that has decoded it."""
    try:
        text = body.decode()
    except UnicodeDecodeError:
        return in_seven_bits(body)
    try:
        match json.loads(text):
            case {"message": str(message)}:
                return message
    except (ValueError, RecursionError):
        pass
    return text


def in_seven_bits(raw: bytes) -> str:
    """JSON cannot carry 8-bit text in another charset than UTF-8, so such parts become base64."""
    mail = email.message_from_bytes(raw)
    for part in mail.walk():
        if not part.is_multipart():
            part.set_payload(part.get_payload(decode=True))
            del part["Content-Transfer-Encoding"]
            encode_base64(part)
    return mail.as_bytes().decode(errors="replace")


def route(mail: str) -> dict[str, object]:
    try:
        reply = umpire.ask(mail, QUESTIONS, text_format="email")
    except TypeSafeError as error:
        return {"queue": "triage", "priority": None, "review": {"no_answer": [str(error)]}}

    department, urgency = reply.choices["department"], reply.scores["urgency"]
    return {
        "queue": department.choice if department.confident else "triage",
        "suggestion": department.choice,
        "priority": PRIORITIES[round(urgency.score)] if urgency.confident else None,
        "review": {name: a.reasons for name, a in reply.answers.items() if not a.confident},
    }


class Webhook(BaseHTTPRequestHandler):
    timeout = 10

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if length.isdecimal() and 0 < int(length) <= MAX_BODY_BYTES:
            self.reply(HTTPStatus.OK, route(read_mail(self.rfile.read(int(length)))))
        else:
            self.reply(HTTPStatus.BAD_REQUEST, {"error": f"send 1 to {MAX_BODY_BYTES} bytes"})

    def reply(self, status: HTTPStatus, body: dict[str, object]) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode() + b"\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8000, help="0 takes any free one")
    server = ThreadingHTTPServer(("127.0.0.1", parser.parse_args().port), Webhook)
    print(f"listening on http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
