import pytest
from support.browser import browser  # noqa: F401
from support.labelled import Desk
from support.remote import config_with
from support.scripted import scripted


@pytest.fixture(scope="module")
def config():
    with scripted() as remote:
        yield config_with(a=remote.model("a"), b=remote.model("b"))


@pytest.fixture
def evaluate(tmp_path, config):
    """Runs eval on (copies, label, state) groups, whose states script the models' answers."""

    def evaluate(question, groups, *flags):
        rows = [
            {"state": {"n": n, **state}, "labels": {"q": label}}
            for copies, label, state in groups
            for n in range(copies)
        ]
        desk = Desk(tmp_path, "a", {"q": question})
        return desk.run("eval", rows, "--config", config, *flags).stdout

    return evaluate
