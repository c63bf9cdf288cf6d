"""Another umpire reads a state on the terms that the request gave."""

import pytest
from pytest import approx
from support.asking import NOUL, answer_of, refusal_of, request_to, with_terms
from support.checkpoints.laya import tiny_laya
from support.daemon import serve
from support.remote import config_with
from support.samples import prose


@pytest.fixture(scope="module")
def daemon():
    laya = {"source": str(tiny_laya()), "languages": ["en"]}
    with serve("--config", config_with(laya=laya), "--threads", 1) as other:
        far = {"url": f"{other.url}/v1/systemone"}
        cutting = far | {"extra_body": {"x_umpire": {"long_state": "cut"}}}
        config = config_with(near=laya, far=far, cutting=cutting)
        with serve("--config", config, "--threads", 1) as running:
            yield running


@pytest.mark.parametrize(
    "question, terms",
    [
        (NOUL, {}),
        (with_terms(NOUL, combine="all"), {}),
        (NOUL, {"long_state": "cut"}),
        (NOUL, {"language": "de"}),
    ],
)
def test_the_answer_is_that_of_the_same_model_run_here(daemon, question, terms):
    near, far = (answer_of(daemon, m, prose(900), question, **terms) for m in ["near", "far"])
    assert far["noul"] == approx(near["noul"], abs=1e-5)
    for key in ["reasons", "windows", "tokens_dropped"]:
        assert far[key] == near[key]


def test_a_long_state_is_refused_if_the_request_says_so(daemon):
    request = request_to("far", prose(900), NOUL, long_state="refuse")
    refusal_of(daemon, request, "max_tokens_exceeded")


def test_terms_in_extra_body_replace_the_requests(daemon):
    assert answer_of(daemon, "cutting", prose(900), NOUL, language="en")["tokens_dropped"] > 0
