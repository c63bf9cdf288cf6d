import pytest
from support.asking import write_config
from support.checkpoints.embed import tiny_embed
from support.program import run


def ask(**config):
    question = ["card", "--choice", "", "a,b", "--offline", "-m", tiny_embed()]
    return run("ask", *question, "--config", write_config(**config), check=False)


def test_a_whole_real_is_an_integer_as_in_json_schema():
    done = ask(version=1.0, threads=2.0)
    assert (done.returncode, done.stderr) == (0, "")
    assert "more than 3 tokens" in ask(max_request_tokens=3.0).stderr


@pytest.mark.parametrize("threads", [2.5, 0.0, -1.0, 1025.0, 1e300, -1e300, True])
def test_any_other_real_is_refused(threads):
    done = ask(threads=threads)
    assert done.returncode == 1
    assert '"threads" must be a whole number from 1 to 1024' in done.stderr
