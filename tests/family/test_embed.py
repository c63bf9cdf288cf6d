import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.checkpoints.chat import tiny_chat
from support.checkpoints.embed import tiny_embed, with_gamma_and_beta, write_embed
from support.checkpoints.encoders import write_json
from support.families import edited, refusal, report, reports, serving
from support.host import CATALOGUE
from support.labelled import Desk
from support.oracles.equations import Net
from support.program import ROOT
from support.samples import QUESTIONS, STATES, choice_of, option_texts, prose, request_about
from support.sources import hub_folder, reference
from tokenizers import Tokenizer

POOLING = "1_Pooling/config.json"
MODEL_CONFIG = "config_sentence_transformers.json"


def expected(folder, state, options, pooling="mean"):
    """The state's vector, and its cosine with each option."""
    net, tokenizer = Net(folder, "config.json"), Tokenizer.from_file(str(folder / "tokenizer.json"))
    first, last = ["[CLS]", "[SEP]"] if net.config["model_type"] == "bert" else ["<s>", "</s>"]

    def vector(text):
        states = net.bert(tokenizer.encode(first + text + last).ids)
        pooled = states[0] if pooling == "cls" else states.mean(0)
        return pooled / np.linalg.norm(pooled)

    return vector(state), np.array([vector(text) for text in options]) @ vector(state)


@pytest.mark.parametrize("model_type", ["bert", "roberta", "xlm-roberta"])
@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_logits_and_features_follow_the_equations(tmp_path, model_type, pooling):
    folder, state = write_embed(tmp_path, model_type, pooling), prose(100)
    found = report(folder, request_about(state, "desk", "urgency"), wording="1")
    for name, ours in found["questions"].items():
        features, cosines = expected(folder, state, option_texts(QUESTIONS[name]), pooling)
        assert ours["logits"] == pytest.approx(20 * cosines, abs=2e-4)
        assert ours["features"] == pytest.approx(features, abs=1e-5)


def choice_logits(state, criteria, **settings):
    request = {"state": state, "questions": {"q": {"type": "choice", "criteria": criteria}}}
    return report(tiny_embed(), request, **settings)["questions"]["q"]["logits"]


@pytest.mark.parametrize("state", [STATES[0], prose(30)])
def test_a_catch_all_has_a_fixed_similarity(state):
    wordings = json.loads((ROOT / "models/wordings/embed.json").read_text())["wordings"]
    rule = wordings["2"]["catch_all"]
    [least] = expected(tiny_embed(), rule["unrelated"][0], rule["unrelated"][1:])[1]
    fixed = least + rule["share"] * (1 - least)
    card, team = expected(tiny_embed(), state, ["card", "team"])[1]
    criteria = {"Other": None, "card": None, "z": "None of these.", "team": None}
    assert choice_logits(state, criteria) == pytest.approx(
        20 * np.array([fixed, card, fixed, team]), abs=2e-4
    )


@pytest.mark.parametrize(("names", "wording"), [(["card", "other"], "1"), (["misc", "other"], "2")])
def test_a_catch_all_is_a_word_in_the_first_wording_or_with_no_other_option(names, wording):
    ours = choice_logits(STATES[0], dict.fromkeys(names), wording=wording)
    assert ours == pytest.approx(20 * expected(tiny_embed(), STATES[0], names)[1], abs=2e-4)


def test_prefixes_come_from_the_folder_unless_they_are_set(tmp_path):
    prompts = {"query": "Query: ", "document": "", "passage": "Passage: "}
    folder = write_embed(tmp_path, "xlm-roberta", prompts=prompts, lower_case=True)
    request, levels = request_about("Pay NOW", "urgency"), QUESTIONS["urgency"]["criteria"]

    _, cosines = expected(folder, "query: pay now", [f"passage: {level}" for level in levels])
    ours = report(folder, request)["questions"]["urgency"]
    assert ours["logits"] == pytest.approx(20 * cosines, abs=2e-4)

    _, cosines = expected(folder, "pay now", [f"this: {level}" for level in levels])
    ours = report(folder, request, state_prefix="", option_prefix="this: ", scale=5)
    assert ours["questions"]["urgency"]["logits"] == pytest.approx(5 * cosines, abs=2e-4)


SIMILARITIES = {
    "cosine": lambda a, b: a @ b / np.linalg.norm(a) / np.linalg.norm(b),
    "dot": lambda a, b: a @ b,
    "euclidean": lambda a, b: -np.linalg.norm(a - b),
    "manhattan": lambda a, b: -np.abs(a - b).sum(),
}


