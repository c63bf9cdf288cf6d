"""The Jev wire contract."""

import gzip
import json
import re

import pytest
import zstandard
from support.checkpoints.laya import tiny_laya
from support.program import ask, probabilities
from support.wire import QUESTIONS, REQUEST, encoded, head, receive, refusal, send, validator


def with_question(question):
    return {"state": "x", "questions": {"q": question}}


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


def test_a_reply_has_jevs_fields_in_jevs_order(daemon):
    reply = daemon.ask(REQUEST)
    validator("request").validate(REQUEST)
    validator("reply").validate(reply)
    desk, mood, late = reply["answers"].values()
    assert reply["model"] == "laya"
    assert reply["usage"]["input_tokens"] > 0
    assert list(desk) == ["type", "choice", "confidence", "probabilities", "x_umpire"]
    assert list(mood) == ["type", "score", "confidence", "legend", "probabilities", "x_umpire"]
    assert list(late) == ["type", "noul", "x_umpire"]
    assert mood["legend"] == {"0": "calm", "1": "tense", "2": "angry"}
    assert reply["answers"] == ask(tiny_laya(), REQUEST)["answers"]


@pytest.mark.parametrize("count", [1, 2, 255])
def test_a_choice_agrees_with_its_printed_probabilities(daemon, count):
    names = [f"n{i}" for i in range(count)]
    question = {"type": "choice", "criteria": dict.fromkeys(names)}
    answer = daemon.ask({**with_question(question), "model": "embed"})["answers"]["q"]
    p = probabilities(answer)
    assert list(answer["probabilities"]) == names
    assert sum(p) == pytest.approx(1, abs=1e-9)
    assert answer["choice"] == names[p.index(max(p))]
    expected = (count * max(p) - 1) / (count - 1) if count > 1 else 1
    assert answer["confidence"] == pytest.approx(expected, abs=1e-6)


def test_structured_content_is_read_as_python_writes_it(daemon):
    state = {"é": [0.1, 1e16, 1e-5, 2.0, 7, None, True], "nul": 'a\0"\n'}
    level = {"name": "high", "range": [1.5, 2]}
    question = {"type": "score", "instructions": ["how", "high"], "criteria": ["low", level]}
    as_text = {
        **question,
        "instructions": '["how", "high"]',
        "criteria": ["low", json.dumps(level)],
    }
    answer = daemon.ask({"state": state, "questions": {"q": question}})["answers"]["q"]
    same = daemon.ask({"state": json.dumps(state, ensure_ascii=False), "questions": {"q": as_text}})
    assert answer["legend"] == {"0": "low", "1": level}
    assert answer["probabilities"] == same["answers"]["q"]["probabilities"]


def test_ids_and_names_come_back_unchanged(daemon):
    odd = ['a "b"\\', "줄\n바꿈", "\x1f🙂"]
    question = {"type": "choice", "criteria": dict.fromkeys(odd)}
    answers = daemon.ask({"state": "", "questions": dict.fromkeys(odd, question)})["answers"]
    assert list(answers) == list(answers[odd[0]]["probabilities"]) == odd


@pytest.mark.parametrize(
    "change",
    [
        {"model": None},
        {"model": "~typesafe/jev-latest"},
        {"user": "x", "trace": {"id": 1}, "assets": {}},
        {"x_umpire": None},
        {"questions": {name: {**q, "note": 1} for name, q in QUESTIONS.items()}},
    ],
)
def test_extras_that_other_clients_send_change_nothing(daemon, change):
    assert daemon.ask({**REQUEST, **change}) == daemon.ask(REQUEST)


def test_a_pairs_reply_fits_the_schema(daemon):
    settings = {"min_confidence": 0.25, "yes_above": 0.9, "no_below": 0.02}
    reply = daemon.ask({**REQUEST, "model": "laya+embed", "x_umpire": settings})
    validator("reply").validate(reply)
    assert [m["model"] for m in reply["answers"]["desk"]["x_umpire"]["models"]] == ["laya", "embed"]
    assert settings.items() <= reply["answers"]["late"]["x_umpire"].items()


