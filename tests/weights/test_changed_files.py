"""A loaded model knows its files, and notices when they change under it."""

import contextlib
import json
import os
import shutil
import subprocess

import pytest
from support.checkpoints.chat import tiny_chat
from support.checkpoints.chat_gguf import tiny_chat_gguf
from support.checkpoints.embed import tiny_embed
from support.checkpoints.gliner import tiny_gliner
from support.checkpoints.laya import tiny_laya
from support.checkpoints.t5 import tiny_t5
from support.families import edited, serving
from support.program import probe
from support.samples import request_about

FOLDERS = [tiny_chat, tiny_embed, tiny_gliner, tiny_laya, tiny_t5]


@contextlib.contextmanager
def loaded(model, cache=None):
    """Gives a function that sends the loaded model a line and returns its reply."""
    env = os.environ | ({"PROBE_CACHE": str(cache)} if cache else {})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": env}
    with subprocess.Popen([probe("family"), model, "{}"], **pipes) as process:

        def send(line="state"):
            print(line, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        send()
        yield send
    assert process.returncode == 0


def files_digest(model):
    with loaded(model) as send:
        return send()["files"]


def supported(path):
    """True, or why not."""
    done = subprocess.run([probe("family"), path, "{}", "supported"], capture_output=True)
    return done.returncode == 0 or done.stderr.decode()


@pytest.mark.parametrize("make", FOLDERS)
def test_the_digest_follows_the_files_that_are_read_and_no_others(tmp_path, make):
    copy, original = shutil.copytree(make(), tmp_path / "copy"), files_digest(make())
    (copy / "README.md").write_text("A model.")
    assert files_digest(copy) == files_digest(f"{copy}/") == original
    files = sorted(copy.rglob("*.json"))
    assert len(files) >= 2
    for file in files:
        whole = file.read_bytes()
        with loaded(copy) as send:
            assert send()["unchanged"]
            file.write_bytes(whole + b" ")
            noticed = not send()["unchanged"]
        assert noticed == (files_digest(copy) != original)
        assert noticed or file.name == "special_tokens_map.json", file
        file.write_bytes(whole)


def test_laya_takes_nothing_from_a_config_at_its_root(tmp_path):
    copy = shutil.copytree(tiny_laya(), tmp_path / "copy")
    (copy / "config.json").write_text('{"model_type": "laya"}')
    assert files_digest(copy) == files_digest(tiny_laya())
    (copy / "model.safetensors").unlink()
    assert supported(copy) is True


def test_a_file_that_appears_is_a_change(tmp_path):
    copy = shutil.copytree(tiny_chat(), tmp_path / "copy")
    with loaded(copy) as send:
        (copy / "chat_template.jinja").write_text("{{ messages[0].content }}")
        assert not send()["unchanged"]


def overwrite(file):
    before = file.stat()
    with file.open("r+b") as stream:
        stream.seek(before.st_size // 2)
        stream.write(b"\1" * 64)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def rename_over(file):
    shutil.copy(file, file.with_name("new")).replace(file)


def mapped_file(kind, tmp_path):
    """A model, and a function that finds one of the files that it maps."""
    if kind == "gguf":
        model = shutil.copy(tiny_chat_gguf(), tmp_path / "model.gguf")
        return model, lambda: model
    model = shutil.copytree(tiny_chat(), tmp_path / "model")
    return model, lambda: next(tmp_path.rglob(f"*.{kind}"))


@pytest.mark.parametrize("kind", ["safetensors", "gguf", "prepared"])
@pytest.mark.parametrize("damage", [overwrite, lambda file: os.truncate(file, 0)])
def test_damage_in_place_is_reported_and_is_no_crash(tmp_path, kind, damage):
    model, find = mapped_file(kind, tmp_path)
    with loaded(model, tmp_path / "cache") as send:
        assert send()["damage"] == ""
        damage(find())
        send(json.dumps(request_about("help")))
        assert f"{find()} was truncated or overwritten" in send()["damage"]
        assert not send()["unchanged"]


def test_a_daemon_outlives_the_truncation_of_its_weights(tmp_path):
    model = shutil.copy(tiny_chat_gguf(), tmp_path / "model.gguf")
    with serving(model, "--threads", 2) as daemon:
        daemon.ask(request_about("help"))
        os.truncate(model, 0)
        daemon.post("/v1/systemone", request_about("help " * 200))
        assert daemon.get("/health").status == 200


@pytest.mark.parametrize("kind", ["safetensors", "gguf", "prepared"])
def test_what_leaves_the_bytes_alone_is_no_damage(tmp_path, kind):
    model, find = mapped_file(kind, tmp_path)
    with loaded(model, tmp_path / "cache") as send:
        for change in [os.utime, lambda file: file.chmod(0o400), rename_over]:
            change(find())
            assert send().items() >= {"unchanged": True, "damage": ""}.items()


@pytest.mark.parametrize("make", FOLDERS)
def test_a_supported_model_passes_without_its_weights(tmp_path, make):
    small = shutil.copytree(make(), tmp_path / "small", ignore=lambda *_: ["model.safetensors"])
    assert supported(small) is True


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"model_type": "mpnet", "architectures": ["MPNetModel"]}, "mpnet"),
        ({"model_type": "mixtral"}, "mixtral"),
        ({"rope_scaling": {"rope_type": "dynamic"}}, "dynamic"),
    ],
)
def test_an_unsupported_one_is_refused_without_them(changes, named):
    small = edited(tiny_chat(), "config.json", **changes)
    (small / "model.safetensors").unlink()
    assert named in supported(small)


def test_a_gguf_is_judged_by_its_first_bytes(tmp_path):
    def judged(content):
        (tmp_path / "head").write_bytes(content)
        return supported(tmp_path / "head")

    whole = tiny_chat_gguf().read_bytes()
    head = whole[: whole.rindex(b".weight") + 100]
    assert judged(head) is judged(head[:200]) is True
    assert "mamba" in judged(head.replace(b"llama", b"mamba"))
    assert "not a GGUF" in judged(b"<html>" + head)
    kind = head.index(b"token_embd.weight") + len("token_embd.weight") + 4 + 2 * 8
    assert "TQ2_0" in judged(head[:kind] + bytes([35]) + head[kind + 1 :])
