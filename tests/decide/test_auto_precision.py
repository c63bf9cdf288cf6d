"""--precision auto. A threshold is put between int8's confidence and int16's, where int8 alone
always gives the wrong verdict."""

import itertools
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from safetensors.numpy import load_file, save_file
from support.asking import answer_of, with_terms, write_config
from support.checkpoints.chat import tiny_chat
from support.checkpoints.classifiers import tiny_nli, write_classifier
from support.checkpoints.decision_models import tiny_d3, tiny_knowline
from support.checkpoints.embed import tiny_embed
from support.checkpoints.gliclass import tiny_gliclass
from support.checkpoints.gliner import tiny_gliner
from support.checkpoints.laya import tiny_laya
from support.checkpoints.t5 import tiny_t5
from support.daemon import serve
from support.labelled import QUESTIONS, Desk, make_rows, only
from support.program import probabilities, run
from support.samples import choice_of
from support.sources import scratch
from support.tuning import tuned_once
from support.wire import validator

STATES = [row["state"] for row in make_rows(12, seed=1)]
ALLOWED = ["off_format", "unknown_tokens", "unsupported_language", "unfamiliar"]


def confidence(answer):
    return abs(2 * answer["noul"] - 1) if answer["type"] == "noul" else answer["confidence"]


def decision(answer):
    p = probabilities(answer)
    return p.index(max(p)), answer["verdict"]


def both(config, *flags):
    """Daemons in int16 and in auto."""
    return (serve("--config", config, *flags, "--precision", p) for p in ("int16", "auto"))


def check_thresholds_between(daemons, model, question):
    pairs = [[answer_of(d, model, state, question) for d in daemons] for state in STATES]
    apart = [
        (state, (confidence(exact) + confidence(first)) / 2)
        for state, (exact, first) in zip(STATES, pairs, strict=True)
        if abs(confidence(exact) - confidence(first)) > 1e-5
    ]
    assert len(apart) >= 3, "int8 answered too seldom"
    assert all(decision(exact) == decision(first) for exact, first in pairs)
    for state, between in apart:
        exact, auto = (
            answer_of(d, model, state, question, min_confidence=between) for d in daemons
        )
        assert decision(auto) == decision(exact)


def classifier_with(change):
    """`change` is given the weights and the biases of the three labels."""
    folder = write_classifier(scratch("classifier"), "bert", ["rude", "kind", "dull"])
    tensors = load_file(folder / "model.safetensors")
    change(tensors["classifier.weight"], tensors["classifier.bias"])
    save_file(tensors, folder / "model.safetensors")
    return folder


def dull_just_below_rude(weights, biases):
    weights[2] = weights[0]
    biases[:] = [0, -6, -0.001]


@pytest.fixture(scope="module")
def daemons(remote):
    classifier = write_classifier(scratch("classifier"), "bert", ["rude", "kind", "dull"])
    two_labels = {"questions": {"q": {"rude": "rude", "kind": "kind"}}}
    sources = {"laya": tiny_laya(), "gliner": tiny_gliner(), "embed": tiny_embed()}
    sources |= {"t5": tiny_t5(), "chat": tiny_chat(), "nli": tiny_nli()}
    models = {name: {"source": source} for name, source in sources.items()} | {
        "classifier": {"source": classifier, "settings": {"questions": {"q": "rude"}}},
        "tied": {"source": classifier_with(dull_just_below_rude), "settings": two_labels},
        "joint": {"source": tiny_gliner(), "settings": {"joint": True}},
        "a": remote.model("a"),
    }
    profiles = {f"{name}-alone": {"models": [name]} for name in models if name != "a"}
    profiles |= {
        "pair": {"models": ["laya", "t5"]},
        "cascade": {"models": ["laya", "t5"], "mode": "cascade"},
        "overruled": {"models": ["laya", "t5"], "mode": "cascade", "weight": 0.01},
        "checked": {"models": ["laya", "a"]},
        "short": {
            "models": ["laya"],
            "by_type": {"choice": {"models": ["laya", "embed"], "shortlist": 2}},
        },
    }
    profiles = {name: value | {"allow_reasons": ALLOWED} for name, value in profiles.items()}
    profiles["checked"]["allow_reasons"] = [*ALLOWED, "disagreement"]
    exact, auto = both(write_config(models=models, profiles=profiles, threads=1), *profiles)
    with exact as first, auto as second:
        yield first, second


@pytest.mark.parametrize("kind", QUESTIONS)
@pytest.mark.parametrize("model", ["laya-alone", "gliner-alone", "t5-alone", "chat-alone"])
def test_the_verdict_is_int16s_where_int8_would_give_the_other(daemons, model, kind):
    check_thresholds_between(daemons, model, QUESTIONS[kind])


