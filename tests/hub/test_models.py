import json
import shutil

import jsonschema
import pytest
from support.checkpoints.chat_gguf import tiny_chat_gguf
from support.checkpoints.embed import tiny_embed
from support.host import CATALOGUE, confined, downloaded
from support.mock_hub import files_of
from support.program import ROOT, run


def listed(**options):
    return {m["name"]: m for m in json.loads(run("models", "--json", **options).stdout)["models"]}


def test_the_catalogue_follows_its_schema():
    schema = json.loads((ROOT / "schemas/catalogue.schema.json").read_text())
    jsonschema.validate(CATALOGUE, schema, format_checker=jsonschema.FormatChecker())
    for name, entry in CATALOGUE["models"].items():
        assert entry["family"] in CATALOGUE["families"]
        in_mxfp4 = entry["million_in_experts"] if name.startswith("gpt-oss") else 0
        plain_bytes = entry["bytes"] - in_mxfp4 * 1e6 * 17 / 32
        assert round(plain_bytes / (entry["million_parameters"] - in_mxfp4) / 1e6) in (2, 4), name
    for profile in CATALOGUE["profiles"].values():
        groups = [profile, *profile.get("by_type", {}).values()]
        assert {name for group in groups for name in group["models"]} <= set(CATALOGUE["models"])


def test_the_starter_is_at_most_three_models_in_1600_mb():
    starter = CATALOGUE["profiles"]["starter"]
    names = {name for group in [starter, *starter["by_type"].values()] for name in group["models"]}
    assert len(names) <= 3
    assert sum(CATALOGUE["models"][name]["bytes"] for name in names) <= 1.6e9


def test_the_manual_lists_the_catalogue_with_its_proofs():
    lines = (ROOT / "docs/models.md").read_text(encoding="utf-8").splitlines()
    for name, entry in CATALOGUE["models"].items():
        [row] = [line for line in lines if line.startswith(f"| `{name}` | {entry['repository']} |")]
        assert row.endswith(f"| {entry['proof']} |")


def test_a_new_machine_shows_the_catalogue(hub):
    models = listed()
    assert list(models) == list(CATALOGUE["models"])
    for name, entry in CATALOGUE["models"].items():
        for key in ("family", "bytes", "licence", "languages", "proof"):
            assert models[name][key] == entry.get(key)
        assert models[name]["path"] is None
    [row] = [line for line in run("models").stdout.splitlines() if line.startswith("minilm ")]
    assert row.split()[1:7] == ["embed", "91", "MB", "no", "Apache-2.0", "en"]
    assert hub.seen == [] and not hub.cache.exists()


def test_what_is_found_is_listed_by_a_name_that_runs_it(hub):
    old = hub.publish("acme/embed", files_of(tiny_embed()), branch="old")
    hub.publish("acme/embed", files_of(tiny_embed()))
    hub.publish("acme/chat", {"chat-F32.gguf": tiny_chat_gguf().read_bytes()})
    run("pull", "acme/embed", "acme/embed@old", "acme/chat")
    shutil.copytree(tiny_embed(), hub.cache / "mine")
    shutil.copy(tiny_chat_gguf(), hub.cache / "mine.gguf")

    found = {name: m for name, m in listed().items() if m["path"]}
    assert {name: m["family"] for name, m in found.items()} == {
        **dict.fromkeys(["acme/embed", f"acme/embed@{old}", "mine"], "embed"),
        **dict.fromkeys(["acme/chat:F32", "mine.gguf"], "chat"),
    }
    assert found["mine.gguf"]["bytes"] == tiny_chat_gguf().stat().st_size
    assert run("pull", "--offline", *found).stdout.split() == [m["path"] for m in found.values()]


def test_a_broken_model_hides_no_other_and_its_name_stays_text(hub):
    shutil.copytree(tiny_embed(), hub.cache / "sound")
    (hub.cache / "bad\x1b[2J.gguf").write_bytes(b"GGUF")
    assert "truncated" in listed()["bad\x1b[2J.gguf"]["problem"]
    table = run("models").stdout
    assert "\nsound " in table and "not usable" in table and "\x1b" not in table


def test_the_fit_follows_the_cgroup_and_the_disk(hub):
    fits = {name: m["fit"] for name, m in listed(program=confined(1_100_000_000)).items()}
    assert (fits["minilm"], fits["laya"], fits["gliner-1b"]) == ("good", "tight", "needs memory")
    assert listed(program=confined(small_disk=hub.cache))["minilm"]["fit"] == "needs disk"


@pytest.mark.full
def test_a_copy_of_a_catalogue_model_is_known_by_its_weights(tmp_path):
    entry = CATALOGUE["models"]["minilm"]
    (tmp_path / "copy").symlink_to(downloaded("minilm"))
    copy = listed(env={"HF_HUB_CACHE": str(tmp_path)})["copy"]
    assert (copy["repository"], copy["languages"]) == (entry["repository"], ["en"])
