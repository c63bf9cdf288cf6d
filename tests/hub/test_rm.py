import shutil

import pytest
from support.checkpoints.embed import tiny_embed
from support.host import REQUEST
from support.mock_hub import files_of
from support.program import ask, run


@pytest.fixture
def hub(hub):
    hub.publish("acme/m", files_of(tiny_embed()))
    return hub


def prepared(hub):
    return [*hub.prepared.glob("*.prepared")]


def test_it_undoes_a_pull_and_a_start(hub):
    hub.publish("acme/other", files_of(tiny_embed()))
    run("pull", "acme/other")
    ask("acme/m", REQUEST)
    assert prepared(hub)

    said = run("rm", "acme/m").stdout
    assert "of downloads and" in said and "of prepared weights" in said
    assert [p.name for p in hub.cache.glob("models--*")] == ["models--acme--other"]
    assert not prepared(hub)
    assert run("rm", "acme/m").stdout == "acme/m: nothing removed; it is not here\n"


def test_it_undoes_a_pull_that_failed(hub):
    def deliver(content):
        hub.statuses = [404]
        yield content[:1000]

    hub.deliver = deliver
    assert run("pull", "acme/m", check=False).returncode == 1
    assert [*hub.cache.rglob("*.incomplete")]
    run("rm", "acme/m")
    assert not [*hub.cache.glob("models--*")]


def test_what_another_program_downloaded_needs_force(hub):
    folder = hub.download_with_python("acme/m")
    done = run("rm", "acme/m", check=False)
    assert done.returncode == 1 and "--force" in done.stderr
    assert files_of(folder) == files_of(tiny_embed())
    run("rm", "acme/m", "--force")
    assert not [*hub.cache.glob("models--*")]


def test_a_user_s_own_files_are_never_removed(hub):
    folder = shutil.copytree(tiny_embed(), hub.cache / "mine")
    ask("mine", REQUEST)
    assert "never removed" in run("rm", "mine", folder, "--force").stdout
    assert files_of(folder) == files_of(tiny_embed()) and not prepared(hub)


def test_one_quantisation_goes_and_the_others_stay(hub):
    hub.publish("acme/g", {"m-Q4_0.gguf": b"four", "m-Q8_0.gguf": b"eight"})
    run("pull", "acme/g:Q4_0", "acme/g:Q8_0")
    run("rm", "acme/g:Q4_0")
    assert [p.read_bytes() for p in hub.cache.glob("*/blobs/*")] == [b"eight"]
    assert run("pull", "acme/g", "--offline").stdout.endswith("m-Q8_0.gguf\n")


@pytest.mark.parametrize("words", [[], ["acme/m@main"]])
def test_it_removes_nothing_on_a_guess(hub, words):
    run("pull", "acme/m")
    assert run("rm", *words, check=False).returncode == 2
    run("pull", "acme/m", "--offline")
