"""Plays the customers, who send the made-up tickets as mail, and then the reviewers at /review.

usage: simulate.py URL...        one for each replica
"""

import csv
import html
import json
import sys
from email.message import EmailMessage
from itertools import cycle
from pathlib import Path

from umpire_client import Umpire

HERE = Path(__file__).parent
QUESTIONS = json.loads((HERE / "questions.json").read_bytes())
SUBJECTS = ["Help", "Question", "Re: Your order", "Re: Welcome", "Hello", "", "Support request"]
THREAD = "\n\nOn Fri, 4 Dec 2026, Help desk <help@example.com> wrote:\n> Your invoice is attached."


def as_mail(text: str, number: int) -> str:
    mail = EmailMessage()
    mail["From"], mail["Subject"] = "customer@example.com", SUBJECTS[number % len(SUBJECTS)]
    mail.set_content(text + THREAD * (number % 3 == 0), cte="quoted-printable")
    if number % 3 == 1:
        mail.add_alternative(f"<div>{html.escape(text)}</div>", subtype="html", cte="base64")
        mail.set_boundary("parts")  # a random one would make each run's folds differ
    return mail.as_string()


def main() -> None:
    replicas = cycle(Umpire(base_url=url, timeout=60) for url in sys.argv[1:])
    truth: dict[str, dict[str, str]] = {}
    for name in ("export.csv", "later.csv"):
        for row in csv.DictReader((HERE / name).read_text("utf-8-sig").splitlines()):
            mail = as_mail(row["Message"], len(truth))
            next(replicas).ask(mail, QUESTIONS)
            truth[mail] = {"department": row["Group"], "urgency": row["Urgency"]}

    reviewed = 0
    while items := next(replicas).reviews(50).items:
        for item in items:
            if labels := truth.get(str(item.state)):
                next(replicas).feedback(item.id, labels, source="model")
                reviewed += 1
    print(f"{len(truth)} mails came, and {reviewed} were labelled from the queue.")


if __name__ == "__main__":
    main()