NOUL = QUESTIONS["late"]
Q = ["questions", "q"]
FIELD_FAULTS = [
    (b'{"state": ', "json_invalid", []),
    (b"", "json_invalid", []),
    (b'{"state": "a", "state": "b"}', "json_invalid", []),
    (b'{"state": "\\ud83d"}', "json_invalid", []),
    (b'{"state": {"a\\u0000": 1}}', "json_invalid", []),
    ([], "model_attributes_type", []),
    ({"questions": QUESTIONS}, "missing", ["state"]),
    ({**REQUEST, "state": None}, "string_type", ["state"]),
    ({**REQUEST, "state": 1}, "string_type", ["state"]),
    ({**REQUEST, "model": 1}, "string_type", ["model"]),
    ({"state": "x"}, "missing", ["questions"]),
    ({"state": "x", "questions": {}}, "too_short", ["questions"]),
    ({"state": "x", "questions": [NOUL]}, "dict_type", ["questions"]),
    ({**REQUEST, "x_umpire": {"min_confidense": 1}}, "value_error", ["x_umpire"]),
    ({**REQUEST, "x_umpire": {"long_state": ""}}, "value_error", ["x_umpire"]),
    ({**REQUEST, "x_umpire": 1}, "value_error", ["x_umpire"]),
    (with_question("late?"), "dict_type", Q),
    (with_question({"instructions": "x"}), "union_tag_not_found", Q),
    (with_question({"type": "choice"}), "missing", [*Q, "choice", "criteria"]),
    (
        with_question({"type": "choice", "criteria": {"a": 1}}),
        "string_type",
        [*Q, "choice", "criteria", "a"],
    ),
    (with_question({"type": "score", "criteria": {}}), "list_type", [*Q, "score", "criteria"]),
    (with_question({"type": "score", "criteria": []}), "too_short", [*Q, "score", "criteria"]),
    (
        with_question({"type": "score", "criteria": ["a", None]}),
        "string_type",
        [*Q, "score", "criteria", 1],
    ),
    (with_question({**NOUL, "instructions": True}), "string_type", [*Q, "noul", "instructions"]),
    (
        with_question({**NOUL, "x_umpire": {"yes_above": 2}}),
        "value_error",
        [*Q, "noul", "x_umpire"],
    ),
    (
        with_question({**QUESTIONS["desk"], "x_umpire": {"yes_above": 0.9}}),
        "value_error",
        [*Q, "choice", "x_umpire"],
    ),
]


@pytest.mark.parametrize(("body", "kind", "place"), FIELD_FAULTS)
def test_a_breach_of_the_schema_is_422_with_its_place(daemon, body, kind, place):
    response = daemon.post("/v1/systemone", body)
    message = refusal(response, 422)
    (detail,) = response.json["detail"]
    assert (detail["type"], detail["loc"]) == (kind, ["body", *place])
    assert message.startswith(".".join(place[:2]))
    assert isinstance(body, bytes) or not validator("request").is_valid(body)


@pytest.mark.parametrize(
    ("question", "detail"),
    [
        (
            {"type": "choice", "criteria": dict.fromkeys(map(str, range(256)))},
            "Too many choices. Must have at most 255 choices.",
        ),
        (
            {"type": "score", "criteria": ["x"] * 11},
            "Too many score levels. Must have at most 10 levels.",
        ),
        ({"type": "choice", "criteria": {}}, "Choice question must have at least one choice: q"),
        (
            {"type": "noul", "criteria": {"true": None}},
            "Noul question must have criteria or instructions: q",
        ),
    ],
)
def test_limits_are_worded_as_jev_words_them(daemon, question, detail):
    response = daemon.post("/v1/systemone", with_question(question))
    assert refusal(response, 400) == f"questions.q.criteria: {detail}"
    assert response.json["detail"] == detail


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"state": "x", "questions": {"": NOUL}}, "Question key cannot be empty."),
        (b"\xef\xbb\xbf" + encoded(), "byte order mark"),
        (b'{"state": "caf\xe9"}', "not UTF-8"),
        (json.dumps(REQUEST).encode("utf-16-le"), "UTF-16"),
        (b'{"state": [1e400]}', "overflow"),
        (b'{"state": [9223372036854775808]}', "as a string"),
        ({**REQUEST, "state": nested(65)}, "state: JSON is nested more than 64"),
        (b"[" * 5000, "nested more than 64"),
        ({"state": "x", "questions": dict.fromkeys(map(str, range(1025)), NOUL)}, "max_questions"),
    ],
    ids=range(9),
)
def test_a_body_past_a_limit_is_400(daemon, body, cause):
    assert cause in refusal(daemon.post("/v1/systemone", body), 400)


