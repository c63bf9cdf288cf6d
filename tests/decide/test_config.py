import json
import re
import shutil

import pytest
from jsonschema import Draft202012Validator
from referencing import Registry, Resource
from support.asking import answer_of, request_to, write_config
from support.checkpoints.embed import tiny_embed
from support.checkpoints.t5 import tiny_t5
from support.daemon import free_port, serve
from support.labelled import QUESTIONS, Desk, make_rows, only
from support.program import ROOT, run
from support.samples import choice_of
from support.scripted import scripted


def schema(name):
    return json.loads((ROOT / "schemas" / name).read_text())


SCHEMA = schema("config.schema.json")
VALIDATOR = Draft202012Validator(
    SCHEMA, registry=Registry(retrieve=lambda name: Resource.from_contents(schema(name)))
)
QUESTION = ["card", "--choice", "", "a,b"]


def model(**keys):
    return {"models": {"m": {"source": str(tiny_embed()), **keys}}}


def profile(**keys):
    return model() | {"profiles": {"p": {"models": ["m"], **keys}}}


def remote(**keys):
    """Every mistake is found before anything is sent."""
    return {"models": {"m": {"url": f"http://127.0.0.1:{free_port()}", **keys}}}


def complaint(config):
    done = run("ask", "--offline", "--config", write_config(**config), *QUESTION, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    return done.stderr


def mistakes():
    yield from [
        ({"version": 2}, '"version"'),
        ({"modles": {}}, '"modles" is not a known key'),
        ({"default": 1}, '"default"'),
        ({"default": ""}, '"default"'),
        ({"threads": 0}, '"threads"'),
        ({"threads": 1025}, '"threads"'),
        ({"threads": "2"}, '"threads"'),
        ({"precision": "int4"}, "f32, int16, int8"),
        ({"offline": "yes"}, '"offline"'),
        ({"models_dir": []}, '"models_dir"'),
        ({"long_state": ""}, "windows, cut, refuse"),
        ({"max_request_tokens": 0}, '"max_request_tokens"'),
        ({"max_request_tokens": 2**24 + 1}, '"max_request_tokens"'),
        ({"max_request_tokens": "Jev"}, 'or "jev"'),
        ({"thresholds": 0.5}, "thresholds must be"),
        ({"thresholds": {"min_confidence": 80}}, 'thresholds: "min_confidence"'),
        ({"server": []}, '"server"'),
        ({"models": ["minilm"]}, "models must be"),
        ({"models": {"m": "minilm"}}, "models: m must be"),
        ({"models": {"a+b": {}}}, '"a+b" is no name'),
        ({"profiles": {"": {"models": ["m"]}}}, '"" is no name'),
        (model(timeout=1), 'models: m: "timeout"'),
        (model(source=1), 'models: m: "source"'),
        (model(languages="en"), 'models: m: "languages"'),
        (model(languages=[""]), 'models: m: "languages"'),
        (model(settings=[]), 'models: m: "settings"'),
        (model(temperatures={"choice": 0}), 'temperatures: "choice"'),
        (model(temperatures={"all": 1}), 'temperatures: "all"'),
        (remote(precision="f32"), '"precision"'),
        (remote(timeout=0), '"timeout"'),
        (remote(url="ftp://127.0.0.1"), '"url"'),
        (profile(models=[]), 'profiles: p: "models"'),
        (profile(models=["m", "m", "m"]), 'profiles: p: "models"'),
        (profile(mode="vote"), "cross-check, cascade"),
        (profile(mode="cascade"), "needs two models"),
        (profile(check_types=["bool"]), "choice, score, noul"),
        (profile(allow_reasons=["windows"]), "truncated, windowed"),
        (profile(refuse_on="truncated"), 'profiles: p: "refuse_on"'),
        (profile(calibrations="a.json"), 'profiles: p: "calibrations"'),
        (profile(release_date="1/2/2026"), '"release_date"'),
        (profile(release_date="2026-13-01"), '"release_date"'),
        (profile(min_confidence=0.5), 'profiles: p: "min_confidence"'),
    ]


def test_the_reader_and_the_schema_refuse_the_same_and_the_key_is_named():
    for config, cause in mistakes():
        assert cause in complaint(config), config
        assert not VALIDATOR.is_valid(config), config


def test_mistakes_that_no_schema_can_see():
    for config, cause in [
        ({"thresholds": {"yes_above": 0.4, "no_below": 0.6}}, '"no_below"'),
        (profile(allow_reasons=["windowed"], refuse_on=["windowed"]), '"refuse_on"'),
        (model() | {"profiles": {"m": {"models": ["m"]}}}, "also the name of a model"),
        (model(settings={"sclae": 1}), 'model m: an embedding model\'s settings: "sclae"'),
        (model(source="./gone"), "gone"),
        (profile(models=["n"]), 'profile p: "n"'),
        (profile(models=["m", "m"]), "cannot check itself"),
        (profile(calibrations=["gone.json"]), "gone.json"),
    ]:
        assert cause in complaint(config), config


def test_the_reader_and_the_schema_know_the_same_names():
    def known(config):
        return set(re.search(r"(?:are|one of): (.*)", complaint(config))[1].split(", "))

    defs = SCHEMA["$defs"]
    local = {*defs["Model"]["properties"], *defs["Model"]["else"]["properties"], "url"}
    assert known({"?": 1}) == set(SCHEMA["properties"])
    assert known(model(unknown=1)) == local
    assert known(remote(unknown=1)) == set(schema("remote.schema.json")["properties"])
    assert known(profile(unknown=1)) == set(defs["Profile"]["properties"])
    assert known(profile(refuse_on=["?"])) == set(defs["Reasons"]["items"]["enum"])


def test_the_configs_in_use_fit_the_schema(config):
    Draft202012Validator.check_schema(SCHEMA)
    VALIDATOR.validate(json.loads(config.read_text()))
    VALIDATOR.validate({"profiles": schema("../models/catalogue.json")["profiles"]})


def test_the_manuals_examples_are_read():
    examples = re.findall(r"```json\n(.*?)```", (ROOT / "docs/configuration.md").read_text(), re.S)
    assert examples
    for example in map(json.loads, examples):
        VALIDATOR.validate(example)
        run("ask", "--config", write_config(**example), "-m", tiny_embed(), *QUESTION)


def test_paths_start_at_the_files_folder(tmp_path):
    shutil.copytree(tiny_embed(), tmp_path / "weights")
    Desk(tmp_path, tiny_embed(), only("desk")).calibrate(make_rows(30))
    (tmp_path / "key").write_text("secret\n")
    with scripted() as server:
        config = {
            "models": {"m": {"source": "weights"}, "r": server.model("a", api_key_file="key")},
            "profiles": {"p": {"models": ["./weights"], "calibrations": ["calibration.json"]}},
        }
        (tmp_path / "umpire.json").write_text(json.dumps(config))
        with serve("--config", tmp_path / "umpire.json") as daemon:
            fitted, plain = (answer_of(daemon, m, "refund", QUESTIONS["desk"]) for m in "pm")
    assert plain["calibration"] == "none" != fitted["calibration"]


def names(daemon):
    return [entry["name"] for entry in daemon.get("/v1/models").json["models"]]


def test_what_is_served_and_in_which_order():
    config = profile()
    config["models"]["n"] = {"source": tiny_t5()}
    for extra, words, expected in [
        ({}, [], ["p", "m", "n"]),
        ({"default": "n"}, [], ["n", "p", "m"]),
        ({"default": "n+m"}, [], ["n+m", "p", "m", "n"]),
        ({"default": "n"}, ["p"], ["p", "m"]),
        ({}, ["both=quick+n", "quick=m"], ["both", "quick", "n"]),
        ({}, [f"{tiny_t5()}/"], [tiny_t5().name]),
    ]:
        with serve(*words, "--config", write_config(**config, **extra)) as daemon:
            assert [name for name in names(daemon) if name != "jev-latest"] == expected
            for name in ["", "jev", "jev-1.2", "typesafe-ai/jev"]:
                assert daemon.ask(request_to(name, "card", choice_of(2)))["model"] == expected[0]


@pytest.mark.parametrize("name", [None, "jev-latest", "m", "p"])
def test_one_question_loads_only_its_own_model(name):
    config = profile()
    config["models"]["absent"] = {"source": "./gone"}
    request = json.dumps(request_to(name, "card", choice_of(2)))
    done = run("ask", "--config", write_config(**config), "--request", "-", stdin=request)
    assert json.loads(done.stdout)["model"] == ("m" if name == "m" else "p")


def test_a_flag_overrides_the_file():
    terms = {"thresholds": {"min_confidence": 0.9}, "long_state": "cut", "max_request_tokens": 300}
    config = write_config(**model(precision="int16"), precision="f32", **terms)

    def asked(*flags):
        done = run("ask", "--config", config, "card " * 300, *QUESTION[1:], *flags)
        reply = json.loads(done.stdout)
        return reply["answers"]["q1"]["x_umpire"] | reply["x_umpire"]

    usual = asked()
    assert (usual["min_confidence"], usual["tokens_dropped"]) == (0.9, 46)
    assert asked("--min-confidence", 0.2)["min_confidence"] == 0.2
    assert asked("--long-state", "windows", "--max-request-tokens", 400)["windows"] == 2
    assert asked("--precision", "int16") == usual != asked("--precision", "f32")


def test_a_file_as_windows_saves_it(tmp_path):
    text, path = json.dumps(model(), indent=2).replace("\n", "\r\n"), tmp_path / "umpire.json"
    path.write_bytes(text.encode("utf-8-sig"))
    assert json.loads(run("ask", "--config", path, *QUESTION).stdout)["model"] == "m"
    for content, cause in [
        (text.encode("utf-16"), "UTF-16"),
        (b'{\n"threads": 2,\n}', "line 3"),
        (b'{"threads": 1, "threads": 2}', "duplicate"),
        (b"[]", "must be a JSON object"),
    ]:
        path.write_bytes(content)
        assert cause in run("ask", "--config", path, *QUESTION, check=False).stderr
