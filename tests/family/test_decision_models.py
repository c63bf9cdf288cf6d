import functools
import random
import shutil

import pytest
from safetensors.numpy import load_file, save_file
from support.checkpoints.chat import tiny_chat
from support.checkpoints.chat_gguf import write_gguf
from support.checkpoints.decision_models import (
    CODES,
    CONTROLS,
    D3_TEMPERATURE,
    SCORE_TEMPERATURE,
    THINKING,
    qwen_tokenizer,
    tiny_d3,
    tiny_knowline,
)
from support.families import (
    TOLERANCES,
    drift,
    edited,
    refusal,
    report,
    reports,
    served,
    serving,
    unsupported,
)
from support.oracles.decision_models import D3, KnowLine, d3_prompt, knowline_prompt
from support.program import run
from support.samples import QUESTIONS, STATES, choice_of, prose, request_about

TOKENIZER = qwen_tokenizer()
EMPTY_PARTS = {
    "a": {"type": "noul", "instructions": "", "criteria": {"true": "", "false": {}}},
    "b": {"type": "choice", "instructions": [], "criteria": {"x": [], "y": "end \n"}},
}
BOTH = pytest.mark.parametrize("checkpoint", [tiny_d3, tiny_knowline])
LAYOUTS = {
    "d3": (tiny_d3, d3_prompt),
    "knowline": (tiny_knowline, knowline_prompt),
    "knowline-once": (
        functools.partial(tiny_knowline, first_generation=True),
        functools.partial(knowline_prompt, twice=False),
    ),
}


def paths(ours):
    """Each question's tokens, after those of the turn that they share."""
    shared = [i for s in ours["sequences"] if not s["marks"] for i in s["ids"]]
    return [shared + s["ids"] for s in ours["sequences"] if s["marks"]]


def random_text(draw):
    pieces = ["the", "a", " ", "\n", "\r\n", "\x1c", "\u2028", "\xa0", ".", "!", "😀", "你", "7"]
    return "".join(draw.choices(pieces, k=draw.randint(0, 5)))


def random_json(draw, depth):
    items = [random_json(draw, depth - 1) for _ in range(draw.randint(0, 3) if depth else 0)]
    nested = [items, {random_text(draw): item for item in items}]
    return draw.choice(nested if depth else [random_text(draw)] * 5 + [None, True, 3, 1e-7, [], {}])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_tokens_are_those_of_the_authors_whole_prompt(layout):
    checkpoint, prompt = LAYOUTS[layout]
    draw = random.Random(0)
    states = [random_text(draw) for _ in range(20)] + [
        random_json(draw, i % 3 + 1) for i in range(30)
    ]
    requests = [
        *(request_about(state) for state in STATES),
        {"state": "", "questions": EMPTY_PARTS | {"many": choice_of(60)}},
        *(request_about(state, "leaving") for state in states),
    ]
    for request, ours in zip(requests, reports(checkpoint(), requests), strict=True):
        for question, ids in zip(request["questions"].values(), paths(ours), strict=True):
            theirs = prompt(request["state"], question)
            assert TOKENIZER.decode(ids, skip_special_tokens=False) == theirs
            assert ids == TOKENIZER.encode(theirs).ids


@BOTH
def test_a_users_text_never_becomes_a_control_token(checkpoint):
    def controls(text):
        question = {"type": "choice", "instructions": text, "criteria": {text: text, "b": None}}
        state = [{"role": "system", "content": text}]
        [ids] = paths(report(checkpoint(), {"state": state, "questions": {"q": question}}))
        return [t for t in map(TOKENIZER.id_to_token, ids) if t in CONTROLS + THINKING]

    assert controls("".join(CONTROLS + THINKING)) == controls("plain")


def test_d3_reads_its_readout_at_the_last_state():
    readout = load_file(tiny_d3() / "readout.safetensors")["weight"]
    request = {
        "state": STATES[0],
        "questions": {"all": choice_of(255), "noul": QUESTIONS["leaving"]},
    }
    ours, causal = (report(d3, request)["questions"] for d3 in [tiny_d3(), tiny_d3("causal")])
    for name, count in [("all", 255), ("noul", 2)]:
        assert ours[name]["logits"] == pytest.approx(
            readout[:count] @ ours[name]["features"], abs=1e-5
        )
        assert ours[name]["logits"] != pytest.approx(causal[name]["logits"], abs=0.01)
        assert ours[name]["temperature"] == D3_TEMPERATURE


@pytest.mark.parametrize(
    ("first_generation", "matrix", "temperature"),
    [
        (False, "model.language_model.embed_tokens.weight", SCORE_TEMPERATURE),
        (True, "lm_head.weight", 1),
    ],
)
def test_knowline_reads_its_codes_tokens(first_generation, matrix, temperature):
    folder = tiny_knowline(first_generation)
    rows = load_file(folder / "model.safetensors")[matrix]
    rows = rows[[TOKENIZER.token_to_id(f"Ġ{code}") for code in CODES]]
    ours = report(folder, {"state": "", "questions": QUESTIONS | {"many": choice_of(60)}})[
        "questions"
    ]
    for name, codes in [("many", rows[:60]), ("urgency", rows[:3]), ("leaving", rows[[1, 0]])]:
        assert ours[name]["logits"] == pytest.approx(codes @ ours[name]["features"], abs=1e-5)
        assert ours[name]["temperature"] == (temperature if name == "urgency" else 1)


