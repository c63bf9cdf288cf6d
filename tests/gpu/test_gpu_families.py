"""Each family and architecture on the device against the CPU in f32, which tests/family holds to
within 1e-4 of upstream."""

import functools
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.checkpoints.chat import ARCHITECTURES, tiny_chat
from support.checkpoints.chat_gguf import tiny_chat_gguf
from support.checkpoints.classifiers import tiny_nli
from support.checkpoints.decision_models import tiny_d3, tiny_knowline
from support.checkpoints.embed import tiny_embed, write_embed
from support.checkpoints.gliclass import tiny_gliclass
from support.checkpoints.gliner import tiny_gliner
from support.checkpoints.laya import tiny_laya
from support.checkpoints.t5 import tiny_t5
from support.daemon import serve
from support.families import TOLERANCES, drift, report, reported_probabilities
from support.labelled import QUESTIONS, make_rows
from support.program import probabilities, probe, run
from support.samples import STATES, prose, request_about
from support.sources import hub_folder, scratch
from support.tuning import QUICK, tiny_base, tune_command
from support.vulkan import CAN_COOPERATE, DEVICE, environment, validated

pytestmark = pytest.mark.full

TOLERANCE = 0.005 - TOLERANCES["f32"]
REQUEST = request_about(prose(25), "desk", "urgency")

FAMILIES = {
    "laya": tiny_laya,
    "gliner": tiny_gliner,
    "gliclass": tiny_gliclass,
    "embed": tiny_embed,
    "mpnet": lambda: write_embed(scratch("mpnet"), "mpnet", "cls"),
    "nli": tiny_nli,
    "nli-bert": lambda: tiny_nli("bert"),
    "nli-modernbert": lambda: tiny_nli("modernbert"),
    "t5": tiny_t5,
    "d3": tiny_d3,
    "knowline": tiny_knowline,
    "gguf": tiny_chat_gguf,
}


def answers_of(reply):
    return {name: probabilities(answer) for name, answer in reply["answers"].items()}


@functools.cache
def on_cpu(name):
    folder = FAMILIES[name]()
    return folder, report(folder, REQUEST)


@pytest.mark.parametrize(
    ("name", "cooperative"),
    sorted(
        {(name, CAN_COOPERATE) for name in FAMILIES}
        | {(name, False) for name in ("laya", "embed", "gguf")}
    ),
)
def test_each_family(name, cooperative, record_property):
    folder, theirs = on_cpu(name)
    with validated(cooperative, {"PROBE_DEVICE": DEVICE}) as env:
        done = run(folder, "{}", stdin=json.dumps(REQUEST), program=probe("family"), env=env)
    ours = json.loads(done.stdout.splitlines()[-1])  # a new layer prints a line first
    found = drift([reported_probabilities(ours)], [reported_probabilities(theirs)])
    record_property("drift", float(found))
    assert 0 < found <= TOLERANCE
    assert ours["allocations"] == 0
    for question, read in theirs["questions"].items():
        gap = np.subtract(ours["questions"][question]["features"], read["features"])
        assert np.linalg.norm(gap) <= 0.01 * np.linalg.norm(read["features"])


def test_each_decoder(tmp_path, record_property):
    models = {
        name: {"source": str(tiny_chat(name)), "settings": {"chat_format": "chatml"}}
        for name in ARCHITECTURES
    }
    (tmp_path / "umpire.json").write_text(json.dumps({"models": models}))
    request = request_about(prose(15), "desk")

    def ask_all(names, *flags, env=None):
        with serve(*names, "--config", tmp_path / "umpire.json", *flags, env=env) as daemon:
            return {n: answers_of(daemon.ask(request | {"model": n})) for n in names}

    theirs, ours = ask_all(models, "--precision", "f32"), {}
    for first in range(0, len(models), 7):  # lavapipe has 2 GB
        names = list(models)[first : first + 7]
        with validated(CAN_COOPERATE) as env:
            ours |= ask_all(names, "--device", DEVICE, "--timeout", 600, env=env)
    found = {name: float(drift([ours[name]], [theirs[name]])) for name in models}
    record_property("drift", found)
    assert max(found.values()) <= TOLERANCE, found


@pytest.mark.parametrize("checkpoint", [tiny_nli, tiny_t5, tiny_d3])
def test_f32_is_the_cpus_whatever_shares_the_pass(checkpoint):
    requests = [request_about(state, "desk") for state in STATES]
    flags = [checkpoint(), "--precision", "f32", "--timeout", 600]
    with serve(*flags) as daemon:
        theirs = [answers_of(daemon.ask(request)) for request in requests]
    with validated() as env, serve(*flags, "--device", DEVICE, env=env) as daemon:
        alone = answers_of(daemon.ask(requests[0]))
        with ThreadPoolExecutor(len(requests)) as pool:
            together = list(map(answers_of, pool.map(daemon.ask, requests)))
    assert together[0] == alone
    assert drift(together, theirs) <= 2e-4  # replies are rounded to 1e-4


def drift_from_cpu(model, request):
    def answers(*flags, env=None):
        done = run("ask", "-m", model, "--request", "-", *flags, stdin=json.dumps(request), env=env)
        return [answers_of(json.loads(done.stdout))]

    ours = answers("--device", DEVICE, env=environment(CAN_COOPERATE))
    return drift(ours, answers("--precision", "f32"))


def test_published_weights():
    folder = hub_folder("sentence-transformers/all-MiniLM-L6-v2")
    assert drift_from_cpu(folder, request_about(STATES[1], "desk")) <= TOLERANCE


@pytest.mark.parametrize("base", [tiny_base, lambda: tiny_nli("bert")], ids=["embed", "nli"])
def test_a_model_is_tuned_on_the_cpu_and_runs_on_both(tmp_path, base):
    flags = [*QUICK, "--device", DEVICE, "--precision", "f16"]
    run(*tune_command(tmp_path, make_rows(120), *flags, model=base()), env=environment())
    request = {"state": STATES[0], "questions": QUESTIONS}
    assert drift_from_cpu(tmp_path / "tuned", request) <= TOLERANCE
