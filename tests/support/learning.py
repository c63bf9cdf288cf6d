"""A client and a reviewer for a daemon with a store, on rows that a tiny model can learn."""

import contextlib
import json

from support.checkpoints.embed import tiny_embed
from support.daemon import serve, wait_until
from support.labelled import make_rows, only
from support.program import run
from support.wire import validator

QUALITY = validator("review", "Quality")

ROWS = make_rows(3000)
TRUTH = {row["state"]: row["labels"]["desk"] for row in ROWS}
STATES = list(TRUTH)


def is_confident(answer):
    return answer["x_umpire"]["verdict"] == "confident"


class Desk:
    """Asks one question."""

    def __init__(self, daemon, questions=None):
        self.daemon, self.questions = daemon, questions or only("desk")
        (self.id,) = self.questions

    def post(self, path, body):
        response = self.daemon.post(path, body)
        assert response.status == 200, response.body
        return response.json

    def ask(self, states):
        results = self.post("/v1/batch", {"states": states, "questions": self.questions})["results"]
        return [result["answers"][self.id] for result in results]

    def review(self, truth=TRUTH.get):
        """Labels all that waits, and counts it."""
        count = 0
        while items := self.daemon.get("/v1/reviews?limit=100").json["items"]:
            for item in items:
                self.post(
                    "/v1/feedback", {"id": item["id"], "labels": {self.id: truth(item["state"])}}
                )
            count += len(items)
        return count

    def work(self, states, truth=TRUTH.get):
        answers = self.ask(states)
        self.review(truth)
        return answers

    def teach(self, states, truth=TRUTH.get):
        """Labels that were not drawn at random."""
        for state in states:
            labels = {self.id: truth(state)}
            self.post(
                "/v1/feedback", {"state": state, "questions": self.questions, "labels": labels}
            )

    def quality(self):
        """Once no refit is due."""

        def settled():
            response = self.daemon.get("/v1/quality")
            assert response.status == 200, response.body
            return not response.json["learning"] and response.json

        QUALITY.validate(quality := wait_until(settled, "a refit"))
        return next(q for q in quality["questions"] if q["id"] == self.id)

    def gauge(self, name):
        prefix = f'umpire_question_{name}{{question="{self.id}"'
        return next((v for k, v in self.daemon.metrics().items() if k.startswith(prefix)), None)

    def wait_for(self, name, value):
        """Without /v1/quality, which would make the daemon look at the store."""
        wait_until(lambda: self.gauge(name) == value, f"{name} to be {value}")


@contextlib.contextmanager
def desk_at(store, *flags, model=None, questions=None):
    with serve(model or tiny_embed(), "--threads", 1, "--store", store, *flags) as daemon:
        yield Desk(daemon, questions)


def learn(store, *flags, model=None, max_error=0.1, check=True):
    """Its log."""
    words = [
        "-m",
        model or tiny_embed(),
        "--threads",
        1,
        "--store",
        store,
        "--max-error",
        max_error,
    ]
    return run("learn", *words, *flags, check=check).stderr


def versions(store):
    return json.loads(run("store", "versions", "--store", store, "--json").stdout)["versions"]