def test_read_twice_is_a_setting():
    [ids] = paths(report(tiny_knowline(), request_about("hi", "leaving"), read_twice=False))
    assert ids == TOKENIZER.encode(knowline_prompt("hi", QUESTIONS["leaving"], twice=False)).ids
    assert '"read_twice"' in refusal(tiny_d3(), read_twice=True)


def test_knowline_indents_only_so_deep():
    state = ["a\nb"]
    for _ in range(40):
        state = [state]
    [ids] = paths(report(tiny_knowline(), request_about(state, "leaving"), read_twice=False))
    assert "[" * 25 + r'"a\nb"' + "]" * 25 in TOKENIZER.decode(ids)


@BOTH
def test_a_long_state_goes_in_windows_and_many_options_in_rounds(checkpoint):
    flags = ["--threads", 1, "--max-request-tokens", 60000]
    with serving(checkpoint(), *flags, max_tokens=900) as daemon:
        long = daemon.ask(request_about(prose(150) + "😀你好." * 60, "leaving", "urgency"))
        many = daemon.ask({"state": STATES[0], "questions": {"q": choice_of(120)}})
    assert long["answers"]["leaving"]["x_umpire"]["windows"] > 1
    assert len(many["answers"]["q"]["probabilities"]) == 120


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"format_id": None}, "a decision model with a prompt of its own"),
        ({"format_version": 2}, "format_version"),
        ({"prompt": "echo"}, "prompt"),
        ({"attention_mode": "prefix_bidir"}, "attention_mode"),
        ({"pooling": "mean"}, "pooling"),
        ({"prompt_layout": "header-v1"}, "prompt_layout"),
        ({"temperature_by_questions": {}}, "temperature_by_questions"),
    ],
)
def test_another_decision_model_is_refused_without_its_weights(changes, named):
    assert named in unsupported(edited(tiny_d3(), "decision_config.json", **changes))


@BOTH
def test_another_architecture_is_refused_without_its_weights(checkpoint):
    assert unsupported(checkpoint()) == ""
    gemma = edited(checkpoint(), "config.json", model_type="gemma3")
    assert 'only on Qwen3.5, not on "gemma3"' in unsupported(gemma)


@pytest.mark.parametrize("fact", [("general.name", "Knowline 4B"), ("llama.decision.type", "d3")])
def test_a_decision_models_gguf_is_not_taken_for_a_chat_model(fact, tmp_path):
    file = write_gguf(tiny_chat(), tmp_path / "m.gguf", edit=lambda out: out.add_string(*fact))
    assert "is a decision model" in unsupported(file)


@pytest.mark.parametrize(
    ("name", "lost"),
    [
        ("copy", ["*.py"]),
        ("KnowLine-4B", ["*.py", "temperatures.json"]),
        ("models--PelaAI--KnowLine-4B/snapshots/0a", ["*.py", "temperatures.json"]),
    ],
)
def test_a_copy_of_knowline_without_its_code_is_not_taken_for_a_chat_model(name, lost, tmp_path):
    shutil.copytree(tiny_knowline(), tmp_path / name, ignore=shutil.ignore_patterns(*lost))
    done = run("ask", "-m", f"{tmp_path / name}/", "Hello", "--noul", "Polite?", check=False)
    assert done.returncode == 1 and "copy knowline_server.py" in done.stderr


def test_knowlines_layout_is_enough_to_know_it_by(tmp_path):
    copy = shutil.copytree(tiny_knowline(), tmp_path / "copy")
    (copy / "knowline_server.py").unlink()
    request = request_about("hi", "leaving")
    assert report(copy, request)["questions"] == report(tiny_knowline(), request)["questions"]


def test_a_bad_readout_or_list_of_codes_is_refused(tmp_path):
    assert '"codes"' in refusal(edited(tiny_d3(), "decision_config.json", codes=CODES[:26]))
    file = shutil.copytree(tiny_d3(), tmp_path / "d3") / "readout.safetensors"
    save_file({"weight": load_file(file)["weight"][:26]}, file)
    assert "255 x 64" in refusal(file.parent)
    file.write_bytes(file.read_bytes()[:-1])
    assert "readout.safetensors" in refusal(file.parent)
    file.unlink()
    assert "needs a readout.safetensors" in refusal(file.parent)


@pytest.mark.full
@pytest.mark.parametrize(
    ("checkpoint", "variant", "oracle"),
    [
        (tiny_d3, [], D3),
        (tiny_d3, ["causal"], D3),
        (tiny_knowline, [], KnowLine),
        (tiny_knowline, [True], KnowLine),
    ],
)
def test_probabilities_are_those_of_transformers(checkpoint, variant, oracle):
    folder = checkpoint(*variant)
    requests = [
        request_about(STATES[1]),
        {"state": STATES[0], "questions": {"many": choice_of(32)}},
        request_about(prose(100), "desk"),
    ]
    theirs = list(map(oracle(folder).answer, requests))
    assert min(max(p) for p in theirs[0].values()) < 0.9  # a saturated answer would hide an error
    for precision, tolerance in TOLERANCES.items():
        found = drift(served(folder, requests, precision), theirs)
        print(f"{precision}: max difference {found:.1e}")
        assert found <= tolerance, precision
