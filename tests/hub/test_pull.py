import json
import os
import pty
import random
import shutil
import subprocess
import threading
import time
from pathlib import Path

import gguf
import huggingface_hub
import pytest
from support.checkpoints.chat_gguf import tiny_chat_gguf
from support.checkpoints.classifiers import tiny_nli
from support.checkpoints.decision_models import tiny_d3, tiny_knowline
from support.checkpoints.embed import tiny_embed, write_bare_encoder
from support.checkpoints.gliclass import tiny_gliclass
from support.daemon import wait_until
from support.host import CATALOGUE, REQUEST
from support.mock_hub import files_of, mock_hub
from support.program import UMPIRE, ask, run
from support.sources import scratch
from support.tools import self_signed

WEIGHTS = random.Random(0).randbytes(4_500_001)
SMALL = {
    name: content
    for name, content in files_of(tiny_embed()).items()
    if name.endswith(".json") and "special_tokens" not in name
}
NEEDED = SMALL | {"model.safetensors": WEIGHTS}
UNNEEDED = {"README.md": b"#", "pytorch_model.bin": b"PK", "onnx/model.safetensors": b"x"}


@pytest.fixture
def hub(hub):
    hub.commit = hub.publish("acme/m", NEEDED | UNNEEDED)
    return hub


def pull(*args, **options):
    return Path(run("pull", *args, **options).stdout.strip())


def refusal(*args, **options):
    done = run("pull", *args, check=False, **options)
    assert (done.returncode, done.stdout) == (1, "")
    return done.stderr


def start_pull():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([UMPIRE, "pull", "acme/m"], **pipes)


