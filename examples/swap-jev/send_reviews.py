"""Sends made-up reviews, and prints how many answers umpire gave alone, and how many of those the
stand-in for Jev would have given too. In real use only the audits, at /v1/quality, show that.

usage: send_reviews.py JEV_URL
"""

import itertools
import json
import random
import sys
import time
from pathlib import Path

from umpire_client import Reply, Umpire

QUESTIONS = json.loads(Path(__file__).with_name("questions.json").read_bytes())
ROUNDS, REQUESTS = 4, 60
THINGS = {
    "soup,steak,pasta,dessert,curry": "delicious,bland,fresh,overcooked,tasty,inedible",
    "waiter,staff,service,barman,host": "friendly,rude,attentive,slow,helpful,careless",
    "bill,price,cost,charge": "fair,outrageous,reasonable,excessive,a bargain,a rip-off",
    "decor,dining room,seating,atmosphere": "cosy,noisy,lovely,cramped,charming,gloomy",
}
FORMS = ["The {} was {}.", "We found the {} {}.", "On Friday the {} was {} again.", "{}: {}!"]


def likeliest(reply: Reply, name: str) -> object:
    probabilities = reply.answers[name].model_dump()["probabilities"]
    return max(probabilities, key=probabilities.get)


def main() -> None:
    reviews = [
        form.format(*words)
        for things, opinions in THINGS.items()
        for form, *words in itertools.product(FORMS, things.split(","), opinions.split(","))
    ]
    random.Random(0).shuffle(reviews)
    umpire, jev = Umpire(timeout=60), Umpire(sys.argv[1], timeout=60)
    for sent in range(REQUESTS, ROUNDS * REQUESTS + 1, REQUESTS):
        agreed: dict[str, list[bool]] = {name: [] for name in QUESTIONS}
        for review in reviews[sent - REQUESTS : sent]:
            ours = umpire.ask(review, QUESTIONS)
            for name, question in QUESTIONS.items():
                if ours.answers[name].x_umpire.check == "skipped":
                    theirs = jev.ask(review, {name: question})
                    agreed[name].append(likeliest(ours, name) == likeliest(theirs, name))
        for name, each in agreed.items():
            share = len(each) / REQUESTS
            print(f"{sent:3} sent  {name:9} {share:4.0%} alone, {sum(each)} of {len(each)} as Jev")
        while umpire.quality().learning:  # real traffic would not wait
            time.sleep(0.2)


if __name__ == "__main__":
    main()
