import shutil

import pytest
from huggingface_hub.utils._shared_blobs import publish_blob_to_shared_store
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
    assert [p.name for p in hub.cache.glob(".locks/*")] == ["models--acme--other"]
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


def share_weights(hub, repository):
    """As huggingface_hub does with a file that it fetched through Xet."""
    folder = hub.download_with_python(repository)
    blob = (folder / "model.safetensors").resolve()
    assert publish_blob_to_shared_store(
        blob_path=str(blob),
        xet_hash="ab" * 32,
        cache_dir=hub.cache,
        expected_size=blob.stat().st_size,
    )
    return folder, hub.cache / "blobs/ab" / ("ab" * 32)


def test_a_shared_blob_goes_with_the_last_repository_that_uses_it(hub):
    hub.publish("acme/other", files_of(tiny_embed()))
    share_weights(hub, "acme/m")
    other, shared = share_weights(hub, "acme/other")
    run("rm", "acme/m", "--force")
    assert files_of(other) == files_of(tiny_embed())
    assert ask("acme/other", REQUEST, "--offline")["answers"]
    run("rm", "acme/other", "--force")
    assert not [p for p in shared.parent.iterdir() if p.suffix != ".lock"]


def test_repairing_a_shared_blob_leaves_no_orphan(hub):
    folder, shared = share_weights(hub, "acme/m")
    shared.chmod(0o644)
    shared.write_bytes(bytes(shared.stat().st_size))
    run("pull", "--refresh", "acme/m")
    assert files_of(folder) == files_of(tiny_embed()) and not shared.exists()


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