@pytest.mark.parametrize(
    ("model", "kind"),
    [
        *[("nli-alone", "urgent"), ("embed-alone", "desk"), ("classifier-alone", "urgent")],
        *[("pair", "mood"), ("pair", "urgent"), ("cascade", "desk"), ("short", "desk")],
    ],
)
def test_so_it_is_for_other_families_and_for_pairs(daemons, model, kind):
    check_thresholds_between(daemons, model, QUESTIONS[kind])


@pytest.mark.full
@pytest.mark.parametrize("checkpoint", [tiny_gliclass, tiny_d3, tiny_knowline])
def test_so_it_is_for_decision_models(checkpoint):
    profile = {"models": ["m"], "allow_reasons": ALLOWED}
    config = write_config(models={"m": {"source": checkpoint()}}, profiles={"p": profile})
    exact, auto = both(config, "p", "--threads", 1)
    with exact as first, auto as second:
        check_thresholds_between((first, second), "p", QUESTIONS["mood"])


def test_so_it_is_where_a_cascades_second_model_would_overrule_the_first(daemons):
    for state, question in itertools.product(STATES, map(choice_of, (6, 8))):
        least = answer_of(daemons[0], "laya-alone", state, question)["confidence"] - 1e-5
        exact, auto = (
            answer_of(d, "overruled", state, question, min_confidence=least) for d in daemons
        )
        assert exact["verdict"] == "confident"
        assert decision(auto) == decision(exact)


def near_threshold(daemons, model, state):
    """A request whose noul is in doubt."""
    request = {"model": model, "state": state, "questions": QUESTIONS}
    least = confidence(daemons[0].ask(request)["answers"]["urgent"])
    doubted = QUESTIONS["urgent"] | {"x_umpire": {"min_confidence": least}}
    return request | {"questions": QUESTIONS | {"urgent": doubted}}


def test_only_the_question_in_doubt_is_repeated_unless_they_share_a_sequence(daemons):
    def same(model):
        found = []
        for state in STATES:
            exact, auto = (d.ask(near_threshold(daemons, model, state)) for d in daemons)
            assert auto["usage"] == exact["usage"]
            assert auto["x_umpire"]["fingerprint"] != exact["x_umpire"]["fingerprint"]
            assert auto["answers"]["urgent"] == exact["answers"]["urgent"]
            found.append(auto["answers"] == exact["answers"])
        return found

    assert not all(same("laya-alone"))
    assert all(same("joint-alone"))


def test_a_repeat_does_not_ask_a_remote_again(daemons, remote):
    state = {"a": 0.4}
    exact = answer_of(daemons[0], "checked", state, QUESTIONS["urgent"])
    remote.models_asked()
    least = confidence(exact)
    auto = answer_of(daemons[1], "checked", state, QUESTIONS["urgent"], min_confidence=least)
    assert auto["models"] == exact["models"]
    assert remote.models_asked() == ["a"]


def test_what_drift_could_send_another_way_is_read_in_int16(daemons):
    def answers(model, state, question):
        return [answer_of(daemon, model, state, question) for daemon in daemons]

    mail = "my invoice is wrong\n\nOn Monday, Ann <ann@example.com> wrote:\n> the box is late\n"
    exact, auto = answers("laya-alone", mail, QUESTIONS["desk"])
    assert auto == exact
    assert auto["cleaned"] == ["quoted_history"]
    exact, auto = answers("t5-alone", STATES[0], choice_of(30))
    assert auto == exact
    exact, auto = answers("short", STATES[0], choice_of(6))
    assert auto["models"][1] == exact["models"][1]


def test_an_answer_that_is_nearly_off_format_is_repeated(daemons):
    question = {"type": "choice", "criteria": {"rude": None, "kind": None}}
    for state in STATES:
        exact, auto = (answer_of(daemon, "tied-alone", state, question) for daemon in daemons)
        assert auto == exact


def test_a_score_that_is_taken_from_one_window_is_repeated(daemons):
    def same(combine):
        question = with_terms(QUESTIONS["mood"], combine=combine)
        states = (" ".join([state] * 80) for state in STATES[:2])
        found = [[answer_of(d, "laya-alone", state, question) for d in daemons] for state in states]
        assert all(exact["windows"] > 1 for exact, _ in found)
        return [exact == auto for exact, auto in found]

    assert all(same("any"))
    assert not all(same("mean"))