def stall_halfway(hub):
    """Until the event that it gives is set."""
    go_on = threading.Event()

    def deliver(content):
        yield content[: len(content) // 2]
        go_on.wait(60)
        yield content[len(content) // 2 :]

    hub.deliver = deliver
    return go_on


def test_only_what_is_needed_comes_and_python_finds_it(hub):
    folder = pull("acme/m")
    assert files_of(folder) == NEEDED
    theirs = huggingface_hub.try_to_load_from_cache("acme/m", "model.safetensors", hub.cache)
    assert Path(theirs) == folder / "model.safetensors"
    assert not huggingface_hub.scan_cache_dir(hub.cache).warnings


def test_a_model_that_is_here_needs_no_network(hub):
    folder = pull("acme/m")
    hub.seen.clear()
    assert pull("acme/m") == pull(f"acme/m@{hub.commit}") == pull("acme/m", "--offline") == folder
    assert hub.seen == []


def test_ask_pulls_what_is_missing(hub):
    hub.publish("acme/embed", files_of(tiny_embed()))
    assert ask("acme/embed", REQUEST)["answers"] == ask(tiny_embed(), REQUEST)["answers"]


def test_a_snapshot_that_lacks_a_file_is_completed(hub):
    folder = pull("acme/m")
    (folder / "tokenizer.json").resolve().unlink()
    hub.sent.clear()
    assert files_of(pull("acme/m")) == NEEDED
    assert hub.sent == []


def test_where_models_go(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert pull("acme/m").is_relative_to(hub.cache)
    assert pull("acme/m", env={"HF_HOME": ""} | {"XDG_CACHE_HOME": ""}).is_relative_to(
        tmp_path / ".cache/huggingface/hub"
    )
    monkeypatch.setenv("HF_HUB_CACHE", "~/a")
    assert pull("acme/m").is_relative_to(tmp_path / "a")
    env = {"HF_HUB_CACHE": "", "HUGGINGFACE_HUB_CACHE": "$HOME/${PART}/$UNSET_", "PART": "c"}
    assert pull("acme/m", env=env).is_relative_to(tmp_path / "c/$UNSET_")
    assert pull("acme/m", "--models-dir", tmp_path / "b").is_relative_to(tmp_path / "b")


def test_ranges_come_at_the_same_time(hub):
    all_four = threading.Barrier(4, timeout=20)
    hub.deliver = lambda content: [content] if all_four.wait() >= 0 else []
    assert files_of(pull("acme/m")) == NEEDED
    assert not all_four.broken and sum(hub.sent) == len(WEIGHTS)


def test_a_server_without_ranges(hub):
    hub.honours_ranges = False
    assert files_of(pull("acme/m")) == NEEDED


def test_broken_connections_are_taken_up_where_they_ended(hub):
    hub.deliver = lambda content: [content[:200_000]]
    assert files_of(pull("acme/m")) == NEEDED
    assert sum(hub.sent) == len(WEIGHTS)


def test_a_busy_hub_is_tried_again_but_not_for_ever(hub):
    hub.statuses = [503] * 10
    assert "HTTP 503. Try again later" in refusal("acme/m")
    hub.statuses = [503, 429]
    assert files_of(pull("acme/m")) == NEEDED


@pytest.mark.parametrize("headers", [{"RateLimit": '"api";r=0;t=1'}, {"Retry-After": 2}])
def test_a_rate_limit_is_waited_out(hub, headers):
    hub.statuses = [(429, headers)]
    start = time.monotonic()
    assert "waiting 2 s" in run("pull", "acme/m").stderr
    assert time.monotonic() - start >= 2


def test_a_wait_of_an_hour_is_named_and_not_begun(hub):
    hub.statuses = [(429, {"Retry-After": 3600})]
    assert "asked to wait 3600 s" in refusal("acme/m")
    assert len(hub.seen) == 1


@pytest.mark.parametrize("power_cut", [False, True])
def test_a_killed_pull_goes_on(hub, power_cut):
    go_on = stall_halfway(hub)
    with start_pull() as process:
        partial = wait_until(lambda: [*hub.cache.glob("*/blobs/" + "?" * 64 + ".*")], "a file")[0]
        wait_until(lambda: partial.stat().st_blocks * 512 >= len(WEIGHTS) // 2, "half of it")
        process.kill()
    assert "--offline forbids" in refusal("acme/m", "--offline")
    if power_cut:
        with partial.open("r+b") as file:
            file.write(bytes(4096))
    hub.deliver, hub.seen = lambda content: [content], []

    assert files_of(pull("acme/m")) == NEEDED
    go_on.set()
    ranges = [seen.range[6:].split("-") for seen in hub.seen if seen.server == "storage"]
    asked = sum(int(last) + 1 - int(first) for first, last in ranges)
    assert asked > len(WEIGHTS) if power_cut else asked < 0.6 * len(WEIGHTS)
    assert not partial.exists()


def test_a_terminal_gets_a_progress_bar(hub):
    go_on = stall_halfway(hub)
    screen, terminal = pty.openpty()
    shown = b""
    with subprocess.Popen([UMPIRE, "pull", "acme/m"], stdout=subprocess.DEVNULL, stderr=terminal):
        os.close(terminal)
        while b"2.2 MB of 4.5 MB" not in shown and b"2.3 MB of 4.5 MB" not in shown:
            shown += os.read(screen, 4096)
        go_on.set()
        while b"100%" not in shown:
            shown += os.read(screen, 4096)
    os.close(screen)
    assert f"\racme/m: model.safetensors ▕{'█' * 20}▏100%" in shown.decode(errors="ignore")


def test_what_python_downloaded_is_used_where_it_lies(hub):
    folder = hub.download_with_python("acme/m")
    hub.seen.clear()
    assert pull("acme/m") == folder and hub.seen == []


def test_two_pulls_at_once_fetch_one_copy(hub):
    go_on = stall_halfway(hub)
    with start_pull() as first:
        wait_until(lambda: hub.sent, "the first pull")
        with start_pull() as second:
            assert "waiting for another download" in second.stderr.readline()
            go_on.set()
            paths = [process.communicate()[0].strip() for process in (first, second)]
    assert paths[0] == paths[1] and files_of(Path(paths[0])) == NEEDED
    assert sum(hub.sent) == len(WEIGHTS)


@pytest.mark.parametrize(
    "name, kind", [("model.safetensors", "SHA-256"), ("tokenizer.json", "SHA-1")]
)
def test_a_changed_file_is_discarded(hub, name, kind):
    hub.tampered[name] = NEEDED[name][:-1] + b"!"
    assert f"{name}: what arrived does not have the {kind}" in refusal("acme/m")
    assert not [*hub.cache.glob(f"*/snapshots/*/{name}"), *hub.cache.rglob("*.incomplete")]


def test_a_file_of_another_size_than_listed(hub):
    hub.tampered["tokenizer.json"] = b"["
    assert "sent less" in refusal("acme/m")
    hub.tampered["tokenizer.json"] = b"<html>" * 100_000
    assert "discarded" in refusal("acme/m")


def test_refresh_mends_damage_and_follows_the_branch(hub):
    folder = pull("acme/m")
    (folder / "model.safetensors").write_bytes(WEIGHTS[::-1])
    assert files_of(pull("acme/m", "--refresh")) == NEEDED

    config = NEEDED["config.json"] + b" "
    hub.publish("acme/m", NEEDED | {"config.json": config})
    hub.sent.clear()
    assert pull("acme/m") == folder
    assert (pull("acme/m", "--refresh") / "config.json").read_bytes() == config
    assert pull("acme/m") != folder and hub.sent == []


def test_a_revision_with_slashes(hub):
    commit = hub.publish("acme/m", NEEDED, branch="refs/pr/1")
    assert pull("acme/m@refs/pr/1").name == pull("acme/m@refs/pr/1", "--offline").name == commit


def test_the_token_goes_to_the_hub_alone(hub):
    hub.token = "hf_secret"
    assert "set HF_TOKEN" in refusal("acme/m")
    message = refusal("acme/m", env={"HF_TOKEN": "hf_wrong"})
    assert "check that your token may read it" in message and "hf_wrong" not in message
    assert "one token" in refusal("acme/m", env={"HF_TOKEN": "hf_a\r\nX-Other: b"})

    hub.seen.clear()
    hub.cache.parent.mkdir()
    (hub.cache.parent / "token").write_bytes(b"\xef\xbb\xbfhf_secret\r\n")
    assert files_of(pull("acme/m")) == NEEDED
    sent = {(seen.server, seen.authorization) for seen in hub.seen}
    assert sent == {("hub", "Bearer hf_secret"), ("storage", None)}


@pytest.mark.parametrize("saved", [b"hf_stale", "hf_stale".encode("utf-16"), b"hf_a\nhf_b"])
def test_a_stale_or_unusable_saved_token_does_not_block_a_public_model(hub, saved):
    hub.stale_tokens = ["Bearer hf_stale"]
    hub.cache.parent.mkdir()
    (hub.cache.parent / "token").write_bytes(saved)
    assert files_of(pull("acme/m")) == NEEDED
    assert {seen.authorization for seen in hub.seen[1:]} == {None}


@pytest.mark.parametrize(
    "env, sent",
    [
        ({"HUGGING_FACE_HUB_TOKEN": "hf_old"}, "Bearer hf_old"),
        ({"HUGGING_FACE_HUB_TOKEN": "hf_old", "HF_TOKEN": "hf_new"}, "Bearer hf_new"),
        ({"HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}, None),
        ({"HF_HUB_DISABLE_IMPLICIT_TOKEN": "1", "HF_TOKEN": "hf_new"}, None),
    ],
)
def test_which_token_is_sent(hub, env, sent):
    hub.cache.parent.mkdir()
    (hub.cache.parent / "token").write_text("hf_saved")
    pull("acme/m", env=env)
    assert {seen.authorization for seen in hub.seen if seen.server == "hub"} == {sent}


@pytest.mark.parametrize("variable", ["CURL_CA_BUNDLE", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_a_private_authority_is_trusted_when_named(hub, tmp_path, monkeypatch, variable):
    for name in ("CURL_CA_BUNDLE", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    certificate = self_signed(tmp_path)
    with mock_hub(certificate) as secure:
        secure.publish("acme/m", NEEDED)
        monkeypatch.setenv("HF_ENDPOINT", secure.url)
        assert "set CURL_CA_BUNDLE" in refusal("acme/m")
        # The weights are then redirected to plain HTTP, which is not followed.
        assert "model.safetensors" in refusal("acme/m", env={variable: str(certificate)})
        assert {seen.server for seen in secure.seen} == {"hub"}
        assert [*hub.cache.glob("*/snapshots/*/tokenizer.json")]


def test_a_password_in_the_endpoint_is_not_printed(hub):
    message = refusal("acme/none", env={"HF_ENDPOINT": hub.url.replace("//", "//me:secret@")})
    assert "HTTP 404" in message and "secret" not in message


@pytest.mark.parametrize(
    "name, message",
    [
        ("lyaa", "`umpire models` lists them"),
        ("./nowhere", "there is no folder or file"),
        ("models/none.gguf", "there is no folder or file"),
        ("acme/../m", "is not a catalogue name"),
        ("acme/m@../../x", "is not of the form"),
        ("acme/m:TQ2_0", "not a quantisation that umpire reads"),
    ],
)
def test_a_bad_name_is_refused_without_a_request(hub, name, message):
    assert message in refusal(name)
    assert hub.seen == []


@pytest.mark.parametrize("variable", ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"])
def test_offline(hub, variable):
    assert f"{variable} forbids" in refusal("acme/m", env={variable: "True"})
    assert hub.seen == []


def test_an_unsupported_model_is_refused_before_its_weights_come(hub):
    config = json.loads(NEEDED["config.json"]) | {"model_type": "canine"}
    hub.publish("acme/m", NEEDED | {"config.json": json.dumps(config).encode()})
    assert "canine" in refusal("acme/m")
    assert hub.sent == []
    run("rm", "acme/m")
    assert not [*hub.cache.glob("models--*")]


def test_a_bare_encoder_is_downloaded_only_where_it_could_be_tuned(hub):
    hub.publish("acme/m", files_of(write_bare_encoder(scratch("bare"))))
    done = run("ask", "-m", "acme/m", "hi", "--noul", "Urgent?", check=False)
    assert "answers nothing" in done.stderr and hub.sent == []
    assert (pull("acme/m") / "model.safetensors").exists()


@pytest.mark.parametrize("kind, supported", [("IQ4_NL", True), ("TQ2_0", False)])
def test_a_large_gguf_is_judged_by_its_header(hub, kind, supported):
    content = bytearray(tiny_chat_gguf().read_bytes())
    name = b"blk.0.ffn_up.weight"
    at = content.index(name) + len(name) + 4 + 2 * 8  # past its rank and two dimensions
    content[at : at + 4] = int(gguf.GGMLQuantizationType[kind]).to_bytes(4, "little")
    content = bytes(content.ljust(40 << 20, b"\0"))
    hub.publish("acme/g", {"m-UD-Q4_K_XL.gguf": content})
    if supported:
        assert pull("acme/g:Q4_K_XL").read_bytes() == content
    else:
        assert "blk.0.ffn_up.weight is of type TQ2_0" in refusal("acme/g:Q4_K_XL")
        assert sum(hub.sent) == 16 << 20 and not [*hub.cache.glob("*/blobs/*")]


@pytest.mark.parametrize(
    "listed, message",
    [
        ({"lfs": {"oid": "*" * 64}}, "gated"),
        ({"lfs": {"oid": "../" * 21 + "x"}}, "withholds the hash"),
        ({"size": 1 << 60}, "Make room"),
        ({"path": "../model.safetensors"}, "has no model.safetensors"),
    ],
)
def test_a_listing_that_cannot_be_followed(hub, listed, message):
    hub.listed["model.safetensors"] = listed
    assert message in refusal("acme/m")
    assert hub.sent == []


def test_shards(hub):
    def publish(*names):
        index = json.dumps({"weight_map": {name: name for name in names}}).encode()
        files = SMALL | {"a.safetensors": b"a"}
        files |= {"b.safetensors": b"b", "model.safetensors.index.json": index}
        hub.publish("acme/big", files | {"consolidated.safetensors": b"ab"})
        return files

    publish("a.safetensors", "c.safetensors")
    assert "lacks c.safetensors" in refusal("acme/big")
    files = publish("a.safetensors", "b.safetensors")
    assert files_of(pull("acme/big")) == files


def test_a_gguf_by_its_quantisation(hub):
    names = ["m-Q4_K_M", "m-Q4_K_S", "m.q8_0", "m-BF16", "mmproj-F16", "m-Q6_K", "m-UD-Q6_K"]
    parts = ["F16/m-F16-00001-of-00002", "F16/m-F16-00002-of-00002"]
    hub.publish("acme/g", {f"{name}.gguf": name.encode() for name in names + parts})

    assert "choose one of: F16, BF16, Q4_K_M, Q4_K_S" in refusal("acme/g")
    assert "no GGUF file for Q5_0, only: F16" in refusal("acme/g:Q5_0")
    assert "m-Q6_K.gguf, m-UD-Q6_K.gguf" in refusal("acme/g:Q6_K")
    assert pull("acme/g:m-Q6_K.gguf").read_text() == "m-Q6_K"
    assert pull("acme/g:F16").read_text() == parts[0]
    path = pull("acme/g:Q8_0")
    assert {*files_of(path.parent)} == {f"{name}.gguf" for name in ["m-Q6_K", "m.q8_0", *parts]}
    assert pull("acme/g:q8_0", "--offline") == path


def test_a_catalogue_model_is_pinned_to_its_weights(hub):
    entry = CATALOGUE["models"]["minilm"]
    hub.publish(entry["repository"], NEEDED, commit=entry["revision"])
    for name in ("minilm", entry["repository"].lower()):
        assert "other weights than the catalogue's" in refusal(name)
    assert hub.sent == []


def test_a_catalogue_model_without_a_pin_follows_main_and_is_checked(hub):
    repository = CATALOGUE["models"]["nli-base-c"]["repository"]
    files = {"tokenizer_config.json": b"{}"} | files_of(tiny_nli())
    first = hub.publish(repository, files)
    assert pull("nli-base-c").name == pull("nli-base-c", "--offline").name == first

    second = hub.publish(repository, files | {"README.md": b"newer"})
    folder = pull("nli-base-c", "--refresh")
    assert folder.name == second != first

    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + b"oops")
    assert "is damaged" in refusal("nli-base-c")


def test_a_catalogue_model_without_a_hash_stays_at_its_commit(hub):
    entry, files = CATALOGUE["models"]["gliclass"], files_of(tiny_gliclass())
    commit = hub.publish(entry["repository"], files, commit=entry["revision"])
    hub.publish(entry["repository"], files | {"README.md": b"newer"})
    assert pull("gliclass").name == pull("gliclass", "--offline").name == commit


@pytest.mark.parametrize("checkpoint", [tiny_d3, tiny_knowline])
def test_a_decision_model_comes_with_all_that_it_reads(hub, checkpoint):
    hub.publish("acme/d", files_of(checkpoint()))
    assert files_of(pull("acme/d")) == files_of(checkpoint())


def test_a_folder_in_the_models_folder_stands_in_for_a_download(hub, tmp_path):
    shutil.copytree(tiny_embed(), hub.cache / "minilm")
    (tmp_path / "minilm").mkdir()
    assert pull("minilm", cwd=tmp_path) == hub.cache / "minilm"
    assert pull("./minilm", cwd=tmp_path) == Path("minilm")


def test_pairs_and_a_config_s_models(hub, tmp_path):
    hub.publish("acme/n", NEEDED)
    paths = run("pull", "acme/m+acme/n", "acme/m").stdout
    assert len(paths.splitlines()) == 2

    config = tmp_path / "umpire.json"
    models = {"one": {"source": "acme/m"}, "two": {"source": "acme/n"}}
    config.write_text(json.dumps({"version": 1, "models": models}))
    assert run("pull", "--config", config).stdout == paths


@pytest.mark.full
def test_the_real_hub(tmp_path):
    done = run("pull", "minilm", "--models-dir", tmp_path, check=False)
    if "refused (HTTP 40" in done.stderr:
        pytest.skip(f"the hub refuses minilm here: {done.stderr}")
    folder = Path(done.stdout.strip())
    assert folder.name == CATALOGUE["models"]["minilm"]["revision"], done.stderr
    assert ask("minilm", REQUEST, "--models-dir", tmp_path, "--offline")["answers"]["q"]["choice"]
