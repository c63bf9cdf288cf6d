"""Made-up labelled rows that even a tiny random model can learn, and commands to run on them."""

import json
import random

from support.program import ROOT, run

SCHEMA = json.loads((ROOT / "schemas/calibration.schema.json").read_text())

DESKS = {
    "billing": ["refund", "invoice", "charge", "price"],
    "tech_help": ["crash", "error", "login", "screen"],
    "shipping": ["parcel", "late", "box", "address"],
}
MOODS = ["calm", "cross", "furious"]
FILLER = ["please", "today", "the", "my", "again", "hello", "team", "order", "thanks", "still"]

QUESTIONS = {
    "desk": {"type": "choice", "instructions": "Which desk?", "criteria": dict.fromkeys(DESKS)},
    "mood": {"type": "score", "instructions": "What is the mood?", "criteria": MOODS},
    "urgent": {"type": "noul", "instructions": "Is it urgent?"},
}


def only(*ids):
    return {key: QUESTIONS[key] for key in ids}


def make_rows(count, seed=0):
    draw = random.Random(seed)
    rows = {}
    while len(rows) < count:
        desk, mood, urgent = draw.choice(list(DESKS)), draw.randrange(3), draw.random() < 0.4
        words = draw.choices(DESKS[desk], k=3) + draw.choices(FILLER, k=2) + [MOODS[mood]]
        words += ["quick", "quick"] * urgent
        draw.shuffle(words)
        rows[" ".join(words)] = {"desk": desk, "mood": mood, "urgent": urgent}
    return [{"state": state, "labels": labels} for state, labels in rows.items()]


def make_hard_rows(count):
    """An urgent row goes to another desk, which a head cannot learn without the encoder."""
    rows, desks = make_rows(count), list(DESKS)
    for labels in (row["labels"] for row in rows if row["labels"]["urgent"]):
        labels["desk"] = desks[desks.index(labels["desk"]) - 1]
    return rows


def json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


class Desk:
    """A folder in which batch, eval and calibrate are run."""

    def __init__(self, folder, model, questions):
        self.folder, self.model, self.questions = folder, model, questions
        self.file = folder / "calibration.json"

    def write(self, name, content):
        path = self.folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def run(self, command, rows, *flags, questions=None, check=True):
        """`rows` is a list of them or a file."""
        asked = self.write("questions.json", json.dumps(questions or self.questions))
        path = self.write("rows.jsonl", json_lines(rows)) if isinstance(rows, list) else rows
        return run(command, "-m", self.model, "--questions", asked, path, *flags, check=check)

    def fails(self, command, rows, *flags, **options):
        done = self.run(command, rows, *flags, check=False, **options)
        assert done.returncode != 0
        return done.stderr

    def batch(self, rows, *flags, **options):
        output = self.run("batch", rows, "--json", *flags, **options).stdout
        return [json.loads(line) for line in output.split("\n")[:-1]]

    def eval(self, rows, *flags, **options):
        output = self.run("eval", rows, "--json", *flags, **options).stdout
        return json.loads(output)["models"][0]["questions"]

    def calibrate(self, rows, *flags, **options):
        output = self.run("calibrate", rows, "--json", "-o", self.file, *flags, **options).stdout
        return json.loads(output)["questions"]