def test_an_empty_object_counts_as_one_value(daemon):
    assert daemon.ask({**REQUEST, "user": [{}] * 200_000}) == daemon.ask(REQUEST)


def test_content_may_nest_64_deep(daemon):
    assert daemon.ask({**REQUEST, "state": nested(64)})["answers"].keys() == QUESTIONS.keys()


@pytest.mark.parametrize(
    ("change", "kind", "cause"),
    [
        ({"model": "gpt"}, "api_usage_error", "Unknown model: gpt"),
        (with_question({"type": "box"}), "api_usage_error", "questions.q.type"),
        ({"assets": {"a": {}}}, "api_usage_error", "text only"),
        ({"state": "word " * 500_000}, "max_tokens_exceeded", "max_tokens_exceeded"),
        ({"state": [0] * 300_000}, "max_tokens_exceeded", "JSON values"),
    ],
)
def test_typed_errors(daemon, change, kind, cause):
    response = daemon.post("/v1/systemone", {**REQUEST, **change})
    assert cause in refusal(response, 400)
    assert response.json["detail"]["error_type"] == kind


def zstd_stream(data, window_log=21):
    """With no size in the frame, as the JavaScript SDK writes it."""
    parameters = zstandard.ZstdCompressionParameters(window_log=window_log)
    stream = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
    return stream.compress(data) + stream.flush()


PACKERS = {"gzip": gzip.compress, "X-GZIP": gzip.compress, "zstd": zstd_stream}


@pytest.mark.parametrize("encoding", PACKERS)
def test_compressed_bodies(daemon, encoding):
    def post(body):
        return daemon.post("/v1/systemone", body, {"Content-Encoding": encoding})

    pack = PACKERS[encoding]
    padded = encoded().ljust(1 << 16)  # ends exactly where a decoded piece does
    assert post(pack(padded)).json == daemon.ask(REQUEST)
    assert post(pack(padded[:40]) + pack(padded[40:])).json == daemon.ask(REQUEST)
    for damaged in (b"", encoded(), pack(padded)[:-3], pack(padded) + b"junk"):
        assert f"not valid {encoding[-4:].lower()}" in refusal(post(damaged), 400)


def test_other_encodings_are_refused(daemon):
    wide = daemon.post("/v1/systemone", zstd_stream(encoded(), 24), {"Content-Encoding": "zstd"})
    assert "8 MiB" in refusal(wide, 400)
    for encoding in ("br", "gzip, zstd", "gzip\r\nContent-Encoding: gzip"):
        refusal(receive(send(daemon, head(Content_Encoding=encoding, Content_Length=0))), 415)


def test_a_chunked_body(daemon):
    connection = daemon.connect()
    connection.request("POST", "/v1/systemone", iter([encoded()[:9], encoded()[9:]]))
    assert json.load(connection.getresponse()) == daemon.ask(REQUEST)


@pytest.mark.parametrize(
    "path", ["/api/v1/systemone", "/api/alpha/decisions", "/typesafe/v1/systemone"]
)
def test_gateways_paths(daemon, path):
    assert daemon.post(path, REQUEST).json == daemon.ask(REQUEST)


def test_models(daemon):
    listed = daemon.get("/v1/models").json
    validator("reply", "ModelList").validate(listed)
    assert [model["name"] for model in listed["models"]] == ["laya", "embed"]


def test_wrong_paths_and_methods(daemon):
    missing = daemon.post("/v1/v1/systemone", REQUEST)
    assert "/v1/v1/systemone. Questions go to POST /v1/systemone" in refusal(missing, 404)
    assert missing.json["detail"] == "Not Found"
    wrong = daemon.get("/v1/systemone")
    assert (refusal(wrong, 405), wrong.headers["Allow"]) == ("Method Not Allowed", "POST")
    assert "/v1/systemone" in refusal(daemon.post("/v1/chat/completions", {"messages": []}), 400)
    assert daemon.request("HEAD", "/health").status == 200


def test_one_connection_serves_answers_and_errors_each_with_its_own_id(daemon):
    connection = daemon.connect()
    ids = set()
    for path, status in [("/v1/systemone", 200), ("/nothing", 404), ("/v1/batch", 422)] * 2:
        connection.request("POST", path, encoded())
        response = connection.getresponse()
        response.read()
        assert (response.status, response.will_close) == (status, False)
        ids.add(response.headers["x-typesafe-request-id"])
    assert len(ids) == 6
    assert all(re.fullmatch("req_[0-9a-f]{32}", id) for id in ids)