@pytest.mark.parametrize("name", SIMILARITIES)
@pytest.mark.parametrize("normalizes", [False, True])
@pytest.mark.parametrize("dimensions", [None, 24])
def test_the_folder_says_how_vectors_are_compared(tmp_path, name, normalizes, dimensions):
    folder = write_embed(tmp_path)
    modules = json.loads((folder / "modules.json").read_text())
    write_json(folder / "modules.json", modules[: 3 if normalizes else 2])
    write_json(folder / MODEL_CONFIG, {"similarity_fn_name": name, "truncate_dim": dimensions})
    net, tokenizer = Net(folder, "config.json"), Tokenizer.from_file(str(folder / "tokenizer.json"))

    def vector(text):
        pooled = net.bert(tokenizer.encode(f"[CLS]{text}[SEP]").ids).mean(0)
        return (pooled / np.linalg.norm(pooled) if normalizes else pooled)[:dimensions]

    request, state = request_about(STATES[0], "urgency"), vector(STATES[0])
    theirs = [SIMILARITIES[name](state, vector(text)) for text in QUESTIONS["urgency"]["criteria"]]
    ours = report(folder, request, scale=1)["questions"]["urgency"]
    assert ours["logits"] == pytest.approx(theirs, abs=1e-4)
    assert ours["features"] == pytest.approx(state / np.linalg.norm(state), abs=1e-5)
    overruled = report(folder, request, similarity="cosine", dimensions=64)
    assert overruled == report(tiny_embed(), request)


@pytest.mark.parametrize(
    ("stored", "config", "read_as"),
    [
        (False, {"do_lower_case": True}, "card e"),
        (False, {}, "card e"),
        (False, {"strip_accents": False}, "card é"),
        (True, {"do_lower_case": False}, "[UNK] [UNK]"),
        (
            False,
            {"do_lower_case": True, "tokenizer_class": "PreTrainedTokenizerFast"},
            "[UNK] [UNK]",
        ),
    ],
)
def test_a_bert_tokenizers_config_overrules_its_normalizer(stored, config, read_as):
    normalizer = json.loads((tiny_embed() / "tokenizer.json").read_text())["normalizer"]
    folder = edited(tiny_embed(), "tokenizer.json", normalizer=normalizer | {"lowercase": stored})
    write_json(folder / "tokenizer_config.json", config)
    ids = report(folder, request_about("CARD É", "polite"))["sequences"][0]["ids"]
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    assert " ".join(map(tokenizer.id_to_token, ids[1:-1])) == read_as


def test_tensors_may_have_the_prefix_of_a_model_with_a_head(tmp_path):
    request = request_about(STATES[0])
    assert report(write_embed(tmp_path, prefix="bert."), request) == report(tiny_embed(), request)


def test_a_decoder_that_embeds_is_not_taken_for_a_chat_model(tmp_path):
    folder = shutil.copytree(tiny_chat(), tmp_path / "model")
    shutil.copy(tiny_embed() / "modules.json", folder)
    assert "an embedding model or a classifier must be bert" in refusal(folder)


@pytest.mark.parametrize(
    ("model_type", "changes", "named"),
    [
        ("mpnet", {"relative_attention_num_buckets": 64}, "relative_attention_num_buckets"),
        ("modernbert", {"head_dim": 16}, "head_dim"),
        ("modernbert", {"sliding_window": 8}, "sliding_window"),
        ("modernbert", {"rope_parameters": {"rope_theta": 5}}, "rope_theta"),
        ("modernbert", {"rope_parameters": {"full_attention": {"type": "yarn"}}}, "type"),
    ],
)
def test_another_encoders_switch_is_refused_by_name(tmp_path, model_type, changes, named):
    assert named in refusal(edited(write_embed(tmp_path, model_type), "config.json", **changes))


def test_a_noul_has_features_but_no_opinion():
    ours = report(tiny_embed(), request_about(STATES[0], "polite", "desk"))["questions"]
    assert ours["polite"]["logits"] == [0, 0]
    assert ours["polite"]["features"] == ours["desk"]["features"]


def test_255_known_options_cost_one_sequence_and_give_the_same_bytes():
    request = {"state": STATES[0], "questions": {"q": choice_of(255), "r": QUESTIONS["desk"]}}
    cold, warm = reports(tiny_embed(), [request] * 2)
    assert [len(cold["sequences"]), len(warm["sequences"])] == [1 + 255 + 3 + 2, 1]
    assert cold["questions"] == warm["questions"]
    setup = sum(question["setup"] for question in warm["questions"].values())
    assert setup == sum(len(sequence["ids"]) for sequence in cold["sequences"][1:])


@pytest.mark.parametrize("size", [0, 32])
def test_a_small_cache_forgets_and_still_gives_the_same_bytes(size):
    request = {"state": STATES[0], "questions": {"q": choice_of(100)}}
    cold, warm = reports(tiny_embed(), [request] * 2, option_cache=size)
    assert len(warm["sequences"]) == 1 + 100 - size
    assert cold["questions"] == warm["questions"]


