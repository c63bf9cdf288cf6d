import subprocess

import pytest
from support.markdown import code_blocks
from support.program import ROOT

DESK = {
    "type": "choice",
    "instructions": "Which desk should answer?",
    "criteria": {"billing": "charges and refunds", "technical": "bugs and crashes"},
}


def desk_of(daemon, state):
    return daemon.ask({"state": state, "questions": {"desk": DESK}})["answers"]["desk"]


@pytest.fixture(scope="module")
def c_program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("c")
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "libcurl", "jansson"])
    compiler = ["cc", "-std=c11", "-Wall", "-Wextra", "-Werror", ROOT / "clients/c/ask.c"]
    subprocess.run([*compiler, "-o", folder / "ask", *flags.split()], check=True)
    return folder / "ask"


def test_the_c_program(c_program, daemon, env):
    def ask(text, **changes):
        done = subprocess.run([c_program, text], env=env | changes, capture_output=True, text=True)
        return done.returncode, done.stdout or done.stderr

    for text in ("the card bill", 'a "refund",\n\\ 请'):
        answer = desk_of(daemon, text)
        verdict = answer["x_umpire"]["verdict"]
        line = f"{answer['choice']} (confidence {answer['confidence']:.2f}): {verdict}\n"
        assert ask(text) == (0 if verdict == "confident" else 4, line)
    code, message = ask("hello", UMPIRE_API_KEY="wrong")
    assert code == 1 and "API key" in message
    assert ask(b"\xff")[0] == 2


def test_the_curl_recipes(daemon, env):
    setup, *recipes = code_blocks("clients/curl/README.md", "sh")
    ready, models, one, confident, many, refused = (
        subprocess.check_output(["sh", "-c", setup + recipe], env=env, text=True).splitlines()
        for recipe in recipes
    )

    assert ready == ["ready"]
    assert {"t5", "embed"} <= set(models)
    assert one == [desk_of(daemon, 'The "Save" button crashes the app')["choice"]]
    assert confident == ["review: low_confidence"]
    texts = ["Please refund my payment", "The app crashes on start"]
    assert many == [desk_of(daemon, text)["choice"] for text in texts]
    assert refused[0].startswith("questions.desk.criteria")
