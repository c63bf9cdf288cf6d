"""The README's way from a CSV export to a served model, on a made-up help desk's export."""

import csv
import itertools
import json
import random
import re
import shlex

from support.daemon import serve
from support.host import downloaded
from support.markdown import code_blocks
from support.program import UMPIRE, run
from support.tools import output

# For each group: what goes wrong, and with what.
TROUBLES = {
    "Billing": (
        "You took the money for {} twice.|The VAT on {} looks wrong.|Can I get a refund for {}?|"
        "My card was declined when I paid for {}.|I need a receipt for {}, for our accountant.|"
        'Why is there a $12 "service fee" on {}?|The discount was not applied to {}.|'
        "I cancelled, and was still billed for {}.",
        "the March invoice|my subscription|the annual plan|order 5521|our renewal|two extra seats|"
        "the upgrade|last month|the gift card|my last order",
    ),
    "Technical Support": (
        "I get error 500 whenever I open {}.|Since the update, {} freezes.|I can't sign in to {}.|"
        "My password is rejected by {}.|Nothing loads in {}, just a white screen.|"
        'It says "session expired" in {} every minute.|Is {} down? It times out.|'
        "The save button in {} does nothing.",
        "the app|the dashboard|your website|the order page|the admin panel|the Android version|"
        "the settings|the photo editor|the desktop client|my account",
    ),
    "Shipping": (
        "It has been two weeks, and {} has not come.|Tracking for {} hasn't moved since Monday.|"
        "The courier left {} at the wrong house.|Can you send {} to my office instead?|"
        "The box with {} was crushed.|When will {} be dispatched?|"
        'It says "delivered", but {} is not here.|Customs is holding {}.',
        "my parcel|order 7310|the lamp|the replacement|my daughter's present|the second box|"
        "the printer|our samples|the package|my last order",
    ),
}
GREETINGS = ["", "", "Hi, ", "Hello,\n\n", "Dear support team,\n"]
CLOSINGS = ["", "", " Please help!", "\n\nThanks", "\n\nSent from my iPhone"]


def write_export(path):
    """As Excel saves it, with some tickets in no group, in the wrong one, or marked as spam."""
    draw = random.Random(0)
    tickets = [("Claim your prize, click here!", "Spam")] * 5
    for group, (sentences, things) in TROUBLES.items():
        for sentence, thing in itertools.product(sentences.split("|"), things.split("|")):
            text = draw.choice(GREETINGS) + sentence.format(thing) + draw.choice(CLOSINGS)
            [label] = draw.choices([group, "", draw.choice([*TROUBLES])], [94, 5, 1])
            tickets.append((text, label))
    draw.shuffle(tickets)
    [sample] = code_blocks("README.md", "csv")
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        rows = csv.writer(file)
        rows.writerows(csv.reader(sample.splitlines()))
        rows.writerows((2000 + i, "Solved", *ticket) for i, ticket in enumerate(tickets))


def follow_the_readme(folder, program=UMPIRE):
    downloaded("minilm")
    write_export(folder / "export.csv")
    (folder / "questions.json").write_text(*code_blocks("README.md", "json"))
    blocks = code_blocks("README.md", "sh")
    [commands] = [block.replace("\\\n", "") for block in blocks if " calibrate " in block]
    [curl] = [block for block in blocks if block.startswith("curl ")]
    (_, *calibrate), (_, _, *served) = map(shlex.split, commands.splitlines())

    summary = run(*calibrate, program=program, cwd=folder).stdout
    assert "wrong answers to at most 5% of those that it passes" in summary
    calibration = re.search(r"Wrote calibration (\w+)", summary)[1]

    served[-1] = folder / served[-1]
    with serve(*served, program=program) as daemon:
        reply = output("sh", "-c", curl.replace("localhost:8080", daemon.url), cwd=folder)
    answer = json.loads(reply)["answers"]["team"]
    assert (answer["choice"], answer["x_umpire"]["verdict"]) == ("Shipping", "confident")
    assert answer["x_umpire"]["calibration"] == calibration