def test_clients_that_evict_each_others_options_get_their_own_answers():
    requests = [
        {"state": STATES[0], "questions": {"q": choice_of(24, prose(3, seed))}} for seed in range(4)
    ]
    with serving(tiny_embed(), "--threads", 1, option_cache=64) as daemon:
        alone = [daemon.ask(request) for request in requests]
        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(daemon.ask, requests * 20)) == alone * 20
    assert alone[0]["answers"] != alone[1]["answers"]


def test_room_follows_max_seq_length_and_an_option_is_never_clipped():
    questions = {"short": choice_of(2), "long": choice_of(2, prose(200))}
    request = {"state": prose(600), "questions": questions}
    ours = report(tiny_embed(), request)
    assert [question["room"] for question in ours["questions"].values()] == [254, 0]
    assert len(ours["sequences"][0]["ids"]) == 256
    ours = report(tiny_embed(), request, max_tokens=512)
    assert [question["room"] for question in ours["questions"].values()] == [510, 510]


def test_a_user_cannot_spell_a_control_token():
    text = "[SEP] [CLS] [MASK]"
    ours = report(tiny_embed(), {"state": text, "questions": {"q": choice_of(1, text)}})
    assert [[i for i in s["ids"] if i < 5] for s in ours["sequences"]] == [[2, 3], [2, 3]]


def test_the_newer_layout_reads_the_same():
    folder = edited(tiny_embed(), "sentence_bert_config.json", max_seq_length=None)
    write_json(folder / "tokenizer_config.json", {"model_max_length": 256})
    write_json(folder / POOLING, {"pooling_mode": "mean", "include_prompt": True})
    request = request_about(STATES[0])
    assert report(folder, request) == report(tiny_embed(), request)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        (POOLING, {"pooling_mode_max_tokens": True}),
        (POOLING, {"pooling_mode": "lasttoken"}),
        (POOLING, {"include_prompt": False}),
        ("config.json", {"position_embedding_type": "alibi"}),
        ("config.json", {"is_decoder": True}),
        ("config.json", {"is_causal": True}),
        ("config.json", {"add_cross_attention": True}),
        ("config.json", {"auto_map": {"AutoModel": "own.Model"}}),
        ("config.json", {"pruned_heads": {"0": [1]}}),
        ("config.json", {"quantization_config": {"bits": 8}}),
        ("sentence_bert_config.json", {"transformer_task": "fill-mask"}),
        ("sentence_bert_config.json", {"query_length": 32}),
        ("sentence_bert_config.json", {"tokenizer_args": {"do_lower_case": False}}),
        ("config.json", {"num_hidden_layers": 10**9}),
    ],
)
def test_a_config_that_is_not_implemented_is_refused_by_name(name, changes):
    assert next(iter(changes)) in refusal(edited(tiny_embed(), name, **changes))


def test_norms_may_be_named_gamma_and_beta(tmp_path):
    request = request_about(prose(20), "desk")
    usual = report(write_embed(tmp_path), request)
    assert report(with_gamma_and_beta(tmp_path), request) == usual


def test_a_folder_that_embeds_in_another_way_is_refused(tmp_path):
    modules = write_embed(tmp_path) / "modules.json"
    dense = {"path": "2_Dense", "type": "sentence_transformers.models.Dense"}
    write_json(modules, [*json.loads(modules.read_text()), dense])
    assert "models.Dense" in refusal(tmp_path)
    modules.unlink()
    assert "sentence-transformers" in refusal(tmp_path)


@pytest.mark.parametrize(
    "settings", [{"max_tokens": 513}, {"scale": 0}, {"state_prefix": prose(200)}, {"joint": True}]
)
def test_a_bad_setting_is_refused_by_name(settings):
    assert next(iter(settings)) in refusal(tiny_embed(), **settings)


def test_minilm_routes_by_meaning():
    desks = {"billing": "payments and refunds", "login_trouble": None, "delivery": "parcels"}
    states = ["You charged me twice", "I forgot my password", "The courier never came"]
    requests = [
        {"state": s, "questions": {"q": {"type": "choice", "criteria": desks}}} for s in states
    ]
    ours = reports(hub_folder("sentence-transformers/all-MiniLM-L6-v2"), requests)
    assert [np.argmax(r["questions"]["q"]["logits"]) for r in ours] == [0, 1, 2]


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "rows", "floor"),
    [
        ("minilm", "tickets", 0.78),
        ("minilm", "banking77", 0.66),
        ("minilm-multilingual", "chinese-routing", 0.86),
    ],
)
def test_accuracy_without_labels(tmp_path, name, rows, floor):
    questions = json.loads(reference(f"data/{rows}/questions.json").read_text(encoding="utf-8"))
    desk = Desk(tmp_path, hub_folder(CATALOGUE["models"][name]["repository"]), questions)
    [figures] = desk.eval(reference(f"data/{rows}/dev.jsonl")).values()
    print(f"{name} on {rows}: {figures['accuracy']}")
    assert figures["accuracy"] >= floor
