"""A cached model that is damaged or half there is never run."""

import functools
import json
import shlex
import shutil

import pytest
from support.checkpoints.chat import tiny_chat
from support.checkpoints.chat_gguf import tiny_chat_gguf
from support.checkpoints.embed import tiny_embed
from support.host import CATALOGUE, REQUEST, downloaded
from support.mock_hub import files_of
from support.program import ask, run

BY_AUTO_MODEL = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
CHATML = (
    "{% for m in messages %}{{ '<|im_start|>' + m['role'] + '\n' + m['content'] + '<|im_end|>\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)


@functools.cache
def embed_files():
    files = files_of(tiny_embed())
    config = json.loads(files["config.json"]) | {"architectures": ["BertModel"]}
    return files | {"config.json": json.dumps(config).encode()}


@functools.cache
def chat_files():
    """With its template in a file of its own, as transformers now saves it."""
    files = files_of(tiny_chat())
    config = json.loads(files["config.json"]) | {"architectures": ["LlamaForCausalLM"]}
    tokenizer = json.loads(files["tokenizer_config.json"])
    template = tokenizer.pop("chat_template", CHATML).encode()
    changed = {"config.json": config, "tokenizer_config.json": tokenizer}
    files |= {name: json.dumps(value).encode() for name, value in changed.items()}
    return {"chat_template.jinja": template} | files


@pytest.fixture
def hub(hub):
    hub.publish("acme/embed", embed_files())
    hub.publish("acme/chat", chat_files())
    return hub


def refusal(model, *flags, **options):
    args = ["ask", "-m", model, "--request", "-", *flags]
    done = run(*args, stdin=json.dumps(REQUEST), check=False, **options)
    assert (done.returncode, done.stdout) == (1, "")
    return done.stderr


def pull(model):
    return run("pull", model).stdout.strip()


def damage(path):
    """Leaves a file that still loads."""
    with open(path, "rb") as file:
        content = file.read()
    is_json = str(path).endswith(".json")
    with open(path, "wb") as file:
        file.write(content + b" " if is_json else content[:-64] + b"\1" * 64)


def forget_the_list(hub):
    for folder in [*hub.cache.glob("*/.umpire-trees"), *hub.cache.glob("*/trees")]:
        shutil.rmtree(folder)


@pytest.mark.parametrize("name", ["model.safetensors", "tokenizer.json", "1_Pooling/config.json"])
@pytest.mark.parametrize("listed", [True, False])
def test_a_damaged_file_is_refused_and_the_cure_works(hub, name, listed):
    answers = ask("acme/embed", REQUEST)["answers"]
    damage(f"{pull('acme/embed')}/{name}")
    if not listed:
        forget_the_list(hub)
    said = refusal("acme/embed", "--offline")
    assert f"{name} is damaged" in said
    run(*shlex.split(said.split("`")[1])[1:])
    assert ask("acme/embed", REQUEST, "--offline")["answers"] == answers


def test_every_way_of_loading_sees_the_damage(hub, tmp_path):
    folder = hub.download_with_python("acme/embed")
    (tmp_path / "link").symlink_to(folder)
    damage(folder / "model.safetensors")
    for model in (folder, tmp_path / "link", folder / "model.safetensors"):
        assert f"pull --refresh acme/embed@{folder.name}`" in refusal(model)
    assert f"--models-dir {hub.cache}`" in refusal(folder, env={"HF_HOME": str(tmp_path)})
    for command in (["serve", "--listen", "127.0.0.1:0"], ["bench"], ["plan"], ["pull"]):
        done = run(*command, "acme/embed", check=False, timeout=60)
        assert done.returncode == 1 and "is damaged" in done.stderr, command


def test_a_damaged_gguf_is_refused_by_name_and_by_path(hub):
    hub.publish("acme/g", {"big/m-F32.gguf": tiny_chat_gguf().read_bytes()})
    path = pull("acme/g")
    damage(path)
    assert "m-F32.gguf is damaged" in refusal("acme/g:F32")
    run(*shlex.split(refusal(path).split("`")[1])[1:])
    assert ask(path, REQUEST, "--offline")["answers"]


def test_a_second_start_does_not_hash_the_weights_again(hub):
    ask("acme/embed", REQUEST)
    [record] = (hub.prepared / "digests").iterdir()
    record.write_text("0" * 64 + record.read_text()[64:])
    assert "is damaged" in refusal("acme/embed")  # so the record was believed


@pytest.mark.parametrize(
    "model, lacking", [("chat", "chat_template.jinja"), ("embed", "modules.json")]
)
def test_what_transformers_left_out_is_named_offline_and_else_fetched(hub, model, lacking):
    folder = hub.download_one_by_one(f"acme/{model}", BY_AUTO_MODEL)
    assert f"lacks {lacking}" in refusal(f"acme/{model}", "--offline")
    assert f"lacks {lacking}" in refusal(folder, "--offline")

    files = hub.commits[f"acme/{model}", folder.name]
    hub.publish(f"acme/{model}", files | {"model.safetensors": b"newer"})
    hub.sent.clear()
    reply = ask(f"acme/{model}", REQUEST)
    assert (folder / lacking).read_bytes() == files[lacking] and hub.sent == []
    hub.seen.clear()
    assert ask(f"acme/{model}", REQUEST)["answers"] == reply["answers"] and hub.seen == []


@pytest.mark.parametrize("puller", ["umpire", "umpire without the list", "python"])
def test_a_file_that_was_deleted_is_missed(hub, puller):
    if puller == "python":
        hub.download_with_python("acme/chat")
    pull("acme/chat")
    if puller == "umpire without the list":
        forget_the_list(hub)
    [template] = hub.cache.glob("*/snapshots/*/chat_template.jinja")
    template.unlink()
    assert "lacks chat_template.jinja" in refusal("acme/chat", "--offline")
    hub.statuses = [404]
    assert "which lacks chat_template.jinja" in refusal("acme/chat")
    pull("acme/chat")
    assert template.exists()


def test_a_file_that_only_the_hub_knows_of_is_fetched(hub):
    files = chat_files() | {"tokenizer_config.json": json.dumps({"chat_template": CHATML}).encode()}
    hub.publish("acme/chat", files)
    folder = hub.download_one_by_one("acme/chat", BY_AUTO_MODEL)
    pull("acme/chat")
    assert (folder / "chat_template.jinja").exists()


def test_a_whole_cache_without_the_list_needs_no_network(hub):
    base = {name: content for name, content in chat_files().items() if "jinja" not in name}
    hub.publish("acme/base", base)
    hub.publish("acme/mine", base)
    hub.download_one_by_one("acme/base", [*BY_AUTO_MODEL, "chat_template.jinja"])
    pull("acme/mine")
    forget_the_list(hub)

    hub.seen.clear()
    run("pull", "acme/mine")
    run("pull", "acme/base", "--offline")
    assert hub.seen == []
    hub.statuses = [503] * 10
    run("pull", "acme/base")
    assert len(hub.seen) == 1


@pytest.mark.full
def test_a_damaged_catalogue_model_is_refused_even_as_a_plain_copy(tmp_path):
    entry = CATALOGUE["models"]["minilm"]
    repository = "models--" + entry["repository"].replace("/", "--")
    for place in (f"a/{repository}/snapshots/{entry['revision']}", "b/minilm"):
        folder = shutil.copytree(downloaded("minilm"), tmp_path / place)
        flags = ["--models-dir", tmp_path / place[0], "--offline"]
        assert ask("minilm", REQUEST, *flags)["answers"]["q"]["choice"] == "billing"
        damage(folder / "model.safetensors")
        assert "is damaged" in refusal("minilm", *flags)