def test_an_answer_does_not_depend_on_its_neighbours(daemons):
    requests = [near_threshold(daemons, "pair", state) for state in STATES]
    alone = [daemons[1].ask(request) for request in requests]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(daemons[1].ask, requests)) == alone

    batch = {"model": "pair", "states": STATES, "questions": requests[0]["questions"]}
    each = [daemons[1].ask(requests[0] | {"state": state}) for state in STATES]
    assert daemons[1].post("/v1/batch", batch).json["results"] == each


def test_a_calibration_is_fitted_in_int16_and_its_head_is_allowed_for(tmp_path):
    desk, fits = Desk(tmp_path, tiny_embed(), only("urgent")), []
    for precision in ("int16", "auto"):
        flags = ["--precision", precision, "--max-error", 0.45, "--force", "--threads", 1]
        desk.calibrate(make_rows(120), *flags)
        fits.append(json.loads(desk.file.read_text()))
    assert fits[0]["models"] == fits[1]["models"]
    assert fits[0]["questions"] == fits[1]["questions"]

    profile = {"models": ["m"], "allow_reasons": ALLOWED, "calibrations": [desk.file]}
    config = write_config(models={"m": {"source": tiny_embed()}}, profiles={"p": profile})
    exact, auto = both(config, "p", "--threads", 1)
    with exact as first, auto as second:
        check_thresholds_between((first, second), "p", QUESTIONS["urgent"])


def test_a_readout_whose_drift_was_not_measured_is_read_in_int16(tmp_path):
    model = {"source": tiny_chat(), "settings": {"readout": "letters"}}
    flags = ["--config", write_config(models={"m": model}), "--threads", 1]
    desk = Desk(tmp_path, "m", only("desk"))
    desk.calibrate(make_rows(40), *flags, "--force")
    fitted = json.loads(desk.file.read_text())
    fitted["questions"][0]["views"][0] |= {"readout": "likelihood", "scale": 1}
    desk.file.write_text(json.dumps(fitted))

    flags += ["--calibration", desk.file, "--precision"]
    exact, auto = (desk.batch(make_rows(6, seed=1), *flags, p) for p in ("int16", "auto"))
    assert [row["answers"] for row in auto] == [row["answers"] for row in exact]


def test_eval_says_that_it_reads_in_int16(tmp_path):
    desk = Desk(tmp_path, tiny_embed(), only("desk"))
    assert "every row in int16" in desk.run("eval", make_rows(9), "--precision", "auto").stderr


def test_a_drift_that_is_not_finite_is_refused():
    folder = classifier_with(lambda _, biases: biases.fill(float("nan")))
    done = run("bench", folder, "--precision", "auto", "--threads", 1, check=False)
    assert done.returncode != 0
    assert "not finite" in done.stderr


@pytest.mark.full
def test_a_tuned_model_keeps_its_own_calibration():
    profile = {"models": ["m"], "allow_reasons": ALLOWED}
    config = write_config(models={"m": {"source": tuned_once()[0]}}, profiles={"p": profile})
    exact, auto = both(config, "p", "--threads", 1)
    with exact as first, auto as second:
        for question in QUESTIONS.values():
            found = [answer_of(d, "p", STATES[0], question)["calibration"] for d in (first, second)]
            assert found[0] == found[1] != "none"
        check_thresholds_between((first, second), "p", QUESTIONS["mood"])


def test_the_drift_is_kept_and_measured_again_if_its_file_is_damaged(tmp_path):
    def drift(*flags):
        words = ["bench", tiny_t5(), "--precision", "auto", "--json", "--runs", 1, "--threads", 1]
        done = run(*words, *flags, env={"UMPIRE_CACHE": str(tmp_path)})
        return json.loads(done.stdout)["drift"]

    first = drift()
    [file] = tmp_path.rglob("*.drift")
    kept, written = file.read_bytes(), file.stat().st_mtime_ns
    assert all(value > 0 for value in first.values())
    assert drift() == drift("--no-cache") == first
    assert file.stat().st_mtime_ns == written
    file.write_bytes(bytes(4) + kept[4:])
    assert drift() == first
    assert file.read_bytes() == kept


def test_the_config_can_name_it_and_the_plan_counts_both_sets_of_weights(tmp_path):
    def plan(precision):
        assert validator("config").is_valid({"precision": precision})
        flags = ["--config", write_config(precision=precision), "--json", "--models-dir", tmp_path]
        done = run("plan", "nli-base", *flags, env={"HF_HOME": str(tmp_path)}, check=False)
        [model] = json.loads(done.stdout)["models"]
        assert model["precision"] == precision
        return model["memory_bytes"]

    int8, int16, auto = map(plan, ("int8", "int16", "auto"))
    assert auto - int16 == int16 - int8 > 0
