"""An application written for hosted Jev. Nothing in it knows of umpire."""

import json
import sys
from pathlib import Path

from typesafe_sdk import TypeSafeClient

QUESTIONS = json.loads(Path(__file__).with_name("questions.json").read_bytes())


def main() -> None:
    with TypeSafeClient() as client:
        for review in sys.argv[1:]:
            result = client.system_one(review, QUESTIONS)
            topic, sentiment = result.choices["topic"], result.scores["sentiment"]
            print(f"{topic.choice:8} {sentiment.score:.1f} of 2  {review}")


if __name__ == "__main__":
    main()
