import random

import pytest
from support.checkpoints.gliclass import MARKERS, tiny_gliclass
from support.families import edited, refusal, report, reports, serving, unsupported
from support.oracles.equations import Net
from support.oracles.gliclass import labels_of, prompt_of, state_text
from support.samples import STATES, choice_of, prose, request_about
from tokenizers import Tokenizer


def tokenizer():
    return Tokenizer.from_file(str(tiny_gliclass() / "tokenizer.json"))


def assert_ids_are_upstreams(requests):
    """Upstream tokenizes all as one text, so a token can span the instructions and the state."""
    upstream = tokenizer()
    for request, ours in zip(requests, reports(tiny_gliclass(), requests), strict=True):
        for question, sequence in zip(
            request["questions"].values(), ours["sequences"], strict=True
        ):
            labels = "".join(f"<<LABEL>>{label}" for label in labels_of(question))
            text = f"{labels}<<SEP>>{prompt_of(question)}{state_text(request['state'])}"
            assert sequence["ids"] == upstream.encode(text).ids, text


@pytest.mark.parametrize("changes", [{}, {"calibrator_use_bias": False}, {"use_calibrator": False}])
def test_logits_and_features_follow_the_equations(changes):
    folder = tiny_gliclass(**changes)
    net = Net(folder, "config.json")
    ours = report(folder, request_about(STATES[0], "desk", "urgency", "leaving"))
    state = len(tokenizer().encode(STATES[0], add_special_tokens=False))
    for (name, question), sequence in zip(
        ours["questions"].items(), ours["sequences"], strict=True
    ):
        logits = net.gliclass_head(net.deberta(sequence["ids"])[sequence["marks"]])
        assert question["logits"] == pytest.approx(
            logits[:: -1 if name == "leaving" else 1], abs=2e-4
        )
        assert any(  # alone, the state's first word has no space, and may split another way
            question["features"] == pytest.approx(net.values[-rows:].mean(0), abs=1e-4)
            for rows in range(state, state + 3)
        )


def test_the_prompts_are_those_of_the_authors_server():
    mixed = {"tags": ["a b", "c"], "none": [], "n": [1, "x"], "user_id": {"k": None}}
    assert_ids_are_upstreams([request_about(state) for state in [*STATES, mixed, [1, {}], ""]])


def test_any_instructions_and_state_are_tokenized_as_one_text():
    draw = random.Random(1)
    pieces = ["the", "ca", "rd", " ", "  ", "\n", "?", "😀", "你", "é", "an"]

    def request():
        """No piece repeats, since two splits of "thethe" would tie."""
        drawn, seam = draw.sample(pieces, 6), draw.randint(1, 5)
        question = {"type": "noul", "instructions": "".join(drawn[:seam])}
        return {"state": "".join(drawn[seam:]), "questions": {"q": question}}

    assert_ids_are_upstreams([request() for _ in range(150)])


def test_a_users_text_never_becomes_a_marker():
    spelt = "".join([*MARKERS, "[SEP]", "[CLS]"])
    question = {
        "type": "choice",
        "instructions": spelt + "<<LAB",
        "criteria": {spelt: None, "b": spelt},
    }
    request = {"state": "EL>>" + spelt, "questions": {"q": question}}
    [sequence] = report(tiny_gliclass(), request)["sequences"]
    tokens = list(map(tokenizer().id_to_token, sequence["ids"]))
    found = [token for token in tokens if token in [*MARKERS, "[SEP]", "[CLS]"]]
    assert found == ["[CLS]", "<<LABEL>>", "<<LABEL>>", "<<SEP>>", "[SEP]"]
    assert "".join(tokens).count(spelt) == 4


def test_a_long_state_goes_in_windows_and_many_options_in_rounds():
    with serving(tiny_gliclass(), "--threads", 1, max_tokens=128) as daemon:
        long = daemon.ask(request_about(prose(300) + " 😀你好" * 50, "leaving"))
        many = daemon.ask({"state": STATES[0], "questions": {"q": choice_of(60)}})
    assert long["answers"]["leaving"]["x_umpire"]["windows"] > 4
    assert len(many["answers"]["q"]["probabilities"]) == 60


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"architecture_type": "decoder-kv"}, "decoder-kv"),
        ({"architecture_type": "bi-encoder"}, "bi-encoder"),
        ({"scorer_type": None}, "simple"),
        ({"class_token_pooling": "average"}, "average"),
        ({"pooling_strategy": "avg"}, "avg"),
        ({"use_segment_embeddings": True}, "use_segment_embeddings"),
        ({"normalize_features": True}, "normalize_features"),
        ({"prompt_first": False}, "prompt_first"),
        ({"encoder_layer_id": 2}, "encoder_layer_id"),
        ({"encoder_config": {"model_type": "modernbert"}}, "model_type"),
    ],
)
def test_another_variant_is_refused_by_name_without_its_weights(changes, named):
    message = unsupported(edited(tiny_gliclass(), "config.json", **changes))
    assert "of GLiClass, umpire runs only v4 on DeBERTa" in message and named in message


def test_v4_passes_that_check_and_knows_its_settings():
    assert unsupported(tiny_gliclass()) == ""
    assert '"joint"' in refusal(tiny_gliclass(), joint=True)
