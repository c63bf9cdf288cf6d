"""What users stored with a release opens whole, and gives the same answers.

Nothing in version-1/ is ever to be changed. The first release wrote the calibrations that are named
after examples, with the commands in their `run`, and gave the answers in answers.jsonl."""

import contextlib
import json
import shutil
from pathlib import Path

import jsonschema
import pytest
from referencing import Registry, Resource
from support.checkpoints.embed import tiny_embed
from support.daemon import serve
from support.program import ROOT, probabilities, run
from support.remote import completion, mock
from support.sources import hub_folder

STORED = Path(__file__).with_name("version-1")
EXAMPLES = ["ticket-routing", "moderation", "merge-risk"]
KEY = {"Authorization": "Bearer " + (STORED / "keys.txt").read_text().strip()}
NOUL = {"type": "noul", "instructions": "Is it late?"}


def schema(name):
    return json.loads((ROOT / "schemas" / name).read_text())


@contextlib.contextmanager
def serve_config(folder, *names):
    """A copy of the config, with a mock as its remote model."""
    config = shutil.copytree(STORED, folder / "stored") / "config.json"
    with mock(completion({"Yes": 0.5, "No": 0.5})) as remote:
        config.write_text(config.read_text().replace("http://127.0.0.1:8000", remote.url))
        with serve(*names, "--config", config) as daemon:
            yield daemon, remote


def serve_examples():
    flags = [word for name in EXAMPLES for word in ("--calibration", STORED / f"{name}.json")]
    return serve("starter", "minilm", "--precision", "f32", *flags)


def answers_to(daemon, case):
    questions = json.loads((STORED / "questions.json").read_text())[case["example"]]
    request = {"model": case["model"], "state": case["state"], "questions": questions}
    if (
        case["model"] == "minilm"
    ):  # its file has no threshold, so this is the changelog's upgrade step
        request["x_umpire"] = {"min_confidence": 0.5}
    response = daemon.post("/v1/systemone", request, KEY)
    assert response.status == 200, response.body
    return {
        key: {"p": probabilities(answer)}
        | {name: answer["x_umpire"][name] for name in ("verdict", "reasons", "calibration")}
        for key, answer in response.json["answers"].items()
    }


def check_answers(daemon, *models):
    cases = map(json.loads, (STORED / "answers.jsonl").read_text().splitlines())
    cases = [case for case in cases if case["model"] in models]
    assert {case["model"] for case in cases} == set(models)
    for case in cases:
        expected = {
            key: answer | {"p": pytest.approx(answer["p"], abs=1e-4)}
            for key, answer in case["answers"].items()
        }
        assert answers_to(daemon, case) == expected, case["state"]


@pytest.fixture
def downloaded():
    hub_folder("google/flan-t5-base")
    hub_folder("sentence-transformers/all-MiniLM-L6-v2")


@pytest.mark.parametrize("name", [*EXAMPLES, "invented", "minilm", "config"])
def test_the_schema_accepts_it(name):
    kind = "config" if name == "config" else "calibration"
    registry = Registry(retrieve=lambda other: Resource.from_contents(schema(other)))
    content = json.loads((STORED / f"{name}.json").read_text())
    jsonschema.validate(content, schema(f"{kind}.schema.json"), registry=registry)


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_calibration_is_read_as_far_as_its_models(name):
    """Needs no download. The models are compared only once the whole file has been read."""
    request = json.dumps({"state": "late", "questions": {"q": NOUL}})
    flags = ["--request", "-", "--calibration", STORED / f"{name}.json"]
    done = run("ask", "-m", tiny_embed(), *flags, stdin=request, check=False)
    assert "it was fitted for" in done.stderr


def test_the_config_sets_up_the_daemon_and_a_remote(tmp_path):
    request = {"state": "late", "questions": {"q": NOUL}}
    too_many = {"state": "late", "questions": dict.fromkeys("abcd", NOUL)}
    with serve_config(tmp_path, "big") as (daemon, remote):
        assert daemon.post("/v1/systemone", request).status == 403
        assert daemon.post("/v1/systemone", too_many, KEY).status == 400
        assert daemon.post("/v1/systemone", request, KEY).json["answers"]["q"]["noul"] == 0.5
    _, headers, body, _ = remote.seen[0]
    assert headers["Authorization"] == KEY["Authorization"]
    assert (body["model"], body["top_logprobs"], body["seed"]) == ("a-large-one", 5, 7)


@pytest.mark.full
def test_the_examples_calibrations_give_the_same_answers(downloaded):
    with serve_examples() as daemon:
        check_answers(daemon, "starter", "minilm")


@pytest.mark.full
def test_so_do_the_profiles_of_the_config(downloaded, tmp_path):
    with serve_config(tmp_path) as (daemon, _):
        check_answers(daemon, "jev-latest", "screening", "merge-risk")
